"""Whether the cells of a league table agree with each other."""

from collections.abc import Callable

import numpy as np

from evirank.arrays import Bools, Floats


def contradictions(differences: Floats, slack: Floats) -> Bools:
    """Mark the cells that break d(a, b) = d(a, k) + d(k, b) by more than the three cells' slack."""

    def broken(a: int) -> Bools:
        misfit = differences[a, :, None] - differences[a] + differences
        return np.asarray(np.abs(misfit) > slack[a, :, None] + slack[a] + slack)

    return _culprits(broken, len(differences))


def impossible_errors(se: Floats, slack: Floats) -> Bools:
    """Mark the cells that break |s(a, k) - s(k, b)| <= s(a, b) <= s(a, k) + s(k, b).

    That holds for the standard errors of any three estimates that add up.
    """

    def broken(a: int) -> Bools:
        longest = np.maximum(np.maximum(se[a, :, None], se[a]), se)
        excess = 2 * longest - (se[a, :, None] + se[a] + se)
        return np.asarray(excess > slack[a, :, None] + slack[a] + slack)

    return _culprits(broken, len(se))


def implied(differences: Floats, a: int, b: int) -> float:
    """Return the median of what the routes through a third treatment give for one cell."""
    return float(np.median(np.delete(differences[a] + differences[:, b], [a, b])))


def _culprits(broken: Callable[[int], Bools], size: int) -> Bools:
    """Blame the cells most of whose triangles are broken, and all of any triangle that leaves.

    `broken(a)` marks (T, T) the triangles (a, b, k).
    """
    blamed = np.array([broken(a).sum(axis=1) > (size - 2) / 2 for a in range(size)])
    unexplained = [
        (broken(a) & ~(blamed | blamed[a] | blamed[a, :, None])).any(axis=1) for a in range(size)
    ]
    return np.asarray(blamed | unexplained)
