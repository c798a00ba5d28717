"""A patient's outcome and scores, from cells. Which value is the event is never guessed."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from evirank.arrays import Bools, Floats, Ints, label_array
from evirank.wording import listing
from evirank_builtin.tables.columns import distinct
from evirank_builtin.tables.labels import clean, encode, fold
from evirank_builtin.tables.sheet import Sheet

COMPETING = 2.0
_MOST_VALUES_REFUSED = 10
_MOST_ROWS_REFUSED = 10
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def categories(sheet: Sheet, column: str) -> tuple[Sequence[str], Ints]:
    """Return a column's distinct values as labels, and each row's position among them."""
    cells, codes = distinct(sheet.columns[sheet.position(column)])
    labels, merged = encode(label_array(map(clean, cells)))
    return labels, merged[codes] if len(labels) < len(cells) else codes


def key_of(value: object) -> str:
    """Return what two spellings of one category share, such as 1, "1.0" and true."""
    text = fold(clean(value)).removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text, text)


def recoded(sheet: Sheet, column: str, values: dict[str, float], cause: str) -> Floats:
    """Give each category its value, and refuse the first row of each that has none."""
    labels, codes = categories(sheet, column)
    keys = [key_of(label) for label in labels]
    unknown = [
        at for at, key in enumerate(keys) if key not in values and not sheet.is_missing(labels[at])
    ]
    for at in unknown[:_MOST_VALUES_REFUSED]:
        sheet.refuse((codes == at).argmax(), column, f"{labels[at]!r} {cause}")
    return np.array([values.get(key, np.nan) for key in keys], dtype=np.float64)[codes]


class Codes(NamedTuple):
    """What the spec says that the values of an outcome or a status mean."""

    event: Sequence[object]
    non_event: Sequence[object]
    competing: Sequence[object]


def events_of(sheet: Sheet, column: str, codes: Codes, *, status: bool = False) -> Floats:
    """Read an outcome coded 0/1, true/false or yes/no, or else as the spec declares.

    A competing event is `COMPETING` in a status, and no event in a binary outcome.
    """
    values = dict.fromkeys(map(key_of, codes.competing), COMPETING if status else 0.0)
    third = (
        "if it is a competing event, such as death from another cause, list it under "
        "'competing'; if it is censoring, give 'event', list every code of censoring under "
        "'non_event', and write competing: []"
    )
    if not codes.event:
        cause = (
            "is not 0, 1, true, false, yes or no; declare which value is the event, with 'event'"
        )
        cause += f". Of a third code, say what it means: {third}" if status else ""
        return recoded(sheet, column, {"0": 0.0, "1": 1.0, "no": 0.0, "yes": 1.0} | values, cause)
    values |= dict.fromkeys(map(key_of, codes.event), 1.0)
    if not (non_event := codes.non_event):
        labels = categories(sheet, column)[0]
        others = {key_of(label) for label in labels if not sheet.is_missing(label)} - set(values)
        # With a third value, such as "unknown", the rest cannot be taken for non-events.
        non_event = list(others) if len(others) == 1 else []
    fix = "list the values that mean no event under 'non_event', and empty those that are unknown"
    cause = f"is not the event ({listing(map(repr, codes.event))}), and not the only other value"
    values = dict.fromkeys(map(key_of, non_event), 0.0) | values
    return recoded(sheet, column, values, f"{cause}; {third if status else fix}")


def levels_of(
    sheet: Sheet, column: str, levels: Sequence[object], others: float = np.nan
) -> Floats:
    """Return each row's position among some values, `others` for any other, and NaN for none."""
    labels, codes = categories(sheet, column)
    places = {key_of(level): float(at) for at, level in enumerate(levels)}
    found = [places.get(key_of(x), np.nan if sheet.is_missing(x) else others) for x in labels]
    return np.array(found, dtype=np.float64)[codes]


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
