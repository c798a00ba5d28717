"""The format of the store, and opening one safely."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from evirank.errors import Fault, StoreError

FILE_NAME = "results.sqlite"
FORMAT = 1
APPLICATION_ID = int.from_bytes(b"evrk")
_SECONDS_TO_WAIT_FOR_A_LOCK = 600

TABLES = (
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
    """CREATE TABLE results (
        run INTEGER NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        quantity TEXT NOT NULL,
        treatment TEXT,
        comparator TEXT,
        study TEXT,
        estimate REAL,
        se REAL,
        lower REAL,
        upper REAL,
        df REAL,
        p_value REAL,
        scale TEXT NOT NULL,
        labels TEXT
    ) STRICT""",
    "CREATE INDEX results_by_quantity ON results (run, step, quantity)",
    """CREATE TABLE findings (
        run INTEGER NOT NULL REFERENCES runs,
        step TEXT NOT NULL,
        level TEXT NOT NULL,
        code TEXT NOT NULL,
        message TEXT NOT NULL
    ) STRICT""",
)


@contextmanager
def transaction(path: Path, *, write: bool) -> Iterator[tuple[sqlite3.Connection, bool]]:
    """Open a store for one transaction, which is kept whole or not at all.

    Yields the connection and whether the file is still empty. A reader also opens the file for
    writing where it may, so that SQLite can roll back what a killed run left.
    """
    uri = f"{file_uri(path.absolute())}?mode={'rwc' if write else 'rw'}"
    try:
        opened = sqlite3.connect(
            uri, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, uri=True, isolation_level=None
        )
        with closing(opened) as database:
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database, _is_empty(database, path)
            database.execute("COMMIT")
    except sqlite3.Error as error:
        action = "write" if write else "read"
        message = f"cannot {action} the store ({error}); nothing in it was changed"
        raise StoreError(Fault(str(path), message)) from error


def file_uri(path: PurePath) -> str:
    """Return a path's URI. A network path's server stays in it, as SQLite refuses an authority."""
    text = path.as_posix()
    return "file://" + quote(os.fsencode(text if text.startswith("/") else f"/{text}"), safe="/:")


def _is_empty(database: sqlite3.Connection, path: Path) -> bool:
    application, version, tables = database.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if (application, version, tables) == (0, 0, 0):
        return True
    if application != APPLICATION_ID:
        message = "evirank did not write this file and leaves it alone; choose another folder"
        raise StoreError(Fault(str(path), message))
    if version > FORMAT:
        message = f"the store has format {version}, from a newer version; upgrade evirank"
        raise StoreError(Fault(str(path), f"{message} (this one reads up to format {FORMAT})"))
    return False
