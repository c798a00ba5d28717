"""Subtracting the stored rows of simulated patients from each other leaves none, or ten or more."""

import json
from itertools import combinations

import numpy as np
import pytest

import evirank
from tests.support.paths import SPECS
from tests.support.running import RUNNER, messages
from tests.support.scores import msc_spec, simulated_patients

RISKS = {"probabilities": ["a", "b", "c"], "case_mix": ["age"]}
FINE = [k / 100 for k in range(10, 80, 2)]


def run(frame, *steps, out=None, **data):
    """Run the steps s0, s1 and so on; with `out`, also the standard steps and the report."""
    spec = msc_spec(RISKS)
    spec["data"] |= {name: spec["data"]["data"] | more for name, more in data.items()}
    spec["estimators"] = {
        f"s{at}": {"use": "validation", "of": "data", **step} for at, step in enumerate(steps)
    }
    spec = {key: part for key, part in spec.items() if part or not out}
    results = RUNNER.run(spec, data=dict.fromkeys(spec["data"], frame), out=out)
    assert not results.failed
    return results


def stored(results, quantity, **labels):
    table = results.table().query("quantity == @quantity").dropna(subset="estimate")
    for name, value in labels.items():
        table = table[table[name] == value] if len(table) else table
    return table


def positives(rows, n):
    """Work out from a net benefit and its error how many patients reach the threshold."""
    odds = rows["threshold"] / (1 - rows["threshold"])
    total = n * rows["estimate"]
    squares = rows["se"] ** 2 * n * (n - 1) + n * rows["estimate"] ** 2
    false = (squares - total) / (odds**2 + odds)
    return (total + odds * false + false).round().astype(int).tolist()


def assert_no_small_band(counts):
    assert np.diff(np.unique(counts)).min() >= 10


@pytest.mark.parametrize("cohorts", [1, 4])
def test_no_two_cuts_of_a_run_have_a_few_patients_between_them(tmp_path, cohorts):
    frame = simulated_patients(cohorts=cohorts, size=200)
    later = {"scores": ["a"], "thresholds": [t + 0.005 for t in FINE[::3]]}
    results = run(frame, {"thresholds": FINE, "scores": ["a"]}, later, out=tmp_path)
    assert "K0" in messages(results, "small_bands_withheld")
    for cohort, own in frame.groupby("cohort"):
        rows = stored(results, "performance", study=cohort, measure="net_benefit")
        found = positives(rows, 200)
        assert found == [(own["a"] >= t).sum() for t in rows["threshold"]]
        assert len(set(found)) > 7
        for _, curve in stored(results, "calibration", study=cohort).groupby("step"):
            found += (200 - curve["patients"].cumsum()).tolist()
        if cohorts == 1:
            found += positives(stored(results, "pooled_performance", measure="net_benefit"), 200)
            gains = stored(results, "gain_over_treat_all")
            assert set(gains["threshold"]) == set(rows["threshold"])
        assert_no_small_band([0, 200, *found])


def test_sensitivity_and_specificity_show_no_small_band():
    frame = simulated_patients(cohorts=1, size=200)
    results = run(frame, {"measures": ["auc"], "cutoffs": {"a": FINE}})
    events = frame["outcome"].sum()
    for quantity in ("performance", "pooled_performance"):
        found, spared = (
            stored(results, quantity, measure=name)["estimate"].to_numpy()
            for name in ("sensitivity", "specificity")
        )
        assert_no_small_band([0, 200, *(found * events + (1 - spared) * (200 - events)).round()])


def with_one_small_band():
    """Only K1 has so few patients between the risks of 0.3 and 0.4: one."""
    frame = simulated_patients(cohorts=3, size=400)
    band = frame.index[(frame["cohort"] == "K1") & frame["a"].between(0.3, 0.4, "left")]
    frame.loc[band[1:], "a"] = 0.25
    return frame


def test_a_pooled_value_is_exact_and_does_not_give_back_a_withheld_one():
    frame = with_one_small_band()
    results = run(frame, {"scores": ["a"], "thresholds": [0.3, 0.4]})
    gains = (frame["outcome"] - 0.4) / 0.6 * (frame["a"] >= 0.4)
    labels = {"measure": "net_benefit", "threshold": 0.4}
    pooled = stored(results, "pooled_performance", **labels)["estimate"].item()
    assert pooled == pytest.approx(gains.mean())
    shown = stored(results, "performance", **labels)
    assert list(shown["study"]) == ["K2"]
    # What is left over belongs to two cohorts, and K0 has no cut near it.
    assert 3 * pooled - shown["estimate"].sum() == pytest.approx(
        2 * gains[frame["cohort"] != "K2"].mean()
    )
    edges = stored(results, "calibration", study="K0")["patients"].cumsum()
    assert np.abs(edges - (frame.query("cohort == 'K0'")["a"] < 0.4).sum()).min() >= 10


def test_comparisons_at_neighbouring_thresholds(tmp_path):
    step = {"use": "msc", "measure": "net_benefit", "scores": ["a", "b"]}
    steps, frame = [step | {"threshold": t} for t in (0.3, 0.4)], with_one_small_band()
    table = run(frame, *steps, out=tmp_path).table()
    assert set(table[table["step"].str.startswith("s1")]["study"].dropna()) == {"K2"}
    with pytest.raises(evirank.SpecError, match="choose another threshold"):
        run(frame.query("cohort == 'K1'"), *steps)


def one_lacking(cohorts=4):
    frame = simulated_patients(cohorts=cohorts)
    frame.loc[frame.index[frame["cohort"] == "K0"][0], ["b", "time"]] = np.nan
    return frame


def assert_no_patient_by_subtraction(results):
    sizes = stored(results, "cohort_patients")
    for _, own in sizes.groupby("study"):
        assert not any(0 < abs(a - b) < 10 for a, b in combinations(own["estimate"], 2))


@pytest.mark.parametrize(
    "later",
    [
        {},
        {"use": "msc", "measure": "calibration_intercept"},
        {"use": "msc", "measure": "nri", "reference": "a"},
        {"scores": ["a"], "horizon": 1},
    ],
)
def test_a_later_step_has_no_rows_on_a_cohort_that_differs_by_one_patient(tmp_path, later):
    frame = one_lacking()
    results = run(frame, {"scores": ["a"], "measures": ["oe_ratio"]}, later, out=tmp_path)
    assert_no_patient_by_subtraction(results)
    table = results.table()
    own = table[table["step"].str.startswith("s1")].dropna(subset="estimate")
    assert set(own["study"].dropna()) == (
        {"K2", "K3"} if "horizon" in later else {"K1", "K2", "K3"}
    )
    assert "K0" in messages(results, "near_patients_withheld")
    # Neither the total of events nor K0's group, in which it is alone, gives its values back.
    assert "events" not in set(own["stage"])
    if "group" in own:
        assert not {"group_effect", "group_events"} & set(own.query("group == 'a | b'")["quantity"])
    alone = run(frame, later)
    for quantity in {"effect", "pooled_performance"} & set(own["quantity"]):
        found, wanted = results.steps["s1"].rows[quantity], alone.steps["s0"].rows[quantity]
        shown = ~np.isnan(found["estimate"] + wanted["estimate"])  # Not beside a small band.
        assert shown.sum() >= 3
        np.testing.assert_array_equal(found.limits[shown], wanted.limits[shown])


def test_two_data_steps_and_imputation_are_guarded_too():
    frame = one_lacking()
    results = run(frame, {"scores": ["a"]}, {"of": "other"}, other={"max_missing": 0.2})
    assert_no_patient_by_subtraction(results)
    results = run(frame, {"impute": 2}, {"impute": 0})
    assert_no_patient_by_subtraction(results)
    assert set(stored(results, "cohort_mean", step="s1")["study"]) == {"K1", "K2", "K3"}


def test_the_same_patients_withhold_nothing():
    results = run(one_lacking(), {}, {"scores": ["a"], "complete_in": "declared"})
    assert not {"near_patients_withheld", "pooled_values_withheld"} & set(results.findings["code"])
    assert len(stored(results, "cohort_patients")) == 8


@pytest.mark.parametrize("use", ["validation", "msc"])
def test_every_cohort_may_be_withheld(tmp_path, use):
    frame = simulated_patients(cohorts=4)
    frame.loc[:15, "b"] = np.nan
    results = run(frame, {"scores": ["a"]}, {"use": use}, out=tmp_path)
    assert stored(results, "performance", step="s1").empty
    assert len(stored(results, "pooled_performance", step="s1"))
    assert "pooled_values_withheld" not in set(results.findings["code"])


@pytest.mark.parametrize("use", ["validation", "msc"])
def test_a_single_cohort_is_not_measured_twice_on_nearly_the_same_patients(use):
    frame = simulated_patients(cohorts=1)
    frame.loc[:3, "b"] = np.nan
    with pytest.raises(evirank.DataError) as raised:
        run(frame, {"scores": ["a"]}, {"use": use})
    assert "complete_in: declared" in str(raised.value)
    assert not raised.value.results.steps["s1"].rows
    advised = run(frame, {"scores": ["a"], "complete_in": "declared"}, {"use": use})
    assert len(stored(advised, "performance", step="s1"))


def test_complete_cases_are_not_shown_where_a_score_has_a_few_imputed():
    frame = simulated_patients()
    frame.loc[frame.index[frame["cohort"] == "K0"][:20], "b"] = frame.loc[1, "c"] = np.nan
    assert stored(run(frame, {"use": "msc", "impute": 2}), "complete_case_effect").empty


def test_subgroups_are_not_subtractable_across_steps():
    frame = simulated_patients(cohorts=1, size=300).assign(age=np.arange(300))
    steps = ({"subgroups": {"age": {"cuts": [cut]}}} for cut in (100, 101, 150))
    results = run(frame, *steps)
    assert_no_small_band([0, 300, *stored(results, "subgroup_patients")["estimate"]])
    assert set(stored(results, "subgroup_pooled_performance")["step"]) == {"s0", "s2"}


def send(frame, *steps, **data):
    spec = msc_spec(RISKS | data)
    spec["estimators"] = {
        f"s{at}": {"use": "validation", "of": "data", **step} for at, step in enumerate(steps)
    }
    return evirank.summarise(spec, data={"data": frame}).text


def at_centre(folder, text, step):
    (folder / "site.json").write_text(text)
    data = {"sites": {"use": "cohort_summaries", "file": str(folder / "site.json")}}
    steps = {"s0": {"use": "validation", "of": "sites", **step}}
    return RUNNER.run({"data": data, "estimators": steps})


def first_cohorts(text):
    return [analysis["cohorts"][0] for analysis in json.loads(text)["analyses"]]


@pytest.mark.parametrize("impute", [0, 3])
def test_a_centre_pools_exact_points_or_none(tmp_path, impute):
    frame = with_one_small_band()
    frame.loc[::7, "b"] = np.nan
    step = {"thresholds": [0.3, 0.4], "cutoffs": {"a": [0.4]}, "impute": impute}
    results = at_centre(tmp_path, send(frame, step), step)
    assert "K1" in messages(results, "small_bands_not_sent")
    found, wanted = (
        stored(each, "pooled_performance", treatment="a").dropna(subset="threshold")
        for each in (results, run(frame, step))
    )
    assert list(found["threshold"]) == [0.3]
    assert found["estimate"].item() == pytest.approx(wanted["estimate"].iloc[0])


def test_a_comparison_is_not_made_of_the_sites_that_happen_to_send(tmp_path):
    step = {"use": "msc", "measure": "net_benefit", "scores": ["a", "b"]}
    text = send(with_one_small_band(), *(step | {"threshold": t} for t in (0.3, 0.4)))
    with pytest.raises(evirank.SpecError, match="sites withheld a"):
        at_centre(tmp_path, text, step | {"threshold": 0.4})


def test_a_sites_imputations_do_not_differ_in_any_band():
    frame = simulated_patients(cohorts=1, size=400, missing=0.1)
    ratio, *points = first_cohorts(
        send(frame, {"measures": ["oe_ratio", "net_benefit"], "impute": 4})
    )
    assert len({str(each["calibration"]["b"]) for each in ratio["imputed"]}) == 1
    assert all(len({str(each["estimates"]) for each in p["imputed"]}) == 1 for p in points)


def test_two_horizons_one_event_apart():
    frame = simulated_patients(cohorts=2, size=300).assign(status=1)
    frame.loc[frame["cohort"] == "K0", "time"] = np.repeat([1, 2, 3], [100, 1, 199])
    frame.loc[frame["cohort"] == "K1", "time"] = np.repeat([1, 2, 3], 100)
    steps = [{"measures": ["brier"], "horizon": horizon} for horizon in (1, 2)]
    results = run(frame, *steps)
    assert stored(results, "performance", step="s1").empty  # K1 covers for K0.
    assert len(stored(results, "pooled_performance", step="s1")) == 3
    first, second = first_cohorts(send(frame, *steps))
    assert first["estimates"]
    assert not second["estimates"] + list(second["case_mix"])


def test_the_bands_of_scores_and_subgroups_in_one_order_are_not_subtractable():
    frame = simulated_patients(cohorts=1, size=400)
    frame = frame.assign(a=np.linspace(0.005, 0.9, 400), b=lambda f: f["a"] * 1.01)
    step = {"measures": ["oe_ratio"], "subgroups": {"a": {"cuts": [0.305]}}}
    whole, below, _ = first_cohorts(send(frame, step))
    edges = [np.cumsum([band[0] for band in curve]) for curve in whole["calibration"].values()]
    assert_no_small_band([0, below["case_mix"]["n"], *np.concatenate(edges)])
    results = run(frame, step)
    edges = stored(results, "pooled_calibration").groupby("treatment")["patients"].cumsum()
    assert_no_small_band([0, stored(results, "subgroup_patients")["estimate"].iloc[0], *edges])


def test_pooled_curves_do_not_give_back_a_cohort_with_one_event():
    frame = simulated_patients(size=400)
    frame.loc[frame["cohort"] == "K3", "outcome"] = 0
    frame.loc[3, "outcome"] = 1
    results = run(frame, {"scores": ["a"], "thresholds": [0.3, 0.4]})
    pooled, own = (
        stored(results, q)["patients"].sum() for q in ("pooled_calibration", "calibration")
    )
    assert pooled == own == 1200
    shown = stored(results, "performance", measure="net_benefit")
    assert list(shown.groupby("threshold").size()) == [2, 2]


def test_subgroups_are_not_chosen_by_their_outcomes_and_their_losses_are_counted():
    frame = simulated_patients(cohorts=40, size=30).assign(age=np.arange(1200) // 40)
    frame.loc[frame["age"] < 12, "outcome"] = (frame["age"] == 0).astype(int)
    frame.loc[41, "outcome"] = 1
    frame.loc[(frame["cohort"] == "K0") & (frame["age"] < 5), "age"] = 20
    step = {"measures": ["oe_ratio"], "scores": ["a"], "subgroups": {"age": {"cuts": [12]}}}
    results = run(frame, step)
    assert stored(results, "subgroup_events", subgroup="age: under 12")["estimate"].item() == 40
    assert "30 of 1,200" in messages(results, "subgroup_patients_lost")


def test_a_subgroup_with_one_event_in_all_is_not_shown():
    frame = simulated_patients(cohorts=1).assign(age=np.arange(150))
    frame.loc[:19, "outcome"] = [1] + [0] * 19
    results = run(frame, {"subgroups": {"age": {"cuts": [20]}}})
    assert stored(results, "subgroup_pooled_performance").empty


def test_the_advice_to_use_the_same_patients_restores_every_cohort():
    results = evirank.run(SPECS / "heart.yaml")
    assert not {"near_patients_withheld", "pooled_values_withheld"} & set(results.findings["code"])
    assert len(set(results.rows("brier", "study_effect")["study"])) == 4
