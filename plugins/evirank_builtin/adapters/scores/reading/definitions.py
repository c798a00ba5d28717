"""A score's values: a column, a table of points, or a logistic model."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from evirank import Bools, Floats, listing
from evirank_builtin.adapters.scores.reading.events import categories, key_of, recoded
from evirank_builtin.adapters.tables.sheet import Sheet
from evirank_builtin.declarations.score_definitions import terms_of

_MOST_ROWS_REFUSED = 10
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_BOUNDS = {"min": np.greater_equal, "above": np.greater, "max": np.less_equal, "below": np.less}


def variables_of(name: str, definition: Mapping[str, Any]) -> list[str]:
    """Return the columns that a score is made from."""
    return list(terms_of(definition)) or [definition.get("column", name)]


def numbers_of(sheet: Sheet, column: str) -> Floats:
    """Read a column of numbers, in which true and false count as 1 and 0."""
    values, causes = sheet.try_numbers(column)
    sheet.refuse_codes(column, values)
    if causes:
        labels, codes = categories(sheet, column)
        truth = np.array([_TRUTH.get(label.casefold(), np.nan) for label in labels])[codes]
        values = np.fmin(values, truth)
        for at in islice((at for at in causes if np.isnan(truth[at])), _MOST_ROWS_REFUSED):
            sheet.refuse(at, column, causes[at])
    return values


def refuse_rows(sheet: Sheet, column: str, values: Floats, bad: Bools, cause: str) -> None:
    """Refuse the first few of the marked rows."""
    rows = np.flatnonzero(bad)
    for at in rows[:_MOST_ROWS_REFUSED]:
        more = f" ({rows.size:,} rows in all)" if rows.size > _MOST_ROWS_REFUSED else ""
        sheet.refuse(at, column, f"{values[at]:g} {cause}{more}")


def evaluate(sheet: Sheet, name: str, definition: Mapping[str, Any]) -> Floats:
    """Return a score, which is missing wherever one of its variables is."""
    if not (terms := terms_of(definition)):
        return numbers_of(sheet, definition.get("column", name))
    total = np.sum([_term(sheet, name, column, terms[column]) for column in sorted(terms)], axis=0)
    # Sums such as 0.1 + 0.2 and 0.3 must tie.
    total = total.round(10)
    if "logistic" in definition:
        total = special.expit(definition["logistic"]["intercept"] + total)
    return np.asarray(total)


def _term(sheet: Sheet, name: str, column: str, term: Any) -> Floats:
    if isinstance(term, Mapping):
        cause = f"is not a category of the score {name!r}, which has {listing(map(repr, term))}"
        return recoded(sheet, column, {key_of(key): term[key] for key in term}, cause)
    values = numbers_of(sheet, column)
    if not isinstance(term, list):
        return values * float(term)
    points = np.full(values.size, np.nan)
    for band in term:
        inside = [test(values, band[key]) for key, test in _BOUNDS.items() if key in band]
        points[np.all(inside, axis=0)] = band["points"]
    outside = np.isnan(points) & ~np.isnan(values)
    refuse_rows(sheet, column, values, outside, f"is in no band of the score {name!r}")
    return points
