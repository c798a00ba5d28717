"""Partial orders, and how certain an order is."""

import numpy as np

from evirank.arrays import Bools, Floats

_TIE = 1e-12


def dominance(scores: Floats) -> Bools:
    """Mark (T, T) where the row is no worse on any of (K, T) scores, and better on one.

    A treatment with a missing score is comparable with none.

    References
    ----------
    Rücker G, Schwarzer G (2017). Research Synthesis Methods 8, 526-536.
    """
    gaps = scores[:, :, None] - scores[:, None]
    return np.asarray((gaps >= -_TIE).all(axis=0) & (gaps > _TIE).any(axis=0))


def hasse_edges(dominates: Bools) -> Bools:
    """Keep the relations that do not follow from two others."""
    links = dominates.astype(np.float64)
    return np.asarray(dominates & (links @ links == 0))


def poth(scores: Floats) -> float:
    """Return the precision of a hierarchy: its P-scores' variance over the greatest possible.

    For n treatments, POTH = mean((P - 1/2)²) / ((n + 1) / (12 (n - 1))).

    References
    ----------
    Wigle A, Béliveau A, Salanti G, et al. (2025). Statistics in Medicine 44, e70176.
    """
    size = len(scores)
    return float(np.mean((scores - 0.5) ** 2) * 12 * (size - 1) / (size + 1))
