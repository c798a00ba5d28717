"""From an estimate and its standard error to the columns that people print."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def wald_columns(
    estimate: ArrayLike, se: ArrayLike, df: ArrayLike | None, scale: str, level: float
) -> dict[str, Any]:
    """Return a normal or t interval and the two-sided test of 0, with ratios unlogged."""
    estimate, se = np.asarray(estimate, dtype=np.float64), np.asarray(se, dtype=np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = np.abs(estimate / se)
    if df is None:
        half, tail = special.ndtri((1 + level) / 2) * se, special.ndtr(-distance)
    else:
        df = np.asarray(df, dtype=np.float64)
        distinct, which = np.unique(df, return_inverse=True)  # A quantile of t is slow to find.
        half = special.stdtrit(distinct, (1 + level) / 2)[which].reshape(df.shape) * se
        tail, df = special.stdtr(df, -distance), np.where(np.isinf(df), np.nan, df)
    printed = {"estimate": estimate, "lower": estimate - half, "upper": estimate + half}
    if scale == "log":
        with np.errstate(over="ignore"):
            printed = {name: np.exp(column) for name, column in printed.items()}
    return printed | {"se": se, "df": df, "p_value": 2 * tail, "scale": scale}
