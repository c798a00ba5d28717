"""The numbers of trials by role, and every way in which one can be impossible."""

from collections.abc import Iterator

import numpy as np

from evirank import DataError, Fault
from evirank.arrays import Bools, Floats
from evirank_builtin.tables.column_names import names_percent
from evirank_builtin.tables.roles import Roles
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.effect_measures import MEASURES

MOST_EXTREME = 1e40
"""Within this factor of 1, the squared weights of studies cannot overflow."""

NO_RISK_DIFFERENCE = "cannot be a difference of risks; write fractions, or use measure: MD"

_SIZES = ("n", "n_treatment", "n_comparator")
_COUNTS = ("events", *_SIZES)
_POSITIVE = (*_SIZES, "sd", "se", "variance", "time", "comparator_se")
_LARGEST_COUNT = 1e12
_LARGEST_LOG_RATIO = 100
_HINT = "; is it a percentage or a mean?"


def read_values(sheet: Sheet, roles: Roles, measure: str, used: Bools) -> dict[str, Floats]:
    """Return each role's (columns, rows) numbers, refusing the impossible ones that are `used`.

    An impossible number comes back as NaN, so that the search for other faults can go on.
    """
    for role in _COUNTS:
        for column in filter(names_percent, map(sheet.title, roles.get(role, ()))):
            message = (
                f"the column {column!r} is read as a count, but its title says that it holds "
                "percentages. Give it the role 'percent'; or, if these are counts, retitle it"
            )
            raise DataError(Fault(sheet.source, message))
    for role in (role for role in _SIZES if role in roles):
        sheet = sheet.with_thousands_settled(roles[role], roles.get("events", ()))
    values = {
        role: np.array([sheet.numbers(column, counts=role in _COUNTS) for column in columns])
        for role, columns in roles.items()
    }
    for role, failing, cause in _impossible(values, measure):
        for slot, at in np.argwhere(failing & used):
            sheet.refuse(at, roles[role][slot], f"{values[role][slot, at]:.12g} {cause}")
        values[role][failing] = np.nan
    return values


def _impossible(values: dict[str, Floats], measure: str) -> Iterator[tuple[str, Bools, str]]:
    for role, column in values.items():
        limit = MOST_EXTREME ** (2 if role == "variance" else 1)
        extreme = np.abs(column) > (_LARGEST_COUNT if role in _COUNTS else limit)
        if role in _POSITIVE:
            yield role, column <= 0, "must be above 0"
            extreme |= column < 1 / limit
        yield role, extreme, "is too extreme to compute with; check it, or change the units"
        if role in _COUNTS:
            yield role, _wrongly_fractional(role, values), f"is not a whole number{_HINT}"
        if role in ("effect", "difference") and MEASURES[measure].scale == "log":
            yield role, np.abs(column) > _LARGEST_LOG_RATIO, "cannot be the logarithm of a ratio"
        if role in ("effect", "difference", "estimate") and measure == "RD":
            yield role, np.abs(column) > 1, NO_RISK_DIFFERENCE
    if "events" in values:
        events = values["events"]
        yield "events", events < 0, f"is a negative count{_HINT}"
        yield "events", events > values.get("n", np.inf), f"is more than the arm's n{_HINT}"
    if "percent" in values:
        percent = values["percent"]
        yield "percent", (percent < 0) | (percent > 100), "is not a percentage from 0 to 100"
        fractions = (percent > 0) & (np.fmax.reduce(percent, axis=None) <= 1)
        yield "percent", fractions, "may be a fraction, as no value is above 1; give counts instead"
    if "mean" in values and "n" in values:
        yield "n", values["n"] == 1, "participant cannot give a standard deviation"
    if "mean" in values and measure == "ROM":
        yield "mean", values["mean"] < 1 / MOST_EXTREME, "must be above 0 for a ratio of means"


def _wrongly_fractional(role: str, values: dict[str, Floats]) -> Bools:
    """Imputed and effective counts may be fractions, unless the column seems to hold no counts."""
    counts = values[role]
    suspect = counts % 1 > 0
    if role == "events" and "n" in values:
        suspect &= ~(values["n"] % 1 > 0)
    impossible = (counts < 0) | (counts > values.get("n", np.inf))
    if impossible.any() or suspect.sum() > (~np.isnan(counts)).sum() / 2:
        return suspect
    return suspect & (counts < 1)
