"""Mavridis et al. (2020), Biometrical Journal 62, 375-385: the antipsychotics of Leucht 2013."""

import pandas as pd
import pytest

import evirank
from tests.support.leagues import league_spec
from tests.support.paths import SHARED, needs_shared
from tests.support.running import by_treatment, messages, run_ok

pytestmark = needs_shared

FOLDER = SHARED / "reference/antipsychotics"
MEASURES = {"efficacy": "SMD", "discontinuation": "OR", "weight_gain": "SMD"}
E, D, W = MEASURES
CASES = {
    E: ([E], {}),
    D: ([D], {}),
    W: ([W], {}),
    "efficacy_civ": ([E], {"civ": {E: {"require": 0.3}}}),
    "discontinuation_civ": ([D], {"civ": {D: {"require": 1.25}}}),
    "two_independent": ([E, D], {}),
    "two_correlated": ([E, D], {"correlation": 0.5}),
    "three_independent": ([E, D, W], {"correlation": 0}),
    "three_correlated": ([E, D, W], {"correlation": [[E, D, 0.5], [E, W, -0.5], [W, D, -0.5]]}),
    "tradeoff": ([E, W], {"civ": {E: {"require": 0.2}, W: {"tolerate": 0.5}}, "correlation": -0.5}),
}


def run(outcomes, options, **reader):
    readers = {
        name: {"file": str(FOLDER / f"{name}.csv"), "measure": measure, "better": "lower"} | reader
        for name, measure in MEASURES.items()
    }
    return run_ok(league_spec(outcomes, {"use": "p_score", **options}, readers))


def test_every_case_is_covered():
    assert set(pd.read_csv(FOLDER / "expected.csv")["case"]) == set(CASES)


@pytest.mark.parametrize("case", CASES)
def test_p_scores_match_mvtnorm_without_a_warning(case):
    expected = pd.read_csv(FOLDER / "expected.csv").set_index(["case", "treatment"])["p_score"]
    results = run(*CASES[case])
    found = by_treatment(results, "rank", "p_score")
    assert found == pytest.approx(expected[case].to_dict(), abs=1e-9)
    assert list(results.findings.query("level == 'warning'")["message"]) == []


@pytest.mark.parametrize(
    ("case", "column", "points"),
    [
        (E, E, 1),
        (D, D, 1),
        (W, W, 1),
        ("two_independent", "efficacy_discontinuation", 0.5),
        ("three_independent", "all_three", 0.5),
    ],
)
def test_tables_1_and_2(case, column, points):
    printed = pd.read_csv(FOLDER / "published_p_scores.csv", index_col="treatment")[column] / 100
    found = by_treatment(run(*CASES[case]), "rank", "p_score")
    assert found == pytest.approx(printed.to_dict(), abs=points / 100)


def test_figure_2_leaves_two_drugs_above_the_mean():
    results = run(*CASES["efficacy_civ"])
    (mean,) = results.table("rank", "mean_p_score")["estimate"]
    above = {name for name, p in by_treatment(results, "rank", "p_score").items() if p > mean}
    assert above == {"Amisulpride", "Clozapine"}


@pytest.mark.parametrize(
    ("required", "passed"),
    [
        (0, {"Paliperidone": 0.16, "Risperidone": 0.57, "Amisulpride": 0.71}),
        (0.2, {"Amisulpride": 0.41}),
    ],
)
def test_figures_3_and_4_cross_where_the_tables_imply(required, passed):
    civ = {E: {"require": required}, W: {"tolerate": {"from": 0, "to": 1, "step": 0.05}}}
    table = run([E, W], {"civ": civ, "correlation": -0.5}).table("rank", "tipping_point")
    first = table.query("treatment == 'Clozapine'").groupby("comparator")["estimate"].min()
    for name, step in passed.items():  # The first step of 0.01 at which clozapine is ahead.
        assert step - 0.01 < first[name] <= step


def test_rank_draws_agree_with_the_p_scores():
    results = run([W], {"use": "rank_probabilities", "draws": 50_000})
    scores = by_treatment(run([W], {}), "rank", "p_score")
    assert by_treatment(results, "rank", "sucra") == pytest.approx(scores, abs=0.01)
    assert "warning" not in set(results.findings["level"])


def test_a_slight_slip_in_the_mended_table_is_noted():
    # It is printed as -0.21 (-0.36 to 0.00), and the middle of that interval is -0.18.
    note = messages(run([W], {}), "league_contradiction")
    assert "1 cell" in note
    assert "Amisulpride vs Paliperidone is -0.21 where the others imply -0.18" in note


def test_all_four_slips_are_caught(tmp_path):
    slips = FOLDER / "weight_gain_with_slips.csv"
    with pytest.raises(evirank.DataError, match=r"Quetiapine.*0\.32 \(0\.34 to 0\.53\).*outside"):
        run([W], {}, file=str(slips))
    mended = tmp_path / "one_mended.csv"
    mended.write_text(slips.read_text().replace("Placebo,0.32,0.34", "Placebo,0.43,0.34"))
    (warning,) = run([W], {}, file=str(mended)).findings.query("level == 'warning'")["message"]
    for name, implied in {"Risperidone": 0.33, "Zotepine": 0.62, "Amisulpride": 0.11}.items():
        stated = warning.split(f"{name} vs Haloperidol is ")[1].split("imply ")[1][:4]
        assert float(stated) == pytest.approx(implied, abs=0.0101)
