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
    sample, chain = known[rng.integers(known.size, size=(m, known.size))], np.arange(m)[:, None]
    counts = np.bincount((sample + n * chain).ravel(), minlength=m * n).reshape(m, 1, n)
    gram = (filled * counts.astype(np.float64)) @ filled.transpose(0, 2, 1)
    target = gram[:, :, unused[0]].copy()
    target[:, unused] = gram[:, unused] = gram[:, :, unused] = 0
    slopes = np.linalg.solve(gram + _RIDGE * known.size * np.eye(p), target[..., None])
    predicted = (slopes.transpose(0, 2, 1) @ filled)[:, 0]
    # Without a little noise, all patients with one prediction would share a few donors.
    offered, wanted = (
        values + 1e-7 * rng.random(values.shape)
        for values in (predicted[chain, sample], predicted[:, lacking])
    )
    order, width = offered.argsort(axis=1), min(_DONORS, known.size)
    offered = offered[chain, order]
    # The nearest donors are neighbours, and the window moves on at each of these midpoints.
    turns = (offered[:, width:] + offered[:, :-width]) / 2
    first = np.array([own.searchsorted(x) for own, x in zip(turns, wanted, strict=True)])
    return np.asarray(sample[chain, order[chain, first + rng.integers(width, size=first.shape)]])


def _normal_scores(values: Floats) -> Floats:
    """Replace values by the normal quantiles of their ranks, so that skew cannot spoil a match."""
    known, scores = ~np.isnan(values), np.full(values.size, np.nan)
    _, level, ties = np.unique(values[known], return_inverse=True, return_counts=True)
    scores[known] = special.ndtri((ties.cumsum() - (ties - 1) / 2) / (level.size + 1))[level]
    return scores
