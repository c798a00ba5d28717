"""The network graph."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evirank import Picture, Results, StepRecord
from evirank.arrays import Floats
from evirank.wording import count
from evirank_builtin.plotting.canvas import Canvas
from evirank_builtin.plotting.captions import descending, first_few, outcome_of
from evirank_builtin.plotting.colours import BLUE, WHITE
from evirank_builtin.plotting.label_placement import name_ring, on_circle
from evirank_builtin.plotting.legend import Entry, add_legend

MOST_NODES = 40
_EDGE = "#8c96a0"


def graph(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw treatments as circles and direct comparisons as lines."""
    if not step.is_fit or not (rows := step.rows["study_effect"]):
        return
    nouns = outcome_of(step).nouns
    pairs = zip(rows["study"], rows["treatment"], rows["comparator"], strict=True)
    contrasts = {(study, min(a, b), max(a, b)) for study, a, b in pairs}
    arms = {(study, name) for study, *pair in contrasts for name in pair}
    participants = _participants(results, step, arms)
    sizes = participants or Counter(name for _, name in arms)
    basis = "participants" if participants else nouns.studies
    kept, cut = first_few(descending(sizes), MOST_NODES, step, f"with most {basis}")
    names, angles, radius = circle_of(kept, step)
    x, y = on_circle(angles, radius)
    place = {name: at for at, name in enumerate(names)}
    edges = Counter((place[a], place[b]) for _, a, b in contrasts if a in place and b in place)
    most = max(edges.values(), default=1)
    unit = min(1.0, (7 if len(edges) <= 30 else 3.5) / most)
    canvas = Canvas()
    for studies in sorted(set(edges.values())):
        ends = np.array(sorted(pair for pair, n in edges.items() if n == studies))
        canvas.line(x[ends], y[ends], _EDGE, max(unit * studies, 0.3))
    areas = np.array([sizes[name] for name in names], dtype=float)
    radii = np.maximum(min(15, 2.8 * radius / len(names)) * np.sqrt(areas / areas.max()), 1.8)
    for node in zip(x, y, radii, strict=True):
        canvas.circle(*node, BLUE, WHITE)
    labels = [f"{name} ({sizes[name]:,.0f})" for name in names]
    name_ring(canvas, labels, angles, radius + radii)
    counts = sorted(set(edges.values()))
    keyed = dict.fromkeys(counts[:1] + counts[len(counts) // 2 :][:1] + counts[-1:])
    key = [(count(n, nouns.study, nouns.studies), max(unit * n, 0.3)) for n in keyed]
    add_legend(canvas, [Entry(text, _EDGE, "line", width) for text, width in key])
    yield canvas.picture(
        f"Network of comparisons: {step.label}",
        f"A line joins two {nouns.treatments} that were compared directly, and its width shows in "
        f"how many {nouns.studies}. A circle's area shows the number of {basis}, which is given "
        "in brackets.",
        cut,
    )


def circle_of(names: Sequence[str], step: StepRecord) -> tuple[list[str], Floats, float]:
    """Return the names in clockwise order from the reference, their angles, and a radius."""
    ordered = sorted(names, key=lambda n: (n != step.reference, n.casefold(), n))
    angles = 2 * np.pi * (np.arange(len(names)) - 0.5) / len(names)
    return ordered, angles, float(np.clip(60 + 5 * len(names), 70, 150))


def _participants(
    results: Results, step: StepRecord, arms: set[tuple[str, str]]
) -> Mapping[str, float]:
    """Return each treatment's participants in these arms, or nothing if any arm lacks them."""
    rows = results.steps[step.inputs[0]].rows.get("arm_n") if step.inputs else None
    if not rows:
        return {}
    sizes = dict(
        zip(zip(rows["study"], rows["treatment"], strict=True), rows["estimate"], strict=True)
    )
    totals: dict[str, float] = {}
    for arm in arms:
        totals[arm[1]] = totals.get(arm[1], 0) + sizes.get(arm, np.nan)
    return totals if np.isfinite(list(totals.values())).all() else {}
