"""No patient's value can be read from a store, a report or a site's file, or worked out."""

import gc
import json
import weakref
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import evirank
from tests.support.running import RUNNER
from tests.support.scores import msc_spec, simulated_patients

RISKS = {"probabilities": ["a", "b", "c"], "case_mix": ["age"]}


def everything(frame, folder, **options):
    """Run with the standard steps, and return the results and all that was printed or written."""
    spec = {key: part for key, part in msc_spec(RISKS, **options).items() if part}
    results = RUNNER.run(spec, data={"data": frame}, out=folder)
    assert not results.failed
    return results, str(results).encode() + b"".join(f.read_bytes() for f in folder.iterdir())


@pytest.mark.parametrize("measure", ["auc", "brier", "oe_ratio"])
def test_record_numbers_in_the_cohort_column_go_nowhere(tmp_path, measure):
    frame = simulated_patients()
    frame.loc[1:14, "cohort"] = [f"MRN{at // 2}" for at in range(14)]
    assert b"MRN" not in everything(frame, tmp_path, measure=measure)[1]
    sent = evirank.summarise(msc_spec(RISKS, measure=measure), data={"data": frame})
    assert "MRN" not in sent.text + str(sent.findings)


def test_only_tiny_cohorts_are_refused_without_their_labels():
    frame = simulated_patients().assign(cohort=lambda f: "MRN" + f.index.astype(str))
    for work in (evirank.run, evirank.summarise):
        with pytest.raises(evirank.DataError, match="column the right one") as refusal:
            work(msc_spec(), data={"data": frame})
        assert "MRN" not in str(refusal.value)


@pytest.mark.parametrize("measure", ["auc", "brier", "oe_ratio", "calibration_intercept"])
@pytest.mark.parametrize("rare", [0, 1])
def test_no_row_rests_on_a_single_event_or_non_event(tmp_path, measure, rare):
    frame = simulated_patients()
    frame.loc[frame["cohort"] == "K3", "outcome"] = 1 - rare
    frame.loc[3, "outcome"] = rare
    results, _ = everything(frame, tmp_path, measure=measure)
    assert "K3" not in set(results.table()["study"])
    assert results.steps["fit"].about["studies"] == (3 if measure == "auc" else 4)


def sizes_sent(spec, frame):
    analyses = json.loads(evirank.summarise(spec, data={"data": frame}).text)["analyses"]
    cohorts = [c for analysis in analyses for c in analysis["cohorts"] if c["cohort"] == "K1"]
    return [each["case_mix"] for cohort in cohorts for each in (cohort, *cohort["imputed"])]


@pytest.mark.parametrize("lacking", [1, 9, 10, 25])
def test_no_two_sets_in_a_file_differ_by_fewer_than_ten(lacking):
    frame = simulated_patients()
    own = frame.index[frame["cohort"] == "K1"]
    frame.loc[own[:lacking], "b"] = frame.loc[own[-3:], "time"] = np.nan
    spec = msc_spec(RISKS, impute=2)
    spec["estimators"]["two"] = {"use": "msc", "of": "data", "scores": ["a", "c"]}
    spec["estimators"]["time"] = {"use": "msc", "of": "data", "measure": "harrell_c"}
    sizes = {mix["n"] for mix in sizes_sent(spec, frame)}
    assert all(abs(a - b) >= 10 for a, b in combinations(sizes, 2))
    assert len(sizes) == (1 if lacking < 10 else 2)


def test_sets_of_one_size_may_still_differ():
    frame = simulated_patients()
    frame.loc[1, "b"] = frame.loc[5, "c"] = np.nan
    spec = msc_spec(RISKS, scores=["a", "b"])
    spec["estimators"]["other"] = {"use": "msc", "of": "data", "scores": ["a", "c"]}
    first, second = sizes_sent(spec, frame)
    assert first == second
    assert first["n"] == 148


def test_a_column_that_few_of_the_imputed_patients_have_is_not_sent():
    frame = simulated_patients()
    own = frame.index[frame["cohort"] == "K1"]
    frame.loc[own[:20], "b"] = frame.loc[own[1:20], "age"] = np.nan
    assert not any("age" in mix for mix in sizes_sent(msc_spec(RISKS, impute=2), frame))


def test_a_cohort_below_the_limits_is_left_out_of_the_file():
    frame = pd.concat([simulated_patients(), simulated_patients(1, 1, 20).assign(cohort="Small")])
    sent = evirank.summarise(msc_spec(), data={"data": frame})
    assert "Small" not in sent.text
    assert any(f.code == "cohorts_not_sent" and "Small" in f.message for f in sent.findings)


def validation_spec(**options):
    return msc_spec(RISKS, use="validation", **options)


def test_a_site_sends_curves_and_subgroups_that_the_centre_pools(tmp_path):
    frame = simulated_patients(size=1500)
    spec = validation_spec(thresholds=[0.3, 0.4], subgroups={"age": {"cuts": [60]}})
    (tmp_path / "site.json").write_text(evirank.summarise(spec, data={"data": frame}).text)
    wanted = RUNNER.run(spec, data={"data": frame})
    spec["data"] = {"data": {"use": "cohort_summaries", "file": str(tmp_path)}}
    found = RUNNER.run(spec)
    for quantity in ("pooled_performance", "pooled_calibration", "subgroup_pooled_performance"):
        pd.testing.assert_frame_equal(found.table("fit", quantity), wanted.table("fit", quantity))


def test_no_two_thresholds_of_a_site_have_a_few_patients_between_them():
    frame = simulated_patients(cohorts=1)
    frame["outcome"] = frame["outcome"].mask(frame["a"] >= 0.2, 1)
    cutoffs = {"a": [k / 100 for k in range(31, 70)]}
    sent = evirank.summarise(validation_spec(cutoffs=cutoffs), data={"data": frame})
    analyses = json.loads(sent.text)["analyses"]
    points = [(a["options"], a["cohorts"][0]) for a in analyses if a["measure"] == "sensitivity"]
    shares = [share for _, cohort in points for share in cohort["estimates"]]
    risks = frame.loc[frame["outcome"] == 1, "a"]
    exact = [(risks >= options["cutoff"]).mean() for options, own in points if own["scores"]]
    assert shares == pytest.approx(exact)
    steps = -np.diff(np.round(np.array(shares) * frame["outcome"].sum()))
    assert steps[steps > 0].min() >= 10
    curves = [c for a in analyses for c in a["cohorts"][0]["calibration"].values()]
    assert min(group[0] for curve in curves for group in curve) >= 10


def test_a_subgroup_is_not_shown_if_the_few_outside_it_could_be_worked_out():
    frame = simulated_patients(cohorts=1).assign(sex=lambda f: np.where(f.index < 3, "M", "F"))
    results = RUNNER.run(validation_spec(subgroups={"sex": ["F", "M"]}), data={"data": frame})
    assert "subgroup_pooled_performance" not in results.steps["fit"].rows
    assert "subgroup_empty" in set(results.findings["code"])


def test_a_validation_shows_no_tiny_cohort_and_no_single_event(tmp_path):
    frame = simulated_patients()
    frame.loc[frame["cohort"] == "K3", "outcome"] = 0
    frame.loc[3, "outcome"] = 1
    frame.loc[[1, 2], "cohort"] = "MRN7"
    results, written = everything(frame, tmp_path, use="validation")
    assert b"MRN" not in written
    assert "K3" not in set(results.table()["study"])


def test_a_run_lets_go_of_its_patients_without_the_garbage_collector():
    gc.disable()
    try:
        results = RUNNER.run(msc_spec(RISKS), data={"data": simulated_patients()})
        evidence = weakref.ref(results.fit("fit").evidence)
        del results
        assert evidence() is None
    finally:
        gc.enable()
