"""The result rows of one quantity, as the store keeps them: texts by number, and each set once."""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import compress, count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evirank.arrays import Floats
from evirank.model.rows import COLUMNS, NUMBER_COLUMNS

STORED = (*COLUMNS, "labels")
_ROWS_IN_A_STATEMENT = 50
Key = tuple[int, str, str]
"""A run, a step and a quantity."""


class RowSets:
    """Reads and adds the rows behind the view `results`, within one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._texts: dict[int, str | None] = {0: None}
        self._texts.update(database.execute("SELECT id, text FROM texts"))
        ids = {text: number for number, text in self._texts.items()}
        self._ids = defaultdict(count(max(self._texts) + 1).__next__, ids)
        self._saved = len(ids)

    def read(self, key: Key) -> dict[str, NDArray[Any]]:
        """Return a quantity's columns, with each row's labels as JSON."""
        span = self._database.execute(
            "SELECT first, last FROM row_sets WHERE run = ? AND step = ? AND quantity = ?", key
        ).fetchone()
        if not span or (numbers := self._numbers(*span)).shape[1] != span[1] - span[0] + 1:
            raise sqlite3.DatabaseError(f"rows of {key[2]} in step {key[1]} are missing")
        columns = dict(zip(STORED, numbers, strict=True))
        for name in columns.keys() - NUMBER_COLUMNS:
            ids, places = np.unique(columns[name], return_inverse=True)
            if not self._texts.keys() >= set(ids.tolist()):
                raise sqlite3.DatabaseError(f"texts of {key[2]} in step {key[1]} are missing")
            columns[name] = np.array([self._texts[i] for i in ids.tolist()], dtype=object)[places]
        return columns

    def add(self, key: Key, columns: Mapping[str, Iterable[Any]]) -> None:
        """Store a quantity's columns, or point to the same rows of an earlier step or run."""
        numbers = np.array([self._coded(name, columns[name]) for name in STORED], dtype=np.float64)
        new = ((number, text) for text, number in islice(self._ids.items(), self._saved, None))
        if self._saved < len(self._ids):
            self._database.executemany("INSERT INTO texts VALUES (?, ?)", new)
            self._saved = len(self._ids)
        # SQLite keeps neither the sign of a zero nor the kind of a NaN.
        plain = np.where(np.isnan(numbers), np.nan, numbers + 0.0)
        digest = hashlib.sha256(plain.tobytes()).digest()
        span = self._database.execute(
            "SELECT first, last FROM row_sets WHERE digest = ? ORDER BY rowid DESC", (digest,)
        ).fetchone()
        # The earlier rows are compared too, so that a new run never inherits an edit or damage.
        if not (span and np.array_equal(self._numbers(*span), numbers, equal_nan=True)):
            span = self._insert(numbers)
        self._database.execute(
            "INSERT INTO row_sets VALUES (?, ?, ?, ?, ?, ?)", (*key, digest, *span)
        )

    def _coded(self, name: str, values: Any) -> Any:
        if name in NUMBER_COLUMNS:
            return values
        return np.fromiter(map(self._ids.__getitem__, values), np.float64)

    def _numbers(self, first: int, last: int) -> Floats:
        found = self._database.execute(
            f"SELECT {', '.join(STORED)} FROM coded_rows WHERE id BETWEEN ? AND ? ORDER BY id",
            (first, last),
        ).fetchall()
        return np.array(found, dtype=np.float64).reshape(-1, len(STORED)).T

    def _insert(self, numbers: Floats) -> tuple[int, int]:
        (before,) = self._database.execute("SELECT ifnull(max(id), 0) FROM coded_rows").fetchone()
        used = ~np.isnan(numbers).all(axis=1)
        names = ", ".join(compress(STORED, np.ravel(used)))
        # Rows get the next ids. SQLite stores NaN as NULL, and a whole float as an integer.
        row = f"({', '.join('?' * used.sum())})"
        for start in range(0, numbers.shape[1], _ROWS_IN_A_STATEMENT):
            part = numbers[used, start : start + _ROWS_IN_A_STATEMENT].T
            statement = f"INSERT INTO coded_rows ({names}) VALUES {', '.join([row] * len(part))}"
            self._database.execute(statement, part.ravel().tolist())
        return before + 1, before + numbers.shape[1]


def format_1_columns(database: sqlite3.Connection, key: Key) -> dict[str, Any]:
    """Return a quantity's columns from a store whose `results` is still a table."""
    found = database.execute(
        f"SELECT {', '.join(STORED)} FROM results"
        " WHERE run = ? AND step = ? AND quantity = ? ORDER BY rowid",
        key,
    ).fetchall()
    return dict(zip(STORED, zip(*found, strict=True) if found else [()] * len(STORED), strict=True))
