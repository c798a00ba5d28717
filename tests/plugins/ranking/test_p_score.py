"""Margins, correlations and sweeps, against values derived by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import evirank
from tests.support.leagues import league, league_spec, random_league, rank, run_on_fit
from tests.support.running import RUNNER, by_treatment, messages

TWO = {"x": league({"A": 0.3, "B": 0}), "y": league({"A": -0.1, "B": 0})}  # Every se is 0.2.
NAN = np.nan


def scores(*args, **options):
    return by_treatment(rank(*args, **options), "rank", "p_score")


@pytest.mark.parametrize(
    ("correlation", "expected"),
    [
        (0, special.ndtr(1) * special.ndtr(0.5)),
        (1, special.ndtr(0.5)),
        (-1, special.ndtr(1) + special.ndtr(0.5) - 1),
    ],
)
def test_require_and_tolerate_shift_each_outcome(correlation, expected):
    civ = {"x": {"require": 0.1}, "y": {"tolerate": 0.2}}
    assert scores(TWO, civ=civ, correlation=correlation)["A"] == pytest.approx(expected, abs=1e-12)


def test_smd_units_convert_an_odds_ratio_by_chinn():
    results = rank(
        {"x": TWO["x"]}, readers={"x": {"measure": "OR"}}, civ={"require": 0.2, "units": "smd"}
    )
    expected = special.ndtr((0.3 - 0.2 * np.pi / np.sqrt(3)) / 0.2)
    assert by_treatment(results, "rank", "p_score")["A"] == pytest.approx(expected, abs=1e-12)
    assert "odds ratio is above 1.437" in messages(results, "civ")


@given(st.integers(0, 999), st.floats(-0.5, 1), st.sampled_from([1e-6, 1, 1e8]))
def test_order_direction_and_units_change_nothing(seed, correlation, unit):
    tables = {name: random_league(seed + at) for at, name in enumerate("xyz")}
    expected = scores(tables, correlation=correlation, civ={"y": {"tolerate": 0.1}})
    y = tables["y"].assign(effect=lambda t: -t.effect * unit, se=lambda t: t.se * unit)
    found = scores(
        {"z": tables["z"][::-1], "y": y, "x": tables["x"]},
        readers={"y": {"better": "lower"}},
        correlation=correlation,
        civ={"y": {"tolerate": 0.1 * unit}},
    )
    assert found == pytest.approx(expected, abs=1e-9)


def test_each_point_of_a_grid_equals_its_own_run():
    tables = {name: random_league(at) for at, name in enumerate("xyz")}
    readers = {"y": {"measure": "HR"}}
    results = rank(
        tables,
        readers=readers,
        civ={"y": {"tolerate": {"from": 1, "to": 1.25, "step": 0.1}}, "x": {"require": [0.1, 0]}},
        correlation=[["x", "z", [-0.3, 0.6]], ["y", "x", 0.2]],
    )
    labels = ["civ_x", "civ_y", "correlation_x_z"]
    table = results.table("rank", "p_score")
    assert sorted(set(table["civ_y"])) == [1, 1.1, 1.2, 1.25]
    assert [s["label"] for s in results.steps["rank"].about["sweeps"]] == [
        "civ_y",
        "civ_x",
        "correlation_x_z",
    ]
    leaders = results.table("rank", "leader").set_index(labels)["treatment"]
    means = results.table("rank", "mean_p_score").set_index(labels)["estimate"]
    assert len(leaders) == 16
    for (x, y, r), rows in table.groupby(labels):
        civ = {"x": {"require": x}, "y": {"tolerate": y}}
        alone = scores(
            tables, readers=readers, civ=civ, correlation=[["x", "z", r], ["x", "y", 0.2]]
        )
        assert dict(zip(rows.treatment, rows.estimate, strict=True)) == pytest.approx(alone)
        assert leaders[x, y, r] == max(alone, key=alone.get)
        assert means[x, y, r] == pytest.approx(np.mean([*alone.values()]))


def test_tipping_points_are_exact_on_every_line_of_a_surface():
    tables = {"x": league({"A": 0.1, "B": 0}), "y": league({"A": -0.5, "B": 0})}
    civ = {"x": {"require": [0, 0.1]}, "y": {"tolerate": [1, 4]}}
    table = rank(tables, readers={"y": {"measure": "OR"}}, civ=civ).table("rank", "tipping_point")
    found = table.query("swept == 'civ_y'")
    assert found[["treatment", "comparator", "civ_x"]].to_numpy().tolist() == [
        ["A", "B", 0],
        ["A", "B", 0.1],
    ]
    for row in found.itertuples():

        def gap(factor, required=row.civ_x):
            margins = np.array([required, -np.log(factor)])
            a, b = (special.ndtr((np.array([0.1, -0.5]) * s - margins) / 0.2) for s in (1, -1))
            return a.prod() - b.prod()

        assert row.estimate == pytest.approx(optimize.brentq(gap, 1, 4), abs=1e-9)


def test_a_coarse_list_finds_the_crossings_of_a_fine_range():
    tables = {name: random_league(at, 8) for at, name in enumerate("xy")}
    coarse, fine = (
        rank(tables, civ={"y": {"tolerate": values}}, correlation=0.4).table(
            "rank", "tipping_point"
        )
        for values in ([0, 1], {"from": 0, "to": 1, "step": 0.001})
    )
    assert len(fine) > 5
    assert list(coarse.treatment) == list(fine.treatment)
    assert list(coarse.estimate) == pytest.approx(list(fine.estimate), abs=1e-8)


def test_a_treatment_without_an_outcome_is_left_out_with_a_warning():
    results = rank({"x": league({"A": 0.3, "B": 0, "C": 1}), "y": TWO["y"]})
    assert by_treatment(results, "rank", "p_score") == pytest.approx(scores(TWO))
    assert "C (not in y)" in messages(results, "treatments_not_shared")
    assert "taken to be 0" in messages(results, "correlation_assumed")


def test_six_outcomes_are_simulated_with_their_error():
    tables = {name: league({"A": 0, "B": 0}) for name in "uvwxyz"}
    results = rank(tables, correlation=0.5)
    row = results.table("rank", "p_score").iloc[0]
    assert abs(row.estimate - 1 / 7) < 4 * row.se < 1e-3  # The orthant at 1/2 is 1 / (K + 1).
    assert messages(results, "quasi_monte_carlo")
    assert scores(tables, correlation=0.5)["A"] == row.estimate
    assert scores(tables)["A"] == 1 / 64


def test_nobody_leads_where_every_score_is_zero():
    results = rank(TWO, civ={"x": {"require": 50}}, correlation=0.3)
    assert results.table("rank", "leader")["treatment"].isna().all()
    assert "units" in messages(results, "no_leader")


FINE = {"from": 0, "to": 1, "step": 0.001}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"correlation": -0.6}, "3 outcomes cannot all correlate below -1/2"),
        ({"correlation": {"from": -1, "to": 1, "step": 0.5}}, "not positive semi-definite"),
        ({"correlation": [["x", "y", 0.9], ["x", "z", 0.9]]}, "between 0.62 and 1, not at 0"),
        ({"correlation": [["x", "y", 0.1], ["y", "x", 0.1]]}, "given twice"),
        ({"correlation": [["x", "w", 0.1]]}, "'w' is not under 'of'"),
        ({"correlation": [["x", "y"]]}, r"write \[outcome, outcome, correlation\]"),
        ({"correlation": [["x", "y", 2]]}, "at most 1"),
        ({"civ": {"x": 0.3}}, "either {require"),
        ({"civ": {"x": {"require": 1, "tolerate": 1}}}, "either {require"),
        ({"civ": {"require": 0.3}}, "name the outcome"),
        ({"civ": {"x": {"tolerate": -0.5}}}, "write 0.5, with no sign"),
        ({"civ": {"x": {"require": 0.2, "units": "smd"}}}, "only an odds ratio"),
        ({"civ": {"y": {"require": 0.2}}}, "write 1.2; for SMD units"),
        ({"civ": {"z": {"require": 5}}}, "for 5% write 0.05"),
        ({"civ": {"x": {"require": FINE | {"from": 2}}}}, "swap them"),
        ({"civ": {"x": {"require": FINE | {"step": 1e-300}}}}, "over 50,000 values"),
        ({"civ": {"x": {"require": FINE}, "z": {"require": FINE}}}, "1,002,001 combinations"),
    ],
)
def test_faulty_options_are_refused_before_any_file_is_read(options, cause):
    measures = {"x": "MD", "y": "OR", "z": "RD"}
    readers = {name: {"measure": m, "file": "absent.csv"} for name, m in measures.items()}
    with pytest.raises(evirank.SpecError, match=cause):
        RUNNER.run(league_spec("xyz", {"use": "p_score", **options}, readers))


def test_a_grid_that_would_take_hours_is_refused():
    tables = {name: random_league(at, 12) for at, name in enumerate("uvwxyz")}
    with pytest.raises(evirank.SpecError, match="10,001 combinations"):
        rank(tables, correlation=0.3, civ={"x": {"require": FINE | {"to": 10}}})


@pytest.mark.parametrize(
    ("use", "quantity"), [("p_score", "p_score"), ("rank_probabilities", "sucra")]
)
def test_what_cannot_be_compared_is_never_ranked(use, quantity):
    differences = [[0, 0.2, NAN], [-0.2, 0, NAN], [NAN, NAN, NAN]]
    se = np.abs(differences)
    results = run_on_fit(differences, se, {"use": use}, df=5.0)
    expected = {"A": special.ndtr(1), "B": special.ndtr(-1)}
    assert by_treatment(results, "rank", quantity) == pytest.approx(expected, abs=0.015)
    assert "ranking: C" in messages(results, "not_comparable")
    assert "t distribution" in messages(results, "normal_ranking")
    star = [[0, 1, 1], [-1, 0, NAN], [-1, NAN, 0]]
    with pytest.raises(evirank.DataError, match="does not estimate B vs C"):
        run_on_fit(star, np.abs(star), {"use": use})


@pytest.mark.parametrize(
    ("use", "quantity"), [("p_score", "p_score"), ("rank_probabilities", "sucra")]
)
def test_treatments_that_a_model_makes_equal_tie(use, quantity):
    differences = [[0, 0, 1], [0, 0, 1], [-1, -1, 0]]
    results = run_on_fit(differences, np.abs(differences), {"use": use})
    tied = (0.5 + special.ndtr(1)) / 2
    expected = {"A": tied, "B": tied, "C": special.ndtr(-1)}
    assert by_treatment(results, "rank", quantity) == pytest.approx(expected, abs=0.015)
    assert results.findings.empty
