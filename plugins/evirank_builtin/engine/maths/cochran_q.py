"""Statistics derived from Cochran's Q."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from evirank.arrays import Floats


def chi2_p_value(q: ArrayLike, df: ArrayLike) -> Floats:
    """Return the upper tail of the chi-square distribution; NaN where there is no df."""
    df = np.asarray(df, dtype=np.float64)
    return np.where(df > 0, special.chdtrc(df, np.maximum(q, 0.0)), np.nan)


def i2_with_interval(q: float, df: int, level: float) -> tuple[float, float, float]:
    """Return I² and its test-based limits; NaN for what the degrees of freedom cannot give.

    Notes
    -----
    With H² = max(1, Q / df), I² = 1 - 1 / H². The interval is normal for ln H [1]_.

    References
    ----------
    .. [1] Higgins JPT, Thompson SG (2002). Statistics in Medicine 21, 1539-1558.
    """
    if df < 1:
        return math.nan, math.nan, math.nan
    log_h = math.log(max(q / df, 1)) / 2
    if q > df + 1:
        se = log_h / (math.sqrt(2 * q) - math.sqrt(2 * df - 1))
    elif df > 1:
        se = math.sqrt((1 - 1 / (3 * (df - 1) ** 2)) / (2 * (df - 1)))
    else:
        se = math.nan
    limits = log_h + special.ndtri((1 + level) / 2) * se * np.array([0, -1, 1])
    limits[0] = log_h
    estimate, lower, upper = 0 - np.expm1(-2 * np.maximum(limits, 0))
    return estimate, lower, upper
