"""Restricted maximum likelihood for several outcomes of one network.

A study's contrasts on all its outcomes are y ~ N(X b, V + Sigma ⊗ P), where P has 1 on its diagonal
and 1/2 off it. An outcome or an arm that the study lacks has no rows. Studies are independent, so
every matrix is a stack of small blocks.

References
----------
Jackson D, Bujkiewicz S, Law M, Riley RD, White IR (2018). A matrix-based method of moments for
fitting multivariate network meta-analysis models with multiple outcomes and random inconsistency
effects. Biometrics 74, 548-556.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from evirank.arrays import Floats, Ints

_GRADIENT = 1e-7
_CONVERGED = 1e-3
_NEGLIGIBLE = 1e-10
"""A between-study variance below this share of its starting value is 0."""


class Rows(NamedTuple):
    """One study's d contrasts, or a stack of studies that have d each."""

    outcome: Ints
    treatment: Ints
    comparator: Ints
    """(d,) each; the last two are positions among the T treatments of all outcomes."""
    y: Floats
    within: Floats
    """(d, d) sampling covariance."""


class Solution(NamedTuple):
    """The model at one between-study covariance."""

    sigma: Floats
    effects: Floats
    """(K, T) against each outcome's baseline; 0 there, and for a treatment that it lacks."""
    covariance: Floats
    """(K T, K T)."""
    q: float
    log_likelihood: float
    gradient: Floats
    """(K, K) of the log-likelihood in Sigma."""


class _Batch(NamedTuple):
    rows: Rows
    pattern: Floats
    """(n, d, d) P."""
    pair: Ints
    """(n, d, d) positions in Sigma."""
    cells: Ints
    """(2, n, d) the effects that each row adds and subtracts."""


@dataclass(frozen=True, eq=False)
class Model:
    """K connected networks, some of whose studies are the same."""

    batches: list[_Batch]
    shape: tuple[int, int]
    free: Ints
    """The effects that are estimated: of each outcome, all its treatments but the first."""

    @classmethod
    def of(cls, studies: Iterable[Rows], outcomes: int, treatments: int) -> Model:
        """Stack the studies by their numbers of rows."""
        by_size = defaultdict(list)
        for study in studies:
            by_size[len(study.y)].append(study)
        batches, used = [], np.zeros((outcomes, treatments), dtype=bool)
        for alike in by_size.values():
            rows = Rows._make(map(np.array, zip(*alike, strict=True)))
            arms = np.array([rows.treatment, rows.comparator])
            same = arms[:, None, :, :, None] == arms[None, :, :, None, :]
            pair = rows.outcome[:, :, None] * outcomes + rows.outcome[:, None]
            cells = rows.outcome * treatments + arms
            used.flat[cells] = True
            batches.append(_Batch(rows, _contrasted(same * 0.5), pair, cells))
        used[np.arange(outcomes), used.argmax(axis=1)] = False
        return cls(batches, (outcomes, treatments), np.flatnonzero(used))

    def solve(self, sigma: Floats) -> Solution:
        """Return the generalised least squares fit, and the restricted likelihood."""
        size = self.shape[0] * self.shape[1]
        information, score, log_det = np.zeros(size**2), np.zeros(size), 0.0
        weights, signs = [], np.array([1.0, -1.0])[:, None, None]
        for rows, pattern, pair, cells in self.batches:
            total = rows.within + sigma.take(pair) * pattern
            weights.append(weight := np.linalg.inv(total))
            log_det += np.linalg.slogdet(total)[1].sum()
            signed = (signs[:, None] * signs)[..., None] * weight
            information += np.bincount(_squares(cells, size).ravel(), signed.ravel(), size**2)
            weighted = signs * np.einsum("nij,nj->ni", weight, rows.y)
            score += np.bincount(cells.ravel(), weighted.ravel(), size)
        free = np.ix_(self.free, self.free)
        covariance, kept = np.zeros((size, size)), information.reshape(size, size)[free]
        covariance[free] = np.linalg.inv(kept)
        effects, q, gradient = covariance @ score, 0.0, np.zeros(sigma.size)
        for (rows, pattern, pair, cells), weight in zip(self.batches, weights, strict=True):
            residuals = rows.y - effects[cells[0]] + effects[cells[1]]
            weighted = np.einsum("nij,nj->ni", weight, residuals)
            q += float(np.vdot(residuals, weighted))
            fitted = _contrasted(covariance.take(_squares(cells, size)))
            excess = weighted[:, :, None] * weighted[:, None] - weight + weight @ fitted @ weight
            gradient += np.bincount(pair.ravel(), (excess * pattern).ravel(), sigma.size) / 2
        df = sum(batch.rows.y.size for batch in self.batches) - self.free.size
        deviance = df * np.log(2 * np.pi) + log_det + np.linalg.slogdet(kept)[1] + q
        slopes = gradient.reshape(sigma.shape)
        return Solution(sigma, effects.reshape(self.shape), covariance, q, -deviance / 2, slopes)

    def maximise(self, start: Floats) -> Solution:
        """Estimate Sigma, from (K,) variances. One that starts at 0 stays there.

        Sigma is L L' for any square L, so a singular optimum is an ordinary interior point.
        """
        scale = np.sqrt(start)[:, None]

        def sigma_at(values: Floats) -> tuple[Floats, Floats]:
            root = scale * values.reshape(len(start), -1)
            return root @ root.T, root

        def objective(values: Floats) -> tuple[float, Floats]:
            sigma, root = sigma_at(values)
            found = self.solve(sigma)
            return -found.log_likelihood, -2 * (scale * (found.gradient @ root)).ravel()

        unit = np.eye(len(start)).ravel()
        best = optimize.minimize(objective, unit, jac=True, method="BFGS", tol=_GRADIENT)
        if not np.abs(best.jac).max() < _CONVERGED:
            raise FloatingPointError("REML did not converge")
        sigma = sigma_at(best.x)[0]
        varies = sigma.diagonal() > _NEGLIGIBLE * start
        return self.solve(sigma * np.outer(varies, varies))


def _squares(cells: Ints, size: int) -> Ints:
    """Return (2, 2, n, d, d) positions in a matrix of all effects."""
    return cells[:, None, :, :, None] * size + cells[None, :, :, None, :]


def _contrasted(parts: Floats) -> Floats:
    """From covariances between two rows' (treatment, comparator) to those of their differences."""
    return np.asarray(parts[0, 0] - parts[0, 1] - parts[1, 0] + parts[1, 1])


def arm_roots(covariance: Floats) -> Floats:
    """Return (n, k, k) A with effects = A z, where z is each arm's own standardised error.

    For independent arms that is their standard errors. Where only differences are known, it is the
    symmetric root of the centred covariance, which favours no arm.
    """
    size = covariance.shape[-1]
    unit = np.eye(size)
    independent = ((covariance != 0) == (unit != 0)).all(axis=(1, 2))[:, None, None]
    values, vectors = np.linalg.eigh((unit - 1 / size) @ covariance @ (unit - 1 / size))
    values[:, 0] = 0
    centred = (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.mT
    return np.where(independent, np.sqrt(covariance * unit), centred)
