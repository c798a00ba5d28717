"""Q between designs, with each design in turn given its own effects."""

from typing import NamedTuple

import numpy as np

from evirank.arrays import Floats, Ints
from evirank_builtin.engine.maths.designs import Designs
from evirank_builtin.engine.maths.downdates import Omissions
from evirank_builtin.engine.maths.network import Network


class BetweenDesigns(NamedTuple):
    """Q between D designs, and what is left of it when each is detached."""

    q: float
    df: int
    detached_q: Floats
    detached_df: Ints


def between_designs(designs: Designs, treatments: int) -> BetweenDesigns:
    """Fit the pooled designs, then leave out each one, which is the same as detaching it.

    References
    ----------
    Krahn U, Binder H, König J (2013). BMC Medical Research Methodology 13, 35.
    """
    network, numbers = Network.of(designs.pooled, treatments), np.arange(designs.df.size)
    if not network.model.df:
        return BetweenDesigns(0.0, 0, np.zeros(numbers.size), np.zeros_like(numbers))
    omissions = Omissions(network, numbers, numbers)
    q, df = omissions.q(), omissions.df.copy()
    for number in np.flatnonzero(np.isnan(q)):
        blocks = [
            (n[k], a[k], y[k], v[k]) for n, a, y, v in designs.pooled if (k := n != number).any()
        ]
        rest = Network.of(blocks, treatments).model
        q[number], df[number] = rest.solve().q, rest.df
    return BetweenDesigns(network.model.solve().q, network.model.df, q, df)
