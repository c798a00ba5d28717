"""Weighted least squares on independent rows of variance v + tau².

Where a design lacks full rank, a combination of the coefficients is estimable if it is orthogonal
to the null space. Its estimate is then the same whichever aliased columns are set aside (Searle
1971, Linear Models, section 5.4).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evirank.arrays import Bools, Floats

Matrix = Any
"""A NumPy array or, for a large network, a SciPy sparse array."""
_NEGLIGIBLE = 1e-12
"""For squares, of entries that are of order 1."""


class Solution(NamedTuple):
    """A linear model solved at one tau²."""

    coefficients: Floats
    covariance: Floats
    weights: Floats
    residuals: Floats

    @property
    def q(self) -> float:
        """The weighted residual sum of squares."""
        return float(self.weights @ self.residuals**2)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """y ~ N(design @ coefficients, diag(variance) + tau² I), with a design of full rank."""

    design: Matrix
    y: Floats
    variance: Floats

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return int(self.design.shape[0] - self.design.shape[1])

    def gram(self, weights: Floats) -> Floats:
        """Return X' diag(weights) X."""
        product = (self.design.T * weights) @ self.design
        return np.asarray(product if isinstance(product, np.ndarray) else product.toarray())

    def solve(self, tau2: float = 0.0) -> Solution:
        """Solve at a between-study variance."""
        return self._solve(tau2) if tau2 else self._common

    @cached_property
    def _common(self) -> Solution:
        """The solution at 0, from which Q and every estimator of tau² start."""
        return self._solve(0.0)

    def _solve(self, tau2: float) -> Solution:
        weights = 1 / (self.variance + tau2)
        information = self.gram(weights)
        # At unit diagonal the inverse loses nothing to weights of very different sizes.
        root = np.sqrt(information.diagonal())
        scale = root[:, None] * root
        covariance = np.linalg.inv(information / scale) / scale
        coefficients = covariance @ (self.design.T @ (weights * self.y))
        return Solution(coefficients, covariance, weights, self.y - self.design @ coefficients)

    def residual_trace(self, solution: Solution, gram: Floats | None = None) -> float:
        """Return tr(W - W X (X'WX)⁻¹ X'W), the slope of E[Q] in tau². `gram` is X'W²X."""
        weights, total = solution.weights, solution.weights.sum()
        gram = self.gram(weights**2) if gram is None else gram
        trace = total - np.vdot(solution.covariance, gram)
        if trace > 1e-5 * total:
            return float(trace)
        # A few rows outweigh the rest, and 1 - h cancels for them. The hat matrix is idempotent,
        # so 1 - h_i is also the sum over j != i of H_ij² / h_i, which has no cancellation.
        spread = self.design @ solution.covariance
        leverage = weights * (self.design * spread).sum(axis=1)
        slack, high = 1 - leverage, np.flatnonzero(leverage > 0.99)
        squares = (self.design @ spread[high].T) ** 2 * np.outer(weights, weights[high])
        squares[high, np.arange(high.size)] = 0
        slack[high] = squares.sum(axis=0) / leverage[high]
        return float(weights @ slack)


class Reduced(NamedTuple):
    """A model cut to independent columns."""

    model: LinearModel
    kept: Bools
    """(c,) the columns that `model` has."""
    null: Floats
    """(c, k) an orthonormal basis of the whole design's null space."""


def full_rank(model: LinearModel) -> Reduced:
    """Set aside aliased columns. The design's entries must be of order 1."""
    values, vectors = np.linalg.eigh(model.gram(np.ones(model.y.size)))
    null = vectors[:, values <= _NEGLIGIBLE * values.max(initial=1.0)]
    kept, rest = np.ones(len(null), dtype=bool), null.copy()
    if not null.size:
        return Reduced(model, kept, null)
    for _ in range(null.shape[1]):
        lengths = (rest**2).sum(axis=1)
        kept[pivot := lengths.argmax()] = False
        rest -= np.outer(rest @ rest[pivot], rest[pivot] / lengths[pivot])
    design = model.design[:, np.flatnonzero(kept)]
    return Reduced(LinearModel(design, model.y, model.variance), kept, null)


class Estimable(NamedTuple):
    """One solution of a reduced model, from which only estimable combinations are read."""

    reduced: Reduced
    coefficients: Floats
    covariance: Floats

    def of(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return the estimates and standard errors of (m, c) combinations; NaN if not estimable."""
        aliased = ((rows @ self.reduced.null) ** 2).sum(axis=1)
        blank = np.where(aliased <= _NEGLIGIBLE * (rows**2).sum(axis=1), 0, np.nan)
        own = rows[:, self.reduced.kept]
        variances = ((own @ self.covariance) * own).sum(axis=1)
        return own @ self.coefficients + blank, np.sqrt(variances.clip(0)) + blank

    def differences(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return `of` for each row minus each other row, as (m, m) matrices."""
        aliased, own = rows @ self.reduced.null, rows[:, self.reduced.kept]
        tolerance = _NEGLIGIBLE * (rows**2).sum(axis=1).max()
        blank = np.where(difference_variances(aliased @ aliased.T) <= tolerance, 0, np.nan)
        effects = own @ self.coefficients
        variances = difference_variances(own @ self.covariance @ own.T)
        return effects[:, None] - effects + blank, np.sqrt(variances) + blank


def difference_variances(covariance: Floats) -> Floats:
    """Return the (m, m) variances of the differences between m correlated estimates."""
    own = covariance.diagonal()
    return np.asarray((own[:, None] + own - (covariance + covariance.T)).clip(0))
