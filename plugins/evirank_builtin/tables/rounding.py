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
    cells, values = sheet.cells(name).tolist(), sheet.try_numbers(name)[0]
    present = np.flatnonzero(~np.isnan(values))
    typed = np.array([isinstance(cell, str) for cell in cells])
    notation, places = sheet.notation(name), np.full(len(cells), np.nan)
    exponents = [
        Decimal(notation.plain_text(cell)).as_tuple().exponent
        if isinstance(cell, str)
        else _last_exponent(cell)
        for cell in map(cells.__getitem__, present.tolist())
    ]
    places[present] = 10.0 ** np.minimum(np.array(exponents, dtype=np.float64), 300)
    typed &= (places < 1) | (np.abs(values) >= 10)
    typical = np.sort(places)[(present.size - 1) // 2]
    if groups is None:
        return np.where(typed, places, np.minimum(places, typical))
    finest, largest = np.full(len(sheet), np.nan), np.zeros(len(sheet))
    np.fmin.at(finest, groups, np.where(values == 0, np.nan, places))
    np.fmax.at(largest, groups, np.abs(values))
    shown = np.where(largest >= 9.5 * finest, finest, np.fmin(finest, typical))
    return np.where(typed, places, shown[groups])


def _last_exponent(number: float) -> int:
    """Return the power of ten of the last digit that is not 0."""
    digits, _, exponent = f"{number:.{_DIGITS - 1}e}".partition("e")
    return int(exponent) - len(digits.rstrip("0").partition(".")[2])
