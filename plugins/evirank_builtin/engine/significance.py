"""How findings judge and word a p-value."""

import numpy as np

from evirank.arrays import Floats, Ints
from evirank.formatting import format_p
from evirank_builtin.engine.ties import smallest_first

ALPHA = 0.05


def p_text(value: float) -> str:
    """Return "p = 0.031" or "p < 0.001"."""
    text = format_p(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def holm(p: Floats) -> Ints:
    """Return the tests that Holm's procedure rejects, the smallest p first. NaN is no test.

    References
    ----------
    Holm S (1979). Scandinavian Journal of Statistics 6, 65-70.
    """
    order = smallest_first(p)[: np.isfinite(p).sum()]
    passed = p[order] * np.arange(order.size, 0, -1) < ALPHA
    return order[np.logical_and.accumulate(passed)]
