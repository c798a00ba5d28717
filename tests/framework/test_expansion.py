"""Outcomes and variants give the steps that one would write by hand."""

import pandas as pd
import pytest
import yaml
from jsonschema import Draft202012Validator

import evirank
from tests.support.running import RUNNER, run_nma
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
