"""Forest plots of a fit: against the reference, and of the studies of a single comparison."""

from collections.abc import Iterator

import numpy as np

from evirank import Outcome, Picture, Results, StepRecord
from evirank.arrays import Floats
from evirank.formatting import capitalised, decimals_for, format_interval
from evirank_builtin.plotting.canvas import Canvas
from evirank_builtin.plotting.captions import (
    against,
    direction_words,
    effect_header,
    estimate_text,
    first_few,
    null_of,
    order_words,
    outcome_of,
    percent,
    point_words,
)
from evirank_builtin.plotting.colours import INK, ORANGE, tint
from evirank_builtin.plotting.forest import MOST_LINES, OUTER_COLOUR, Line, effect_forest
from evirank_builtin.plotting.legend import Entry, add_legend
from evirank_builtin.plotting.text import figures_text


def reference_forest(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw each treatment against the reference."""
    if not step.is_fit:
        return
    outcome, reference = outcome_of(step), step.reference
    rows, nouns = step.rows["effect"], outcome.nouns
    effects, predictions = against(rows, reference), _predictions(step)
    decimals = decimals_for(rows.where(rows["comparator"] == reference))
    names, cut = first_few(results.effects(step.name).names, MOST_LINES, step, order_words(outcome))
    lines = []
    for name in names:
        if name == reference:
            lines.append(Line(name, (null_of(outcome), np.nan, np.nan), ["reference"], colour=INK))
            continue
        outer = predictions.get(name, np.full(2, np.nan))
        cells = [estimate_text(effects[name], decimals)]
        cells += (
            [figures_text(format_interval(outer[0], outer[1], decimals))] if predictions else []
        )
        lines.append(Line(name, [*effects[name]], cells, outer=[*outer]))
    header = [capitalised(nouns.treatment), effect_header(results, outcome)]
    header += [f"{percent(results)} prediction interval"] if predictions else []
    other = next(iter(effects)) if len(effects) == 1 else f"the {nouns.treatment} listed"
    canvas = effect_forest(lines, header, outcome, other, reference)
    yield canvas.picture(
        f"{capitalised(outcome.name)} against {reference}: {step.label}",
        f"Squares are estimates and lines are {percent(results)} confidence intervals.",
        _explain_bands(canvas, results, outcome) if predictions else "",
        direction_words(outcome),
        point_words(step),
        cut,
    )


def study_forest(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw the studies and their pooled effect, where there are only two treatments."""
    rows = step.rows["study_effect"]
    if not step.is_fit or len(step.rows["effect"]) != 2 or not rows:
        return
    outcome, reference = outcome_of(step), step.reference
    ((name, pooled),) = against(step.rows["effect"], reference).items()
    limits = rows.facing(reference).limits
    kept = np.lexsort((rows["study"], rows["se"]))[:MOST_LINES]
    decimals, nouns = decimals_for(step.rows["effect"]), outcome.nouns
    lines = [
        Line(rows["study"][at], limits[at], [estimate_text(limits[at], decimals)]) for at in kept
    ]
    outer = _predictions(step).get(name)
    band = (np.nan, np.nan) if outer is None else [*outer]
    lines.append(
        Line(
            "Fitted" if point_words(step) else "Pooled",
            [*pooled],
            [estimate_text(pooled, decimals)],
            "diamond",
            ORANGE,
            band,
        )
    )
    header = [capitalised(nouns.study), effect_header(results, outcome)]
    canvas = effect_forest(lines, header, outcome, name, reference)
    rest = len(rows) > len(kept)
    yield canvas.picture(
        f"{name} against {reference} in each {nouns.study}: {step.label}",
        f"Squares are the {nouns.studies}' estimates, the most precise first, and lines are "
        f"{percent(results)} confidence intervals. The diamond is the model's estimate.",
        "" if outer is None else _explain_bands(canvas, results, outcome),
        direction_words(outcome),
        point_words(step),
        rest * f"Of {len(rows):,} {nouns.studies}, only the {len(kept)} most precise are shown.",
    )


def _predictions(step: StepRecord) -> dict[str, Floats]:
    found = against(step.rows.get("prediction"), step.reference)
    return {name: limits[1:] for name, limits in found.items() if not np.isnan(limits[1])}


def _explain_bands(canvas: Canvas, results: Results, outcome: Outcome) -> str:
    level = percent(results)
    key = [
        Entry(f"{level} confidence interval", INK, "line", 0.8),
        Entry(f"{level} prediction interval", tint(OUTER_COLOUR, 0.55), "line", 4),
    ]
    add_legend(canvas, key)
    return (
        f"A band is the range in which the true effect of a new {outcome.nouns.study} is expected."
    )
