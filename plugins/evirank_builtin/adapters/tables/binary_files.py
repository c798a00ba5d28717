"""The tables of Parquet and Stata files."""

from __future__ import annotations

import struct
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evirank import DataError, Fault
from evirank_builtin.adapters.tables.labels import clean, fold

if TYPE_CHECKING:
    import pandas as pd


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
