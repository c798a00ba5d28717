"""Egger's test of funnel-plot asymmetry, and the shares of a multiverse's variation."""

import math

import numpy as np

from evirank.arrays import Floats, Ints


def egger_intercept(effects: Floats, se: Floats) -> tuple[float, float]:
    """Return the intercept of effect / se regressed on 1 / se, and its standard error.

    It has n - 2 degrees of freedom. Both are NaN with fewer than three results, with equal
    standard errors, or where the line leaves no scatter to judge it by.

    References
    ----------
    Egger M, Davey Smith G, Schneider M, Minder C (1997). BMJ 315, 629-634.
    """
    if effects.size < 3 or np.ptp(se) <= 1e-8 * se.max():
        return math.nan, math.nan
    z, precision = effects / se, 1 / se
    x = precision - precision.mean()
    slope = (x @ z) / (x @ x)
    scatter = np.sum((z - z.mean() - slope * x) ** 2) / (z.size - 2)
    if scatter < 1e-16:
        return math.nan, math.nan
    variance = scatter * (1 / z.size + precision.mean() ** 2 / (x @ x))
    return float(z.mean() - slope * precision.mean()), math.sqrt(variance)


def explained_shares(chosen: Ints, values: Floats) -> Floats:
    """Return (C,) shares of the variation of (n, T) values that each of (n, C) choices explains.

    Each is the sum of squares between that choice's groups over the total, both added up over the
    columns, and without NaN. What is left over comes from choices acting together.
    """
    known = np.isfinite(values)
    filled = np.where(known, values, 0)
    centred = np.where(known, filled - filled.sum(axis=0) / known.sum(axis=0).clip(1), 0)
    if (total := np.sum(centred**2)) <= 1e-20 * np.sum(filled**2):
        return np.zeros(chosen.shape[1])
    between = []
    for column in chosen.T:
        groups = 1.0 * (np.unique(column)[:, None] == column)
        between.append(np.sum((groups @ centred) ** 2 / (groups @ known).clip(1)))
    return np.asarray(np.array(between) / total)
