"""Charts of one value for each treatment."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evirank import Picture, Results, StepRecord
from evirank.arrays import Floats
from evirank.formatting import decimals_for, format_number
from evirank.wording import capitalised
from evirank_builtin.plotting.axes import Axis
from evirank_builtin.plotting.captions import (
    by_treatment,
    descending,
    effect_header,
    estimate_text,
    first_few,
    outcome_of,
)
from evirank_builtin.plotting.forest import MOST_LINES, PLOT_WIDTH, Line, axis_for, forest
from evirank_builtin.plotting.text import figures_text


def any_quantity(results: Results, step: StepRecord, quantity: str) -> Iterator[Picture]:
    """Draw a quantity of which nothing is known, not even whether more is better."""
    rows, nouns = step.rows[quantity], outcome_of(step).nouns
    limits = dict(zip(rows["treatment"], rows.limits, strict=True))
    names, cut = first_few(descending(by_treatment(rows)), MOST_LINES, step, "largest")
    log, bounded = rows["scale"][0] == "log", not np.isnan(rows["lower"]).all()
    decimals = decimals_for(rows) if bounded else _decimals(rows["estimate"])
    lines = [Line(n, limits[n], [estimate_text(limits[n], decimals)]) for n in names]
    if not (log or bounded):
        lines = [replace(line, mark="bar") for line in lines]
    null = None if log or bounded else 0.0
    header, axis = [capitalised(nouns.treatment), "Value"], axis_for(lines, log, null)
    words = step.meaning(quantity)
    fixed = [label for label in rows.labels if len(set(rows[label])) == 1]
    canvas = forest(
        lines, header, axis, capitalised(words.title) + (" (log scale)" if log else ""), null
    )
    yield canvas.picture(
        f"{capitalised(words.title)}: {step.label}",
        words.note or step.summary,
        *(f"{capitalised(step.meaning(label).title)}: {rows[label][0]}." for label in fixed),
        f"{capitalised(nouns.treatments)} are sorted from the largest value to the smallest.",
        "Lines are the intervals that the metric gives." if bounded else "",
        cut,
    )


def _decimals(values: Floats) -> int | None:
    """Return the decimals that give the largest value three figures."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return 2 - int(np.floor(np.log10(largest))) if 0 < largest < 100 else None


def p_scores(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw P-scores as bars, beside the effects from which they come."""
    rows, nouns = step.rows["p_score"], outcome_of(step).nouns
    scores = by_treatment(rows)
    if not rows or len(scores) < len(rows):
        return  # A sweep has its own figures.
    names, cut = first_few(descending(scores), MOST_LINES, step, "with the highest P-scores")
    columns = {"P-score": [format_number(scores[name], 2) for name in names]}
    for fit in map(results.effects, step.inputs[:3]):
        head = effect_header(results, fit.outcome, fit.step)
        head = f"{fit.step.label}: {head}" if len(step.inputs) > 1 else head
        columns[head] = [figures_text(fit.text(name)) for name in names]
    lines = [
        Line(name, (scores[name], np.nan, np.nan), cells, "bar")
        for name, *cells in zip(names, *columns.values(), strict=True)
    ]
    axis = Axis(0, 1, 0, PLOT_WIDTH if len(step.inputs) == 1 else 110)
    canvas = forest(lines, [capitalised(nouns.treatment), *columns], axis, "P-score")
    margins = any(label.startswith("civ_") for label in rows.labels)
    yield canvas.picture(
        f"P-scores: {step.label}",
        f"A P-score is the mean certainty that a {nouns.treatment} is better than a competitor"
        + (" on all outcomes at once" if len(step.inputs) > 1 else "")
        + (", allowing for the clinically important values in the spec" if margins else "")
        + ". It does not show how large the differences are, so read it with the effects.",
        cut,
        manuscript=60 if len(step.inputs) > 1 else 0,
    )
