"""Many two-treatment meta-analyses at once."""

from typing import NamedTuple

import numpy as np

from evirank.arrays import Floats, Ints
from evirank_builtin.engine.maths.linear_model import LinearModel
from evirank_builtin.engine.maths.tau2 import Sums, estimate_many, estimate_tau2


class Pooled(NamedTuple):
    """G inverse-variance means of N results."""

    estimate: Floats
    variance: Floats
    weights: Floats
    residuals: Floats
    q: Floats


def pool(group: Ints, y: Floats, variance: Floats) -> Pooled:
    """Pool the independent results of each group."""
    weights = 1 / variance
    total = np.bincount(group, weights)
    estimate = np.bincount(group, weights * y) / total
    residuals = y - estimate[group]
    return Pooled(estimate, 1 / total, weights, residuals, _sums(group, weights * residuals**2))


def own_tau2(group: Ints, y: Floats, variance: Floats, method: str) -> Floats:
    """Return each group's tau² as `estimate_tau2` finds it; 0 for a group of one."""
    df = np.bincount(group) - 1

    def sums(tau2: Floats) -> Sums:
        # Each group is taken once for every value of tau².
        copies = (group + df.size * np.arange(tau2.size)[:, None]).ravel()
        pooled = pool(copies, np.tile(y, tau2.size), (variance + tau2[:, None]).ravel())
        left = 1 - _sums(copies, (pooled.weights * pooled.variance[copies]) ** 2)
        trace = np.where(left > 1e-5, left, np.nan) / pooled.variance
        squares = _sums(copies, (pooled.weights * pooled.residuals) ** 2)
        return Sums(*np.reshape([trace, 1 / pooled.variance, squares], (3, tau2.size, -1)))

    common = pool(group, y, variance)
    spread = (_sums(group, common.residuals**2) / np.maximum(df, 1)).max()
    values = estimate_many(sums, common.q, df, method, spread, variance)
    for at in np.flatnonzero(np.isnan(values)):
        own = group == at
        model = LinearModel(np.ones((df[at] + 1, 1)), y[own], variance[own])
        values[at] = estimate_tau2(model, method)
    return values


def _sums(group: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(group, values), dtype=np.float64)
