"""Local polynomial interpolation between equally spaced knots."""

from functools import cache

import numpy as np

from evirank.arrays import Floats


@cache
def lagrange_matrix(knots: int, points: int, order: int = 6) -> Floats:
    """Return the (points, knots) matrix from values at the knots to a finer grid with their ends.

    Each point takes the polynomial through its `order` nearest knots.
    """
    at = np.linspace(0, knots - 1, points)
    first = (at.astype(np.intp) - order // 2 + 1).clip(0, knots - order)
    matrix = np.zeros((points, knots))
    for own in range(order):
        factors = [(at - first - other) / (own - other) for other in range(order) if other != own]
        matrix[np.arange(points), first + own] = np.prod(factors, axis=0)
    return matrix
