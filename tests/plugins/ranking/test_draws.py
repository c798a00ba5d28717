"""Rank probabilities, hierarchies and weighted outcomes, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import evirank
from tests.support.leagues import league, random_league, rank
from tests.support.running import by_treatment, messages, scalar

EQUAL = {"x": league(dict.fromkeys("ABCD", 0))}
CERTAIN = {"x": league({"A": 30, "B": 20, "C": 10, "D": 0})}
TRADE = {"x": league({"A": 3, "B": 0}, 1e-6), "y": league({"A": 0, "B": 1}, 1e-6)}
UNIT = {name: {"worst": 0, "best": 1} for name in "xy"}


def assert_within_error(rows, expected):
    assert len(np.atleast_1d(rows.estimate))
    assert np.all(abs(rows.estimate - expected) <= 4 * rows.se)


def test_equal_treatments_take_every_rank_alike():
    results = rank(EQUAL, "rank_probabilities")
    assert_within_error(results.table("rank", "rank_probability"), 1 / 4)
    running = results.table("rank", "cumulative_rank_probability")
    assert_within_error(running, running["rank"] / 4)
    mean = results.table("rank", "mean_rank")
    assert_within_error(mean, 2.5)
    assert list(mean.se) == pytest.approx([np.sqrt(1.25 / 10_000)] * 4, rel=0.02)
    assert results.findings.empty


def test_median_ranks_have_intervals():
    results = rank({"x": league({"A": 0.2, "B": 0, "C": -9})}, "rank_probabilities")
    table = results.table("rank", "median_rank")[["estimate", "lower", "upper"]]
    assert table.to_numpy().tolist() == [[1, 1, 2], [2, 1, 2], [3, 3, 3]]


@pytest.mark.parametrize(("mode", "sign"), [("require", 1), ("tolerate", -1)])
def test_being_best_by_a_margin(mode, sign):
    tables = {"x": league({"A": 0.2, "B": 0, "C": -9})}
    results = rank(tables, "rank_probabilities", civ={"x": {mode: [0, 0.1, 0.3]}})
    table = results.table("rank", "p_best").query("treatment != 'C'")
    lead = table.treatment.map({"A": 0.2, "B": -0.2})
    assert_within_error(table, special.ndtr((lead - sign * table.civ_x) / 0.2))


def test_a_table_with_no_valid_covariance_is_drawn_with_a_warning():
    table = league({"A": 0.2, "B": 0.1, "C": 0}).assign(se=[0.05, 0.6, 0.05])
    results = rank({"x": table}, "rank_probabilities")
    assert sum(by_treatment(results, "rank", "p_best").values()) == pytest.approx(1)
    (found,) = results.findings.query("code == 'draws_approximate'").itertuples()
    assert found.level == "warning"
    assert "not positive semi-definite" in found.message


def test_an_imprecise_cell_does_not_move_a_precise_pair():
    table = league({"A": 0.01, "B": 0, "C": 0}, [5e-5, 5e-5, 1]).assign(effect=[0.01, 0.1, 0])
    results = rank({"x": table}, "hierarchy", order=["A", "B"])
    assert_within_error(scalar(results, "order_probability", "rank"), special.ndtr(1))


def test_too_many_draws_are_refused():
    with pytest.raises(evirank.SpecError, match="at most 10,000,000"):
        rank(EQUAL, "rank_probabilities", draws=10**9)


def test_poth_is_0_for_equals_and_1_for_a_certain_order():
    assert scalar(rank(EQUAL, "hierarchy"), "poth", "rank").estimate == 0
    results = rank(CERTAIN, "hierarchy")
    assert scalar(results, "poth", "rank").estimate == pytest.approx(1)
    order = scalar(results, "order_probability", "rank")
    assert (order.order, order.estimate) == ("A > B > C > D", 1)
    assert list(results.table("rank", "top_probability").group) == ["A", "A | B", "A | B | C"]


def test_poth_of_subsets():
    # P-scores 1, 1/4 and 1/4 have variance 1/8, and three can have at most 1/6.
    results = rank({"x": league({"A": 9, "B": 0, "C": 0})}, "hierarchy")
    residuals = by_treatment(results, "rank", "poth_residual")
    assert residuals == pytest.approx({"A": 0.75, "B": -0.25, "C": -0.25})
    assert list(results.table("rank", "cumulative_poth").estimate) == pytest.approx([1, 0.75])


def test_stated_orders_and_sets_among_equals():
    results = rank(EQUAL, "hierarchy", order=[["C", "A"], ["D", "A", "B"]], top=["B", "D"])
    assert_within_error(results.table("rank", "order_probability"), [1 / 2, 1 / 6])
    assert_within_error(results.table("rank", "top_probability"), 1 / 6)
    with pytest.raises(evirank.SpecError, match="did you mean 'A'"):
        rank(EQUAL, "hierarchy", top=["a"])


@pytest.mark.parametrize("correlation", [-0.5, 0, 1])
def test_fixed_weights_give_a_normal_sum(correlation):
    results = rank(
        {"x": league({"A": 0.5, "B": 0}), "y": league({"A": 0.2, "B": 0})},
        "weighted_outcomes",
        readers={"y": {"measure": "OR", "better": "lower"}},
        weights={"x": 3, "y": 1},
        ranges={"x": {"worst": -1, "best": 1}, "y": {"worst": np.e, "best": 1}},
        correlation=correlation,
    )
    x, y = 0.75 / 2, 0.25
    sd = 0.2 * np.sqrt(x**2 + y**2 + 2 * correlation * x * y)
    best = results.table("rank", "p_best").iloc[0]
    assert_within_error(best, special.ndtr((0.5 * x - 0.2 * y) / sd))


def test_unknown_and_ordered_weights():
    # A wins where 3 w > 1 - w, that is where the weight w of x is above 1/4.
    results = rank(TRADE, "weighted_outcomes", ranges=UNIT)
    assert_within_error(results.table("rank", "p_best"), [3 / 4, 1 / 4])
    central = results.table("rank", "central_weight").query("outcome == 'x'")
    assert list(central.estimate) == pytest.approx([5 / 8, 1 / 8], abs=0.01)
    assert by_treatment(results, "rank", "confidence_factor") == {"A": 1, "B": 1}
    ordered = rank(TRADE, "weighted_outcomes", ranges=UNIT, weights=["y", "x"])
    assert_within_error(ordered.table("rank", "p_best"), 1 / 2)
    never = rank(TRADE, "weighted_outcomes", ranges=UNIT, weights=["x", "y"])
    assert np.isnan(by_treatment(never, "rank", "confidence_factor")["B"])
    assert "B" in messages(never, "never_first")


def test_derived_ranges_depend_on_neither_units_nor_reference_nor_order():
    x, y = random_league(1), random_league(2)
    plain = rank({"x": x, "y": y}, "weighted_outcomes")
    scaled = y.assign(effect=y.effect * 1e4, se=y.se * 1e4)
    other = rank({"y": scaled, "x": x}, "weighted_outcomes", readers={"x": {"reference": "T3"}})
    pd.testing.assert_frame_equal(plain.table("rank", "sucra"), other.table("rank", "sucra"))
    assert messages(plain, "range_derived")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": {"x": 1}}, "a weight for y"),
        ({"weights": {"x": 0, "y": 0}}, "above 0"),
        ({"weights": ["x", "z"]}, "'z' is not under 'of'"),
        ({"ranges": {"x": {"worst": 1, "best": 0}}}, "'best' must be higher"),
        ({"correlation": [0.1, 0.2]}, "expected a list"),
    ],
)
def test_faulty_weights_are_refused(options, cause):
    with pytest.raises(evirank.SpecError, match=cause):
        rank(TRADE, "weighted_outcomes", **options)
