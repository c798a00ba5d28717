"""Finding the figures that fit a step, and drawing them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from evirank.plugins.figures import Figure, Picture
from evirank.plugins.registry import Registry
from evirank.results.records import StepRecord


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
