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


def coarsened(score: Floats, cuts: Floats, least: int) -> Floats:
    """Give each group's patients its middle score, so that no cut splits off a few of them."""
    group = groups_of(score, cuts, least)
    sizes = np.bincount(group)
    return np.asarray(np.sort(score)[sizes.cumsum() - (sizes + 1) // 2][group])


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
