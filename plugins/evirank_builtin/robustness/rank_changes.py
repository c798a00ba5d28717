"""Comparing the rankings of two fits, on the treatments that both can rank."""

import numpy as np
from scipy import special

from evirank import Context, Fit, Step, StudentT
from evirank.arrays import Bools, Floats
from evirank_builtin.engine.pairs import Estimates, Pairs

_TIE = 1e-9


def can_rank(context: Context) -> bool:
    """Say whether every input has what a ranking metric requires."""
    return all({"direction", "network"} <= s.traits for s in context.step.inputs.values())


def on_one_scale(main: Step, other: Step, fits: tuple[Fit, Fit]) -> bool:
    """Say whether two fits' effects mean the same, so that more than ranks can be compared."""
    ours, theirs = (
        (fit.outcome.measure, fit.outcome.better, step.topic.absent_event is None)
        for step, fit in zip((main, other), fits, strict=True)
    )
    return ours == theirs


def matched_scores(pairs: Pairs, main: Estimates, others: Estimates, fit: Fit) -> Floats:
    """Return (2, n, T) P-scores of the main `fit` and of n others, on the pairs that both have."""
    ours, theirs = _chances(main, fit), _chances(others, fit)
    scores = np.stack(np.broadcast_arrays(_scores(pairs, ours[None]), _scores(pairs, theirs)))
    for at in np.flatnonzero(np.isnan(scores).any(axis=(0, 2))):
        shared = _comparable(pairs, np.isfinite(ours + theirs[at]), fit.reference)
        scores[:, at] = _scores(pairs.at(shared), np.array([ours[shared], theirs[at, shared]]))
    return scores


def ranks_of(scores: Floats) -> Floats:
    """Rank along the last axis, 1 being the highest; ties share the better rank."""
    above = (scores[..., None, :] > scores[..., None] + _TIE).sum(axis=-1)
    return np.where(np.isnan(scores), np.nan, above + 1.0)


def _chances(estimates: Estimates, fit: Fit) -> Floats:
    """Return the chance that the first of each pair is the better."""
    # Treatments that a model holds equal have no standard error, and tie.
    z = estimates.value / np.where(estimates.se == 0, np.inf, estimates.se)
    if isinstance(fit.distribution, StudentT):
        z = StudentT.as_normal(z, estimates.df)
    return np.asarray(special.ndtr(fit.outcome.sign * z))


def _scores(pairs: Pairs, chances: Floats) -> Floats:
    """Return (n, T) P-scores from the (n, pairs) chances; NaN for a treatment in no pair."""
    size = len(pairs.names)
    row, cells = size * np.arange(len(chances))[:, None], size * len(chances)
    wins = np.bincount((row + pairs.a).ravel(), chances.ravel(), cells)
    wins = wins + np.bincount((row + pairs.b).ravel(), 1 - chances.ravel(), cells)
    rivals = np.bincount(np.concatenate([pairs.a, pairs.b]), minlength=size)
    return wins.reshape(-1, size) / np.where(rivals > 0, rivals, np.nan)


def _comparable(pairs: Pairs, known: Bools, reference: str) -> Bools:
    """Mark the pairs within the reference's part of the network, or else within the largest."""
    linked = np.eye(len(pairs.names), dtype=bool)
    linked[pairs.a, pairs.b] = linked[pairs.b, pairs.a] = known
    rivals = linked.sum(axis=1) - 1
    among = linked[(rivals * np.where(pairs.names == reference, len(linked), 1)).argmax()]
    return np.asarray(among[pairs.a] & among[pairs.b])
