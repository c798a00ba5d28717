"""Numbers as people type them."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from evirank.arrays import Floats
from evirank_builtin.tables.labels import clean

_NOT_REPORTED = ("na", "n/a", "n.a.", "nan", "nr", "n.r.", "not reported", "k.a.")
_EXCEL_NA = "#n/a|#nv|#n/b|#n/d|#i/t|#saknas!|#puuttuu!|#hiányzik|#н/д|#yok"  # In its languages.
MISSING = frozenset({"", ".", "-", "--", "–", "—", *_NOT_REPORTED, *_EXCEL_NA.split("|")})
_CODES = {99, 888, 999, 8888, 9999, 99999, -9, -88, -99, -888, -999, -9999, -99999}
_MANY_VALUES = 30

_SIGNS = str.maketrans("−–‐‑－·．０１２３４５６７８９", "-----..0123456789")
_PLAIN = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,4})?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([,' ’])[0-9]{3}(\1[0-9]{3})*(\.[0-9]*)?")
_EITHER = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DECIMALS = {
    mark: re.compile(rf"[-+]?[0-9{group}' ’]*[{mark}][0-9]+([eE][-+]?[0-9]+)?")
    for mark, group in (",.", ".,")
}
_SWAP = str.maketrans(",.", ".,")
_HINTS = {
    r".*%": "write a count or a proportion without the % sign, or use the role 'percent'",
    r"\d{4}-\d\d-\d\d.*|\d+:\d\d:\d\d": "the spreadsheet may have turned it into a date or a time",
    r"#.*": "it is a spreadsheet's error; mend the formula",
    r".*\d.*[(\[/±].*\d.*": "give the column the role 'result', or each number a column of its own",
    r"[<>≤≥].*": "a bound is not a value; leave the cell empty if that is all that is known",
}


def is_missing(cell: object) -> bool:
    """Say whether a cell, read as a number, is absent."""
    return clean(cell).casefold() in MISSING


def missing_among(labels: Iterable[str]) -> list[str]:
    """Return the tidy labels that are usual marks for a missing value."""
    return [label for label in labels if label.casefold() in MISSING]


def shows_decimal_mark(cell: str, mark: str) -> bool:
    """Say whether a cell can only be a number that has this decimal mark."""
    return bool(_DECIMALS[mark].fullmatch(text := _tidy(cell))) and not _EITHER.fullmatch(text)


class Notation(NamedTuple):
    """How the numbers of a column are written."""

    decimal: str | None
    """The decimal mark, if it is stated or certain."""
    commas: bool | None
    """What the cells around show: decimal commas, decimal points or, if None, neither for sure."""
    missing: frozenset[str] | None = None
    """More codes for a missing value, in lower case."""

    @property
    def mark(self) -> str | None:
        """The decimal mark, unless it is in doubt."""
        if self.decimal or self.commas is None:
            return self.decimal
        return "," if self.commas else "."

    def parse(self, cell: object) -> float:
        """Return a cell's number, NaN if it is absent, or raise ValueError with the cause."""
        if isinstance(cell, int | float) and not isinstance(cell, bool) and not abs(cell) > 1e308:
            return float(cell)
        if (label := clean(cell).casefold()) in MISSING or label in (self.missing or ()):
            return math.nan
        return float(self.plain_text(str(cell)))

    def plain_text(self, cell: str) -> str:
        """Rewrite a typed number as Python reads it, or raise ValueError with the cause."""
        if self.mark == "." and _PLAIN.fullmatch(cell) and math.isfinite(float(cell)):
            return cell
        text, decimal = _tidy(cell), self.decimal
        if decimal is None and _EITHER.fullmatch(text):
            if self.commas:
                decimal = ","
            elif self.commas is None or "," in text:
                grouped = text.replace(",", "").replace(".", "")
                raise ValueError(
                    f"{cell!r} could be {grouped} or {text.replace(',', '.')}; retype it, or set "
                    'decimal: "." or decimal: "," in the spec'
                )
        if decimal == "," or (decimal is None and _DECIMALS[","].fullmatch(text)):
            text = text.translate(_SWAP)
        if grouping := _GROUPED.fullmatch(text):
            text = text.replace(grouping[1], "")
        if not _PLAIN.fullmatch(text) or not math.isfinite(float(text)):
            raise ValueError(_why_not(cell, decimal))
        return text


def is_number(cell: object) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return bool(_PLAIN.fullmatch(_tidy(str(cell)).replace(",", ".")))


def _tidy(cell: str) -> str:
    text = clean(cell)
    return text if text.isascii() else text.translate(_SIGNS)


def _why_not(cell: str, decimal: str | None) -> str:
    shown = cell if len(cell) <= 40 else f"{cell[:40]}..."
    hints = (hint for pattern, hint in _HINTS.items() if re.fullmatch(pattern, clean(shown)))
    if decimal and is_number(cell):
        return f"{shown!r} is not a number with the decimal mark {decimal!r} that the spec states"
    return f"{shown!r} is not a number; {next(hints, 'leave the cell empty if it is unknown')}"


def stray_codes(values: Floats, *, counts: bool) -> list[float]:
    """Return the usual codes for "missing" that lie far outside all the other values."""
    ends = {np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)}
    if not (codes := sorted(ends & _CODES)):
        return []
    others = values[~np.isnan(values) & ~np.isin(values, list(_CODES))]
    if others.size < 3 or not (span := np.ptp(others)):
        return []
    many = others.size >= _MANY_VALUES
    # One large trial among small ones is ordinary.
    reach = span * (20 if counts else 1 if many else 5)
    low = 0 if many and others.min() >= 0 else others.min() - reach
    return [code for code in codes if not low <= code <= others.max() + reach]


def groups_thousands(cells: Iterable[object], least: Iterable[float]) -> str | None:
    """Return the mark in counts such as 1.204, if a decimal there would be below its `least`."""
    for cell, bound in zip(cells, least, strict=True):
        text = _tidy(cell) if isinstance(cell, str) else ""
        if _EITHER.fullmatch(text) and float(text.replace(",", ".")) < bound:
            return text[-4]
    return None
