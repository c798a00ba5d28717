"""Direction, the scale of a margin and correlated ranks. Expected values are from R's mvtnorm."""

import pytest

import evirank
from tests.support.paths import PITFALLS
from tests.support.running import RUNNER, by_treatment, nma_spec, run_ok

SIDES = {"treatment": "treat1", "comparator": "treat2"}
RATIOS = {"measure": "HR", "columns": SIDES | {"estimate": "hr"}}


def spec(file, metric, data=None, **estimator):
    reader = {"file": str(PITFALLS / file), "columns": SIDES, **(data or {})}
    return nma_spec(reader, {"rank": metric}, **estimator)


def values(results, quantity):
    return [value for _, value in sorted(by_treatment(results, "rank", quantity).items())]


@pytest.mark.parametrize(
    ("better", "expected"),
    [("lower", [0.850755, 0.609135, 0.040110]), ("higher", [0.149245, 0.390865, 0.959890])],
)
def test_26_every_ranking_follows_the_direction(better, expected):
    for use, quantity, tol in (
        ("p_score", "p_score", 5e-7),
        ("rank_probabilities", "sucra", 0.012),
    ):
        results = run_ok(spec("00-clean.csv", {"use": use}, {"better": better}, tau2="dl"))
        assert values(results, quantity) == pytest.approx(expected, abs=tol)


@pytest.mark.parametrize("use", ["contrasts", "league"])
def test_26_direction_has_no_default(use):
    with pytest.raises(evirank.SpecError, match="'better' is missing"):
        RUNNER.run({"data": {"sleep": {"use": use, "file": "00-clean.csv", "measure": "MD"}}})


def test_27_a_ratio_margin_is_a_factor():
    metric = {"use": "p_score", "civ": {"fit": {"require": 1.25}}}
    results = run_ok(spec("13-ratio-with-ci.csv", metric, RATIOS, model="common"))
    assert values(results, "p_score") == pytest.approx([0.564374, 0.184430, 0.000049], abs=5e-7)


@pytest.mark.parametrize("typed", [0.8, -0.2231])
def test_27_other_forms_stop_with_the_way_to_write_them(typed):
    metric = {"use": "p_score", "civ": {"fit": {"require": typed}}}
    with pytest.raises(evirank.SpecError, match=r"write 1\.25"):
        RUNNER.run(spec("13-ratio-with-ci.csv", metric, RATIOS))


def test_27_a_required_benefit_never_raises_a_score():
    metric = {"use": "p_score", "civ": {"require": {"from": 1, "to": 2, "step": 0.1}}}
    table = run_ok(spec("13-ratio-with-ci.csv", metric, RATIOS)).table("rank", "p_score")
    assert table.groupby("treatment")["estimate"].is_monotonic_decreasing.all()


def test_30_ranks_are_drawn_from_the_full_covariance():
    metric = {"use": "rank_probabilities", "draws": 200_000}
    results = run_ok(spec("30-correlated-ranks.csv", metric, model="common"))
    sucra = results.table("rank", "sucra")
    assert (abs(sucra.estimate - [0.792045, 0.376719, 0.623281, 0.207955]) < 4 * sucra.se).all()
    assert sucra.se.max() < 0.001
    assert values(results, "p_best") == pytest.approx([0.6301, 0, 0.3699, 0], abs=0.004)
