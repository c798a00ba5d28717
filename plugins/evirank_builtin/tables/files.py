"""From a file to rows of cells: text, workbooks, Parquet, Stata and SPSS."""

from __future__ import annotations

import csv
import io
import re
import struct
import warnings
import weakref
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import charset_normalizer
import webencodings

from evirank import Context, DataError, EvirankError, Fault
from evirank.wording import listing, suggest
from evirank_builtin.tables import winbugs
from evirank_builtin.tables.columns import plain_cell
from evirank_builtin.tables.labels import clean, fold
from evirank_builtin.tables.numbers import is_number

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Grid = Sequence[Sequence[object]]
UNDER = " / "
"""Joins the titles that stand above one another in a header of several rows."""
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SEPARATORS = ",;\t|"
_HIDDEN_ROW = re.compile(rb'row [^>]*hidden="(1|true)"')
_ROWS_SEARCHED_FOR_A_HEADER = 30
_OPEN_QUOTE = "look for a quotation mark left open"
_LARGEST_KEPT = 2**25
"""The bytes of the largest file whose cells stay in memory for the other steps of a run."""
_parsed: dict[int, dict[object, Any]] = {}


class Source(NamedTuple):
    """A file, and the options that say how to read it."""

    path: Path
    name: str
    options: Mapping[str, Any]
    error: Callable[[str, str], EvirankError]
    """Gives the error to raise, from a message and the option at fault."""
    context: Context | None = None
    """Takes the findings on the file, if a step is reading it."""

    @classmethod
    def of(cls, context: Context, name: str) -> Source:
        """Find a file that a step names."""
        path = context.data_file(name)
        if path.is_dir():
            raise context.spec_error(f"{name!r} is a folder, not a file", "file")
        return cls(path, name, context.options, context.spec_error, context)

    @classmethod
    def outside_a_run(cls, path: Path, options: Mapping[str, Any]) -> Source:
        """Take a file that no step names yet."""
        return cls(path, str(path), options, lambda text, _: DataError(Fault(str(path), text)))

    def once(self, key: object, parse: Callable[[], T]) -> T:
        """Do some parsing of this file once for all the steps of a spec."""
        if self.context is None or self.path.stat().st_size > _LARGEST_KEPT:
            return parse()
        document = self.context.step.document
        if id(document) not in _parsed:
            _parsed[id(document)] = {}
            weakref.finalize(document, _parsed.pop, id(document))
        reading = (self.options.get(option) for option in ("sheet", "encoding"))
        kept, key = _parsed[id(document)], (self.path, self.path.stat().st_mtime_ns, *reading, key)
        if key not in kept:
            kept[key] = parse()
        return cast(T, kept[key])

    @property
    def is_workbook(self) -> bool:
        """Whether it is a spreadsheet, not text."""
        return self.path.suffix.lower() in _WORKBOOKS


class Delimited(NamedTuple):
    """Text in which a separator divides the cells."""

    name: str
    text: str
    separator: str

    @classmethod
    def read(cls, source: Source, wanted: Collection[str]) -> Delimited:
        """Decode a file. Unless it is stated, the separator is the one that shows a header."""
        text = _decode(source)
        if table := winbugs.as_table(text):
            return cls(source.name, table, "\t")
        marks = source.options.get("separator") or _SEPARATORS
        readings = (cls(source.name, text, mark) for mark in marks)
        return max(readings, key=lambda reading: find_header(reading.start(), wanted)[1])

    def start(self) -> Grid:
        """Return the rows among which the header is sought."""
        rows = self._reader(self.text[: csv.field_size_limit()])
        return list(islice(rows, _ROWS_SEARCHED_FOR_A_HEADER))

    def rows(self) -> Grid:
        """Return every row."""
        reader = self._reader(self.text)
        rows: list[list[str]] = []
        try:
            rows.extend(reader)
        except csv.Error as error:
            message = f"cannot be read as a table ({error}); {_OPEN_QUOTE}"
            raise DataError(Fault(f"{self.name}, row {len(rows) + 1}", message)) from None
        if reader.line_num > len(rows):
            self._refuse_swallowed_rows(rows)
        return rows

    def _reader(self, text: str) -> Any:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    def _refuse_swallowed_rows(self, rows: list[list[str]]) -> None:
        """Refuse a cell with line breaks whose lines would each be a whole row."""
        marks = max(2, find_header(rows, ())[1][1] - 1)
        for number, row in enumerate(rows, 1):
            if any(cell.count(self.separator) >= marks for cell in row):
                lines = self.separator.join(row).splitlines()
                if sum(line.count(self.separator) >= marks for line in lines) > 1:
                    message = f"a cell runs on over the rows below; {_OPEN_QUOTE}"
                    raise DataError(Fault(f"{self.name}, row {number}", message))


def titles_of(row: Sequence[object], above: Sequence[str]) -> list[str]:
    """Return a row as titles. In a header of several rows, a gap has the title above it."""
    titles = [clean(cell) for cell in row]
    if sum(map(bool, titles)) < 2 or sum(map(bool, above)) < 2 or any(map(is_number, titles)):
        return titles
    return [own or upper for own, upper in zip(titles, chain(above, repeat("")), strict=False)]


def find_header(grid: Grid, wanted: Collection[str]) -> tuple[int, tuple[int, int]]:
    """Return the first row with the most wanted names, then the most cells, and those counts."""
    names = {fold(clean(part)) for name in wanted for part in (name, name.rpartition(UNDER)[2])}
    scores = []
    titles: list[str] = []
    for row in grid[:_ROWS_SEARCHED_FOR_A_HEADER]:
        titles = titles_of(row, titles)
        cells = [fold(text) for text in titles if text]
        scores.append((len(names.intersection(cells)), len(cells)))
    best = max(scores, default=(0, 0))
    return scores.index(best) if scores else 0, best


def _read_sheets(source: Source) -> dict[str, Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    merges = source.path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(source.path) as book:
            titles = book.sheet_names
            if (title := source.options.get("sheet")) is not None and title not in titles:
                message = f"{source.name} has no sheet {title!r}; {suggest(title, titles)}"
                raise source.error(message, "sheet")
            return {
                name: _cells(book.get_sheet_by_name(name, load_merged_cells=merges), merges)
                for name in (titles if title is None else [title])
            }
    except CalamineError as error:
        raise DataError(Fault(source.name, f"cannot be read as a workbook: {error}")) from None


def read_workbook(source: Source, wanted: Collection[str]) -> Grid:
    """Read the sheet that the options name, or else the only one that holds a table."""
    grids = source.once("sheets", lambda: _read_sheets(source))
    scores = {name: find_header(grid, wanted)[1] for name, grid in grids.items()}
    tables = (
        [name for name, (known, _) in scores.items() if known > 1]
        or [name for name, (_, cells) in scores.items() if cells > 1]
        or [name for name, (_, cells) in scores.items() if cells][:1]
    )
    if len(tables) > 1:
        message = f"{source.name} has the sheets {listing(map(repr, tables))}"
        raise source.error(f"{message}; choose one with 'sheet'", "file")
    if not tables:
        return []
    hidden = source.once(("hidden", tables[0]), lambda: _hidden_rows(source.path, tables[0]))
    filled = [n for n in hidden if any(any(map(clean, row)) for row in grids[tables[0]][n - 1 : n])]
    if filled and source.context:
        source.context.warn(
            "hidden_rows",
            f"{source.name} hides {listing((f'row {n}' for n in filled), 30)}. Hidden rows are "
            "read like any other; to leave them out, use 'filter' or delete them.",
        )
    return grids[tables[0]]


def _hidden_rows(path: Path, title: str) -> list[int]:
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return []
    with zipfile.ZipFile(path) as archive:  # Looking first spares most files a second reading.
        sheets = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        if not any(b"hidden=" in sheet and _HIDDEN_ROW.search(sheet) for sheet in sheets):
            return []
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
        rows = openpyxl.load_workbook(path)[title].row_dimensions
    return sorted(number for number, row in rows.items() if row.hidden)


def _cells(sheet: Any, merges: bool) -> Grid:
    """Return a sheet's cells. An error shows as its text, and a merged label is on all its rows."""
    from python_calamine import CellError

    grid = [
        [cell.value if isinstance(cell, CellError) else plain_cell(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        rows = [row for row in grid[top : bottom + 1] if left < len(row)]
        # A merged number might be each row's or their total, so it is not repeated.
        if rows and any(map(str.isalpha, clean(rows[0][left]))):
            for row in rows[1:]:
                row[left] = rows[0][left]
    return grid


def _decode(source: Source) -> str:
    stated = source.options.get("encoding")
    if stated and not (known := webencodings.lookup(stated)):
        raise source.error(f"unknown encoding {stated!r}; try utf-8 or windows-1252", "encoding")
    # A byte-order mark, or text that is valid as UTF-8, outranks a stated 8-bit encoding.
    encodings = [known.codec_info.name if stated else "cp1252", "utf_16"]
    encodings += [] if encodings[0].startswith("utf-16") else ["utf_8"]
    # With one byte to judge by, the library takes the first encoding that fits the whole file.
    found = source.once(
        "text",
        lambda: charset_normalizer.from_bytes(
            source.path.read_bytes(),
            steps=1,
            chunk_size=1,
            threshold=99,
            cp_isolation=encodings,
            preemptive_behaviour=False,
        ).best(),
    )
    if found is None:
        message = f"this is not {stated or 'UTF-8 or Windows-1252'} text; save it as 'CSV UTF-8'"
        raise DataError(Fault(source.name, f"{message}, or state its 'encoding'"))
    if source.context and found.encoding != "utf_8":
        name = found.encoding.replace("cp125", "windows-125").replace("_", "-")
        source.context.note(
            "encoding",
            f"{source.name} was read as {name}. If its names look wrong, state its 'encoding'.",
        )
    return str(found)


def parquet_header(files: Sequence[Path], source: str) -> list[str]:
    """Return the columns that any of the files has, without reading a row."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        return list(dict.fromkeys(n for file in files for n in parquet.read_schema(file).names))
    except (pa.ArrowException, OSError) as error:
        raise DataError(Fault(source, f"cannot be read as Parquet: {error}")) from None


def read_parquet(
    files: Sequence[Path], source: str, wanted: Collection[str] | None = None
) -> pd.DataFrame:
    """Read Parquet files as one table, with all their columns or only the wanted ones."""
    import pyarrow as pa
    from pyarrow import parquet

    header = parquet_header(files, source)
    folded = {fold(clean(name)) for name in (header if wanted is None else wanted)}
    names = [name for name in header if fold(clean(name)) in folded]
    try:
        tables = [parquet.ParquetFile(file).read(names) for file in files]
        whole = pa.concat_tables(tables, promote_options="permissive")
        frame: pd.DataFrame = whole.to_pandas(ignore_metadata=True)
    except (pa.ArrowException, OSError) as error:
        raise DataError(Fault(source, f"cannot be read as Parquet: {error}")) from None
    return frame


def read_stata(path: Path, source: str, labelled: Collection[str] | None) -> pd.DataFrame:
    """Read a Stata file by its value labels or, except in the `labelled` columns, by its codes."""
    import pandas as pd

    try:
        frame = pd.read_stata(path, convert_categoricals=labelled is None)
        wanted = set(map(fold, labelled or ()))
        for column in (name for name in frame.columns if fold(name) in wanted):
            frame[column] = pd.read_stata(path, columns=[column])[column]
    except (ValueError, struct.error) as error:
        raise DataError(Fault(source, f"cannot be read as a Stata file: {error}")) from None
    return frame


def read_spss(path: Path, source: str, labelled: Collection[str] | None) -> pd.DataFrame:
    """Read an SPSS file as `read_stata` does. The values that it declares missing are missing."""
    import pyreadstat

    try:
        frame, about = pyreadstat.read_sav(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DataError(Fault(source, f"cannot be read as an SPSS file: {error}")) from None
    wanted = set(map(fold, frame.columns if labelled is None else labelled))
    for column, labels in about.variable_value_labels.items():
        if fold(column) in wanted:
            frame[column] = [labels.get(code, code) for code in frame[column]]
    return frame
