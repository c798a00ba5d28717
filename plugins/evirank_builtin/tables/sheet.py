"""A table with a header, whose cells are read as labels or numbers on request."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from evirank import Context, DataError, Fault
from evirank.arrays import Bools, Floats, Ints, Labels, label_array
from evirank.wording import suggest
from evirank_builtin.tables import columns, numbers
from evirank_builtin.tables.columns import Column
from evirank_builtin.tables.files import (
    UNDER,
    Delimited,
    Source,
    read_parquet,
    read_spss,
    read_stata,
    read_workbook,
)
from evirank_builtin.tables.header import Shape, by_letter, letter_of, lettered, of_grid, of_text
from evirank_builtin.tables.labels import clean, fold

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class Sheet:
    """Columns of cells. Faults are collected, so that all of a file's are reported together."""

    source: str
    header: tuple[str, ...]
    columns: Sequence[Column]
    rows: Ints
    """Each row's number, as a spreadsheet shows it; for a DataFrame, counted from 1."""
    paths: Sequence[tuple[str, ...]] = ()
    """For each column of a file, the titles that stand above it, and last its own."""
    decimal: str | None = None
    missing: frozenset[str] | None = None
    """The spec's own codes for a missing value; None if it does not state any."""
    wanted: Collection[str] = ()
    """The columns that the reader may use. Only they can show another's decimal mark."""
    separator: str = ""
    thousands: str = ""
    """The mark that has been shown to group the digits of counts."""
    owner: tuple[str, str] | None = None
    """The noun and the column that say whose row it is, such as its study."""
    faults: list[tuple[int, Fault]] = field(default_factory=list)
    _labels: dict[int, tuple[Column, Labels]] = field(default_factory=dict, repr=False)

    @classmethod
    def read(
        cls, context: Context, wanted: Collection[str], labelled: Collection[str] | None = None
    ) -> Sheet:
        """Read a step's DataFrame or file. The header is the row with most `wanted` names."""
        if context.frame is None:
            sheet = cls.of_file(Source.of(context, context.options["file"]), wanted, labelled)
        else:
            source = f"DataFrame {context.step.name!r}"
            sheet = cls.of_frame(context.frame, source, context.options.get("decimal"))
        return replace(sheet, wanted=wanted, missing=missing_codes(context.options))

    @classmethod
    def of_file(
        cls, source: Source, wanted: Collection[str], labelled: Collection[str] | None = None
    ) -> Sheet:
        """Read text, a workbook, Parquet, Stata or SPSS; `labelled` is as in `read_stata`."""
        decimal, suffix = source.options.get("decimal"), source.path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            frame = source.once("frame", lambda: read_parquet([source.path], source.name))
            return cls.of_frame(frame, source.name, decimal)
        if read := {".dta": read_stata, ".sav": read_spss, ".zsav": read_spss}.get(suffix):
            key = None if labelled is None else frozenset(labelled)
            frame = source.once(key, lambda: read(source.path, source.name, labelled))
            return cls.of_frame(frame, source.name, decimal)
        if source.is_workbook:
            shape, mark = partial(of_grid, read_workbook(source, wanted), wanted, source.name), ""
        else:
            text = Delimited.read(source, wanted)
            shape, mark = partial(of_text, source, text, wanted), text.separator
        sheet = source.once(
            (mark, *wanted), lambda: cls._of(shape(), source.name, None, wanted, mark)
        )
        return replace(sheet, source=source.name, decimal=decimal, faults=[])

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, source: str, decimal: str | None = None) -> Sheet:
        """Take a DataFrame's columns, without copying the numeric ones."""
        cells = [columns.of_series(column) for _, column in frame.items()]
        header, rows = tuple(map(clean, frame.columns)), np.arange(1, len(frame) + 1)
        return cls._of(Shape(header, cells, rows), source, decimal)

    @classmethod
    def _of(
        cls,
        shape: Shape,
        source: str,
        decimal: str | None,
        wanted: Collection[str] = (),
        separator: str = "",
    ) -> Sheet:
        """Leave out the rows that are empty or repeat the header, and a row of units below it."""
        sheet = cls(
            source=source, decimal=decimal, wanted=wanted, separator=separator, **shape._asdict()
        )
        every = range(len(sheet.header))
        titles = [path[-1] for path in sheet.paths] or sheet.header
        repeats = sheet._rows_that_read(dict(zip(every, titles, strict=True)))
        first = (
            columns.as_array(column[np.arange(min(1, len(sheet)))]) for column in sheet.columns
        )
        repeats[:1] |= all(map(_is_unit, (clean(cell) for cells in first for cell in cells)))
        return sheet.where(~(repeats | sheet._rows_that_read(dict.fromkeys(every, ""))))

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return bool(self.matches(name))

    def position(self, name: str) -> int:
        """Find a column. Case and spacing count only where they tell columns apart."""
        matches = self.matches(name)
        if not matches:
            fix = suggest(name, filter(None, self.header))
            raise DataError(Fault(self.source, f"there is no column {name!r}; {fix}"))
        if len(matches) > 1:
            ways = " or ".join(
                way if lettered(way) is not None else repr(way)
                for way in map(self.name_at, matches)
            )
            message = f"{len(matches)} columns are called {name!r}; write {ways}"
            raise DataError(Fault(self.source, message))
        return matches[0]

    def name_at(self, at: int) -> str:
        """Return a name that finds the column at a position: its title, or else its letter."""
        return (
            self.header[at] if self.matches(self.header[at]) == [at] else by_letter(letter_of(at))
        )

    def title(self, name: str) -> str:
        """Return the title of a column, however it was picked."""
        return self.header[self.position(name)]

    def cells(self, name: str) -> NDArray[Any]:
        """Return a column as it is."""
        return columns.as_array(self.columns[self.position(name)])

    def labels(self, name: str) -> Labels:
        """Return a column as tidy text; an empty cell gives ""."""
        column = self.columns[at := self.position(name)]
        if at not in self._labels or self._labels[at][0] is not column:
            cells, codes = columns.distinct(column)
            self._labels[at] = column, label_array(map(clean, cells))[codes]
        return self._labels[at][1].copy()

    def numbers(self, name: str, *, counts: bool = False) -> Floats:
        """Return a column as numbers, with NaN where absent, and refuse every other cell."""
        values, causes = self.try_numbers(name, counts=counts)
        for at, cause in causes.items():
            self.refuse(at, name, cause)
        self.refuse_codes(name, values, counts=counts)
        return values

    def is_missing(self, label: str) -> bool:
        """Say whether a cell is a usual mark for a missing value, or one that the spec lists."""
        return numbers.is_missing(label) or label.casefold() in (self.missing or ())

    def refuse_codes(self, name: str, values: Floats, *, counts: bool = False) -> None:
        """Refuse a number such as 999 that is far from all others, unless `missing` is stated."""
        for code in numbers.stray_codes(values, counts=counts) if self.missing is None else ():
            self.refuse(
                (values == code).argmax(),
                name,
                f"{code:g} is far from every other value, and is a usual code for a missing one. "
                f"If it is, write missing: [{code:g}]; if it is real, write missing: []",
            )
            values[values == code] = np.nan

    def with_thousands_settled(self, sizes: Iterable[str], events: Sequence[str] = ()) -> Sheet:
        """Take 1.204 for 1204 where, among `sizes`, the other reading is impossible."""
        for at, name in enumerate(() if self.decimal else sizes):
            if self.try_numbers(name, counts=True)[1]:
                least = self.try_numbers(events[at])[0] if events else np.zeros(len(self))
                if mark := numbers.groups_thousands(self.cells(name), np.fmax(least, 2)):
                    return replace(self, thousands=mark)
        return self

    def with_columns(self, added: Mapping[str, Column]) -> Sheet:
        """Add columns under their titles."""
        header, cells = (*self.header, *added), [*self.columns, *added.values()]
        return replace(self, header=header, columns=cells) if added else self

    def try_numbers(self, name: str, *, counts: bool = False) -> tuple[Floats, dict[int, str]]:
        """Return a column as numbers, and by row why a cell is not one.

        Among `counts`, 1.000 and 1,000 are ambiguous unless the file has decimal commas.
        """
        column, decimal = self.columns[self.position(name)], self.decimal
        commas = self._has_commas(column)
        if counts and not decimal and not (commas is False and _shows([column], ".")):
            decimal = {".": ",", ",": ".", "": None}[self.thousands]
            commas = True if commas and not _shows([column], ",") and self._commas_around else None
        mark = decimal or {True: ",", False: ".", None: None}[commas]
        values = columns.quick_numbers(column, mark)
        rest = np.flatnonzero(~np.isfinite(values))
        cells, codes = columns.distinct(column[rest])
        parsed, causes = np.full(len(cells), np.nan), {}
        for code, cell in enumerate(cells):
            try:
                if not (self.missing and self.is_missing(clean(cell))):
                    parsed[code] = numbers.parse(cell, decimal, commas)
            except ValueError as error:
                causes[code] = str(error)
        values[rest] = parsed[codes]
        for number in filter(numbers.is_number, self.missing or ()):
            values[values == numbers.parse(number, None, "," in number)] = np.nan
        faulty = zip(rest.tolist(), codes.tolist(), strict=True) if causes else ()
        return values, {at: causes[code] for at, code in faulty if code in causes}

    def last_places(self, name: str, groups: Ints | None = None) -> Floats:
        """Return the unit of each number's last digit, which bounds its rounding.

        A cell that holds a number, not text, has lost its trailing zeros, and so has a single
        digit such as 1. It is taken to have at least the decimals that are typical of its column.
        Where `groups` of rows come from different papers, it has the most decimals of its group,
        which may be fewer than is typical if they show two significant digits.
        """
        cells, values = self.cells(name).tolist(), self.try_numbers(name)[0]
        present = ~np.isnan(values)
        typed = np.array([isinstance(cell, str) for cell in cells])
        commas = self._has_commas(self.columns[self.position(name)])
        places = np.full(len(cells), np.nan)
        for at in np.flatnonzero(present):
            digits = (
                Decimal(numbers.plain_text(cells[at], self.decimal, commas))
                if typed[at]
                else Decimal(f"{cells[at]:.15g}").normalize()
            )
            places[at] = 10.0 ** min(int(digits.as_tuple().exponent), 300)
        typed &= (places < 1) | (np.abs(values) >= 10)
        typical = np.quantile(places[present], 0.5, method="lower") if present.any() else np.nan
        if groups is None:
            return np.where(typed, places, np.minimum(places, typical))
        finest, largest = np.full(len(self), np.nan), np.zeros(len(self))
        np.fmin.at(finest, groups, np.where(values == 0, np.nan, places))
        np.fmax.at(largest, groups, np.abs(values))
        shown = np.where(largest >= 9.5 * finest, finest, np.fmin(finest, typical))
        return np.where(typed, places, shown[groups])

    def empty_in(self, names: Iterable[str]) -> Bools:
        """Mark the rows in which all these columns are empty."""
        return self._rows_that_read(dict.fromkeys(map(self.position, names), ""))

    def where(self, keep: Bools) -> Sheet:
        """Keep the rows that a mask marks. The faults stay shared."""
        return self if keep.all() else self.taking(np.flatnonzero(keep))

    def taking(self, rows: Ints) -> Sheet:
        """Keep the rows at some positions, which may repeat."""
        cells = [column[rows] for column in self.columns]
        return replace(self, columns=cells, rows=self.rows[rows], _labels={})

    def filled(self, name: str) -> Bools:
        """Mark the rows in which a column holds something other than a mark for "missing"."""
        values, causes = self.try_numbers(name)
        filled = ~np.isnan(values)
        filled[list(causes)] = True
        return filled

    def refuse(self, at: int | np.intp, column: str, message: str) -> None:
        """Collect a fault in the row at a position, and in a column if one is named."""
        place = [self.source, f"row {self.rows[at]}"]
        if (position := lettered(column)) is not None:
            place.append(f"column {letter_of(position)}")
        elif column:
            place.append(f"column {column!r}")
        if self.owner and (label := self._owners[at]):
            place.append(f"{self.owner[0]} {label!r}")
        self.faults.append((int(self.rows[at]), Fault(", ".join(place), message)))

    def raise_faults(self) -> None:
        """Raise all collected faults, in the order of the file."""
        if self.faults:
            ordered = sorted(self.faults, key=lambda found: found[0])
            raise DataError(*dict.fromkeys(fault for _, fault in ordered))

    def matches(self, name: str) -> list[int]:
        """Return the positions of all the columns that go by a name."""
        if (position := lettered(name)) is not None:
            return [position] if position < (len(self.paths) or len(self.header)) else []
        exact, folded = self._names
        return exact.get(name) or folded.get(fold(clean(name)), [])

    def _rows_that_read(self, labels: Mapping[int, str]) -> Bools:
        found = np.ones(len(self), dtype=bool)
        for at in sorted(labels, key=lambda at: not columns.is_numeric(self.columns[at])):
            if found.any():
                column = self.columns[at] if found.all() else self.columns[at][found]
                found[found] = columns.reads(column, labels[at])
        return found

    def _has_commas(self, column: Column) -> bool | None:
        """Say whether a column has decimal commas or points; None if that is in doubt."""
        if self.decimal or columns.is_numeric(column):
            return False
        if _shows([column], ","):
            return None if _shows([column], ".") else True
        # Semicolons separate cells where a point may group thousands.
        if not (self._commas_around or self.separator == ";") or _shows([column], "."):
            return False
        points = _shows(self._used, ".")
        return None if points == self._commas_around else not points

    @cached_property
    def _used(self) -> list[Column]:
        return [self.columns[at] for name in set(self.wanted) for at in self.matches(name)]

    @cached_property
    def _commas_around(self) -> bool:
        return _shows(self._used, ",")

    @cached_property
    def _names(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """The columns that go by each name, as it is typed and folded."""
        exact: dict[str, list[int]] = {}
        folded: dict[str, list[int]] = {}
        for at, title in enumerate(self.header):
            *upper, own = self.paths[at] if at < len(self.paths) else (title,)
            chosen = (some for size in range(len(upper) + 1) for some in combinations(upper, size))
            for name in {title, *(UNDER.join((*some, own)) for some in chosen)}:
                exact.setdefault(name, []).append(at)
                if at not in folded.setdefault(fold(name), []):
                    folded[fold(name)].append(at)
        return exact, folded

    @cached_property
    def _owners(self) -> Labels:
        assert self.owner
        return self.labels(self.owner[1])


def missing_codes(options: Mapping[str, Any]) -> frozenset[str] | None:
    """Return the option `missing`, as a `Sheet` holds it."""
    if "missing" not in options:
        return None
    return frozenset(clean(code).casefold() for code in options["missing"])


def _is_unit(cell: str) -> bool:
    return bool(re.fullmatch(r"[-–%]?|[(\[]\D+[)\]]", cell))


def _shows(among: Iterable[Column], mark: str) -> bool:
    return any(numbers.has_decimal_mark(columns.texts_with(c, mark), mark) for c in among)
