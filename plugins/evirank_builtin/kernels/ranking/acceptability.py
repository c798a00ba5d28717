"""Stochastic multicriteria acceptability analysis.

A treatment's value is the weighted sum of its benefits, each divided by its outcome's range.
Benefits, and any weights that are not fixed, are drawn, and the values are ranked.

References
----------
Tervonen T, van Valkenhoef G, Buskens E, Hillege HL, Postmus D (2011). Statistics in Medicine 30,
1419-1428.
"""

from collections.abc import Sequence

import numpy as np

from evirank_builtin.kernels.arrays import Floats


def random_weights(
    rng: np.random.Generator, count: int, outcomes: int, order: Sequence[int]
) -> Floats:
    """Draw (n, K) weights uniformly among those that sum to 1 and fall along `order`."""
    weights = rng.dirichlet(np.ones(outcomes), count)
    weights[:, order] = -np.sort(-weights[:, order], axis=1)
    return weights
