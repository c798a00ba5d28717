"""Counting the ranks of drawn effects, and drawing the weights of outcomes.

The weights follow Tervonen T et al. (2011), Statistics in Medicine 30, 1419-1428.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from evirank.arrays import Floats, Ints

_NUMBERS_AT_ONCE = 1 << 16


def batch_sizes(count: int, width: int) -> Iterator[int]:
    """Split draws of `width` numbers each into batches that take little memory."""
    most = max(_NUMBERS_AT_ONCE // width, 256)
    return (min(most, count - done) for done in range(0, count, most))


def best_first(values: Floats) -> Ints:
    """Return each of (n, T) draws' treatments, from the highest value to the lowest."""
    return values.argsort(axis=1)[:, ::-1]


def rank_counts(order: Ints) -> Ints:
    """Count (T, T) how often each treatment takes each rank in (n, T) orders."""
    size = order.shape[1]
    cells = (order * size + np.arange(size)).ravel()
    return np.bincount(cells, minlength=size * size).reshape(size, size)


def margin_counts(values: Floats, order: Ints, margins: Floats) -> Ints:
    """Count (M, T) how often each treatment exceeds every rival by more than each margin."""
    first, second = np.take_along_axis(values, order[:, :2], axis=1).T[:, :, None]
    leads = np.sort(values - np.where(values == first, second, first), axis=0)
    return np.array([len(lead) - lead.searchsorted(margins, "right") for lead in leads.T]).T


def share(counts: Ints | Floats, draws: int) -> dict[str, Floats]:
    """Return a share of the draws as `estimate`, and its Monte Carlo error as `se`."""
    estimate = np.ravel(counts) / draws
    return {"estimate": estimate, "se": np.sqrt(estimate * (1 - estimate) / draws)}


def random_weights(
    rng: np.random.Generator, count: int, outcomes: int, order: Sequence[int]
) -> Floats:
    """Draw (n, K) weights uniformly among those that sum to 1 and fall along `order`."""
    weights = rng.dirichlet(np.ones(outcomes), count)
    weights[:, order] = -np.sort(-weights[:, order], axis=1)
    return weights
