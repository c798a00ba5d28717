"""The terms of dose-response curves, each of which is 0 at dose 0.

References
----------
Petropoulou M, Rücker G, Schwarzer G (2026). BMC Medical Research Methodology 26, 17.
Harrell FE (2015). Regression Modeling Strategies, section 2.4.5.
"""

from collections.abc import Sequence

import numpy as np

from evirank.arrays import Floats


def power_terms(doses: Floats, powers: Sequence[float]) -> Floats:
    """Return (n, p) powers of the doses."""
    given = doses[:, None] > 0
    return np.asarray(np.where(given, doses[:, None], 1.0) ** np.array(powers) * given)


def exponential_terms(doses: Floats, rate: float) -> Floats:
    """Return (n, 1) 1 - exp(-rate dose)."""
    return np.asarray(-np.expm1(-rate * doses)[:, None])


def spline_terms(doses: Floats, knots: Sequence[float]) -> Floats:
    """Return (n, 2) terms of a cubic spline that is straight outside its three knots."""
    first, middle, last = knots
    if first == last:
        return np.column_stack([doses, np.zeros(doses.size)])
    weights = np.array([last - middle, first - last, middle - first]) / (last - middle)
    cubes = (doses[:, None] - np.array(knots)).clip(0) ** 3
    return np.column_stack([doses, cubes @ weights / (last - first) ** 2])
