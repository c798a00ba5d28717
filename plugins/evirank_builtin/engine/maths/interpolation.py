"""Many problems that each have their own tau², solved at a few values that they share.

Weights 1 / (v + tau²), and all that follows from them, are analytic in u = ln(1 + tau² / floor)
within pi of the real axis, `floor` being the least v. So Chebyshev interpolation over a short
panel of u is exact to rounding with a dozen nodes, however many problems there are.

References
----------
Trefethen LN (2013). Approximation Theory and Approximation Practice, chapter 8. SIAM.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from evirank.arrays import Floats, Ints
from evirank_builtin.engine.maths.roots import find_roots

_PANEL = math.log(4)
_LOG_ACCURACY = 28


def at_own_tau2(
    function: Callable[[float, Ints], Floats], tau2: Floats, floor: float, out: Floats
) -> None:
    """Fill each ``out[i]`` with problem i's result at ``tau2[i]``, unless that is NaN.

    ``function(value, problems)`` gives the results of some problems at one value of tau².
    """
    u = np.log1p(tau2 / floor)
    panels = np.ceil(u / _PANEL)
    for panel in set(panels[np.isfinite(panels)].tolist()):
        problems = np.flatnonzero(panels == panel)
        low, width = u[problems].min(), np.ptp(u[problems])
        if width == 0:
            out[problems] = function(tau2[problems[0]], problems)
            continue
        nodes, to_coefficients = _nodes(width)
        basis = chebyshev.chebvander(2 * (u[problems] - low) / width - 1, nodes.size - 1)
        total = np.zeros((problems.size, *out.shape[1:]))
        for node, weights in zip(nodes, (basis @ to_coefficients).T, strict=True):
            values = function(floor * math.expm1(low + node), problems)
            total += values * weights.reshape(-1, *[1] * (out.ndim - 1))
        out[problems] = total


def likelihood_maxima(slopes: Callable[[float], Floats], floor: float, ceiling: float) -> Floats:
    """Return each problem's tau² of greatest likelihood, from all their `slopes` at one tau².

    It is NaN where a slope is NaN, or unless there is exactly one maximum up to `ceiling`.
    """
    grid = _PANEL * np.arange(math.ceil(math.log1p(ceiling / floor) / _PANEL) + 1)
    values = np.array([slopes(floor * math.expm1(u)) for u in grid])
    rising = np.vstack([np.ones_like(values[0], dtype=bool), values > 0])
    peaks = rising[:-1] & ~rising[1:]
    single = (peaks.sum(axis=0) == 1) & ~rising[-1] & np.isfinite(values).all(axis=0)
    panel = np.where(single, peaks.argmax(axis=0) - 1, -1)
    nodes, to_coefficients = _nodes(_PANEL)
    coefficients = np.zeros((nodes.size, panel.size))
    for at in set(panel[panel >= 0].tolist()):
        samples = np.array([slopes(floor * math.expm1(grid[at] + node)) for node in nodes])
        coefficients[:, panel == at] = to_coefficients @ samples[:, panel == at]
    single &= np.isfinite(coefficients).all(axis=0)
    inside = single & (panel >= 0)
    root, inner = np.zeros(panel.size), coefficients[:, inside]

    def slope(which: Ints, x: Floats) -> Floats:
        return np.asarray(chebyshev.chebval(x, inner[:, which], tensor=False))

    ends = np.outer([-1.0, 1.0], np.ones(inner.shape[1]))
    values = np.array(chebyshev.chebval(ends, inner, tensor=False), dtype=np.float64)
    x = find_roots(slope, ends, values, 0 * ends[0], 1e-12)
    root[inside] = _PANEL * (panel[inside] + (x + 1) / 2)
    return np.where(single, floor * np.expm1(root), np.nan)


def _nodes(width: float) -> tuple[Floats, Floats]:
    """Return nodes within (0, width), and the matrix from values there to coefficients."""
    count = 1 + math.ceil(_LOG_ACCURACY / math.log(4 * math.pi / width))
    points = chebyshev.chebpts1(count)
    inverse = np.linalg.inv(chebyshev.chebvander(points, count - 1))
    return width * (points + 1) / 2, np.asarray(inverse)
