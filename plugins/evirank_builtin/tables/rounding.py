"""How far the numbers of a table may have been rounded."""

from decimal import Decimal

import numpy as np

from evirank.arrays import Floats, Ints
from evirank_builtin.tables.sheet import Sheet

_DIGITS = 15  # As many as a spreadsheet keeps.


def last_places(sheet: Sheet, name: str, groups: Ints | None = None) -> Floats:
    """Return the unit of each number's last digit, which bounds its rounding.

    A cell that holds a number, not text, has lost its trailing zeros, and so has a single
    digit such as 1. It is taken to have at least the decimals that are typical of its column.
    Where `groups` of rows come from different papers, it has the most decimals of its group,
    which may be fewer than is typical if they show two significant digits.
    """
    values, places = sheet.try_numbers(name)[0], np.full(len(sheet), np.nan)
    cells, notation = sheet.cells(name).tolist(), sheet.notation(name)
    typed, present = np.array([isinstance(cell, str) for cell in cells]), ~np.isnan(values)
    texts = (cells[at] for at in (typed & present).nonzero()[0].tolist())
    exponents = [int(Decimal(notation.plain_text(text)).as_tuple().exponent) for text in texts]
    places[typed & present] = 10.0 ** np.minimum(exponents, 300)
    places[~typed & present] = _unit_of_last_digit(values[~typed & present])
    typed &= (places < 1) | (np.abs(values) >= 10)
    typical = np.sort(places)[(present.sum() - 1) // 2]
    if groups is None:
        return np.where(typed, places, np.minimum(places, typical))
    finest, largest = np.full(len(sheet), np.nan), np.zeros(len(sheet))
    np.fmin.at(finest, groups, np.where(values == 0, np.nan, places))
    np.fmax.at(largest, groups, np.abs(values))
    shown = np.where(largest >= 9.5 * finest, finest, np.fmin(finest, typical))
    return np.where(typed, places, shown[groups])


def _unit_of_last_digit(values: Floats) -> Floats:
    """Return the place of each number's last digit that is not 0."""
    size = np.where(values == 0, 1, np.abs(values)).clip(1e-290, 1e300)
    lowest = np.floor(np.log10(size)) - (_DIGITS - 1)
    digits = np.rint(size / 10.0**lowest).astype(np.int64)
    zeros = (digits[:, None] % 10 ** np.arange(1, _DIGITS + 1) == 0).sum(axis=1)
    return np.asarray(10.0 ** (lowest + zeros))
