"""Discrimination under right censoring, in O(n log n)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evirank.arrays import Bools, Floats, Ints
from evirank_builtin.scores.maths.auc import levels_of
from evirank_builtin.scores.maths.bootstrap import Statistic, ratio


def harrell(score: Floats, time: Floats, event: Bools) -> tuple[float, Floats]:
    """Return Harrell's C and u, such that u · v is the infinitesimal jackknife's covariance.

    Notes
    -----
    A pair counts if its earlier time is an event, or an event and a censoring coincide [1]_.
    Tied scores earn a half. Patient i is in n_i pairs that earn c_i, and
    u_i = (c_i - C n_i) / pairs.

    References
    ----------
    .. [1] Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA (1982). JAMA 247, 2543-2546.
    """
    order, events, later = _latest_first(time, event)
    levels = levels_of(score)[order]
    won = _credit(levels, later, levels[events])
    if not (total := later.sum()):
        return np.nan, np.zeros(score.size)
    # Each patient is also the survivor in a pair with every event that came before.
    earlier = events.size - later.searchsorted(np.arange(score.size), "right")
    flipped = levels.max() - levels
    earned = _credit(flipped[events[::-1]], earlier, flipped)
    earned[events] += won
    earlier[events] += later
    concordance, influence = won.sum() / total, np.empty(score.size)
    influence[order] = (earned - concordance * earlier) / total
    return float(concordance), influence


def weighted_harrell(score: Floats, time: Floats, event: Bools) -> Statistic:
    """Return Harrell's C as a function of weights."""
    order, events, later = _latest_first(time, event)
    levels = levels_of(score)[order]
    credit = _weighted_credit(levels, later, levels[events])

    def concordance(weights: Floats) -> Floats:
        weights = weights[order]
        won = weights[events] * credit(weights)
        return ratio(won.sum(axis=0), (weights[events] * _running(weights)[later]).sum(axis=0))

    return concordance


def nelson_aalen(time: Floats, event: Bools) -> Floats:
    """Return the cumulative hazard at each patient's own time."""
    _, level, leaving = np.unique(time, return_inverse=True, return_counts=True)
    return np.asarray((np.bincount(level, event) / leaving[::-1].cumsum()[::-1]).cumsum()[level])


def _latest_first(time: Floats, event: Bools) -> tuple[Ints, Ints, Ints]:
    """Return an order, the events' places in it, and how many patients outlive each event."""
    key = 2 * levels_of(-time) + event
    order = key.argsort()
    events = np.flatnonzero(event[order])
    return order, events, key[order].searchsorted(key[order[events]])


def _running(weights: Floats) -> Floats:
    """Return the sums of the first 0, 1, ... n rows."""
    sums = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights, axis=0, out=sums[1:])
    return sums


class _Ranges(NamedTuple):
    """Query `queries[i]` earns `share` of the weight of ``rows[start[i]:stop[i]]``."""

    rows: Ints
    queries: Ints
    start: Ints
    stop: Ints
    share: float


def _ranges(levels: Ints, stop: Ints, query: Ints) -> Iterator[_Ranges]:
    """For each query, find the rows before `stop` at a lower level, and at half share its own.

    The rows are partitioned by one bit of their level at a time, as in a wavelet matrix, and
    each query follows the range of rows that agree with it so far.
    """
    start, rows = np.zeros_like(stop), np.arange(levels.size)
    for bit in reversed(range(int(max(levels.max(), query.max())).bit_length())):
        low, high = (levels & (1 << bit)) == 0, (query & (1 << bit)) != 0
        lows = np.concatenate([[0], low.cumsum()])
        order = np.concatenate([np.flatnonzero(low), np.flatnonzero(~low)])
        levels, rows, a, b = levels[order], rows[order], lows[start], lows[stop]
        above = np.flatnonzero(high & (a < b))
        yield _Ranges(rows[: lows[-1]], above, a[above], b[above], 1.0)
        start = np.where(high, lows[-1] + start - a, a)
        stop = np.where(high, lows[-1] + stop - b, b)
    yield _Ranges(rows, np.arange(stop.size), start, stop, 0.5)


def _credit(levels: Ints, stop: Ints, query: Ints) -> Floats:
    """Count what each query earns."""
    total = np.zeros(stop.size)
    for found in _ranges(levels, stop, query):
        total[found.queries] += found.share * (found.stop - found.start)
    return total


def _weighted_credit(levels: Ints, stop: Ints, query: Ints) -> Statistic:
    """Weigh what each query earns: add up the rows between any two ends of ranges, then sum."""
    from scipy import sparse

    pieces, picks = [], []
    for rows, queries, start, end, share in _ranges(levels, stop, query):
        ends, at = np.unique(np.concatenate([[0], start, end]), return_inverse=True)
        entries = np.ones(ends[-1]), rows[: ends[-1]], np.concatenate([[0], ends])
        pieces.append(sparse.csr_array(entries, shape=(ends.size, levels.size)))
        signs, cells = np.repeat([-share, share], queries.size), (np.tile(queries, 2), at[1:])
        picks.append(sparse.csr_array((signs, cells), shape=(stop.size, ends.size)))
    grouping, picking = sparse.vstack(pieces), sparse.hstack(picks)
    return lambda weights: picking @ (grouping @ weights).cumsum(axis=0)
