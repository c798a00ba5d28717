"""Many problems that each have their own tau², solved at a few values that they share.

Weights 1 / (v + tau²), and all that follows from them, are analytic in u = ln(1 + tau² / floor)
within pi of the real axis, `floor` being the least v. So Chebyshev interpolation over a short
panel of u is exact to rounding with a dozen nodes, however many problems there are.

References
----------
Trefethen LN (2013). Approximation Theory and Approximation Practice, chapter 8. SIAM.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.polynomial import chebyshev

from evirank.arrays import Floats, Ints
from evirank_builtin.engine.maths.roots import find_roots

_PANEL = math.log(4)
_LOG_ACCURACY = 28


def shared_nodes(tau2: Floats, floor: float) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield n problems, K values of tau², and the (n, K) weights that give each its own from them.

    A problem whose tau² is NaN is passed over.
    """
    u = np.log1p(tau2 / floor)
    panels = np.ceil(u / _PANEL)
    for panel in set(panels[np.isfinite(panels)].tolist()):
        problems = np.flatnonzero(panels == panel)
        low, width = u[problems].min(), np.ptp(u[problems])
        if width == 0:
            yield problems, tau2[problems[:1]], np.ones((problems.size, 1))
            continue
        nodes, to_coefficients = _nodes(width)
        basis = chebyshev.chebvander(2 * (u[problems] - low) / width - 1, nodes.size - 1)
        yield problems, floor * np.expm1(low + nodes), basis @ to_coefficients


def likelihood_maxima(slopes: Callable[[Floats], Floats], floor: float, ceiling: float) -> Floats:
    """Return each of G problems' tau² of greatest likelihood, from (K, G) `slopes` at K values.

    It is NaN where a slope is NaN, or unless there is exactly one maximum up to `ceiling`.
    """
    grid = _PANEL * np.arange(math.ceil(math.log1p(ceiling / floor) / _PANEL) + 1)
    values = slopes(floor * np.expm1(grid))
    rising = np.vstack([np.ones_like(values[0], dtype=bool), values > 0])
    peaks = rising[:-1] & ~rising[1:]
    single = (peaks.sum(axis=0) == 1) & ~rising[-1] & np.isfinite(values).all(axis=0)
    panel = np.where(single, peaks.argmax(axis=0) - 1, -1)
    nodes, to_coefficients = _nodes(_PANEL)
    coefficients = np.zeros((nodes.size, panel.size))
    for at in set(panel[panel >= 0].tolist()):
        samples = slopes(floor * np.expm1(grid[at] + nodes))
        coefficients[:, panel == at] = to_coefficients @ samples[:, panel == at]
    single &= np.isfinite(coefficients).all(axis=0)
    inside = single & (panel >= 0)
    root, inner = np.zeros(panel.size), coefficients[:, inside]

    def slope(which: Ints, x: Floats) -> Floats:
        return np.asarray(chebyshev.chebval(x, inner[:, which], tensor=False))

    ends = np.outer([-1.0, 1.0], np.ones(inner.shape[1]))
    values = chebyshev.chebvander([-1.0, 1.0], nodes.size - 1) @ inner
    x = find_roots(slope, ends, values, 0 * ends[0], 1e-12)
    root[inside] = _PANEL * (panel[inside] + (x + 1) / 2)
    return np.where(single, floor * np.expm1(root), np.nan)


def _nodes(width: float) -> tuple[Floats, Floats]:
    """Return nodes within (0, width), and the matrix from values there to coefficients."""
    count = 1 + math.ceil(_LOG_ACCURACY / math.log(4 * math.pi / width))
    points = chebyshev.chebpts1(count)
    inverse = np.linalg.inv(chebyshev.chebvander(points, count - 1))
    return width * (points + 1) / 2, np.asarray(inverse)
