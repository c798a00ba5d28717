"""The table in which a reviewer judges transitivity."""

from collections.abc import Iterator

import numpy as np

from evirank import Passage, Results, Rows, StepRecord
from evirank.blocks import Cell, Table
from evirank.formatting import format_number

_MOST_COLUMNS = 5


def covariates_by_comparison(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Yield a row for each direct comparison, and a column for each covariate."""
    if not (rows := step.rows.get("comparison_covariate")):
        return
    found: dict[str, dict[str, list[int]]] = {}
    for at, (a, b) in enumerate(zip(rows["treatment"], rows["comparator"], strict=True)):
        found.setdefault(f"{a} vs {b}", {}).setdefault(rows["covariate"][at], []).append(at)
    names, tables = list(dict.fromkeys(rows["covariate"])), []
    note = step.in_own_words(
        "The unweighted mean over the studies, with their range and number; or how many studies "
        "are in each category."
    )
    for start in range(0, len(names), _MOST_COLUMNS):
        some = names[start : start + _MOST_COLUMNS]
        body = [
            [Cell(pair), *(_cell(rows, own.get(name, [])) for name in some)]
            for pair, own in sorted(found.items())
        ]
        title = f"Covariates by comparison{f', from {some[0]}' if start else ''}: {step.label}"
        header = ["Comparison", *some]
        tables.append(Table(title, header, body, note, len(header), supplementary=True))
    yield Passage("checks", tables, {"comparison_covariate"})


def _cell(rows: Rows, places: list[int]) -> Cell:
    if not places:
        return Cell("not known")
    at = places[0]
    studies = rows["studies"][at]
    if "least" in rows.labels and np.isfinite(rows["least"][at]):
        mean, least, most = (_printed(rows[name][at]) for name in ("estimate", "least", "most"))
        return Cell(mean, f"({least} to {most}; {studies:,})" if studies > 1 else "(1)")
    counts = {rows["level"][at]: round(rows["estimate"][at] * studies) for at in places}
    return Cell("; ".join(f"{level}: {number:,}" for level, number in counts.items() if number))


def _printed(value: float) -> str:
    return format_number(value, 0 if abs(value) >= 100 else None)  # A year has no comma.
