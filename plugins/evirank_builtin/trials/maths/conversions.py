"""From what a paper reports to a mean and an SD. Whatever cannot be found is NaN."""

import numpy as np
from scipy import special

from evirank.arrays import Floats


def mean_from_median(
    n: Floats, median: Floats, q1: Floats, q3: Floats, low: Floats, high: Floats
) -> Floats:
    """Weigh the median, the mid-quartile and the mid-range, or those of them that are known.

    References
    ----------
    Luo D, Wan X, Liu J, Tong T (2018). Statistical Methods in Medical Research 27, 1785-1805.
    """
    inner, outer = (q1 + q3) / 2 - median, (low + high) / 2 - median
    both = (0.7 - 0.72 / n**0.55) * inner + 2.2 / (2.2 + n**0.75) * outer
    return median + _first(both, (0.7 + 0.39 / n) * inner, 4 / (4 + n**0.75) * outer)


def sd_from_quantiles(n: Floats, q1: Floats, q3: Floats, low: Floats, high: Floats) -> Floats:
    """Divide the IQR and the range by their expectations in a normal sample, and weigh the two.

    References
    ----------
    Wan X, Wang W, Liu J, Tong T (2014). BMC Medical Research Methodology 14, 135.
    Shi J, Luo D, Weng H, et al. (2020). Research Synthesis Methods 11, 641-654.
    """
    inner = (q3 - q1) / (2 * special.ndtri((0.75 * n - 0.125) / (n + 0.25)))
    outer = (high - low) / (2 * special.ndtri((n - 0.375) / (n + 0.25)))
    weight = 1 / (1 + 0.07 * n**0.6)
    return _first(weight * outer + (1 - weight) * inner, inner, outer)


def sd_from_interval(n: Floats, lower: Floats, upper: Floats, level: float) -> Floats:
    """From the t interval of a mean."""
    return np.asarray(np.sqrt(n) * (upper - lower) / (2 * special.stdtrit(n - 1, (1 + level) / 2)))


def sd_of_change(before: Floats, after: Floats, correlation: Floats) -> Floats:
    """From the SDs at two times."""
    return np.sqrt((before - after) ** 2 + 2 * (1 - correlation) * before * after)


def _first(best: Floats, second: Floats, third: Floats) -> Floats:
    return np.where(np.isnan(best), np.where(np.isnan(second), third, second), best)
