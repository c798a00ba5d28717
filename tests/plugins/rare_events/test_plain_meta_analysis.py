"""Two treatments: Mantel-Haenszel risk ratios and differences, and Knapp-Hartung intervals."""

import pandas as pd
import pytest

import evirank
from tests.support.running import messages, pairs, run_nma, scalar

TRIALS = [
    (12, 150, 20, 148),
    (30, 210, 33, 205),
    (0, 95, 6, 97),
    (21, 260, 49, 255),
    (0, 40, 0, 50),
    (9, 9, 12, 12),
]


def run(trials, measure, **options):
    rows = [
        (f"S{at}", arm, *cells)
        for at, trial in enumerate(trials)
        for arm, cells in (("A", trial[:2]), ("B", trial[2:]))
    ]
    frame = pd.DataFrame(rows, columns=["study", "treatment", "events", "n"])
    return run_nma(frame, {"use": "arms", "measure": measure}, **options)


@pytest.mark.parametrize(
    ("measure", "estimate", "se"),
    [("RR", -0.495547140, 0.131701689), ("RD", -0.060930343, 0.015893645)],
)
def test_mantel_haenszel_matches_rma_mh(measure, estimate, se):
    """The values are from metafor's rma.mh on TRIALS."""
    results = run(TRIALS, measure, use="mantel_haenszel", checks={"i": {"use": "influence"}})
    row = pairs(results).loc["A", "B"]
    assert (row.y, row.se) == pytest.approx((estimate, se), abs=1e-9)
    assert ("S4" in messages(results, "double_zero_excluded")) == (measure == "RR")


def test_greenland_and_robins_give_one_study_its_binomial_variance():
    row = pairs(run([(10, 50, 30, 100)], "RD", use="mantel_haenszel", variance="greenland_robins"))
    assert row.loc["A", "B"].se ** 2 == pytest.approx(0.2 * 0.8 / 50 + 0.3 * 0.7 / 100)


def test_a_risk_ratio_of_zero_is_refused():
    with pytest.raises(evirank.DataError, match="no events"):
        run(TRIALS[2:3], "RR", use="mantel_haenszel")


def test_knapp_hartung_matches_metabin():
    """The values are from meta's metabin, with REML and Hartung-Knapp, on the first four trials."""
    results = run(TRIALS[:4], "RR", test="knapp_hartung")
    row = pairs(results).loc["A", "B"]
    found = row.y, row.se, row.lower, row.upper, scalar(results, "tau2").estimate
    assert found == pytest.approx((-0.549798, 0.262782, 0.250052, 1.331747, 0.107149), abs=1e-5)
