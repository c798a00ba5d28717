"""Patients grouped by fixed cut points of a score, so that no group is small."""

from collections.abc import Iterable

import numpy as np

from evirank.arrays import Bools, Floats, Ints

RISK_BANDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def clear_cuts(places: Iterable[float], shown: Iterable[float], least: int) -> set[float]:
    """Add to the cuts `shown` each in turn that has `least` patients between it and every other.

    A cut is given by its place: the number of patients below it.
    """
    kept = set(shown)
    for place in places:
        if all(abs(place - other) >= least for other in kept):
            kept.add(place)
    return kept


def groups_of(score: Floats, cuts: Floats, least: int) -> Ints:
    """Number the bands between sorted cuts, joining neighbours until each has `least` patients."""
    band = cuts.searchsorted(score, "right")
    ends = np.bincount(band).cumsum()
    kept = sorted(clear_cuts(ends.tolist(), (0, score.size), least))
    return np.asarray(np.searchsorted(kept, ends)[band] - 1)


def same_order(a: Floats, b: Floats) -> bool:
    """Say whether two scores that vary never disagree on which of two patients is higher."""
    both = ~np.isnan(a + b)
    a, b = a[both], b[both]
    # Nearly every pair of scores disagrees within the first few patients.
    parts = ((a[:size], b[:size]) for size in (50, a.size))
    agree = all((np.diff(y[np.lexsort([y, x])]) >= 0).all() for x, y in parts)
    return bool(agree and a.size and np.ptp(a) and np.ptp(b))


def calibration_table(group: Ints, risk: Floats, case: Bools, weights: Floats) -> Floats:
    """Return each group's patients, expected events, observed events and effective size."""
    n, expected, cases, total, squares = (
        np.bincount(group, values)
        for values in (np.ones(risk.size), risk, weights * case, weights, weights**2)
    )
    known = total > 0
    observed = n[known] * cases[known] / total[known]
    return np.column_stack(
        [n[known], expected[known], observed, total[known] ** 2 / squares[known]]
    )
