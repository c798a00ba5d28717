"""Pooling the studies that compare the same set of treatments."""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from evirank.arrays import Floats, Ints
from evirank_builtin.engine.maths.linear_model import LinearModel
from evirank_builtin.engine.maths.network import Network, Studies, Whitened


class Designs(NamedTuple):
    """D designs, each pooled by itself."""

    pooled: tuple[Studies, ...]
    """Each design as one study, numbered from 0, which the engine can fit in a second stage."""
    of_study: Ints
    """The design of each study."""
    q: Floats
    df: Ints
    trace: Floats
    """At tau² = 0, E[q] = df + tau² trace."""


def pool_designs(blocks: Iterable[Whitened], tau2: float | Floats = 0.0) -> Designs:
    """Pool within designs, at a between-study variance that may differ by study.

    References
    ----------
    Lu G, Welton NJ, Higgins JPT, White IR, Ades AE (2011). Research Synthesis Methods 2, 43-60.
    Krahn U, Binder H, König J (2013). BMC Medical Research Methodology 13, 35.
    """
    blocks = tuple(blocks)
    of_study = np.empty(sum(block.study.size for block in blocks), dtype=np.intp)
    by_study = np.broadcast_to(tau2, of_study.shape)
    pooled, statistics, done = [], [], 0
    for block in blocks:
        order = np.lexsort(block.arms.T[::-1])
        study, arms, loadings, y, variance = Whitened._make(part[order] for part in block)
        first = np.concatenate([[True], (arms[1:] != arms[:-1]).any(axis=1)])
        starts, design = np.flatnonzero(first), first.cumsum() - 1
        x, weights = loadings[..., 1:], 1 / (variance + by_study[study, None])
        weighted = x.mT * weights[:, None]
        information = np.add.reduceat(weighted @ x, starts)
        covariance = 1 / information if y.shape[1] == 1 else np.linalg.inv(information)
        effects = covariance @ np.add.reduceat(weighted @ y[..., None], starts)
        residuals = y - (x @ effects[design])[..., 0]
        leverage = weights * ((x @ covariance[design]) * x).sum(axis=2)
        df = (np.bincount(design) - 1) * y.shape[1]
        q = np.bincount(design, (weights * residuals**2).sum(axis=1))
        trace = np.bincount(design, (weights * (1 - leverage)).sum(axis=1))
        statistics.append((np.where(df, q, 0), df, np.where(df, trace, 0)))
        of_study[study] = done + design
        with_baseline = np.zeros((starts.size, arms.shape[1], arms.shape[1] + 1))
        with_baseline[:, 1:, :1], with_baseline[:, 1:, 2:] = effects, covariance
        numbers = done + np.arange(starts.size)
        pooled.append((numbers, arms[starts], with_baseline[..., 0], with_baseline[..., 1:]))
        done += starts.size
    totals = map(np.concatenate, zip(*statistics, strict=True))
    return Designs._make((tuple(pooled), of_study, *totals))


_designs: WeakKeyDictionary[Network, Designs] = WeakKeyDictionary()


def designs_of(network: Network) -> Designs:
    """Return the designs pooled at tau² = 0, which is done once for a fit and its checks."""
    if network not in _designs:
        _designs[network] = pool_designs(network.blocks)
    return _designs[network]


def within_design_model(network: Network) -> LinearModel:
    """Return the model whose residuals are the differences between studies of one design."""
    design = designs_of(network).of_study
    size = np.empty(design.max() + 1, dtype=np.intp)
    size[design] = np.bincount(network.study)
    start, parts = size.cumsum() - size, []
    for study, _, loadings, _, _ in network.blocks:
        rank = np.arange(loadings.shape[1])
        part = np.zeros((study.size, size.sum(), rank.size))
        columns = start[design[study], None] + rank
        part[np.arange(study.size)[:, None], columns] = loadings[..., 1:].mT
        parts.append(part.mT.reshape(-1, size.sum()))
    return LinearModel(np.concatenate(parts), network.model.y, network.model.variance)
