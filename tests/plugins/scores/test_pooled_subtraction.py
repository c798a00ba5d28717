"""Pooled results, case mix and reruns of simulated patients give back no single one of them."""

import numpy as np
import pytest

import evirank
from tests.plugins.scores.test_subtraction import RISKS, one_lacking, run, stored
from tests.support.running import RUNNER, messages
from tests.support.scores import msc_spec, simulated_patients


def also_far():
    """One patient of K0 lacks b, and so do twenty of K2."""
    frame = one_lacking()
    frame.loc[frame.index[frame["cohort"] == "K2"][:20], "b"] = np.nan
    return frame


def test_a_second_cohort_covers_for_one_that_differs_by_a_patient():
    frame = also_far()
    results = run(frame, {"scores": ["a"]}, {"thresholds": [0.3], "model": "common"})
    pooled, own = (
        stored(results, quantity, step="s1", strategy="treat_all")
        for quantity in ("pooled_strategy", "strategy_benefit")
    )
    rest = frame.dropna(subset="b")
    assert pooled["estimate"].item() == pytest.approx((rest["outcome"].mean() - 0.3) / 0.7)
    assert set(own["study"]) == {"K1", "K3"}


def test_with_no_cover_the_pooled_values_that_would_show_the_patient_are_empty(tmp_path):
    earlier = {"scores": ["a"], "measures": ["brier"]}
    results = run(one_lacking(), earlier, {"covariates": ["age"]}, out=tmp_path)
    for quantity in ("pooled_strategy", "gain_over_treat_all", "joint_p_score"):
        assert not stored(results, quantity, step="s1")["estimate"].any()
    for quantity in ("pooled_performance", "performance_slope"):
        rows = stored(results, quantity, step="s1")
        assert set(rows.query("treatment == 'a'")["measure"]) == {"auc", "calibration_slope"}
        assert "brier" in set(rows.query("treatment == 'b'")["measure"])
    assert "complete_in: declared" in messages(results, "pooled_values_withheld")


def test_a_comparison_is_not_repeated_without_one_patient():
    steps = [{"use": "msc", "measure": "brier", "scores": s} for s in (["a", "c"], [])]
    frame = simulated_patients()
    frame.loc[1, "b"] = np.nan
    with pytest.raises(evirank.DataError, match="complete_in: declared"):
        run(frame, *reversed(steps))
    assert set(stored(run(frame, *steps), "effect", step="s1")["treatment"]) == {"a", "b"}
    advised = run(frame, *(step | {"complete_in": "declared"} for step in steps))
    assert len(stored(advised, "study_effect", step="s1"))
    other = run(frame, steps[0], {"use": "msc", "measure": "oe_ratio"})
    assert len(stored(other, "effect", step="s1"))
    # K0, which lacks c and so is not in the first step, covers for the other two scores.
    assert set(stored(other, "pooled_performance", step="s1")["treatment"]) == {"a", "b"}


def c_in_one_near_cohort():
    """Only K1 has c, and one of its patients lacks b. So do twenty of K2."""
    frame = simulated_patients()
    frame.loc[frame["cohort"] != "K1", "c"] = np.nan
    frame.loc[[1, *frame.index[frame["cohort"] == "K2"][:20]], "b"] = np.nan
    return frame


@pytest.mark.parametrize("tau2", ["by_score", "pooled"])
def test_a_sensitivity_analysis_loses_only_the_score_that_would_show_a_patient(tau2):
    frame, imputed = c_in_one_near_cohort(), {"use": "msc", "impute": 3, "tau2": tau2}
    results = run(frame, imputed | {"impute": 0}, imputed)
    later = results.table().query("step == 's1'")
    assert "c" not in {*later["treatment"], *later["comparator"]}
    assert "leaves out c," in messages(results, "near_scores_left_out")
    assert "score_lost" not in set(results.findings["code"])
    alone = run(frame, imputed | {"scores": ["a", "b"], "complete_in": "declared"})
    numbers = ["estimate", "se", "lower", "upper"]
    expected = stored(alone, "effect")[numbers].to_numpy()
    assert stored(results, "effect", step="s1")[numbers].to_numpy() == pytest.approx(expected)


def test_the_reference_is_not_left_out():
    steps = [{"use": "msc", "reference": "c", "impute": number} for number in (0, 3)]
    with pytest.raises(evirank.DataError, match="for a, b and c, the patients or events differ"):
        run(c_in_one_near_cohort(), *steps)


def test_two_steps_without_cohorts_of_their_own_are_compared_too():
    frame = simulated_patients()
    frame.loc[:15, "b"] = frame.loc[17, "c"] = np.nan
    steps = [{"scores": s, "measures": ["brier"]} for s in (["a"], ["a", "b"], ["a", "b", "c"])]
    rows = stored(run(frame, *steps), "pooled_performance", treatment="a")
    assert list(rows["step"]) == ["s0", "s1"]


def with_checks(frame, estimators, checks):
    spec = msc_spec(RISKS) | {"checks": checks}
    spec["estimators"] = {n: {"use": "msc", "of": "data", **e} for n, e in estimators.items()}
    results = RUNNER.run(spec, data={"data": frame})
    assert not results.failed
    return results


def one_age_apart():
    """Twenty patients of K1 lack b, and only one of them has an age and a weight."""
    frame = simulated_patients()
    own = frame.index[frame["cohort"] == "K1"]
    frame.loc[own[:20], "b"] = frame.loc[own[1:20], "age"] = np.nan
    return frame.assign(weight=frame["age"] + 10)


@pytest.mark.parametrize("later", [{"impute": 0}, {"impute": 0, "scores": ["b"]}])
def test_two_means_of_a_column_with_gaps_do_not_differ_by_one_patient(later):
    results = run(one_age_apart(), {"scores": ["a"]}, later)
    assert set(stored(results, "cohort_mean", step="s0")["study"]) == {"K0", "K1", "K2", "K3"}
    assert set(stored(results, "cohort_mean", step="s1")["study"]) == {"K0", "K2", "K3"}
    assert "K1" in messages(results, "near_means_withheld")


@pytest.mark.parametrize("name", ["age", "weight", "weight_variance"])
def test_nor_do_those_that_a_check_reads(name):
    steps = {"two": {"scores": ["a", "c"]}, "all": {}}
    checks = {f"on_{of}": {"use": "transitivity", "of": of, "covariates": [name]} for of in steps}
    rows = stored(with_checks(one_age_apart(), steps, checks), "study_covariate", study="K1")
    assert list(rows["step"]) == ["on_two"]


def test_no_check_adds_a_withheld_cohorts_events_to_the_others():
    steps = {"two": {"scores": ["a", "c"]}, "all": {"measure": "brier"}}
    frame = simulated_patients()
    frame.loc[1, "b"] = np.nan
    checks = {
        "mix": {"use": "transitivity", "of": "all", "covariates": ["events"]},
        "size": {"use": "network", "of": "all"},
    }
    table = with_checks(frame, steps, checks).table().query("step in ('mix', 'size')")
    events = frame.dropna(subset="b").groupby("cohort")["outcome"].sum()
    assert not table["estimate"].isin([events.sum(), events.iloc[1:].mean()]).any()


@pytest.mark.parametrize(
    ("step", "choices", "fitted"),
    [
        ({"measure": "brier"}, {"complete_in": ["compared", "declared"]}, 1),
        ({"measure": "brier"}, {"tau2": ["by_score", "pooled", "reml"]}, 3),
        ({"measure": "net_benefit", "threshold": 0.3}, {"threshold": [0.3, 0.301, 0.45]}, 2),
    ],
)
def test_a_multiverse_has_no_two_analyses_that_differ_by_one_patient(step, choices, fitted):
    frame = simulated_patients(cohorts=1, size=400).assign(c=np.linspace(0.1, 0.9, 400))
    frame.loc[frame["a"] == 0.3, "a"] = frame.loc[frame["b"] == 0.3, "b"] = 0.29
    frame.loc[0, "c"], frame.loc[5, "a"] = np.nan, 0.3
    check = {"use": "multiverse", "of": "fit", "choices": choices}
    results = with_checks(frame, {"fit": step | {"scores": ["a", "b"]}}, {"all": check})
    assert stored(results, "n_analyses", status="fitted")["estimate"].item() == fitted


def test_each_score_is_counted_whichever_measures_it_has():
    frame = simulated_patients()
    spec = msc_spec({"probabilities": ["a"]}, use="validation", cutoffs={"c": [0.4]})
    results = RUNNER.run(spec, data={"data": frame})
    rows = stored(results, "score_patients").set_index("treatment")["estimate"]
    assert rows.to_dict() == frame[["a", "b", "c"]].count().to_dict()


@pytest.mark.parametrize("use", ["msc", "validation"])
def test_the_report_says_what_rests_on_withheld_cohorts_and_what_does_not(tmp_path, use):
    def report(frame, name):
        run(frame, {"scores": ["a"]}, {"use": use}, out=tmp_path / name)
        return (tmp_path / name / "report.html").read_text(encoding="utf-8")

    caveats = ["Medians leave out the cohorts", "on cohorts whose own values are not shown"]
    near, same = report(also_far(), "near"), report(simulated_patients(), "same")
    assert [caveat in near for caveat in caveats] == [True, True]
    assert [caveat in same for caveat in caveats] == [False, False]


def test_the_methods_do_not_say_that_every_cohort_has_every_measure():
    frame = simulated_patients()
    step = {"measures": ["auc", "brier"]}
    assert "in each of 4 cohorts" in str(run(frame, step).steps["s0"].about)
    frame.loc[frame["cohort"] == "K1", "outcome"] = 0
    assert "in up to 4 cohorts" in str(run(frame, step).steps["s0"].about)
