"""Regression models written in the spec, their imputation and their recalibration."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import evirank
from tests.support.scores import by_cohort, simulated_patients, validate

FRAME = simulated_patients().assign(sex=lambda f: np.where(f.index % 3, "F", "M"))


def assert_risks(definition, risks, frame=FRAME):
    data = {"scores": {"a": "higher", "model": definition}, "probabilities": ["a"]}
    found = by_cohort(validate(frame, data, measures=["brier"])).xs("model", level="treatment")
    wanted = ((frame["outcome"] - risks) ** 2).groupby(frame["cohort"]).mean()
    assert list(found["estimate"]) == pytest.approx(list(wanted), rel=1e-7)


def test_transforms_and_interactions():
    age, male = FRAME["age"], FRAME["sex"] == "M"
    terms = [
        {"column": "age", "divide": 10, "log": True, "minus": 1.8, "coefficient": 0.7},
        {"column": "age", "at_most": 70, "centre": 60, "power": 2, "coefficient": 0.002},
        {"column": "a", "times": [{"column": "sex", "equals": "M"}], "coefficient": 1.5},
    ]
    total = 0.7 * (np.log(age / 10) - 1.8) + 0.002 * (age.clip(None, 70) - 60) ** 2
    total += 1.5 * FRAME["a"] * male
    assert_risks({"logistic": {"intercept": -1, "terms": terms}}, special.expit(total - 1))
    cox = {"baseline_survival": 0.8, "mean_lp": 0.2, "terms": terms, "coefficients": {"b": 1}}
    assert_risks({"cox": cox}, 1 - 0.8 ** np.exp(total + FRAME["b"] - 0.2))


def test_a_spline_is_harrells():
    """Harrell (2015), Regression Modeling Strategies, equation 2.25, over the squared range."""
    cubes = [(FRAME["age"] - knot).clip(0) ** 3 for knot in (50, 60, 75)]
    second = (cubes[0] - cubes[1] * 25 / 15 + cubes[2] * 10 / 15) / 25**2
    term = {"column": "age", "knots": [50, 60, 75], "coefficient": [0.02, -0.05]}
    risks = special.expit(-2 + 0.02 * FRAME["age"] - 0.05 * second)
    assert_risks({"logistic": {"intercept": -2, "terms": [term]}}, risks)


@pytest.mark.parametrize(
    ("term", "fault"),
    [
        ({"knots": [50, 60, 75]}, "one fewer than its knots"),
        ({"equals": 60, "log": True}, "takes no transform"),
        ({"centre": 60, "log": True}, "row .*no such log"),
    ],
)
def test_a_faulty_term_is_refused(term, fault):
    model = {"intercept": 0, "terms": [{"column": "age", "coefficient": 1, **term}]}
    with pytest.raises((evirank.SpecError, evirank.DataError), match=fault):
        validate(FRAME, {"scores": {"model": {"logistic": model}}})


@pytest.mark.parametrize("update", ["intercept", "slope"])
def test_each_cohort_is_recalibrated_by_the_others(update):
    risks, logit = pd.Series(np.nan, FRAME.index), special.logit(FRAME["a"])
    design = sm.add_constant(logit).iloc[:, : 1 + (update == "slope")]
    offset = logit * (update == "intercept")
    for cohort in set(FRAME["cohort"]):
        rest = FRAME["cohort"] != cohort
        model = sm.GLM(FRAME["outcome"][rest], design[rest], sm.families.Binomial(), offset[rest])
        risks[~rest] = model.fit(tol=1e-12).predict(design[~rest], offset=offset[~rest])
    assert_risks({"recalibrate": {"score": "a", "update": update}}, risks)


def test_a_missing_predictor_is_imputed_and_the_others_keep_their_values():
    """Age hardly counts, so the AUC is known though age is not; a whole score would be noisy."""
    model = {"logistic": {"intercept": 0, "coefficients": {"a": 1, "age": 1e-6}}}
    gaps = FRAME.assign(age=FRAME["age"].mask(FRAME.index % 5 == 0))
    found, wanted = (
        by_cohort(validate(frame, {"scores": {"model": model}}, measures=["auc"]))
        for frame in (gaps, FRAME)
    )
    columns = ["estimate", "se"]
    assert found[columns].to_numpy() == pytest.approx(wanted[columns].to_numpy(), abs=2e-3)


def test_an_update_is_judged_only_at_its_own_horizon():
    scores = {"a": "higher", "u": {"recalibrate": {"score": "a", "update": "slope", "horizon": 2}}}
    spec = {
        "data": {"d": {"use": "patients", "scores": scores, "probabilities": ["a"]}},
        "estimators": {"v": {"use": "validation", "of": "d", "horizon": 1}},
    }
    with pytest.raises(evirank.SpecError, match="horizon: 1 under 'recalibrate'"):
        evirank.Runner().plan(spec, ["d"])


def test_an_update_never_reverses_a_score():
    scores = {"a": "higher", "u": {"recalibrate": {"score": "a", "update": "slope"}}}
    spec = {
        "data": {"d": {"use": "patients", "scores": scores, "probabilities": ["a"]}},
        "estimators": {"v": {"use": "validation", "of": "d"}},
    }
    with pytest.raises(evirank.DataError, match="would reverse"):
        evirank.run(spec, data={"d": FRAME.assign(a=1 - FRAME["a"])})
