"""`meta_regression`: dense formulas, invariance, and what cannot be identified."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evirank
from tests.support.fits import fit_of
from tests.support.running import RUNNER, messages, nma_spec, pairs, run_nma, scalar
from tests.support.simulated import simulated_arms

ARMS = {"use": "arms"}
BY_YEAR = {"use": "meta_regression", "covariates": ["year"]}
STAR = """study,treatment,comparator,effect,se,dose,blind
1,A,P,0.1,0.1,10,yes
2,A,P,0.5,0.2,20,no
3,A,P,0.4,0.1,30,yes
4,A,P,1.2,0.2,40,no
5,B,P,0.7,0.3,15,no
"""


def regress(table=STAR, **options):
    return run_nma(table, **{"use": "meta_regression", "covariates": ["dose"], **options})


@pytest.mark.parametrize(("studies", "treatments"), [(40, 4), (3000, 45)])
def test_equals_an_arm_based_regression_with_an_intercept_per_study(studies, treatments):
    """The larger network takes the engine's sparse design."""
    arms = simulated_arms(studies, treatments)
    options = {"tau2": 0.08, "test": "z", "at": {"year": 2000}, "reference": "T000"}
    results = run_nma(arms, ARMS, **BY_YEAR, **options)
    x = pd.get_dummies(arms.treatment, drop_first=True, dtype=float)
    table = pd.concat([x, x.mul(arms.year - 2000, axis=0), arms["mean"]], axis=1).to_numpy()
    w, study = 1 / (arms.sd**2 / arms.n + 0.04).to_numpy()[:, None], arms.study.to_numpy()
    totals = pd.DataFrame(np.hstack([w, w * table])).groupby(study).transform("sum").to_numpy()
    centred = (table - totals[:, 1:] / totals[:, :1]) * np.sqrt(w)
    covariance = np.linalg.inv(centred[:, :-1].T @ centred[:, :-1])
    rows = pd.concat([pairs(results, q).xs("T000", level=1) for q in ("effect", "slope")])
    assert list(rows.y) == pytest.approx(covariance @ centred[:, :-1].T @ centred[:, -1], abs=1e-9)
    assert list(rows.se) == pytest.approx(np.sqrt(covariance.diagonal()), abs=1e-9)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1e-9, 1.0, 1e9]), st.sampled_from(["reml", "pm"]))
def test_order_reference_and_units_change_nothing(seed, unit, tau2):
    arms = simulated_arms(20, 4, seed)
    first = run_nma(arms, ARMS, **BY_YEAR, tau2=tau2, reference="T000")
    moved = arms.sample(frac=1, random_state=seed).assign(year=lambda a: (a.year + 1e5) * unit)
    second = run_nma(moved, ARMS, **BY_YEAR, tau2=tau2, reference="T002")
    columns = ["estimate", "se"]
    np.testing.assert_allclose(pairs(second)[columns], pairs(first)[columns], atol=1e-8)
    assert scalar(second, "omnibus").p_value == pytest.approx(scalar(first, "omnibus").p_value)


def test_a_lone_study_identifies_its_effect_only_at_its_own_value():
    away = regress(at={"dose": 25}, test="z")
    assert pairs(away).loc["B"].estimate.isna().all()
    assert np.isfinite(pairs(away).loc["A", "P"].estimate)
    assert "for B against P" in messages(away, "slope_not_identified")
    assert "B at dose = 15" in messages(away, "effect_not_identified")
    assert scalar(away, "omnibus").df == 1
    row = pairs(regress(at={"dose": 15}, model="common")).loc["B", "P"]
    assert (row.estimate, row.se) == pytest.approx((0.7, 0.3))
    assert scalar(away, "effect_as_studied").estimate == pytest.approx(0.7)


def test_collinear_covariates_give_no_slopes_but_the_effect_at_their_means():
    arms = simulated_arms(20, 3).assign(age=lambda a: 0.1 * a.year - 7)
    both = run_nma(arms, ARMS, use="meta_regression", covariates=["year", "age"])
    assert both.table("fit", "slope").estimate.isna().all()
    one = pairs(run_nma(arms, ARMS, **BY_YEAR))
    np.testing.assert_allclose(pairs(both)[["estimate", "se"]], one[["estimate", "se"]])


@pytest.mark.parametrize("constant", [0.1, "same"])
def test_a_constant_covariate_leaves_the_plain_analysis(constant):
    arms = simulated_arms(12, 3).assign(year=constant)
    results = run_nma(arms, ARMS, **BY_YEAR, test="z")
    assert "year" in messages(results, "slope_not_identified")
    np.testing.assert_allclose(pairs(results).se, pairs(run_nma(arms, ARMS)).se)


def test_a_category_under_a_common_effect_is_its_own_subgroup():
    arms = simulated_arms(40, 3).assign(year=lambda a: a.year // 15)
    options = {"categorical": ["year"], "at": {"year": 133}, "model": "common"}
    results = run_nma(arms, ARMS, **BY_YEAR, **options)
    alone = run_nma(arms[arms.year == 133], ARMS, model="common")
    np.testing.assert_allclose(pairs(results)[["y", "se"]], pairs(alone)[["y", "se"]])
    assert set(results.table("fit", "slope").level) == {"133", "134"}


def test_the_line_is_the_fit_at_each_value():
    line = regress().table("fit", "regression_line").query("treatment == 'A'")
    assert (line["at"].min(), line["at"].max()) == (10, 40)
    row, last = pairs(regress(at={"dose": 40})).loc["A", "P"], line.iloc[-1]
    assert (last.lower, last.upper) == pytest.approx((row.lower, row.upper))


def test_a_refit_keeps_the_covariate_values_and_can_hold_the_spread():
    arms = simulated_arms(25, 3)
    fit = fit_of(arms, ARMS, **BY_YEAR)
    at = {"year": float(arms.groupby("study").year.first().mean())}
    fewer, expected = fit.evidence.without(["S7"]), arms[arms.study != "S7"]
    again, anew = fit.refit(fewer), fit_of(expected, ARMS, **BY_YEAR, at=at)
    np.testing.assert_allclose([again.differences, again.se], [anew.differences, anew.se])
    held = fit.refit(fewer, hold_tau2=True)
    assert (held.tau2, held.df) == (fit.tau2, fit.df)
    assert (held.se >= fit.se).all()
    with pytest.raises(evirank.DataError, match="identify no effect"):
        fit.refit(fit.evidence.without(fit.evidence.studies[1:]))


def test_studies_that_lack_the_covariate_are_named():
    results = regress(STAR.replace(",15,", ",,"))
    assert "no value of dose: 5" in messages(results, "covariate_missing")
    assert "loses B" in messages(results, "treatment_lost")
    with pytest.raises(evirank.DataError, match=r"without 5, where a covariate.*disconnected"):
        regress(STAR.replace(",15,", ",,") + "6,B,C,0.1,0.1,5,no\n")
    with pytest.raises(evirank.DataError, match="no study is left"):
        regress(simulated_arms(5, 2).assign(dose=np.nan), data=ARMS)


def test_an_exact_fit_does_not_give_intervals_of_no_width():
    rows = "".join(f"{dose},{dose / 10},0.2,{dose}\n" for dose in range(4))
    results = regress("study,effect,se,dose\n" + rows)
    assert pairs(results).loc["Treatment", "Control"].se == pytest.approx(0.2 / np.sqrt(4))
    assert "z tests were used" in messages(results, "knapp_hartung_undefined")


def test_extrapolation_is_a_warning():
    assert "10 to 40" in messages(regress(at={"dose": 0}), "extrapolation")


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"slopes": "common"}, "state 'reference'"),
        ({"covariates": ["dosis"]}, "did you mean 'dose'"),
        ({"at": {"dose": "high"}}, "dose holds numbers"),
        ({"covariates": ["blind"], "at": {"blind": "yess"}}, "did you mean 'yes'"),
    ],
)
def test_faults_that_the_data_reveal(options, text):
    with pytest.raises(evirank.SpecError, match=text):
        regress(**options)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"at": {"yaer": 1}}, "did you mean 'year'"),
        ({"model": "common", "test": "knapp_hartung"}, "is for random effects"),
    ],
)
def test_faults_found_before_the_data_are_read(options, text):
    with pytest.raises(evirank.SpecError, match=text):
        RUNNER.run(nma_spec({"file": "absent.csv"}, **BY_YEAR, **options))


def test_a_column_of_labels_is_refused_before_it_takes_memory():
    arms = simulated_arms(300, 10).assign(year=lambda a: a.study)
    with pytest.raises(evirank.SpecError, match="the limit is 2,000"):
        run_nma(arms, ARMS, **BY_YEAR)


@pytest.mark.parametrize("control", ["Placebo", "usual_care", "No treatment"])
def test_a_tie_for_the_reference_goes_to_the_control(control):
    arms = simulated_arms(5, 2).replace({"T000": "Aspirin", "T001": control})
    assert fit_of(arms, ARMS, **BY_YEAR).reference == control


def test_a_regressions_refit_equals_its_fit_by_statsmodels():
    results = run_nma(
        simulated_arms(30, 4), {"use": "arms"}, use="meta_regression", covariates=["year"]
    )
    fit = results.fit("fit")
    again = fit.refit(fit.evidence)
    assert again.differences == pytest.approx(fit.differences, abs=1e-10)
    assert again.se == pytest.approx(fit.se, abs=1e-10)


def test_a_study_without_the_covariate_is_in_no_direct_estimate():
    arms = simulated_arms(30, 3, 1)
    arms["year"] = arms["year"].where(arms["study"] != "S7")
    options = {"use": "meta_regression", "covariates": ["year"], "reference": "T000"}
    with_gap, without = (
        run_nma(frame, {"use": "arms"}, checks={"c": {"use": "pairwise"}}, **options)
        for frame in (arms, arms.dropna())
    )
    for quantity in ("direct", "direct_studies"):
        expected = without.table("c", quantity)["estimate"]
        assert list(with_gap.table("c", quantity)["estimate"]) == pytest.approx(list(expected))
