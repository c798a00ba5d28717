"""From rows of cells to a header and its columns, refusing rows that do not line up with it."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from evirank import DataError, Fault
from evirank.arrays import Ints, label_array
from evirank.wording import count
from evirank_builtin.tables.columns import BULK_ROWS, Column
from evirank_builtin.tables.files import Delimited, Grid, find_header
from evirank_builtin.tables.labels import clean, fold
from evirank_builtin.tables.numbers import is_number


class Shape(NamedTuple):
    """A header, its columns, and each row's number as a spreadsheet shows it."""

    header: tuple[str, ...]
    columns: Sequence[Column]
    rows: Ints


def of_text(delimited: Delimited, wanted: Collection[str]) -> Shape:
    """Split delimited text; a large, regular file is split in bulk."""
    name, text, separator = delimited
    if text.count("\n") >= BULK_ROWS:
        from evirank_builtin.tables.bulk import split_columns

        start = delimited.start()
        top = _header_row(start, wanted, name)
        *head, body = text.split("\n", top + 1)
        aligned = Delimited(name, "\n".join(head), separator).start() == start[: top + 1]
        if aligned and (columns := split_columns(body, separator, len(start[top]))):
            rows = np.arange(len(columns[0])) + top + 2
            return Shape(tuple(map(clean, start[top])), columns, rows)
    return of_grid(delimited.rows(), wanted, name)


def of_grid(grid: Grid, wanted: Collection[str], source: str) -> Shape:
    """Take the rows below the header that are not empty."""
    top = _header_row(grid, wanted, source)
    header = tuple(map(clean, grid[top]))
    rows = {at + 1: grid[at] for at in range(top + 1, len(grid)) if any(map(clean, grid[at]))}
    if faults := [Fault(f"{source}, row {n}", why) for n, why in _misaligned(header, rows, wanted)]:
        raise DataError(*faults)
    table = list(zip_longest(header, *rows.values(), fillvalue=""))[: len(header)]
    columns = [label_array(column[1:]) for column in table]
    return Shape(header, columns, np.fromiter(rows, np.intp))


def _header_row(grid: Grid, wanted: Collection[str], source: str) -> int:
    top, (known, cells) = find_header(grid, wanted)
    if not cells:
        raise DataError(Fault(source, "the file is empty"))
    for at, row in enumerate(grid[:top]):
        if (
            known
            and any(map(is_number, row))
            and sum(map(bool, map(clean, row))) > max(2, cells / 2)
        ):
            message = f"this looks like data, but the header is below it, in row {top + 1}"
            raise DataError(Fault(f"{source}, row {at + 1}", f"{message}; put the header first"))
    return top


def _misaligned(
    header: tuple[str, ...], rows: dict[int, Sequence[object]], wanted: Collection[str]
) -> Iterator[tuple[int, str]]:
    """Yield the rows in which a lost or an extra separator may have moved the cells."""
    named = max(at for at, title in enumerate(header, 1) if title)
    # Separators that end every row are harmless. One more in some rows is a split cell.
    most = max(len(header), min(map(len, rows.values()), default=0))
    used = {fold(clean(name)) for name in wanted}

    @cache
    def is_remark(at: int) -> bool:
        """Had cells moved left, a word from such a column would be refused where it landed."""
        cells = (row[at] for row in rows.values() if at < len(row))
        return fold(header[at]) not in used and not any(map(is_number, cells))

    for number, row in rows.items():
        if len(row) == len(header):
            continue
        size = f"it has {count(len(row), 'cell')} but the header has {len(header)}"
        if len(row) > most or any(map(clean, row[len(header) :])):
            yield number, f"{size}; put quotes round any cell that holds the separator"
        elif any(map(clean, row[1:])) and not all(map(is_remark, range(len(row), named))):
            yield number, f"{size}; give every row all its separators"
