"""Large tables of text, held by Arrow.

Only cells and files that raise no question are settled here. All others go through the same
rules as those of a small file.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from evirank.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 4096


@dataclass(frozen=True)
class BulkText:
    """A column of text in which an empty cell is null."""

    cells: Any

    @classmethod
    def of_series(cls, series: pd.Series[Any]) -> BulkText:
        """Take a DataFrame's column of text."""
        cells = pa.table({"cells": series})["cells"]
        return cls(cells.cast(pa.large_string()).combine_chunks())

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, keep: Bools | Ints) -> BulkText:
        at = np.flatnonzero(keep) if keep.dtype == bool else np.ascontiguousarray(keep)
        positions = pa.Array.from_buffers(pa.int64(), len(at), [None, pa.py_buffer(at)])
        return BulkText(self.cells.take(positions))

    def distinct(self) -> tuple[list[Any], Ints]:
        """Return the distinct cells, and each row's position among them."""
        coded = self.cells.dictionary_encode(null_encoding="encode")
        cells = [cell or "" for cell in coded.dictionary.to_pylist()]
        return cells, _values(coded.indices, np.int32).astype(np.intp)

    def reads(self, label: str) -> Bools:
        """Mark the cells that are this label; "" marks the empty ones."""
        trimmed = pc.utf8_trim_whitespace(self.cells)
        lengths = _values(pc.binary_length(trimmed).cast(pa.int64()), np.int64)
        marked = lengths == len(label.encode())
        present = _flags(self.cells.is_valid())
        if not label:
            return np.asarray(marked | ~present)
        return np.asarray(marked & present & _flags(pc.starts_with(trimmed, label)))

    def texts_with(self, mark: str) -> Iterator[str]:
        """Yield the cells that hold a character."""
        if not (np.frombuffer(self.cells.buffers()[2] or b"", np.uint8) == ord(mark)).any():
            return
        for start in range(0, len(self), _BATCH):
            batch = self.cells[start : start + _BATCH]
            yield from batch.filter(pc.match_substring(batch, mark)).to_pylist()

    def quick_numbers(self, mark: str | None) -> Floats:
        """Return the cells that are plain digits with at most this decimal mark, else NaN."""
        if mark == ".":
            with suppress(pa.ArrowInvalid):
                values = _values(self.cells.cast(pa.float64()), np.float64)
                return np.where(_flags(self.cells.is_valid()), values, np.nan)
        fraction = f"([{mark}][0-9]+)?([eE][-+]?[0-9]+)?" if mark else ""
        plain = pc.match_substring_regex(self.cells, f"^ *-?[0-9]+{fraction} *$")
        texts = pc.ascii_trim_whitespace(self.cells.filter(plain))
        if mark == ",":
            texts = pc.replace_substring(texts, ",", ".")
        values = np.full(len(self), np.nan)
        settled = _flags(plain) & _flags(plain.is_valid())
        values[settled] = _values(texts.cast(pa.float64()), np.float64)
        return values


def split_columns(text: str, separator: str, width: int) -> list[BulkText] | None:
    """Split text in which each line is one row of `width` cells; None if that is not so."""
    if not separator.isascii() or ' "' in text:
        return None
    names = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                strings_can_be_null=True,
                null_values=[""],
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != text.count("\n") + (not text.endswith("\n")):
        return None
    return [BulkText(column.combine_chunks()) for column in table.columns]


def _values(array: Any, dtype: type[np.generic]) -> NDArray[Any]:
    """View an array's buffer, as `to_numpy` would load pandas. Nulls hold arbitrary values."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def _flags(array: Any) -> Bools:
    return _values(array.cast(pa.uint8()), np.uint8).astype(bool)
