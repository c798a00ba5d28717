"""A plugin that is broken, clashes or gives malformed rows is named by its distribution."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import evirank
from tests.support.paths import SPECS
from tests.support.plugins import plugin_of
from tests.support.running import nma_spec

METRIC = """
import evirank
@evirank.hookimpl
def {hook}():
    yield evirank.Metric(name={name!r}, summary="", compute=lambda context: {body}, {extra})
"""


def spec_using(name):
    return nma_spec({"file": SPECS / "data/senn2013.csv"}, metrics={"m": {"use": name}})


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a distribution called shaky-metrics as pip would."""

    def install_source(source=None, hook="evirank_metrics", name="mine", body="None", extra=""):
        info = tmp_path / "shaky_metrics-2.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shaky-metrics\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text("[evirank]\nshaky = shaky\n")
        text = source or METRIC.format(hook=hook, name=name, body=body, extra=extra)
        (tmp_path / "shaky.py").write_text(text)
        monkeypatch.syspath_prepend(tmp_path)

    yield install_source
    sys.modules.pop("shaky", None)


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"source": "import absent_module"}, "absent_module"),
        ({"hook": "evirank_metric"}, "not a hook"),
        ({"hook": "evirank_checks"}, "must yield evirank.Check"),
    ],
)
def test_a_plugin_that_fails_to_load_fails_only_the_specs_that_use_it(install, how, cause):
    install(**how)
    assert not evirank.run(spec_using("p_score")).failed
    with pytest.raises(evirank.SpecError, match=f"shaky-metrics 2.0 failed to load.*{cause}"):
        evirank.run(spec_using("mine"))


def test_a_clash_names_both(install):
    install(name="p_score")
    assert not evirank.run(spec_using("rank_probabilities")).failed
    with pytest.raises(evirank.PluginError, match=r"evirank [\d.]+ and shaky-metrics 2\.0"):
        evirank.run(spec_using("p_score"))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("context.add('x', treatment=['a', 'b'], estimate=[1, 2, 3])", "differ in length"),
        ("context.add('x', treatment=[1, 2])", "must hold text"),
        ("context.add('x', estimate=['high'])", "column 'estimate'"),
        ("context.add('x', estimate=[[1, 2]])", "flat sequence"),
        ("context.add('x', estimate=1, scale='logit')", "'identity' or 'log'"),
        ("context.add('x', estimate=1, step='y')", "cannot be the name of a label"),
        ("context.describe(fact={1, 2})", "not JSON"),
        ("{'estimate': 1}", "context.add"),
    ],
)
def test_malformed_rows_fail_the_step(install, body, cause):
    install(body=body)
    message = evirank.run(spec_using("mine")).steps["m"].message
    assert "shaky-metrics 2.0" in message
    assert cause in message


@pytest.mark.parametrize("extra", ["options_schema={'type': 'table'}", "plan=lambda step: 1 / 0"])
def test_a_fault_while_planning(install, extra):
    install(extra=extra)
    assert evirank.Runner().plan(spec_using("p_score")).steps
    with pytest.raises(evirank.PluginError, match=r"'mine' of shaky-metrics 2\.0"):
        evirank.run(spec_using("mine"))


@pytest.mark.parametrize(
    ("change", "gives", "cause"),
    [
        ({"differences": np.array([[0, 1], [1, 0]])}, set(), "change sign when transposed"),
        ({"se": np.array([[0, -1], [-1, 0]])}, set(), "not negative"),
        ({"treatments": (1, 2), "reference": 1}, set(), "named by text"),
        ({}, {"evidence"}, "has no `evidence`"),
    ],
)
def test_a_malformed_fit_is_blamed_on_its_estimator(change, gives, cause):
    def compute(context):
        outcome, se = context.inputs["data"].outcome, 1 - np.eye(2)
        fit = evirank.Fit(
            treatments=("A", "B"), differences=0 * se, se=se, outcome=outcome, reference="A"
        )
        return replace(fit, **change)

    estimator = evirank.Estimator(name="mine", summary="", compute=compute, gives=gives)
    spec = nma_spec({"file": SPECS / "data/senn2013.csv"}, use="mine")
    message = evirank.Runner([plugin_of(estimator)]).run(spec).steps["fit"].message
    assert "'mine' of my_plugin" in message
    assert cause in message
