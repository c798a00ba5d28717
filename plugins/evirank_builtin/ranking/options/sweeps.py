"""Options that may be one number, a list or a range."""

import math
from decimal import Decimal
from typing import Any

from evirank import Step, options_schema
from evirank_builtin.options import Schema

MOST_POINTS = 50_000


def sweep_schema(description: str, **bounds: float) -> Schema:
    """A number, a list of numbers, or `from`, `to` and `step`."""
    number = {"type": "number", **bounds}
    limits = {
        "from": {"description": "The first value.", **number},
        "to": {"description": "The last value, which is always included.", **number},
        "step": {"description": "The gap between values.", "type": "number", "exclusiveMinimum": 0},
    }
    return {
        "description": f"{description} A list, or a range {{from, to, step}}, tries each value.",
        **options_schema(list(limits), **limits),
        **bounds,
        "type": ["number", "array", "object"],
        "items": number,
        "minItems": 1,
    }


def values_of(sweep: Any) -> list[float]:
    """Return the values in rising order. A range is added up in decimals, as it was typed."""
    if not isinstance(sweep, dict):
        return sorted({float(v) for v in (sweep if isinstance(sweep, list) else [sweep])})
    start, step = Decimal(str(sweep["from"])), Decimal(str(sweep["step"]))
    return [float(start + at * step) for at in range(_steps(sweep))] + [float(sweep["to"])]


def size_of(step: Step, sweep: Any, *path: str | int) -> int:
    """Count a sweep's values without making them; 0 if it is refused."""
    if not isinstance(sweep, dict):
        return len(values_of(sweep))
    if sweep["from"] > sweep["to"]:
        step.refuse("'from' must not be above 'to'; swap them", *path)
        return 0
    if (sweep["to"] - sweep["from"]) / sweep["step"] >= MOST_POINTS:
        step.refuse(f"this range has over {MOST_POINTS:,} values; take a longer step", *path)
        return 0
    return _steps(sweep) + 1


def in_words(values: list[float]) -> str:
    """Return "1.25", or "1 to 2 (21 values)"."""
    first, last = values[0], values[-1]
    return f"{first:g}" if len(values) == 1 else f"{first:g} to {last:g} ({len(values):,} values)"


def _steps(sweep: dict[str, float]) -> int:
    return math.ceil((sweep["to"] - sweep["from"]) / sweep["step"] - 1e-9)
