"""Chained equations with predictive mean matching, for many imputations at once.

Each round regresses a column on all others in a bootstrap sample of the rows that have it, which
makes the imputations proper [1]_, and gives each gap one of the sample's nearest rows as its donor.

References
----------
.. [1] van Buuren S (2018). Flexible Imputation of Missing Data, 2nd edition, chapter 3. CRC Press.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from evirank.arrays import Floats, Ints

_DONORS = 10
_CELLS_PER_BATCH = 2**18
_RIDGE = 1e-6  # Scores built from the same variables can be collinear, which harms no prediction.


def donors(
    matrix: Floats, imputations: int, cycles: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield for each imputation the (columns, rows) row from which each cell takes its value."""
    columns = np.array([*map(_normal_scores, matrix.T), np.ones(len(matrix))])
    gaps = {
        int(at): (np.flatnonzero(np.isnan(columns[at])), np.flatnonzero(~np.isnan(columns[at])))
        for at in np.flatnonzero(np.isnan(columns).any(axis=1))
    }
    batch = max(1, _CELLS_PER_BATCH // columns.size)
    for done in range(0, imputations, batch):
        m = min(batch, imputations - done)
        filled = np.repeat(np.nan_to_num(columns)[None], m, axis=0)
        source = np.tile(np.arange(len(matrix)), (m, matrix.shape[1], 1))
        # The first round uses only finished columns, so that gaps in two alike ones start well.
        for cycle in range(1 + cycles if len(gaps) > 1 else 1):
            for at, (lacking, known) in gaps.items():
                unused = [other for other in gaps if other == at or (other > at and not cycle)]
                source[:, at, lacking] = chosen = _matched(filled, unused, lacking, known, rng)
                filled[:, at, lacking] = columns[at, chosen]
        yield from source


def _matched(
    filled: Floats, unused: list[int], lacking: Ints, known: Ints, rng: np.random.Generator
) -> Ints:
    """Find donors for the first of the `unused` columns, none of which helps to predict it."""
    m, p, n = filled.shape
    # Rows are numbered through all m chains, so that each look-up is one `take`.
    starts = n * np.arange(m)[:, None]
    sample = known.take(rng.integers(known.size, size=(m, known.size))) + starts
    counts = np.bincount(sample.ravel(), minlength=m * n).reshape(m, 1, n)
    gram = (filled * counts.astype(np.float64)) @ filled.mT
    target = gram[:, :, unused[0]].copy()
    target[:, unused] = gram[:, unused] = gram[:, :, unused] = 0
    slopes = np.linalg.solve(gram + _RIDGE * known.size * np.eye(p), target[..., None])
    predicted = slopes.mT @ filled
    # Without a little noise, all patients with one prediction would share a few donors.
    offered, wanted = (
        predicted.take(rows) + 1e-7 * rng.random(rows.shape) for rows in (sample, lacking + starts)
    )
    width = min(_DONORS, known.size)
    picks = rng.integers(width, size=wanted.shape)
    chosen = [sample[at, _near(offered[at], wanted[at], picks[at], width)] for at in range(m)]
    return np.asarray(chosen - starts)


def _near(offered: Floats, wanted: Floats, picks: Ints, width: int) -> Ints:
    """Return for each wanted value the one of its `width` nearest offered that `picks` chooses."""
    order, rising = offered.argsort(), wanted.argsort()
    ordered, first = offered.take(order), np.empty_like(rising)
    # The nearest are neighbours, and the window moves on at each of these midpoints. A search for
    # values in rising order is far quicker.
    first[rising] = ((ordered[width:] + ordered[:-width]) / 2).searchsorted(wanted.take(rising))
    return order.take(first + picks)


def _normal_scores(values: Floats) -> Floats:
    """Replace values by the normal quantiles of their ranks, so that skew cannot spoil a match."""
    known, scores = ~np.isnan(values), np.full(values.size, np.nan)
    _, level, ties = np.unique(values[known], return_inverse=True, return_counts=True)
    scores[known] = special.ndtri((ties.cumsum() - (ties - 1) / 2) / (level.size + 1))[level]
    return scores
