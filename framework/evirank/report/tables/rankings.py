"""A ranking beside the effects that it rests on, and the grid that its sliders move over."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evirank.blocks import Cell, Grid, Slider, Table, cells
from evirank.formatting import format_label
from evirank.report.review import nouns_of
from evirank.report.tables.effects import rating_key
from evirank.results.rankings import Column, Ranking
from evirank.wording import capitalised, listing

MOST_GRID_VALUES = 400_000


def ranking_title(ranking: Ranking) -> str:
    """Return the title of a ranking's first table."""
    title = f"Ranking on {listing(fit.step.label for fit in ranking.fits)}"
    if not ranking.ranks:
        title = capitalised(listing(column.heading for column in ranking.columns)) or "Effects"
    return title if ranking.standard and ranking.ranks else f"{title} ({ranking.name})"


def effects_table(ranking: Ranking) -> Table:
    """Tabulate the effects behind a metric that has no number of its own for each treatment."""
    names = list(dict.fromkeys(name for fit in ranking.fits for name in fit.names))
    effects = ranking.effect_columns(names)
    return Table(
        f"Effects on {listing(fit.step.label for fit in ranking.fits)}",
        [capitalised(nouns_of(ranking.steps[0]).treatment), *effects],
        [cells(*row) for row in zip(names, *effects.values(), strict=True)],
        rating_key(ranking.fits),
    )


def ranking_table(
    ranking: Ranking, columns: Sequence[Column], names: Sequence[str], title: str = ""
) -> Table:
    """Tabulate some columns of a ranking, followed by the effects with their intervals."""
    lead, *others = columns
    effects = ranking.effect_columns(names)
    rows = [
        [
            Cell(name),
            Cell(lead.texts[name], bar=_bar(lead.values[name]) if ranking.fraction else None),
            *cells(*(column.texts.get(name, "") for column in others), *texts),
        ]
        for name, *texts in zip(names, *effects.values(), strict=True)
    ]
    headings = [nouns_of(ranking.steps[0]).treatment, *map(_heading, columns)]
    header = [*map(capitalised, headings), *effects]
    return Table(title, header, rows, rating_key(ranking.fits), style="ranking")


def explorer_table(ranking: Ranking) -> Table:
    """Tabulate a swept quantity, with what it is at every setting."""
    assert ranking.lead is not None
    table = ranking_table(ranking, [ranking.lead], ranking.names, ranking_title(ranking))
    kept = _kept(ranking.grid.shape)
    values = ranking.grid[np.ix_(*kept)].reshape(-1, len(ranking.names))
    table.grid = Grid(
        [
            Slider(sweep["text"], [_setting(sweep, at) for at in places])
            for sweep, places in zip(ranking.sweeps, kept, strict=True)
        ],
        np.argsort(-ranking.sign * values, axis=1, kind="stable").tolist(),
        [[round(v, 3) if math.isfinite(v) else None for v in row] for row in values.tolist()],
    )
    if ranking.lead.at:
        table.note = f"{capitalised(ranking.lead.at)}. {table.note}".strip()
    if values.size < ranking.grid.size:
        table.note += " The sliders step over some stored settings, to keep this page small."
    return table


def _setting(sweep: Mapping[str, Any], at: int) -> str:
    return str(sweep["texts"][at]) if sweep.get("texts") else format_label(sweep["values"][at])


def _heading(column: Column) -> str:
    limits = any(text.endswith(")") for text in column.texts.values())
    return f"{column.heading} (interval)" if limits else column.heading


def _bar(value: float) -> float:
    return value if math.isfinite(value) else 0.0


def _kept(shape: Sequence[int]) -> list[list[int]]:
    """Choose evenly spread places on each axis, with both ends, until the grid is small enough."""
    *lengths, treatments = shape
    sizes = list(lengths)
    while math.prod(sizes) * treatments > MOST_GRID_VALUES and max(sizes) > 2:
        longest = sizes.index(max(sizes))
        sizes[longest] = (sizes[longest] + 1) // 2
    return [
        np.linspace(0, length - 1, size).round().astype(int).tolist()
        for length, size in zip(lengths, sizes, strict=True)
    ]
