"""Several outcomes side by side: benefit against harm, scatter plots and the rank-heat plot."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from evirank import Picture, Results, StepRecord
from evirank.arrays import Floats
from evirank_builtin.plotting.axes import Axis, plot_area
from evirank_builtin.plotting.canvas import Canvas
from evirank_builtin.plotting.captions import (
    against,
    descending,
    first_few,
    grid_of,
    outcome_of,
    percent,
)
from evirank_builtin.plotting.colours import BLUE, GREY, INK, PALE, WHITE, ink_on, tint
from evirank_builtin.plotting.forest import Line, axis_for
from evirank_builtin.plotting.label_placement import beside_points, name_ring, on_circle
from evirank_builtin.plotting.legend import Entry, add_legend
from evirank_builtin.plotting.text import SMALL, typeset, typeset_name

MOST_TREATMENTS, MOST_RINGS, MOST_SCATTERS = 40, 8, 6
_MOST_NAMED = 12  # More names would be lost among the intervals.
_SIDE, _RING, _BANDS = 280.0, 19.0, 5


def leading(step: StepRecord, most: int) -> tuple[list[str], list[str], Floats, str]:
    """Return the treatments by mean P-score, the outcomes, the P-scores and a note on any cut."""
    rows = step.rows["outcome_p_score"]
    everyone, outcomes = sorted(set(rows["treatment"])), list(dict.fromkeys(rows["outcome"]))
    totals = np.nansum(grid_of(rows, everyone, "outcome", outcomes), axis=1)
    ordered = descending(dict(zip(everyone, totals, strict=True)))
    names, cut = first_few(ordered, most, step, "with the highest mean P-scores")
    return names, outcomes, grid_of(rows, names, "outcome", outcomes), cut


def benefit_harm(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Plot the effects on the first outcome against those on a harm, each with its interval."""
    first, *others = (results.steps[name] for name in step.inputs)
    opposed = [fit for fit in others if outcome_of(fit).better != outcome_of(first).better]
    fits, reference = [first, (opposed or others)[0]], first.reference
    effects = [against(fit.rows["effect"], reference) for fit in fits]
    shared = [
        name
        for name in results.effects(first.name).names
        if all(name in own and np.isfinite(own[name][0]) for own in effects)
    ]
    names, cut = first_few(shared, MOST_TREATMENTS, first, "with the best estimates")
    if not names:
        return
    nulls = [results.effects(fit.name).null for fit in fits]
    across, up = (np.array([own[name] for name in names]) for own in effects)
    x, y = (
        axis_for([Line("", [*row]) for row in limits], outcome_of(fit).scale == "log", null, _SIDE)
        for fit, limits, null in zip(fits, (across, up), nulls, strict=True)
    )
    y, canvas = replace(y, start=_SIDE, end=0), Canvas()
    titles = [f"{fit.label}: {outcome_of(fit).name}" for fit in fits]
    axes = plot_area(canvas, x, y, (titles[0], titles[1]))
    for line, null in zip((axes.axvline, axes.axhline), nulls, strict=True):
        line(null, color=GREY, linewidth=0.6, linestyle="--")
    axes.hlines(up[:, 0], across[:, 1], across[:, 2], tint(BLUE, 0.3), linewidth=0.6)
    axes.vlines(across[:, 0], up[:, 1], up[:, 2], tint(BLUE, 0.3), linewidth=0.6)
    axes.plot(across[:, 0], up[:, 0], "o", mfc=BLUE, mec=WHITE, mew=0.4, ms=5)
    axes.plot(*nulls, "s", color=INK, ms=4.5)
    points = np.column_stack([x([*across[:, 0], nulls[0]]), y([*up[:, 0], nulls[1]])])
    key = _name_points(canvas, points, [*names, reference], numbered=len(names) > _MOST_NAMED)
    add_legend(canvas, key, 420)
    side = "right" if outcome_of(first).better == "higher" else "left"
    level = "top" if outcome_of(fits[1]).better == "higher" else "bottom"
    yield canvas.picture(
        f"{fits[1].label} against {first.label}: effects compared with {reference}",
        f"Each point is a {outcome_of(step).nouns.treatment}, and its lines are {percent(results)} "
        f"intervals. Those at the {level} {side} do well on both.",
        cut,
        manuscript=88 if all(fit.topic.role == "primary" for fit in fits) else 40,
    )


def scatters(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Plot each outcome against each other one, as in Mavridis et al. (2020), Figure 1."""
    if not step.rows["outcome_p_score"]:
        return
    names, outcomes, grid, cut = leading(step, MOST_TREATMENTS)
    outcomes = [results.steps[name].label for name in outcomes]
    pairs = list(itertools.combinations(range(len(outcomes)), 2))
    rest = f"Only the first {MOST_SCATTERS} of the {len(pairs)} pairs of outcomes are drawn."
    x, y = Axis(-0.05, 1.05, 0, _SIDE), Axis(-0.05, 1.05, _SIDE, 0)
    for a, b in pairs[:MOST_SCATTERS]:
        known = np.flatnonzero(np.isfinite(grid[:, [a, b]]).all(axis=1))
        canvas = Canvas()
        axes = plot_area(canvas, x, y, (f"P-score for {outcomes[a]}", f"P-score for {outcomes[b]}"))
        for half in (axes.axhline, axes.axvline):
            half(0.5, color=PALE, linewidth=0.6, linestyle="--")
        axes.plot(grid[known, a], grid[known, b], "o", mfc=BLUE, mec=WHITE, mew=0.4, ms=5)
        points = np.column_stack([x(grid[known, a]), y(grid[known, b])])
        key = _name_points(canvas, points, [names[at] for at in known])
        add_legend(canvas, key, 420)
        yield canvas.picture(
            f"P-scores for {outcomes[b]} against {outcomes[a]}",
            f"Each point is a {outcome_of(step).nouns.treatment}, ranked on each outcome alone. "
            "Those at the top right do well on both.",
            cut,
            rest if len(pairs) > MOST_SCATTERS else "",
        )


def rank_heat(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw a ring for each outcome and a sector for each treatment (Veroniki et al. 2016)."""
    if not step.rows["outcome_p_score"]:
        return
    names, outcomes, grid, cut = leading(step, MOST_TREATMENTS)
    rings, canvas = [results.steps[name].label for name in outcomes[:MOST_RINGS]], Canvas()
    sector = 2 * np.pi / (len(names) + 1)  # The sector at the top holds the rings' letters.
    angles: Floats = np.linspace(sector, 2 * np.pi - sector, len(names))
    outside = max(40, 16 / sector) + _RING * len(rings)
    fills = [to_hex(colour) for colour in colormaps["Blues"](np.linspace(0.1, 0.95, _BANDS))]
    arcs = angles[:, None] + sector * np.linspace(-0.5, 0.5, max(3, round(sector * 16)))
    key = []
    for ring, outcome in enumerate(rings):
        outer, letter = outside - ring * _RING, chr(ord("A") + ring)
        radii = np.repeat([outer, outer - _RING], arcs.shape[1])
        corners = on_circle(np.hstack([arcs, arcs[:, ::-1]]), radii)
        for at, (x, y) in enumerate(zip(*on_circle(angles, outer - _RING / 2), strict=True)):
            known = not np.isnan(grid[at, ring])
            score = round(100 * grid[at, ring]) if known else 0
            fill = fills[min(score * _BANDS // 100, _BANDS - 1)] if known else WHITE
            canvas.polygon(corners[0][at], corners[1][at], fill, WHITE, 1)
            canvas.text(x, y, str(score) if known else "–", "center", colour=ink_on(fill), size=6.5)
        canvas.text(0, _RING / 2 - outer, typeset(letter, bold=True), "center")
        key.append(Entry(outcome, mark="sign", sign=letter))
    name_ring(canvas, names, angles, np.full(len(names), outside + 1))
    add_legend(canvas, key)
    bands = ["0 to 19", "20 to 39", "40 to 59", "60 to 79", "80 to 100"]
    add_legend(canvas, [Entry(*band) for band in zip(bands, fills, strict=True)])
    yield canvas.picture(
        f"Rank-heat plot: {step.label}",
        f"Each ring is an outcome and each sector a {outcome_of(step).nouns.treatment}. Numbers "
        "are P-scores in percent on that outcome alone, and darker is better.",
        cut,
        f"Only the first {len(rings)} outcomes are shown." if len(outcomes) > len(rings) else "",
    )


def _name_points(
    canvas: Canvas, points: Floats, names: list[str], *, numbered: bool = False
) -> list[Entry]:
    """Write names beside points, or numbers if the names do not fit. Return the numbers' key."""
    numbers = [str(at + 1) for at in range(len(names))]
    for labels in [numbers] if numbered else [names, numbers]:
        texts = [typeset_name(label, 95, SMALL) for label in labels]
        sizes = np.array([(text.width, text.height) for text in texts]).reshape(-1, 2)
        centres = beside_points(points, sizes, np.array([_SIDE + 30, _SIDE]))
        if not np.isnan(centres).any() and sizes.prod(axis=1).sum() < _SIDE**2 / 6:
            break
    for point, centre, size, text in zip(points, centres, sizes, texts, strict=True):
        if not np.isnan(centre).any():
            canvas.text(centre[0], centre[1], text, "center")
            nearest = np.clip(point, centre - size / 2, centre + size / 2)
            if np.linalg.norm(nearest - point) > 6:
                canvas.line([point[0], nearest[0]], [point[1], nearest[1]], GREY)
    key = [Entry(name, mark="sign", sign=n) for name, n in zip(names, numbers, strict=True)]
    return key if labels is numbers else []
