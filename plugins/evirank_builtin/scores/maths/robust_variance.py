"""Weights from a variance for each score, and errors that hold whether or not those are right.

References
----------
Bell RM, McCaffrey DF (2002). Survey Methodology 28, 169-181.
Pustejovsky JE, Tipton E (2018). Journal of Business and Economic Statistics 36, 672-683.
"""

from typing import NamedTuple

import numpy as np

from evirank.arrays import Bools, Floats, Ints
from evirank_builtin.engine.maths.network import Network

_ALONE = 1 - 1e-8
_BATCH_CELLS = 2_000_000


class Robust(NamedTuple):
    """The errors of m differences."""

    se: Floats
    df: Floats
    single: Bools
    """Whether one cohort alone informs a part of it. That part's error is the model's."""


def score_variances(moments: Floats) -> Floats:
    """Split (K, K) between-cohort variances of differences into one for each score.

    They are least squares estimates from m_ab = s_a + s_b, cut at 0. A pair that has no
    estimate, NaN, takes the largest.
    """
    size = len(moments)
    filled = np.where(np.isnan(moments), np.nanmax(moments, initial=0), moments)
    np.fill_diagonal(filled, 0)
    sums = filled.sum(axis=1)
    shares = sums / 2 if size == 2 else (sums - sums.sum() / 2 / (size - 1)) / (size - 2)
    return np.asarray(shares.clip(0))


def cluster_robust(network: Network, a: Ints, b: Ints) -> Robust:
    """Return the CR2 errors of a minus b, with Satterthwaite's df; each study is a cluster.

    Notes
    -----
    With R R = C, G_i = R X_i' W_i X_i R, u_i = R X_i' W_i e_i and g_i = (I - G_i)^(-1/2) R c, the
    variance is the sum of (g_i' u_i)². Its df is (c' C c)² / |O|², at most N - 1, where
    O_ij = [i = j] g_i' G_i g_i - (G_i g_i)' (G_j g_j).
    """
    solution = network.model.solve()
    values, vectors = np.linalg.eigh(solution.covariance)
    paths = network.paths @ (vectors * np.sqrt(values.clip(0))) @ vectors.T
    effects = network.paths @ solution.coefficients
    grams, scores = [], []
    for _, arms, loadings, y, variance in network.blocks:
        whitened = loadings / np.sqrt(variance)[..., None]
        x = whitened @ (paths[arms] - paths[arms[:, :1]])
        residuals = y[..., None] / np.sqrt(variance)[..., None] - whitened @ effects[arms, None]
        grams.append(x.mT @ x)
        scores.append(x.mT @ residuals)
    leverage, axes = np.linalg.eigh(np.concatenate(grams))
    alone = leverage > _ALONE
    stretch = np.where(alone, np.inf, 1 - leverage)[..., None] ** -0.5
    pulls = axes.mT @ np.concatenate(scores)

    def of_contrasts(contrasts: Floats) -> tuple[Floats, Floats, Floats]:
        along = axes.mT @ contrasts.T
        g, whole = stretch * along, (contrasts**2).sum(axis=1)
        lone = (along[alone] ** 2).sum(axis=0)
        variance = ((g * pulls).sum(axis=1) ** 2).sum(axis=0) + lone
        h = leverage[..., None] * g
        own, turned = (g * h).sum(axis=1), (axes @ h).transpose(2, 0, 1)
        squares = (own * (own - 2 * (h**2).sum(axis=1))).sum(axis=0)
        squares += ((turned.mT @ turned) ** 2).sum(axis=(1, 2))
        return variance, whole**2 / np.maximum(squares, 1e-12 * whole**2), lone / whole

    step = 1 + _BATCH_CELLS // max(leverage.size, leverage.shape[1] ** 2)
    contrasts = np.split(paths[a] - paths[b], range(step, a.size, step))
    variance, df, lone = map(np.concatenate, zip(*map(of_contrasts, contrasts), strict=True))
    # One cohort gives the model's own error, which is normal.
    most = len(leverage) - 1
    df = np.minimum(df, most) if most else np.full(a.size, np.inf)
    return Robust(np.sqrt(variance), df, lone > 1 - _ALONE)
