"""The smallest bias that takes first place from the leader of a ranking by P-scores."""

from collections.abc import Callable

import numpy as np

from evirank.arrays import Bools, Floats
from evirank_builtin.certainty.maths.thresholds import LEAST_INFLUENCE

_STEPS = np.geomspace(1e-2, 1e4, 41)
_HALVINGS = 30


def unseating_bias(
    z: Floats,
    se: Floats,
    slopes: Floats,
    outcome: int,
    leader: int,
    chances: Callable[[Floats], Floats],
) -> tuple[float, int]:
    """Return the least bias at which a rival's P-score passes the leader's, and that rival.

    `z` is (K, T, T), and `chances` turns (K, ...) z-scores into chances of winning on all outcomes.
    On one `outcome`, with (T, T) `se`, each suspect arm moves by half the bias, in the direction
    that helps the rival against the leader; the (N, T) `slopes` carry that to the benefits. The
    bias is infinite if none up to 10,000 typical standard errors will do.
    """
    size = len(se)
    rivals = np.delete(np.arange(size), leader)
    gains = slopes[:, rivals] - slopes[:, [leader]]
    moves = np.where(np.abs(gains) > LEAST_INFLUENCE, np.sign(gains), 0).T @ slopes / 2
    who = np.column_stack([rivals, np.full(size - 1, leader)])
    others = who[..., None] != np.arange(size)
    apart = np.take_along_axis(moves, who, axis=1)[..., None] - moves[:, None]
    rates = apart / np.where(others, se[who], np.inf)

    def overtakes(bias: float) -> Bools:
        moved = z[:, who]
        moved[outcome] += bias * rates
        scores = (chances(moved) * others).sum(axis=2)
        return np.asarray(scores[:, 0] > scores[:, 1])

    low = 0.0
    for high in _STEPS * np.median(se[leader, rivals]):
        if overtakes(high).any():
            break
        low = high
    else:
        return np.inf, leader
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if overtakes(middle).any() else (middle, high)
    return float(high), int(rivals[overtakes(high).argmax()])
