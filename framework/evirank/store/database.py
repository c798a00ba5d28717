"""The format of the store, and opening one safely."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from evirank.errors import Fault, StoreError
from evirank.files import MAY_BE_OPEN

FILE_NAME = "results.sqlite"
FORMAT = 2
APPLICATION_ID = int.from_bytes(b"evrk")
_SECONDS_TO_WAIT_FOR_A_LOCK = 600

RUN_TABLES = (
    """CREATE TABLE runs (
        run INTEGER PRIMARY KEY,
        started TEXT NOT NULL,
        title TEXT NOT NULL,
        source TEXT NOT NULL,
        seed INTEGER NOT NULL,
        level REAL NOT NULL,
        spec TEXT NOT NULL,
        versions TEXT NOT NULL
    ) STRICT""",
    """CREATE TABLE steps (
        run INTEGER NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        kind TEXT NOT NULL,
        plugin TEXT NOT NULL,
        origin TEXT NOT NULL,
        summary TEXT NOT NULL,
        citation TEXT NOT NULL,
        status TEXT NOT NULL,
        message TEXT NOT NULL,
        seconds REAL NOT NULL,
        inputs TEXT NOT NULL,
        options TEXT NOT NULL,
        about TEXT NOT NULL,
        quantities TEXT NOT NULL,
        PRIMARY KEY (run, step)
    ) STRICT""",
    """CREATE TABLE findings (
        run INTEGER NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        level TEXT NOT NULL,
        code TEXT NOT NULL,
        message TEXT NOT NULL
    ) STRICT""",
)
JSON_COLUMNS = {"runs": ("spec", "versions"), "steps": ("inputs", "options", "about", "quantities")}
ROW_TABLES = (
    "CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL) STRICT",
    # Its INTEGER columns hold the ids of texts, and 0 for none.
    """CREATE TABLE coded_rows (
        id INTEGER PRIMARY KEY,
        treatment INTEGER NOT NULL,
        comparator INTEGER NOT NULL,
        study INTEGER NOT NULL,
        estimate REAL,
        se REAL,
        lower REAL,
        upper REAL,
        df REAL,
        p_value REAL,
        scale INTEGER NOT NULL,
        labels INTEGER NOT NULL
    ) STRICT""",
    """CREATE TABLE row_sets (
        run INTEGER NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        quantity TEXT NOT NULL,
        digest BLOB NOT NULL,
        first INTEGER NOT NULL,
        last INTEGER NOT NULL,
        PRIMARY KEY (run, step, quantity)
    ) STRICT""",
    "CREATE INDEX row_sets_by_digest ON row_sets (digest)",
)
RESULTS_VIEW = """CREATE VIEW results AS
    SELECT run, step, quantity, t.text AS treatment, c.text AS comparator, s.text AS study,
        estimate, se, lower, upper, df, p_value, k.text AS scale, l.text AS labels
    FROM row_sets
    CROSS JOIN coded_rows AS r ON r.id BETWEEN first AND last
    LEFT JOIN texts AS t ON t.id = r.treatment
    LEFT JOIN texts AS c ON c.id = r.comparator
    LEFT JOIN texts AS s ON s.id = r.study
    LEFT JOIN texts AS k ON k.id = r.scale
    LEFT JOIN texts AS l ON l.id = r.labels"""


@contextmanager
def transaction(
    path: Path, *, write: bool, page_bytes: int = 4096
) -> Iterator[tuple[sqlite3.Connection, int]]:
    """Open a store for one transaction, which is kept whole or not at all.

    Yields the connection and the format, 0 for an empty file. A reader also opens the file for
    writing where it may, so that SQLite can roll back what a killed run left. `page_bytes`
    matters only to a new store.
    """
    try:
        with closing(connect(path, "rwc" if write else "rw")) as database:
            database.execute(f"PRAGMA page_size = {page_bytes}")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database, _format(database, path)
            database.execute("COMMIT")
    except json.JSONDecodeError as error:
        raise StoreError(Fault(str(path), "the record of this run is damaged")) from error
    except sqlite3.Error as error:
        action = "write" if write else "read"
        message = f"cannot {action} the store ({error}); nothing in it was changed"
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_CANTOPEN", "SQLITE_READONLY"):
            message += f"; {MAY_BE_OPEN}"
        raise StoreError(Fault(str(path), message)) from error


def connect(path: Path, mode: str) -> sqlite3.Connection:
    """Open a file in one of SQLite's modes, leaving transactions to the caller."""
    uri = f"{file_uri(path.absolute())}?mode={mode}"
    return sqlite3.connect(uri, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, uri=True, isolation_level=None)


def file_uri(path: PurePath) -> str:
    """Return a path's URI. A network path's server stays in it, as SQLite refuses an authority."""
    text = path.as_posix()
    return "file://" + quote(os.fsencode(text if text.startswith("/") else f"/{text}"), safe="/:")


def _format(database: sqlite3.Connection, path: Path) -> int:
    application, version, tables = database.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if (application, version, tables) == (0, 0, 0):
        return 0
    if application != APPLICATION_ID:
        message = "evirank did not write this file and leaves it alone; choose another folder"
        raise StoreError(Fault(str(path), message))
    if version > FORMAT:
        message = f"the store has format {version}, from a newer version; upgrade evirank"
        raise StoreError(Fault(str(path), f"{message} (this one reads up to format {FORMAT})"))
    return int(version)
