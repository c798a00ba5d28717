"""Contributions of direct comparisons, by a random walk or by shortest paths along the flow."""

import numpy as np

from evirank.arrays import Floats, Ints
from evirank_builtin.nma.maths.flows import LEAST_FLOW

_LONGEST_CYCLING = 500
_BATCH_CELLS = 100_000


def random_walk_shares(flows: Floats, edges: tuple[Ints, Ints], pairs: tuple[Ints, Ints]) -> Floats:
    """Return the (n, E) share of each edge in each of n unit flows between `pairs`.

    Notes
    -----
    A walker leaves each treatment along an edge with probability proportional to its flow, and a
    walk's probability is divided equally among its steps [1]_. With f_l the chance of being at a
    treatment after l steps and g_m that of ending m steps later, edge u -> v with probability p
    gets the sum of f_l(u) p g_m(v) / (l + m + 1), so that no path is ever listed.

    Positive weights give an acyclic flow. Negative ones can make cycles: the rare walks that go
    on for hundreds of steps are then cut short, and the shares rescaled.

    References
    ----------
    .. [1] Davies AL et al. (2022). Statistics in Medicine 41, 2091-2114.
    """
    a, b = edges
    size, shares = b.max() + 1, np.empty_like(flows)
    step = 1 + _BATCH_CELLS // size**2
    for start in range(0, len(flows), step):
        batch = slice(start, start + step)
        graph = np.zeros((len(flows[batch]), size, size))
        graph[:, a, b], graph[:, b, a] = flows[batch], -flows[batch]
        graph[graph < LEAST_FLOW] = 0
        used = _walk(graph, *(np.eye(size)[end[batch]] for end in pairs))
        shares[batch] = used[:, a, b] + used[:, b, a]
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _walk(graph: Floats, source: Floats, sink: Floats) -> Floats:
    leaving = np.maximum(graph.sum(axis=2) + sink, LEAST_FLOW)
    moves = graph / leaving[..., None]
    forward, backward = [source[:, None]], [(sink / leaving)[..., None]]
    while forward[-1].max() > LEAST_FLOW and len(forward) < graph.shape[1] + _LONGEST_CYCLING:
        forward.append(forward[-1] @ moves)
        backward.append(moves @ backward[-1])
    steps = np.arange(len(forward))
    reached = np.concatenate(forward, axis=1).mT @ (1 / (steps[:, None] + steps + 1))
    return np.asarray(moves * (reached @ np.concatenate(backward, axis=2).mT))


def shortest_path_shares(
    flows: Floats, edges: tuple[Ints, Ints], pairs: tuple[Ints, Ints]
) -> Floats:
    """Return the (n, E) share of each edge in each of n unit flows between `pairs`.

    Notes
    -----
    Take a path with the fewest edges, divide the most that it can carry equally among them,
    subtract that flow, and repeat [1]_. Ties are broken as in netmeta: treatments count in the
    order in which they first appear among the edges, each read in the direction of its flow.
    Negative weights can make more than the unit flow circulate, so the shares are rescaled.

    References
    ----------
    .. [1] Papakonstantinou T et al. (2018). F1000Research 7, 610.
    """
    size, shares = edges[1].max() + 1, np.empty_like(flows)
    for at, (flow, source, sink) in enumerate(zip(flows, *pairs, strict=True)):
        ends = np.where(flow > LEAST_FLOW, edges, edges[::-1])
        place = np.unique(ends.T, return_index=True)[1].argsort().argsort()
        start, end = place[ends]
        edge_of, flowing = np.zeros((size, size), dtype=np.intp), np.zeros((size, size), dtype=bool)
        edge_of[start, end], flowing[start, end] = np.arange(flow.size), np.abs(flow) > LEAST_FLOW
        onward = [int.from_bytes(row, "little") for row in np.packbits(flowing, 1, "little")]
        route = int(place[source]), int(place[sink])
        shares[at] = _drain(np.abs(flow).tolist(), onward, edge_of.tolist(), *route)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _drain(
    left: list[float], onward: list[int], edge_of: list[list[int]], source: int, sink: int
) -> list[float]:
    """Empty one flow; ``onward[u]`` has a bit for each treatment that u still feeds."""
    shares = [0.0] * len(left)
    while steps := _first_shortest_path(onward, source, sink):
        carried = min([left[edge_of[u][v]] for u, v in steps])
        for u, v in steps:
            edge = edge_of[u][v]
            shares[edge] += carried / len(steps)
            left[edge] -= carried
            if left[edge] <= LEAST_FLOW:
                onward[u] ^= 1 << v
    return shares


def _first_shortest_path(onward: list[int], source: int, sink: int) -> list[tuple[int, int]]:
    """Search breadth first, and return the path's steps; none if the sink is cut off."""
    if onward[source] >> sink & 1:
        return [(source, sink)]
    parent, queue, seen = {}, [source], 1 << source
    for node in queue:
        fresh = onward[node] & ~seen
        seen |= fresh
        while fresh:
            child = (fresh & -fresh).bit_length() - 1
            fresh &= fresh - 1
            parent[child] = node
            if onward[child] >> sink & 1:
                steps = [(child, sink)]
                while child != source:
                    steps.append((parent[child], child))
                    child = parent[child]
                return steps
            queue.append(child)
    return []
