"""What looks like one thing, or like two, across data steps and in columns of categories."""

import io

import numpy as np
import pandas as pd
import pytest

import evirank
from tests.support.checks import run_check
from tests.support.running import messages, nma_spec, pairs, run_nma, run_ok

ARMS = "study,treatment,events,n\nOak 2019,A,5,50\nOak 2019,P,9,50\nElm,B,0,99\nElm,P,0,99"
EFFECTS = np.array([0.0, 0.2, 1.0, 1.2, 3.0, 3.2])


def joined(study="Ash", comparator="P"):
    spec = nma_spec({"measure": "OR"}, of=["data", "arms"])
    spec["data"]["arms"] = {"use": "arms", "measure": "OR", "better": "lower"}
    spec["data"]["arms"]["double_zero"] = "keep"
    row = {"study": study, "treatment": "A", "comparator": comparator, "effect": -0.3, "se": 0.2}
    return run_ok(spec, data=pd.DataFrame([row]), arms=pd.read_csv(io.StringIO(ARMS)))


def with_column(values):
    return pd.DataFrame(
        {"study": range(6), "effect": EFFECTS, "se": 0.1, "g": np.repeat(values, 2)}
    )


@pytest.mark.parametrize("slip", [{"study": "Oak2019"}, {"comparator": "p"}])
def test_data_steps_must_spell_alike(slip):
    with pytest.raises(evirank.DataError, match="differ only by case or spacing"):
        joined(**slip)


def test_joining_keeps_the_warnings_on_sparse_events():
    assert {"link_without_events", "sparse_events"} <= set(joined().findings["code"])


@pytest.mark.parametrize("levels", [["1.1", "1.10", "2"], ["1", "2", "3+"]])
def test_categories_are_as_typed(levels):
    frame, means = with_column(levels), EFFECTS.reshape(3, 2).mean(axis=1)
    rows = run_check(frame, "subgroups", by="g").table("check", "subgroup_effect")
    assert dict(zip(rows["subgroup"], rows["estimate"], strict=True)) == pytest.approx(
        dict(zip(levels, means, strict=True))
    )
    results = run_nma(frame, use="meta_regression", covariates=["g"], categorical=["g"])
    assert list(results.table("fit", "slope")["estimate"]) == pytest.approx(means[1:] - means[0])


@pytest.mark.parametrize("check", ["subgroups", "contributions"])
def test_categories_that_look_alike_are_refused(check):
    with pytest.raises(evirank.DataError, match="'Yes' and 'yes' differ only"):
        run_check(with_column(["Yes", "yes", "No"]), check, by="g")


def test_a_filter_does_not_choose_between_codes_that_are_one_number():
    frame = with_column(["1.1", "1.10", "2"])
    with pytest.raises(evirank.SpecError, match=r"could be '1\.1' and '1\.10'"):
        run_nma(frame, {"filter": {"g": {"not": 1.1}}})
    kept = run_nma(frame, {"filter": {"g": "1.10"}})
    assert pairs(kept).loc["Treatment", "Control"].y == pytest.approx(1.1)


@pytest.mark.parametrize("dtype", ["float32", "category"])
def test_single_precision_is_read_as_typed(dtype):
    frame = with_column(np.float32([0.6, 0.7, 0.8])).astype({"g": dtype})
    kept = run_nma(frame, {"filter": {"g": {"min": 0.7}}})
    assert set(kept.table("fit", "study_effect")["study"]) == set("2345")


def test_a_study_labelled_as_missing_is_doubted():
    results = run_nma(with_column([1, 2, 3]).assign(study=["NA", *"bcdef"]))
    assert "'NA' was taken as the label" in messages(results, "study_label_doubtful")


@pytest.mark.parametrize(
    ("measure", "table", "cause"),
    [
        (
            "HR",
            "estimate,lower,upper\nS,A,P,0.72,0.58,0.89\nS,B,P,1,0.81,1.23\nS,A,B,1.39,1.12,1.72",
            "do not add up",
        ),
        (
            "MD",
            "effect,se,n_treatment,n_comparator\nS,A,P,1,0.3,50,50\nS,B,P,2,0.1,400,400",
            "share no one control arm",
        ),
        ("RD", "effect,se\nS,A,P,-3.1,1.5", "cannot be a difference of risks"),
    ],
)
def test_what_would_pass_for_a_valid_study(tmp_path, measure, table, cause):
    (file := tmp_path / "d.csv").write_text(f"study,treatment,comparator,{table}")
    with pytest.raises(evirank.DataError, match=cause):
        evirank.run(nma_spec({"file": file, "measure": measure}))
