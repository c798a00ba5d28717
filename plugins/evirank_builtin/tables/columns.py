"""Whole-column operations. Numbers are held by NumPy, typed cells here, and bulk text by Arrow."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from evirank.arrays import Bools, Floats, Ints, Labels, label_array
from evirank_builtin.tables.labels import clean, numbered
from evirank_builtin.tables.numbers import Notation, shows_decimal_mark

if TYPE_CHECKING:
    import pandas as pd

    from evirank_builtin.tables.bulk import BulkText

T = TypeVar("T")
Column: TypeAlias = "NDArray[Any] | Cells | BulkText"

BULK_ROWS = 50_000
"""From this many rows on, Arrow repays the time that it takes to load."""


class Cells:
    """A column as its distinct cells, and each row's position among them.

    Every choice of its rows shares what is worked out from the distinct cells. So a cell is
    tidied and parsed once, however many outcomes and variants read it.
    """

    def __init__(self, kinds: list[Any], codes: Ints, known: dict[object, Any]) -> None:
        self.kinds, self.codes, self._known = kinds, codes, known

    @classmethod
    def of(cls, column: Column | list[Any] | tuple[Any, ...]) -> Cells:
        """Take any column."""
        if isinstance(column, Cells):
            return column
        if isinstance(column, list | tuple):
            return cls(*numbered(column), {})
        if isinstance(column, np.ndarray) and len(column) < BULK_ROWS and column.dtype.kind != "f":
            return cls(*numbered(column.tolist()), {})
        return cls(*distinct(column), {})

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, keep: Bools | Ints) -> Cells:
        return Cells(self.kinds, self.codes[keep], self._known)

    def once(self, work: Callable[..., T], *how: object) -> T:
        """Return `work` of the distinct cells, some of which may be in no row that is left."""
        if (work, how) not in self._known:
            self._known[work, how] = work(self.kinds, *how)
        return cast(T, self._known[work, how])

    def coded(self) -> tuple[Labels, Ints]:
        """Return the distinct labels of the whole column, and each row's position among them."""
        labels, codes = self.once(_tidied)
        return labels, codes[self.codes]

    def marked(self, marks: frozenset[str]) -> Bools:
        """Mark the cells whose label, in lower case, is one of these."""
        return self.once(_among, marks)[self.codes]

    def distinct(self) -> tuple[list[Any], Ints]:
        """Return the distinct cells of these rows, and each row's position among them."""
        present, codes = numbered(self.codes.tolist())
        return [self.kinds[at] for at in present], codes

    def reads(self, label: str) -> Bools:
        """Mark the cells that are this label; "" marks the empty ones."""
        labels, codes = self.once(_tidied)
        return np.asarray(labels == label)[codes[self.codes]]

    def texts_with(self, mark: str) -> Iterator[str]:
        """Yield the distinct text cells that hold a character."""
        if holding := self.once(_holding, mark):
            present = np.bincount(self.codes, minlength=len(self.kinds))
            yield from (self.kinds[at] for at in holding if present[at])


def of_series(series: pd.Series[Any]) -> Column:
    """Return a DataFrame's column; one of plain numbers is not copied."""
    import pandas as pd

    if series.dtype == "category" and series.cat.categories.dtype.kind == "f":
        series = series.astype(series.cat.categories.dtype)
    dtype = series.dtype
    if dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8:
        return _as_typed(series.to_numpy(dtype=np.float32, na_value=np.nan))
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return series.to_numpy()
    if dtype.kind in "iuf":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    text = (
        isinstance(dtype, pd.StringDtype)
        or pd.api.types.infer_dtype(series.cat.categories if dtype == "category" else series)
        == "string"
    )
    if text and len(series) >= BULK_ROWS:
        from evirank_builtin.tables.bulk import BulkText

        return BulkText.of_series(series)
    cells = np.asarray(series.array, dtype=object).tolist()
    if text:
        kinds, codes = numbered(cells)
        return Cells([cell if isinstance(cell, str) else None for cell in kinds], codes, {})
    absent = series.isna().tolist()
    return Cells.of([None if gap else plain_cell(c) for c, gap in zip(cells, absent, strict=True)])


def _as_typed(values: NDArray[np.float32]) -> Floats:
    """Widen by the shortest decimals: single precision, as in Stata, holds 0.7 as 0.69999999."""
    import pyarrow as pa

    return np.asarray(pa.array(values).cast(pa.string()).cast(pa.float64()))


def plain_cell(cell: object) -> object:
    """Return a cell as text, a number or None. A date, a truth value or an error becomes text."""
    plain = cell is None or (isinstance(cell, str | int | float) and not isinstance(cell, bool))
    return cell if plain else str(cell)


def is_numeric(column: Column) -> bool:
    """Say whether a column holds only numbers, and no typed text."""
    return isinstance(column, np.ndarray) and column.dtype.kind in "iuf"


def as_array(column: Column) -> NDArray[Any]:
    """Return the cells as they are."""
    if isinstance(column, np.ndarray):
        return column
    cells = Cells.of(column)
    return cells.once(label_array)[cells.codes]


def distinct(column: Column) -> tuple[list[Any], Ints]:
    """Return the distinct cells, and each row's position among them."""
    if not isinstance(column, np.ndarray):
        return column.distinct()
    if column.dtype == object:
        return numbered(column.tolist())
    values, codes = np.unique(column, return_inverse=True)
    return values.tolist(), codes


def reads(column: Column, label: str) -> Bools:
    """Mark the cells that are this label; "" marks the empty ones."""
    if not isinstance(column, np.ndarray):
        return column.reads(label)
    if is_numeric(column):
        return np.zeros(len(column), dtype=bool) if label else np.isnan(column)
    return Cells.of(column).reads(label)


def rows_that_read(labelled: Iterable[tuple[Column, str]], rows: int) -> Bools:
    """Mark the rows in which each of these columns has its label."""
    found = np.ones(rows, dtype=bool)
    for column, label in sorted(labelled, key=lambda pair: not is_numeric(pair[0])):
        if not (left := np.count_nonzero(found)):
            break
        found[found] = reads(column if left == rows else column[found], label)
    return found


def texts_with(column: Column, mark: str) -> Iterable[str]:
    """Return the text cells that hold a character."""
    if not isinstance(column, np.ndarray):
        return column.texts_with(mark)
    return Cells.of(column).texts_with(mark) if column.dtype == object else ()


def has_decimal_mark(among: Iterable[Column], mark: str) -> bool:
    """Say whether some cell can only be a number that has this decimal mark."""
    return any(shows_decimal_mark(text, mark) for c in among for text in texts_with(c, mark))


def read_numbers(column: Column, notation: Notation) -> tuple[Floats, dict[int, str]]:
    """Return the numbers, with NaN for every other cell, and by row why a cell is no number."""
    if isinstance(column, np.ndarray) and not is_numeric(column):
        column = Cells.of(column)
    if isinstance(column, Cells):
        values, causes = column.once(_parsed, notation)
        codes = column.codes.tolist() if causes else []
        faults = {at: causes[code] for at, code in enumerate(codes) if code in causes}
        return values[column.codes], faults
    if isinstance(column, np.ndarray):
        values = column.astype(np.float64)
        rest = np.isinf(values).nonzero()[0]
    else:
        values = column.quick_numbers(notation.mark)
        rest = np.flatnonzero(~np.isfinite(values))
    if not rest.size:
        return values, {}
    values[rest], causes = read_numbers(Cells.of(column[rest]), notation)
    return values, {int(rest[at]): cause for at, cause in causes.items()}


def _tidied(kinds: list[Any]) -> tuple[Labels, Ints]:
    labels = list(map(clean, kinds))
    if labels == kinds:
        return label_array(labels), np.arange(len(labels))
    labels, codes = numbered(labels)
    return label_array(labels), codes


def _among(kinds: list[Any], marks: frozenset[str]) -> Bools:
    return np.array([clean(cell).casefold() in marks for cell in kinds], dtype=bool)


def _holding(kinds: list[Any], mark: str) -> list[int]:
    return [at for at, cell in enumerate(kinds) if isinstance(cell, str) and mark in cell]


def _parsed(kinds: list[Any], notation: Notation) -> tuple[Floats, dict[int, str]]:
    values, causes = np.full(len(kinds), np.nan), {}
    with suppress(TypeError, ValueError):  # Some cell is not text, or not a number.
        if re.fullmatch("[-+.0-9eE]*" if notation.mark == "." else "[0-9]*", "".join(kinds)):
            values[:] = [float(cell or "nan") for cell in kinds]
    for at in np.flatnonzero(~np.isfinite(values)).tolist():
        try:
            values[at] = notation.parse(kinds[at])
        except ValueError as error:
            values[at], causes[at] = np.nan, str(error)
    return values, causes
