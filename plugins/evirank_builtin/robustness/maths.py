"""Egger's test of funnel-plot asymmetry."""

import math

import numpy as np

from evirank.arrays import Floats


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
