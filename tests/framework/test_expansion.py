"""Outcomes and variants give the steps that one would write by hand."""

import pandas as pd
import pytest
import yaml
from jsonschema import Draft202012Validator

import evirank
from tests.support.running import RUNNER, nma_spec, run_nma
from tests.support.simulated import simulated_arms

SPEC = """\
data:
  trials:
    use: arms
    measure: MD
    columns: {sd: spread}
    outcomes:
      gain: {title: Gain, better: higher, important: 0.5}
      harm: {columns: {mean: harm}, better: lower, role: secondary}
estimators:
  main:
    use: nma
    of: trials
    variants:
      recent: {filter: {year: {min: 2000}}}
      common: {model: common}
metrics:
  both: {use: p_score, of: main, correlation: 0}
  ranks: {use: rank_probabilities, of: main, draws: 100}
checks: {}
"""
ARMS = simulated_arms(30, 4).assign(harm=lambda t: t["mean"] ** 2)


def test_the_steps_equal_their_long_hand():
    spec = yaml.safe_load(SPEC)
    Draft202012Validator(RUNNER.schema).validate(spec)
    results = RUNNER.run(spec, data={"trials": ARMS.rename(columns={"sd": "spread"})})
    data = {"use": "arms", "columns": {"mean": "harm"}, "filter": {"year": {"min": 2000}}}
    pd.testing.assert_frame_equal(
        results.table("main.harm.recent", "effect").drop(columns="step"),
        run_nma(ARMS, data).table("fit", "effect").drop(columns="step"),
    )
    steps = results.steps
    assert steps["both"].inputs == ("main.gain", "main.harm")
    assert steps["ranks.gain"].inputs == ("main.gain",)
    assert steps["main.gain.sensitivity"].inputs[1:] == ("main.gain.recent", "main.gain.common")
    assert steps["main.gain.common"].label == "Gain, common"
    assert (steps["main.gain"].topic.important, steps["main.harm"].topic.role) == (0.5, "secondary")


def test_variants_get_no_standard_steps():
    plan = RUNNER.plan(yaml.safe_load(SPEC) | {"keep_standard": True}, ["trials"])
    names = [step.name for step in plan.steps if step.name.endswith(".p_score")]
    assert names == ["main.gain.p_score", "main.harm.p_score"]


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ("measure: MD", "measure: XX", 4),
        ("{sd: spread}", "{sdd: spread}", 5),
        ("better: lower, ", "", 8),
        ("{mean: harm}", "{men: harm}", 8),
        ("{min: 2000}", "{mn: 2000}", 14),
        ("model: common", "modle: common", 15),
        ("model: common", "use: nna", 15),
        ("draws: 100", "draws: 1", 18),
    ],
)
def test_a_fault_is_reported_once_where_it_was_written(tmp_path, right, wrong, line):
    (path := tmp_path / "spec.yaml").write_text(SPEC.replace(right, wrong))
    with pytest.raises(evirank.SpecError) as raised:
        RUNNER.plan(path, ["trials"])
    (fault,) = raised.value.faults
    assert f"spec.yaml:{line}:" in fault.place


def with_outcome(**options):
    spec = yaml.safe_load(SPEC)
    del spec["data"]["trials"]["columns"]
    spec["data"]["trials"]["outcomes"]["gain"] |= options
    return spec


@pytest.mark.parametrize(
    ("measure", "important", "words"),
    [("OR", 0.8, "write 1.25"), ("RD", 5, "write 0.05"), ("MD", -2, "no sign")],
)
def test_an_important_difference_must_suit_the_measure(measure, important, words):
    with pytest.raises(evirank.SpecError, match=f"gain.important: .*{words}") as raised:
        RUNNER.plan(with_outcome(measure=measure, important=important), ["trials"])
    assert len(raised.value.faults) == 1


def test_an_important_difference_may_be_in_smd_units():
    spec = with_outcome(measure="OR", important={"require": 0.2, "units": "smd"})
    steps = {step.name: step for step in RUNNER.plan(spec, ["trials"]).steps}
    assert steps["main.gain"].topic.important == pytest.approx(1 / 0.696, abs=1e-3)


def test_a_variant_may_have_a_title_another_measure_and_only_some_outcomes():
    spec = yaml.safe_load(SPEC)
    variant = {"title": "standardised", "measure": "SMD", "outcomes": ["gain"]}
    spec["estimators"]["main"]["variants"] = {"smd": variant}
    results = RUNNER.run(spec, data={"trials": ARMS.rename(columns={"sd": "spread"})})
    assert "main.harm.smd" not in results.steps
    assert results.steps["main.gain.smd"].label == "Gain, standardised"
    assert results.steps["main.gain.smd"].topic.important is None
    check = results.steps["main.gain.sensitivity"]
    assert set(check.rows["sensitivity_effect"]["analysis"]) == {"main.gain"}
    assert set(check.rows["rank_change"]["analysis"]) == {"main.gain.smd"}
    assert "repeated with measure set to SMD" in check.method


@pytest.mark.parametrize(
    ("fit", "checks"),
    [({"reference": "Nothing"}, {}), ({}, {"parts": {"use": "subgroups", "by": "Nothing"}})],
)
def test_checking_the_data_finds_names_that_they_lack(tmp_path, fit, checks):
    ARMS.to_csv(path := tmp_path / "arms.csv", index=False)
    with pytest.raises(evirank.EvirankError, match="Nothing"):
        RUNNER.check_data(nma_spec({"use": "arms", "file": path}, checks=checks, **fit))
