"""The summary claims nothing that the data do not give."""

import pandas as pd

from tests.support.reports import part, prose, star
from tests.support.running import run_nma, run_ok


def test_an_effect_without_an_estimate_is_not_called_no_difference():
    apart = star(["C", "C+D"], [0.1]).assign(study="T")
    table = pd.concat([star(["P", "A", "A+B"], [-1, -2]), apart])
    text = prose(part(run_nma(table, use="component_nma", reference="P", inactive="P"), "Summary"))
    assert "no estimate against P for C and C+D" in text
    assert "no difference was shown" not in text


def test_a_league_table_is_an_analysis():
    spec = {"data": {"t": {"use": "league", "measure": "MD", "better": "lower"}}}
    results = run_ok(spec, t=star("PA", [-1]).drop(columns="study"))
    assert "No analysis" not in prose(part(results, "Summary"))


def test_a_treatment_without_events_gets_no_verdict_from_its_prior():
    rows = [
        ("1", "P", 1),
        ("1", "A", 0),
        ("2", "P", 9),
        ("2", "B", 7),
        ("3", "P", 8),
        ("3", "B", 9),
    ]
    table = pd.DataFrame(rows, columns=["study", "treatment", "events"]).assign(n=200)
    results = run_nma(table, {"use": "arms", "measure": "OR"}, use="bayesian_nma", reference="P")
    assert results.effects("fit").verdict("A", "P") == ""
    assert "no estimate against P for A" in prose(part(results, "Summary"))
