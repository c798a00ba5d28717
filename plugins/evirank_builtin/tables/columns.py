"""Whole-column operations on cells, which are held by NumPy or, in bulk, by Arrow."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evirank.arrays import Bools, Floats, Ints, label_array
from evirank_builtin.tables.labels import clean

if TYPE_CHECKING:
    import pandas as pd

    from evirank_builtin.tables.bulk import BulkText

Column: TypeAlias = "NDArray[Any] | BulkText"

BULK_ROWS = 50_000
"""From this many rows on, Arrow repays the time that it takes to load."""


def of_series(series: pd.Series[Any]) -> Column:
    """Return a DataFrame's column; one of plain numbers is not copied."""
    from pandas.api.types import infer_dtype

    if series.dtype.kind == "f" and getattr(series.dtype, "itemsize", 8) < 8:
        return _as_typed(series.to_numpy(dtype=np.float32, na_value=np.nan))
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    if series.dtype.kind in "iuf":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    kind = infer_dtype(series.cat.categories if series.dtype == "category" else series)
    if kind == "string" and len(series) >= BULK_ROWS:
        from evirank_builtin.tables.bulk import BulkText

        return BulkText.of_series(series)
    cells = np.where(series.isna().to_numpy(), np.array(None), series.to_numpy(dtype=object))
    return cells if kind == "string" else label_array(map(plain_cell, cells))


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
    cells, codes = column.distinct()
    return label_array(cells)[codes]


def distinct(column: Column) -> tuple[list[Any], Ints]:
    """Return the distinct cells, and each row's position among them."""
    if not isinstance(column, np.ndarray):
        return column.distinct()
    if column.dtype != object:
        values, codes = np.unique(column, return_inverse=True)
        return values.tolist(), codes
    cells = column.tolist()
    position = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    return list(position), np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))


def reads(column: Column, label: str) -> Bools:
    """Mark the cells that are this label; "" marks the empty ones."""
    if not isinstance(column, np.ndarray):
        return column.reads(label)
    if is_numeric(column):
        return np.zeros(len(column), dtype=bool) if label else np.isnan(column)
    cells, codes = distinct(column)
    return np.array([clean(cell) == label for cell in cells], dtype=bool)[codes]


def texts_with(column: Column, mark: str) -> Iterator[str]:
    """Yield the text cells that hold a character."""
    if not isinstance(column, np.ndarray):
        return column.texts_with(mark)
    cells = column.tolist() if column.dtype == object else ()
    return (cell for cell in cells if isinstance(cell, str) and mark in cell)


def quick_numbers(column: Column, mark: str | None) -> Floats:
    """Return the numbers that need no thought, and NaN for every other cell.

    `mark` is the decimal mark that is beyond doubt in this column, if one is.
    """
    if not isinstance(column, np.ndarray):
        return column.quick_numbers(mark)
    if is_numeric(column):
        return column.astype(np.float64)
    values = np.full(len(column), np.nan)
    if column.dtype == object:
        with suppress(TypeError, ValueError):  # Some cell is not text, or not a number.
            if re.fullmatch("[-+.0-9eE]*" if mark == "." else "[0-9]*", "".join(column.tolist())):
                filled = column != ""
                values[filled] = column[filled].astype(np.float64)
    return values
