"""From rows of cells to a header and its columns, refusing rows that do not line up with it."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial, reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from evirank import DataError, Fault
from evirank.arrays import Ints, label_array
from evirank.wording import count
from evirank_builtin.tables.columns import BULK_ROWS, Column
from evirank_builtin.tables.files import UNDER, Delimited, Grid, Source, find_header, titles_of
from evirank_builtin.tables.labels import clean, fold
from evirank_builtin.tables.numbers import is_number

_LETTER = re.compile(r"\{letter: ([A-Z]+)\}")
_MOST_ROWS_ABOVE = 3


class Shape(NamedTuple):
    """A header, its columns, and each row's number as a spreadsheet shows it."""

    header: tuple[str, ...]
    columns: Sequence[Column]
    rows: Ints
    paths: Sequence[tuple[str, ...]] = ()
    """For each column, the titles that stand above it, and last its own."""


def by_letter(letter: str) -> str:
    """Return the name by which a `Sheet` finds the column that has this letter."""
    return f"{{letter: {letter.upper()}}}"


def lettered(name: str) -> int | None:
    """Return the position in a name from `by_letter`; None for any other name."""
    if found := _LETTER.fullmatch(name):
        return reduce(lambda at, letter: 26 * at + ord(letter) - ord("A") + 1, found[1], 0) - 1
    return None


def letter_of(at: int) -> str:
    """Return a spreadsheet's letter for the column at a position."""
    return (letter_of(at // 26 - 1) if at >= 26 else "") + chr(ord("A") + at % 26)


def of_text(source: Source, delimited: Delimited, wanted: Collection[str]) -> Shape:
    """Split delimited text; a large, regular file is split in bulk."""
    name, text, separator = delimited
    if text.count("\n") >= BULK_ROWS:
        from evirank_builtin.tables.bulk import split_columns

        start = delimited.start()
        top = _header_row(start, wanted, name)
        *head, body = text.split("\n", top + 1)
        aligned = Delimited(name, "\n".join(head), separator).start() == start[: top + 1]
        split = partial(split_columns, body, separator, len(start[top]))
        if aligned and (columns := source.once((separator, top), split)):
            rows = np.arange(len(columns[0])) + top + 2
            paths = _paths(start, top)
            return Shape(_told_apart(paths), columns, rows, paths)
    return of_grid(source.once(separator, delimited.rows), wanted, name)


def of_grid(grid: Grid, wanted: Collection[str], source: str) -> Shape:
    """Take the rows below the header that are not empty."""
    top = _header_row(grid, wanted, source)
    header = _told_apart(paths := _paths(grid, top))
    rows = {at + 1: grid[at] for at in range(top + 1, len(grid)) if any(map(clean, grid[at]))}
    if faults := [Fault(f"{source}, row {n}", why) for n, why in _misaligned(header, rows, wanted)]:
        raise DataError(*faults)
    table = list(zip_longest(header, *rows.values(), fillvalue=""))[: len(header)]
    columns = [label_array(column[1:]) for column in table]
    return Shape(header, columns, np.fromiter(rows, np.intp), paths)


def _paths(grid: Grid, top: int) -> list[tuple[str, ...]]:
    """Give each column its titles. One above the header reaches right, as far as the next."""
    own = reduce(lambda above, row: titles_of(row, above), grid[: top + 1], list[str]())
    upper = [list(map(clean, row)) for row in grid[max(0, top - _MOST_ROWS_ABOVE) : top]]
    reach, paths = [""] * len(upper), []
    for at, title in enumerate(own):
        for level, row in enumerate(upper):
            if at < len(row) and row[at]:
                reach[level:] = [row[at], *[""] * (len(upper) - level - 1)]
        paths.append((*dict.fromkeys(text for text in reach if text and text != title), title))
    return paths


def _told_apart(paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Name the columns that share a title by the titles above them, if those differ."""
    header, sharing = [path[-1] for path in paths], dict[str, list[int]]()
    for at, title in enumerate(header):
        sharing.setdefault(title, []).append(at)
    for title, group in sharing.items():
        if title and all(len(paths[at]) > 1 for at in group):
            for depth in range(1, _MOST_ROWS_ABOVE + 2):
                names = [UNDER.join(paths[at][-depth:]) for at in group]
                if len(set(names)) == len(group):
                    for at, name in zip(group, names, strict=True):
                        header[at] = name
                    break
    return tuple(header)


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
