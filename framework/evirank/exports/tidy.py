"""Every stored row, for programs: as CSV and as JSON."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, fields
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evirank.formatting import csv_bytes
from evirank.model.rows import COLUMNS, Rows
from evirank.results.records import Finding, StepRecord
from evirank.results.results import Results


def results_csv(results: Results) -> bytes:
    """Return one table of all result rows."""
    parts, names = _parts(results.steps.values())
    printed = lru_cache(None, typed=True)(_csv_text)
    pieces = [csv_bytes(["step", "quantity", *names], [])]
    for step, quantity, rows in parts:
        cells = [rows.columns.get(name) for name in names]
        template = [(",", cell) for cell in (step, quantity, *cells)]
        template[0] = ("", step)
        pieces.append("".join(_lines(template, "\n", len(rows), printed)).encode())
    return b"".join(pieces)


def findings_csv(results: Results) -> bytes:
    """Return one table of the findings."""
    return csv_bytes(Finding._fields, (f for step in results.steps.values() for f in step.findings))


def results_json(results: Results) -> bytes:
    """Return the run, its steps, their findings and their result rows as one object."""
    steps = results.steps.values()
    kept = [field.name for field in fields(StepRecord) if field.name not in ("rows", "findings")]
    printed = lru_cache(None, typed=True)(lambda value: _json(_json_value(value)))
    pieces = []
    for step, quantity, rows in _parts(steps)[0]:
        template = [('{"step":', step), (',"quantity":', quantity)]
        labelled = [(f",{_json(name)}:", column) for name, column in rows.columns.items()]
        pieces.append(",".join(_lines([*template, *labelled], "}", len(rows), printed)).encode())
    rest = {
        "run": asdict(results.run),
        "steps": [{name: getattr(step, name) for name in kept} for step in steps],
        "findings": [finding._asdict() for step in steps for finding in step.findings],
    }
    opening = _json(rest).removesuffix("}").encode()
    return b'%b,"results":[%b]}' % (opening, b",".join(filter(None, pieces)))


def tidy_rows(steps: Iterable[StepRecord]) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Return the header and rows of `Results.table`, without loading pandas."""
    parts, names = _parts(steps)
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


def _parts(steps: Iterable[StepRecord]) -> tuple[list[tuple[str, str, Rows]], list[str]]:
    """Return each step's quantities with their rows, and the names of all their columns."""
    parts = [(step.name, quantity, rows) for step in steps for quantity, rows in step.rows.items()]
    labels = (label for *_, rows in parts for label in rows.labels)
    return parts, list(dict.fromkeys([*COLUMNS, *labels]))


def _lines(
    template: Iterable[tuple[str, Any]], end: str, size: int, printed: Callable[[Any], str]
) -> Iterator[str]:
    """Print rows from their cells, each a column or one value, with the text that precedes it.

    Going by column is several times faster than a writer that takes row after row.
    """
    pieces: list[Iterable[str]] = []
    fixed = ""
    for before, cell in template:
        if not isinstance(cell, np.ndarray):
            fixed += before + printed(cell)
        elif cell.dtype == float and np.isnan(cell).all():
            fixed += before + printed(None)
        elif size and isinstance(cell[0], str | None) and (cell == cell[0]).all():
            fixed += before + printed(cell[0])
        else:
            pieces += [repeat(fixed + before), _column(cell, printed)]
            fixed = ""
    return map("".join, zip(*pieces, repeat(fixed + end, size), strict=False))


def _column(values: NDArray[Any], printed: Callable[[Any], str]) -> Iterable[str]:
    plain = values.dtype == float and np.isfinite(values).all()
    return map(repr if plain else printed, values.tolist())


def _csv_text(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value)
    return csv_bytes([], [[value, None]]).decode()[1:-2]  # Between the header's end and ",".


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _json_value(value: object) -> object:
    """JSON has no NaN or infinity: a missing number is null, and an infinite one is text."""
    if not isinstance(value, float) or math.isfinite(value):
        return value
    return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
