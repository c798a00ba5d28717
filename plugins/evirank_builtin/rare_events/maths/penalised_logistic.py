"""Firth's logistic regression of arm counts on study and treatment.

The model is logit p = a_study + d_treatment, and the objective is the log-likelihood plus half
the log-determinant of the information. The intercepts' block of the information is diagonal, so
they are eliminated study by study, which leaves a T x T system.

References
----------
Firth D (1993). Bias reduction of maximum likelihood estimates. Biometrika 80, 27-38.
Evrenoglou T, White IR, Afach S, Mavridis D, Chaimani A (2022). Statistics in Medicine 41,
5203-5219.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from evirank.arrays import Floats, Ints

_MOST_STEPS = 1_000
_TOLERANCE = 1e-10
_LONGEST_STEP = 2.0
_LEAST_DIVISOR = 0.5


class Penalised(NamedTuple):
    """The fit of T connected treatments."""

    effects: Floats
    """(T,) log odds ratios against the first treatment."""
    covariance: Floats
    pearson: float
    df: int
    phi: float
    """The factor by which heterogeneity multiplies the covariance; 1 with no df."""


class _Information(NamedTuple):
    """X'WX with the intercepts eliminated."""

    weights: Floats
    totals: Floats
    """Each study's weight."""
    matrix: Floats
    """(T - 1, T - 1), without the first treatment."""


class _Layout:
    """Arms in one flat list, with every ordered pair of arms within a study."""

    def __init__(self, blocks: Sequence[Ints], treatments: int) -> None:
        sizes = np.concatenate([np.full(len(block), block.shape[1]) for block in blocks])
        self.size, self.treatment = treatments, np.concatenate(blocks, axis=None)
        self.study = np.arange(sizes.size).repeat(sizes)
        partners = sizes[self.study]
        self.a = np.arange(partners.size).repeat(partners)
        rank = np.arange(self.a.size) - (partners.cumsum() - partners)[self.a]
        self.b = (sizes.cumsum() - sizes)[self.study[self.a]] + rank
        self.cell = self.treatment[self.a] * treatments + self.treatment[self.b]

    def information(self, weights: Floats) -> _Information:
        totals = np.bincount(self.study, weights).astype(np.float64)
        links = weights[self.a] * (weights / totals[self.study])[self.b] * (self.a != self.b)
        square = np.bincount(self.cell, links, self.size**2).reshape(self.size, self.size)
        return _Information(weights, totals, (np.diag(square.sum(axis=1)) - square)[1:, 1:])

    def covariance(self, information: _Information) -> Floats:
        covariance = np.zeros((self.size, self.size))
        covariance[1:, 1:] = np.linalg.inv(information.matrix)
        return covariance

    def leverage(self, information: _Information) -> Floats:
        covariance = self.covariance(information)
        share = information.weights / information.totals[self.study]
        with_mean = np.bincount(self.a, covariance.flat[self.cell] * share[self.b])
        of_mean = np.bincount(self.study, share * with_mean)[self.study]
        centred = covariance.diagonal()[self.treatment] - 2 * with_mean + of_mean
        return np.asarray(share + information.weights * centred)

    def solve(self, weights: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """Return the treatments' part of b = (X'WX)⁻¹ X' scores, and X b."""
        _, totals, matrix = self.information(weights)
        level = (np.bincount(self.study, scores) / totals)[self.study]
        effects = np.zeros(self.size)
        effects[1:] = np.linalg.solve(
            matrix, np.bincount(self.treatment, scores - weights * level)[1:]
        )
        own = effects[self.treatment]
        return effects, level + own - (np.bincount(self.study, weights * own) / totals)[self.study]


def fit_penalised(arms: Sequence[Ints], events: Floats, n: Floats, treatments: int) -> Penalised:
    """Fit (n, k) blocks of treatments, with `events` and `n` flat and in the same order.

    Each step is Newton's for the counts with half an arm's leverage added to both its cells,
    halved until the objective does not fall. It raises ArithmeticError if it does not converge.
    """
    layout = _Layout(arms, treatments)

    def evaluate(logits: Floats) -> tuple[float, _Information]:
        log_yes, log_no = special.log_expit(logits), special.log_expit(-logits)
        information = layout.information(n * np.exp(log_yes + log_no))
        penalty = np.log(information.totals).sum() + np.linalg.slogdet(information.matrix)[1]
        return float(events @ log_yes + (n - events) @ log_no + penalty / 2), information

    yes, no = events + 0.5, n - events + 0.5
    weights = yes * no / (n + 1)
    effects, logits = layout.solve(weights, weights * np.log(yes / no))
    objective, information = evaluate(logits)
    for _ in range(_MOST_STEPS):
        leverage, p = layout.leverage(information), special.expit(logits)
        scores = events - n * p + leverage * (0.5 - p)
        change, move = layout.solve(information.weights * (1 + leverage / n), scores)
        if (longest := np.abs(move).max()) < _TOLERANCE:
            df = n.size - information.totals.size - (treatments - 1)
            spread = _dispersion(events - n * p, information.weights, p, df)
            return Penalised(effects, layout.covariance(information), *spread)
        length, floor = min(1.0, _LONGEST_STEP / longest), objective - 1e-12 * (n.sum() + 1)
        while (trial := evaluate(logits + length * move))[0] < floor:
            length /= 2
        effects, logits = effects + length * change, logits + length * move
        objective, information = trial
    raise ArithmeticError(f"the penalised likelihood did not converge in {_MOST_STEPS} steps")


def _dispersion(
    residuals: Floats, variance: Floats, p: Floats, df: int
) -> tuple[float, int, float]:
    """Return Pearson's X², its df, and phi = max(1, X² / df / (1 + s)).

    As in netmeta, s is the mean of (1 - 2p) / (n p (1 - p)). Arms with nearly only events can
    bring 1 + s to 0, so it is kept from falling below a half.
    """
    pearson = float((residuals**2 / variance).sum())
    divisor = max(1 + float(np.mean((1 - 2 * p) / variance)), _LEAST_DIVISOR)
    return pearson, df, max(1.0, pearson / df / divisor) if df else 1.0
