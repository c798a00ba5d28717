"""Estimates with intervals, as papers print them."""

import re
from collections.abc import Callable

import numpy as np
from scipy import special

from evirank import DataError, Fault
from evirank.arrays import Bools, Floats
from evirank_builtin.tables.roles import Roles
from evirank_builtin.tables.sheet import Sheet

_MOST_OFF_CENTRE = 0.1
_LEVEL = re.compile(
    r"(?i)(?<![\d.,])([5-9]\d(?:[.,]\d+)?)[ _]?%?[ _]?(?:cr?i(?![a-z])|confidence|credib)"
)


def refuse_other_level(sheet: Sheet, roles: Roles, level: float) -> None:
    """Refuse intervals whose title, such as "HR (90% CI)", is not of the level that is assumed."""
    for role in ("result", "lower", "upper"):
        # An upper limit may be titled by its quantile, as in "97.5% CrI".
        right = [100 * level, 50 + 50 * level] if role == "upper" else [100 * level]
        for column in roles.get(role, ()):
            stated = _LEVEL.findall(" ".join(sheet.titles(column)))
            levels = [float(text.replace(",", ".")) for text in stated]
            if levels and not np.isclose(levels[-1], right).any():
                message = (
                    f"the title of {column!r} says {levels[-1]:g}%, but its intervals would be "
                    f"read as {100 * level:g}%; write interval_level: {levels[-1] / 100:g}, or "
                    "correct the title"
                )
                raise DataError(Fault(sheet.source, message))


def from_printed(
    printed: tuple[Floats, Floats, Floats],
    scale: str,
    level: Floats | float,
    refuse: Callable[[int, str], None],
) -> tuple[Floats, Floats]:
    """Return effects and standard errors on the analysis scale, refusing impossible rows."""
    estimate, lower, upper = printed
    checks = {
        "a ratio and its limits must be above 0, and not logged": (
            (np.fmin.reduce(printed) <= 0) & (scale == "log")
        ),
        "the limits are equal, so they give no standard error": lower == upper,
        "the lower limit must be below the upper limit": lower > upper,
        "the estimate lies outside its own interval": (estimate < lower) | (estimate > upper),
    }
    bad = np.zeros(len(estimate), dtype=bool)
    for cause, failing in checks.items():
        for at in np.flatnonzero(failing & ~bad).tolist():
            refuse(at, f"{estimate[at]:g} ({lower[at]:g} to {upper[at]:g}): {cause}")
        bad |= failing
    values = np.where(bad, np.nan, printed)
    estimate, lower, upper = np.log(values) if scale == "log" else values
    return estimate, (upper - lower) / (2 * special.ndtri((1 + level) / 2))


def lopsided(printed: Floats, slack: Floats | float, logged: bool) -> Bools:
    """Mark the estimates that are off the middle of their interval by over a tenth of its width.

    `printed` is (3, n): estimates, lower and upper limits. Rounding may have moved each by
    `slack`. With `logged`, the middle is sought on the log scale.
    """
    low, high = printed - slack, printed + slack
    if logged:
        low, high = np.log(np.where(low > 0, (low, high), np.nan))
    off = np.maximum(low[0] - (high[1] + high[2]) / 2, (low[1] + low[2]) / 2 - high[0])
    return np.asarray(off > _MOST_OFF_CENTRE * (high[2] - low[1]))
