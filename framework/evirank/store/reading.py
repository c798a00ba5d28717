"""Loading a run from a store."""

import json
import os
import sqlite3
from dataclasses import replace
from pathlib import Path
from typing import Any

from evirank.errors import Fault, StoreError
from evirank.model.rows import COLUMNS, Rows
from evirank.results.meanings import with_meanings
from evirank.results.records import Finding, RunRecord, StepRecord
from evirank.results.results import Results
from evirank.store.database import FILE_NAME, transaction
from evirank.wording import listing


def load(folder: str | os.PathLike[str], run: int | None = None) -> Results:
    """Load the latest run in a results folder, or the run with a given number."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / FILE_NAME
    if not path.is_file():
        raise StoreError(Fault(str(folder), f"there is no {FILE_NAME} here; run a spec first"))
    with transaction(path, write=False) as (database, empty):
        numbers = [] if empty else [n for (n,) in database.execute("SELECT run FROM runs")]
        if not numbers:
            raise StoreError(Fault(str(path), "the store holds no finished run"))
        if run is not None and run not in numbers:
            message = f"there is no run {run}; the runs are {listing(numbers)}"
            raise StoreError(Fault(str(path), message))
        number = max(numbers) if run is None else int(run)
        (record,) = _records(database, "runs", number, ["spec", "versions"])
        documents = ["inputs", "options", "about", "quantities"]
        steps = [_step(database, number, s) for s in _records(database, "steps", number, documents)]
    results = Results(RunRecord(number=number, **record), {step.name: step for step in steps})
    return replace(results, steps={step.name: _completed(results, step) for step in steps})


def _completed(results: Results, step: StepRecord) -> StepRecord:
    """Release 0.1.0 stored no meanings."""
    return step if "plan" in step.about else with_meanings(results.plugin_of(step), step)


def _records(
    database: sqlite3.Connection, table: str, run: int, documents: list[str]
) -> list[dict[str, Any]]:
    """Return a run's rows of one table by column, with the JSON `documents` decoded."""
    cursor = database.execute(f"SELECT * FROM {table} WHERE run = ? ORDER BY rowid", (run,))
    names = [column[0] for column in cursor.description][1:]
    records = [dict(zip(names, row[1:], strict=True)) for row in cursor]
    return [record | {key: json.loads(record[key]) for key in documents} for record in records]


def _step(database: sqlite3.Connection, run: int, record: dict[str, Any]) -> StepRecord:
    name, inputs, quantities = (record.pop(key) for key in ("step", "inputs", "quantities"))
    findings = database.execute(
        "SELECT step, level, code, message FROM findings WHERE run = ? AND step = ? ORDER BY rowid",
        (run, name),
    )
    return StepRecord(
        name=name,
        inputs=tuple(inputs),
        findings=tuple(map(Finding._make, findings)),
        rows={q: _rows(database, (run, name, q), labels) for q, labels in quantities.items()},
        **record,
    )


def _rows(database: sqlite3.Connection, key: tuple[int, str, str], labels: list[str]) -> Rows:
    found = database.execute(
        f"SELECT {', '.join(COLUMNS)}, labels FROM results"
        " WHERE run = ? AND step = ? AND quantity = ? ORDER BY rowid",
        key,
    ).fetchall()
    *columns, texts = zip(*found, strict=True) if found else [()] * (len(COLUMNS) + 1)
    objects = json.loads(f"[{','.join(texts)}]") if labels else []
    own = {name: [item[name] for item in objects] for name in labels}
    return Rows.of(dict(zip(COLUMNS, columns, strict=True)) | own)
