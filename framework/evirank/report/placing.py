"""Putting a report in a results folder without harming what is there."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from evirank.errors import Fault, StoreError
from evirank.files import NOT_OURS, draft
from evirank.store.database import FILE_NAME, transaction

if TYPE_CHECKING:
    from evirank.plugins.registry import Registry
    from evirank.results.results import Results

REPORT_NAME = "report.html"
_MARK = re.compile(rb'<meta name="generator" content="evirank" data-run="(\d+)">')
_MARKED_WITHIN_BYTES = 1024


def check_report_path(folder: Path, name: str = REPORT_NAME) -> None:
    """Raise `StoreError` if the report's place in a folder is taken by someone else's file."""
    _reported_run(folder / name)


def write_report(
    results: Results, folder: Path, registry: Registry, name: str = REPORT_NAME
) -> Path:
    """Write the report of a run that is stored in `folder`, unless a later run's is there."""
    from evirank.report.web import report_page

    path = folder / name
    content = report_page(results, registry)
    # Holding the store's lock makes looking and renaming one step for runs that end together.
    with draft(path, content) as ready, transaction(folder / FILE_NAME, write=True) as (store, _):
        (latest,) = store.execute("SELECT max(run) FROM runs").fetchone()
        if not (results.run.number or 0) < _reported_run(path) <= latest:
            ready.replace(path)
    return path


def _reported_run(path: Path) -> int:
    """Return the number of the run whose report is at `path`, or 0 if nothing is there."""
    try:
        if not (path.exists() or path.is_symlink()):
            return 0
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                if mark := _MARK.search(file.read(_MARKED_WITHIN_BYTES)):
                    return int(mark[1])
    except OSError as error:
        raise StoreError(Fault(str(path), f"cannot read: {error.strerror}")) from None
    raise StoreError(Fault(str(path), NOT_OURS))
