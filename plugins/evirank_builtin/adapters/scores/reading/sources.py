"""Where a cohort's rows are: in a table that has been read, or in a folder of Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from evirank import DataError, Endpoint, Fault, Ints, Patients
from evirank_builtin.adapters.scores.cohorts.selection import rows_of
from evirank_builtin.adapters.scores.reading.recipe import Recipe
from evirank_builtin.adapters.tables.binary_files import read_parquet
from evirank_builtin.adapters.tables.labels import clean, fold
from evirank_builtin.adapters.tables.sheet import Sheet

Loaders = Mapping[str, Callable[[], Patients]]


@dataclass(frozen=True, eq=False)
class InTable:
    """Cohorts as rows of one table. A loader carries its own cohort's rows and no others."""

    recipe: Recipe
    sheet: Sheet
    rows: Mapping[str, Ints | slice]
    _read: dict[Endpoint, Patients] = field(default_factory=dict)

    def __call__(self, endpoint: Endpoint, columns: Sequence[str] = ()) -> Loaders:
        if endpoint not in self._read:
            self._read[endpoint] = self.recipe.patients(self.sheet, endpoint)
        everyone = self.recipe.with_columns(self._read[endpoint], self.sheet, columns)
        return {
            cohort: partial(rows_of, rows_of(everyone, rows), slice(None))
            for cohort, rows in self.rows.items()
        }


@dataclass(frozen=True, eq=False)
class InFolder:
    """Cohorts as Parquet partitions. A loader carries only paths, and its worker reads them."""

    recipe: Recipe
    source: str
    files: Mapping[str, Sequence[Path]]

    def __call__(self, endpoint: Endpoint, columns: Sequence[str] = ()) -> Loaders:
        wanted = [*self.recipe.needs(endpoint, self.source), *columns]
        return {
            cohort: partial(
                _load, self.recipe, files, f"{self.source}, {cohort}", wanted, endpoint, columns
            )
            for cohort, files in self.files.items()
        }


def _load(
    recipe: Recipe,
    files: Sequence[Path],
    source: str,
    wanted: Collection[str],
    endpoint: Endpoint,
    columns: Sequence[str],
) -> Patients:
    sheet = Sheet.of_frame(read_parquet(files, source, wanted), source)
    return recipe.with_columns(recipe.patients(sheet, endpoint), sheet, columns)


def partitions(folder: Path, source: str, column: str) -> dict[str, list[Path]]:
    """Return the files of each cohort, from folders named `column=cohort`."""
    files: dict[str, list[Path]] = {}
    for file in sorted(folder.absolute().rglob("*")):
        parts = file.relative_to(folder.absolute()).parts
        if file.is_dir() or any(part.startswith(("_", ".")) for part in parts):
            continue
        keys = {fold(key): value for key, _, value in (p.partition("=") for p in parts[:-1])}
        cohort = clean(unquote(keys.get(fold(column), "")))
        if cohort in ("", "__HIVE_DEFAULT_PARTITION__"):
            message = f"it is in no cohort's folder; those are named '{column}=NAME'"
            raise DataError(Fault("/".join([source, *parts]), message))
        files.setdefault(cohort, []).append(file)
    if not files:
        raise DataError(Fault(source, f"the folder holds no '{column}=NAME' folder of Parquet"))
    return files
