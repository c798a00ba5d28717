"""Comparing the rankings of two fits, on the treatments that both can rank."""

import numpy as np

from evirank import Context, Fit, Step, StudentT
from evirank.arrays import Floats
from evirank_builtin.engine.pairs import Estimates, Pairs
from evirank_builtin.ranking.maths.p_scores import p_scores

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
    blank = 0 * (others.value + main.value)
    partial = np.isnan(blank).any(axis=1)
    before = _scores(pairs, main.at(None), fit).repeat(len(blank), axis=0)
    before[partial] = _scores(pairs, main._replace(value=main.value + blank[partial]), fit)
    after = _scores(pairs, others._replace(value=others.value + blank), fit)
    return np.stack([before, after])


def ranks_of(scores: Floats) -> Floats:
    """Rank along the last axis, 1 being the highest; ties share the better rank."""
    above = (scores[..., None, :] > scores[..., None] + _TIE).sum(axis=-1)
    return np.where(np.isnan(scores), np.nan, above + 1.0)


def _scores(pairs: Pairs, estimates: Estimates, fit: Fit) -> Floats:
    """Return (n, T) P-scores; where pairs are lacking, of those comparable with the reference."""
    size = len(pairs.names)
    z = np.zeros((len(estimates.value), size, size))
    # Treatments that a model holds equal have no standard error, and tie.
    wald = estimates.value / np.where(estimates.se == 0, np.inf, estimates.se)
    if isinstance(fit.distribution, StudentT):
        wald = StudentT.as_normal(wald, estimates.df)
    z[:, pairs.a, pairs.b] = wald
    z = fit.outcome.sign * (z - z.mT)
    scores = p_scores(z)
    for at in np.flatnonzero(np.isnan(scores).any(axis=1)):
        known = np.isfinite(z[at])
        rivals = known.sum(axis=1) - 1
        among = known[(rivals * np.where(pairs.names == fit.reference, size, 1)).argmax()]
        scores[at], square = np.nan, np.ix_(among, among)
        if among.sum() > 1:
            scores[at, among] = p_scores(z[at][square])
    return scores
