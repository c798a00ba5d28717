"""The Hasse diagram of a partial order, drawn in layers.

Sugiyama K, Tagawa S, Toda M (1981). IEEE Transactions on Systems, Man, and Cybernetics 11, 109-125.
"""

import itertools
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

import numpy as np

from evirank import Picture, Results, StepRecord
from evirank.arrays import Floats, Ints
from evirank.wording import listing
from evirank_builtin.plotting.canvas import Canvas
from evirank_builtin.plotting.captions import outcome_of
from evirank_builtin.plotting.colours import BLUE, GREY, tint
from evirank_builtin.plotting.label_placement import spread
from evirank_builtin.plotting.text import typeset_name
from evirank_builtin.ranking.figures.outcomes import leading

MOST_NODES, MOST_ABREAST, MOST_LAYERS = 24, 9, 16
_NAME_WIDTH, _PAD = 76.0, 4.0
_SWEEPS = 4


def diagram(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw each treatment above those that it beats on every outcome."""
    rows, nouns = step.rows["hasse"], outcome_of(step).nouns
    names, _, scores, _ = leading(step, len(step.rows["outcome_p_score"]))
    everyone = [name for name, own in zip(names, scores, strict=True) if not np.isnan(own).any()]
    lacking = [name for name in names if name not in everyone]
    # Whoever beats a treatment has a higher mean, so the first few form a whole diagram.
    for size in range(min(len(everyone), MOST_NODES), 0, -1):
        place = {name: at for at, name in enumerate(everyone[:size])}
        pairs = zip(rows["treatment"], rows["comparator"], strict=True)
        edges = sorted((place[a], place[b]) for a, b in pairs if a in place and b in place)
        depth = depths(size, edges)
        if np.bincount(depth).max() <= MOST_ABREAST and depth.max() < MOST_LAYERS:
            break
    else:
        return
    texts = [typeset_name(name, _NAME_WIDTH) for name in place]
    widths = np.array([text.width for text in texts]) + 2 * _PAD
    heights = np.zeros(depth.max() + 1)
    np.maximum.at(heights, depth, [text.height + 2 * _PAD for text in texts])
    gap = float(np.clip(300 / len(heights), 16, 40))
    tops = np.cumsum(heights + gap) - heights - gap
    x, routes = arrange(widths + 10, edges, lane=8)
    canvas, borders = Canvas(), np.column_stack([tops, tops + heights])
    for (a, b), route in zip(edges, routes, strict=True):
        down = borders[depth[a] : depth[b] + 1].ravel()
        canvas.line(route.repeat(2)[1:-1], down[1:-1], GREY, 0.7)
    canvas.rectangle(x - widths / 2, tops[depth], widths, heights[depth], tint(BLUE, 0.13), BLUE)
    for centre, level, text in zip(x, depth, texts, strict=True):
        canvas.text(centre, tops[level] + heights[level] / 2, text, "center")
    cut = f"Of {len(everyone)} {nouns.treatments}, only the {size} with the highest mean P-scores"
    yield canvas.picture(
        f"Hasse diagram: {step.label}",
        f"Where lines lead down from one {nouns.treatment} to another, the upper one has a P-score "
        "at least as high on every outcome. Where they do not, the outcomes do not settle the "
        "order. The diagram does not show how large the differences are.",
        f"{cut} are shown." if size < len(everyone) else "",
        f"Left out for lack of an outcome: {listing(lacking)}." if lacking else "",
    )


def depths(size: int, edges: Sequence[tuple[int, int]]) -> Ints:
    """Return the length of the longest path to each node."""
    parents = {node: [a for a, b in edges if b == node] for node in range(size)}
    depth = np.zeros(size, dtype=np.intp)
    for node in TopologicalSorter(parents).static_order():
        depth[node] = max((depth[parent] + 1 for parent in parents[node]), default=0)
    return depth


def arrange(
    widths: Floats, edges: Sequence[tuple[int, int]], lane: float
) -> tuple[Floats, list[Floats]]:
    """Return each node's x, and each edge's x in every layer that it touches.

    An edge takes a lane of its own through the layers between its ends, so it crosses no node.
    Each node moves towards the mean of its neighbours, layer by layer, down and up in turn.
    """
    layers, routes = depths(len(widths), edges).tolist(), []
    for a, b in edges:
        between = range(layers[a] + 1, layers[b])
        routes.append([a, *range(len(layers), len(layers) + len(between)), b])
        layers += between
    layer = np.array(layers)
    sizes = np.r_[widths, np.full(len(layer) - len(widths), lane)]
    below = np.zeros((len(layer), len(layer)))
    for route in routes:
        for a, b in itertools.pairwise(route):
            below[a, b] = 1
    x, levels = np.zeros(len(layer)), np.unique(layer)
    sweeps = [(below.T, levels), (below, levels[::-1])] * _SWEEPS + [(below + below.T, levels)]
    for links, order in sweeps:
        for level in order:
            members = np.flatnonzero(layer == level)
            near = links[members]
            wanted = (near @ x + 0.01 * x[members]) / (near.sum(axis=1) + 0.01)
            x[members] = spread(wanted, sizes[members])
    return x[: len(widths)], [x[route] for route in routes]
