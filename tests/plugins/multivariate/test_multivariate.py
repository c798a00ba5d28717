"""Against the restricted likelihood maximised in R, which metafor and mixmeta confirm."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import evirank
from evirank_builtin.multivariate.maths import Model, Rows
from tests.support.outcomes import BETTER, correlated_arms, linde_spec, two_outcomes
from tests.support.paths import expected
from tests.support.running import RUNNER, by_treatment, messages, pairs, run_ok, scalar

LINDE = expected("multivariate/linde2015")["fits"]
JOINT = {"use": "multivariate_nma", "within_correlation": 0.5}


def assert_effects(results, records, tol, step="main.{}"):
    for record in records:
        row = pairs(results, step=step.format(record["outcome"])).loc[
            record["treatment"], "Placebo"
        ]
        assert [row.y, row.se] == pytest.approx([record["estimate"], record["se"]], abs=tol)


@pytest.mark.parametrize("case", LINDE)
def test_linde_matches_r(case):
    outcomes, reml = LINDE[case]["outcomes"], LINDE[case]["reml"]
    results = run_ok(linde_spec(outcomes, variants={"common": {"model": "common"}}))
    assert_effects(results, reml["effects"], 1e-6)
    assert_effects(results, LINDE[case]["common"]["effects"], 1e-8, "main.{}.common")
    sigma = np.array(reml["Sigma"])
    tau2 = [scalar(results, "tau2", f"main.{name}").estimate for name in outcomes]
    assert tau2 == pytest.approx(sigma.diagonal(), abs=1e-6)
    found = scalar(results, "log_likelihood", "main.response").estimate
    assert found == pytest.approx(reml["loglik"], abs=1e-8)
    signs = [1 if BETTER[name] == "higher" else -1 for name in outcomes]
    between = (signs * sigma[0] / np.sqrt(sigma[0, 0] * sigma.diagonal()))[1:]
    stored = results.table("main.response", "between_correlation")["estimate"]
    assert list(stored) == pytest.approx(between, abs=1e-4)


def test_berkey_matches_r():
    fit = expected("multivariate/berkey1998")["fits"]["both"]
    arms = np.arange(2), np.ones(2, int), np.zeros(2, int)
    studies = [
        Rows(*arms, np.array([c["estimate"] for c in s["contrasts"]]), np.array(s["within"]))
        for s in fit["studies"].values()
    ]
    found = Model.of(studies, 2, 2).maximise(np.array([0.01, 0.01]))
    assert found.sigma == pytest.approx(np.array(fit["reml"]["Sigma"]), abs=1e-7)
    assert found.covariance[1::2, 1::2] == pytest.approx(
        np.array(fit["reml"]["covariance"]), abs=1e-7
    )


def test_each_pair_is_ranked_with_its_own_correlation():
    reml, spec = LINDE["response_dropout"]["reml"], linde_spec(["response", "dropout"])
    civ = {"dropout": {"tolerate": [1.2, 2]}}
    spec["metrics"] = {"both": {"use": "p_score", "of": "main", "civ": civ}}
    found = run_ok(spec).table("both", "p_score").query("civ_dropout == 1.2")
    keys = [(e["outcome"], e["treatment"]) for e in reml["effects"]]
    effects = np.array([e["estimate"] for e in reml["effects"]])

    def benefits(name):
        signs = {"response": 1, "dropout": -1}
        return np.array([[sign * (key == (o, name)) for key in keys] for o, sign in signs.items()])

    for name, score in zip(found["treatment"], found["estimate"], strict=True):
        rows = [benefits(name) - benefits(rival) for rival in found["treatment"] if rival != name]
        chances = [
            stats.multivariate_normal(cov=c @ reml["covariance"] @ c.T).cdf(
                c @ effects + [0, np.log(1.2)]
            )
            for c in rows
        ]
        assert score == pytest.approx(np.mean(chances), abs=1e-5)


def test_a_stated_correlation_replaces_the_fitted_ones():
    arms = correlated_arms(1, treatments=2, rho=0.8)
    arms["harm"] += (arms["treatment"] == "T1") * 0.1
    weighted = {"use": "weighted_outcomes", "weights": {"gain": 1, "harm": 1}, "draws": 40_000}
    weighted["ranges"] = {"gain": {"worst": 0, "best": 1}, "harm": {"worst": 1, "best": 0}}
    spec = two_outcomes(JOINT, own=weighted, apart=weighted | {"correlation": 0})
    results = run_ok(spec, trials=arms)
    gain, harm = (pairs(results, step=f"main.{o}").loc["T1", "T0"] for o in ("gain", "harm"))
    for step, r in (("own", scalar(results, "outcome_correlation", "own").estimate), ("apart", 0)):
        se = np.sqrt(gain.se**2 + harm.se**2 + 2 * r * gain.se * harm.se)
        chance = stats.norm.cdf((gain.y - harm.y) / se)
        assert by_treatment(results, step, "p_best")["T1"] == pytest.approx(chance, abs=0.01)


def test_contrasts_give_what_their_arms_give():
    arms = correlated_arms(2, treatments=2, missing=0.3)
    wide = arms.pivot(index="study", columns="treatment")
    table = wide.index.to_frame().assign(treatment="T1", comparator="T0")
    spec = two_outcomes(JOINT)
    from_arms = run_ok(spec, trials=arms)
    for name, outcome in spec["data"]["trials"]["outcomes"].items():
        table[name] = wide[name, "T1"] - wide[name, "T0"]
        table[f"{name}_se"] = wide[f"{name}_sd", "T0"] * np.sqrt(2 / wide["n", "T0"])
        outcome["columns"] = {"effect": name, "se": f"{name}_se"}
    spec["data"]["trials"]["use"] = "contrasts"
    found = run_ok(spec, trials=table.reset_index(drop=True))
    for column in ("y", "se"):
        ours, theirs = (list(pairs(r, step="main.harm")[column]) for r in (found, from_arms))
        assert ours == pytest.approx(theirs, abs=1e-7)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([1e-4, 1, 1e4]))
def test_order_labels_and_units_change_nothing(seed, unit):
    arms, spec = correlated_arms(seed, 15, missing=0.3), two_outcomes(JOINT)
    changed = arms.sample(frac=1, random_state=seed).replace({"treatment": {"T0": "Z"}})
    changed[["harm", "harm_sd"]] *= unit
    before = pairs(run_ok(spec, trials=arms), step="main.gain").loc["T1", "T0"]
    after = pairs(run_ok(spec, trials=changed), step="main.gain").loc["T1", "Z"]
    assert [after.y, after.se] == pytest.approx([before.y, before.se], abs=1e-6)


def test_an_outcome_with_no_df_has_no_tau2_and_standard_steps_run():
    spec = two_outcomes(JOINT) | {"keep_standard": True}
    results = run_ok(spec, trials=correlated_arms(3, missing=1))
    assert np.isnan(scalar(results, "tau2", "main.harm").estimate)
    assert "Harm" in messages(results, "correlation_not_estimable")
    assert results.steps["main.gain.p_score"].status == "done"


def test_a_variant_changes_the_data_of_every_outcome():
    arms, variants = correlated_arms(4), {"late": {"filter": {"study": {"min": 10}}}}
    varied = run_ok(two_outcomes(JOINT | {"variants": variants}), trials=arms)
    alone = run_ok(two_outcomes(JOINT), trials=arms.query("study >= 10"))
    found = pairs(varied, step="main.gain.late")["y"]
    assert list(found) == pytest.approx(list(pairs(alone, step="main.gain")["y"]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"of": "trials.gain"}, "two or more outcomes"),
        ({"within_correlation": [["gain", "hrm", 0.2]]}, "did you mean 'harm'"),
        ({"within_correlation": 1}, "follow from the others"),
    ],
)
def test_faults_say_what_to_do(options, words):
    with pytest.raises(evirank.SpecError, match=words):
        RUNNER.run(two_outcomes(JOINT | options), data={"trials": correlated_arms(1)})
