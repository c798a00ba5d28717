"""Finding the figures that fit a step, and drawing them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from evirank.plugins.figures import Figure, Picture
from evirank.plugins.registry import Registry
from evirank.results.records import StepRecord

if TYPE_CHECKING:
    from evirank.results.results import Results


def figures_for(registry: Registry, step: StepRecord) -> list[Figure]:
    """Return the figures of a step in reading order.

    A metric's quantities that have one value per treatment and that no other figure draws go to
    the fallback figure.
    """
    if step.status != "done":
        return []
    plugins = registry.all(Figure).values()
    figures = [f for f in plugins if not f.fallback and set(f.quantities) <= set(step.rows)]
    drawn = {quantity for figure in figures for quantity in figure.quantities}
    left = [q for q, rows in step.rows.items() if q not in drawn and rows.one_per_treatment]
    if left and step.kind == "metric":
        figures += [
            replace(f, quantities=set(left), compute=partial(_draw_each, f, left))
            for f in plugins
            if f.fallback
        ]
    return sorted(figures, key=lambda figure: figure.order)


def report_figures(results: Results, registry: Registry, step: StepRecord) -> list[Figure]:
    """Return those figures of a step that add something to a report."""
    figures = [
        figure for figure in figures_for(registry, step) if adds_to_report(figure, results, step)
    ]
    pair = [fit.step for fit in results.side_by_side(step)]
    together = [f for f in figures if pair and all(set(f.quantities) <= set(s.rows) for s in pair)]
    replaced = {figure.replaces for figure in together}
    return [figure for figure in figures if figure.name not in replaced]


def adds_to_report(figure: Figure, results: Results, step: StepRecord) -> bool:
    """Say whether a report gains anything by a figure of a step."""
    effects = (results.steps[name].rows.get("effect", ()) for name in (step.name, *step.inputs))
    if not figure.reported or (not figure.pairwise and max(map(len, effects)) == 2):
        return False
    if not figure.shared:
        return True
    alike = (
        other.name
        for other in results.steps.values()
        if set(other.inputs) >= set(step.inputs) and set(figure.quantities) <= set(other.rows)
    )
    return next(alike, step.name) == step.name


def pictures_of(figure: Figure, results: object, step: StepRecord) -> list[Picture]:
    """Draw one plugin's pictures of one step, in evirank's style."""
    from evirank.figure_style import styled

    with styled():
        return list(figure.function(results, step))


def _draw_each(
    figure: Figure, quantities: list[str], results: object, step: StepRecord
) -> Iterator[Picture]:
    for quantity in quantities:
        yield from figure.function(results, step, quantity)
