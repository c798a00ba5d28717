"""Every stored row, for programs: as CSV and as JSON."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from itertools import repeat
from typing import Any

from evirank.formatting import csv_bytes
from evirank.model.rows import COLUMNS
from evirank.results.records import Finding, StepRecord
from evirank.results.results import Results


def csv_files(results: Results) -> Iterator[tuple[str, bytes]]:
    """Yield one table of all result rows, and one of the findings."""
    steps = results.steps.values()
    yield "results.csv", csv_bytes(*tidy_rows(steps))
    yield "findings.csv", csv_bytes(Finding._fields, (f for step in steps for f in step.findings))


def json_file(results: Results) -> Iterator[tuple[str, bytes]]:
    """Yield the run, its steps, their result rows and their findings as one object."""
    steps = results.steps.values()
    kept = [field.name for field in fields(StepRecord) if field.name not in ("rows", "findings")]
    found: list[dict[str, Any]] = []
    for step in steps:
        for quantity, rows in step.rows.items():
            header = ["step", "quantity", *rows.columns]
            columns = ([_json_value(v) for v in c.tolist()] for c in rows.columns.values())
            lines = zip(repeat(step.name), repeat(quantity), *columns)
            found += (dict(zip(header, line, strict=True)) for line in lines)
    whole = {
        "run": asdict(results.run),
        "steps": [{name: getattr(step, name) for name in kept} for step in steps],
        "results": found,
        "findings": [finding._asdict() for step in steps for finding in step.findings],
    }
    yield "results.json", json.dumps(whole, ensure_ascii=False, allow_nan=False).encode()


def tidy_rows(steps: Iterable[StepRecord]) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Return the header and rows of `Results.table`, without loading pandas."""
    parts = [(step.name, quantity, rows) for step in steps for quantity, rows in step.rows.items()]
    names = list(dict.fromkeys([*COLUMNS, *(label for *_, rows in parts for label in rows.labels)]))
    lines = (
        line
        for step, quantity, rows in parts
        for line in zip(
            repeat(step),
            repeat(quantity),
            *(rows[name].tolist() if name in rows.columns else repeat(None) for name in names),
        )
    )
    return ["step", "quantity", *names], lines


def _json_value(value: object) -> object:
    """JSON has no NaN or infinity: a missing number is null, and an infinite one is text."""
    if not isinstance(value, float) or math.isfinite(value):
        return value
    return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
