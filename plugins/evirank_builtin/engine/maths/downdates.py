"""A network's fit without each of many groups of studies, by low-rank downdates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evirank.arrays import Floats, Ints
from evirank_builtin.engine.maths.interpolation import shared_nodes
from evirank_builtin.engine.maths.linear_model import LinearModel, Solution, difference_variances
from evirank_builtin.engine.maths.network import Network
from evirank_builtin.engine.maths.tau2 import Sums, estimate_many

TAU2_METHODS = ("dl", "reml", "ml")

_LEAST_REMAINDER = 1e-4
"""A subtraction that leaves less than this share has lost too many digits."""
_BATCH_CELLS = 200_000


class Terms(NamedTuple):
    """A model of a network's rows in other coefficients, such as slopes or components."""

    model: LinearModel
    effects: Floats
    """(T, p): ``effects @ coefficients`` is each treatment's effect."""


class Omissions:
    """G groups of studies, each to be left out of a connected network by itself.

    A result is NaN where a downdate cannot be trusted or would be slow: the rest falls apart or
    loses a term, the group far outweighs it, or the group is large. The caller refits those.

    Notes
    -----
    With P = W - W X C X' W, leaving out the rows g turns P into P - P[:, g] P[g, g]⁺ P[g, :].
    P[g, g] has one zero eigenvalue for each treatment that only those rows have. With x the
    weighted rows of g, it is I - H but for the weights, where H = x C x'.

    References
    ----------
    Christensen R, Pearson LM, Johnson W (1992). Technometrics 34, 38-45.
    """

    def __init__(
        self, network: Network, group: Ints, study: Ints, terms: Terms | None = None
    ) -> None:
        """Take one (`group`, `study`) entry for each study of each group."""
        self._network, self._plain = network, terms is None
        self._model, self._effects = terms or (network.model, network.paths)
        self._design = np.asarray(self._model.design @ np.eye(self._effects.shape[1]))
        order, treatments = group.argsort(kind="stable"), len(network.paths)
        group, study = group[order], study[order]
        row_counts = np.bincount(network.study)
        self._rows = _members(network.study, study)
        self._size = np.bincount(group, row_counts[study]).astype(np.intp)
        self._start = self._size.cumsum() - self._size
        arms = np.concatenate([block.arms for block in network.blocks], axis=None)
        owner = np.concatenate([b.study.repeat(b.arms.shape[1]) for b in network.blocks])
        cells = group.repeat(row_counts[study] + 1) * treatments + arms[_members(owner, study)]
        held = np.bincount(cells, minlength=self._size.size * treatments).reshape(-1, treatments)
        self.lost = held == np.bincount(arms)
        """(G, T) the treatments that no other study has."""
        self._nullity = self.lost.sum(axis=1) if self._plain else np.zeros_like(self._size)
        self.df = self._model.df - self._size + np.minimum(self._nullity, treatments - 1)
        """(G,) the residual degrees of freedom, if the rest is connected."""
        small = self._size < 96 + np.sqrt(self._model.y.size)
        self._tried = small & (self._nullity < treatments)

    def q(self) -> Floats:
        """Return (G,) residual Q at tau² = 0."""
        solution, drop = self._model.solve(), np.full(self.df.size, np.nan)
        for at, rows in self._batches(np.arange(drop.size), self._design.shape[1]):
            scale = np.sqrt(solution.weights[rows])[..., None]
            x = self._design[rows] * scale
            root = self._root(at, _product(x, solution.covariance) @ x.mT)
            z = root @ (scale * solution.residuals[rows][..., None])
            drop[at] = (z**2).sum(axis=(1, 2))
        return _remainder(solution.q, drop, self.df)

    def tau2(self, method: str) -> Floats:
        """Return (G,) tau² estimated afresh by one of `TAU2_METHODS`; 0 where there is no df."""
        residuals = self._model.solve().residuals
        spread = float(residuals @ residuals) / max(1, self.df.min())
        return estimate_many(self._sums, self.q(), self.df, method, spread, self._model.variance)

    def solve(self, groups: Ints, tau2: Floats, a: Ints, b: Ints) -> tuple[Floats, Floats, Floats]:
        """Return (n, m) a minus b, its variance, and (n,) Q, without each group at its own tau².

        `a` and `b` are (m,) treatments for all n groups, or (n, 1).
        """
        model, size = self._model, self._design.shape[1]
        values, variances = np.full((2, groups.size, a.shape[-1]), np.nan)
        q = np.full(groups.size, np.nan)
        for problems, nodes, mixing in shared_nodes(tau2, model.variance.min()):
            solutions = [model.solve(node) for node in nodes]
            coefficients = np.array([solution.coefficients for solution in solutions])
            covariances = np.array([solution.covariance for solution in solutions])
            whole_q = np.array([solution.q for solution in solutions])
            whole = np.array([self._variances(solution)[a, b] for solution in solutions])
            width = size**2 if nodes.size > 1 else max(size, a.shape[-1])
            for some, rows in self._batches(groups[problems], width):
                at, mix = problems[some], mixing[some]
                scale = 1 / np.sqrt(model.variance[rows] + tau2[at, None])[..., None]
                x, y = self._design[rows] * scale, model.y[rows][..., None] * scale
                # The whole network's fit at each group's own tau².
                fitted = (mix @ coefficients)[:, None]
                if nodes.size > 1:
                    spread = x @ np.tensordot(mix, covariances, 1)
                else:
                    spread = _product(x, covariances[0])
                # Without the group, the covariance grows by moves' moves.
                root = self._root(groups[at], spread @ x.mT)
                z, moves = root @ (y - x @ fitted.mT), root @ spread
                # The new coefficients and then the moves, as effects of treatments and of pairs.
                effects = _product(np.hstack([fitted - z.mT @ moves, moves]), self._effects.T)
                if a.ndim > 1:
                    each = np.arange(at.size)[:, None]
                    gaps = (effects[each, :, a[at]] - effects[each, :, b[at]]).mT
                    before = np.einsum("nk,knm->nm", mix, whole[:, at])
                else:
                    gaps, before = effects[..., a] - effects[..., b], mix @ whole
                values[at] = gaps[:, 0]
                variances[at] = before + np.einsum("nrm,nrm->nm", gaps[:, 1:], gaps[:, 1:])
                q[at] = _remainder(mix @ whole_q, (z**2).sum(axis=(1, 2)), self.df[groups[at]])
        if self.lost.any():
            gone = self.lost[groups[:, None], a] | self.lost[groups[:, None], b]
            values[gone] = variances[gone] = np.nan
        return values, variances, q

    def _variances(self, solution: Solution) -> Floats:
        """Return those of the (T, T) differences in the whole network."""
        if self._plain:
            return self._network.differences(solution.coefficients, solution.covariance)[1]
        return difference_variances(self._effects @ solution.covariance @ self._effects.T)

    def _sums(self, tau2: Floats) -> Sums:
        """Return (K, G) sums of the rest, at K values of tau²."""
        parts = zip(*map(self._whole_sums, tau2), strict=True)
        w, covariance, gram, projected, trace, squares = map(np.array, parts)
        found = np.full((3, tau2.size, self.df.size), np.nan)
        for at, rows in self._batches(np.arange(self.df.size), tau2.size * self._design.shape[1]):
            own = w[:, rows, None]
            x = self._design[rows] * np.sqrt(own)
            spread = _product(x, covariance)
            hat = spread @ x.mT
            root = self._root(at, hat)
            z, pull = np.split(root @ projected[:, rows], 2, axis=-1)
            middle = own * (np.eye(rows.shape[1]) - hat) - hat * own.mT
            square = root @ (middle + _product(spread, gram) @ spread.mT) @ root.mT
            left = trace[:, None] - np.einsum("knrr->kn", square)
            size = trace[:, None] + np.einsum("knrs,knso->kn", root**2, own)
            change = np.einsum("knro,knro->kn", z, square @ z - 2 * pull)
            weight = w.sum(axis=1)[:, None] - own.sum(axis=(2, 3))
            values = [left, weight, squares[:, None] + change]
            found[..., at] = np.where(left > _LEAST_REMAINDER * size, values, np.nan)
        return Sums(*found)

    def _whole_sums(self, tau2: float) -> tuple[Floats, Floats, Floats, Floats, float, float]:
        """Return W, C, X'W²X, the (N, 2) columns [P y, P² y] / sqrt(W), tr P and |P y|²."""
        model, solution = self._model, self._model.solve(tau2)
        w, scores = solution.weights, solution.weights * solution.residuals
        gram = model.gram(w**2)
        fitted = model.design @ (solution.covariance @ (model.design.T @ (w * scores)))
        projected = (np.sqrt(w) * [solution.residuals, scores - fitted]).T
        trace = model.residual_trace(solution, gram)
        return w, solution.covariance, gram, projected, trace, float(scores @ scores)

    def _batches(self, groups: Ints, width: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of n groups that have r rows each, and those (n, r) rows."""
        sizes = np.where(self._tried[groups], self._size[groups], 0)
        for size in set(sizes.tolist()) - {0}:
            alike = np.flatnonzero(sizes == size)
            step = 1 + _BATCH_CELLS // (size * max(size, width))
            for start in range(0, alike.size, step):
                at = alike[start : start + step]
                yield at, self._rows[self._start[groups[at], None] + np.arange(size)]

    def _root(self, groups: Ints, hat: Floats) -> Floats:
        """Return the (..., n, r, r) R for which R'R = (I - H)⁺; NaN if it cannot be trusted."""
        size = hat.shape[-1]
        if size == 1:  # Most studies have two arms.
            slack, vectors = 1 - hat[..., 0], np.ones((1, 1))
        else:
            slack, vectors = np.linalg.eigh(np.eye(size) - hat)
        slack[slack < _LEAST_REMAINDER] = np.nan
        slack[..., np.arange(size) < self._nullity[groups, None]] = np.inf
        return np.asarray(vectors.mT / np.sqrt(slack)[..., None])


def _remainder(q: float | Floats, drop: Floats, df: Ints) -> Floats:
    """Return what is left of Q, which is 0 where no df is; NaN if too few digits are."""
    left = np.where(df > 0, q - drop, 0 * drop)
    return np.where((left >= _LEAST_REMAINDER * q) | (df <= 0), left, np.nan)


def _members(owner: Ints, wanted: Ints) -> Ints:
    """Return the positions in `owner` of each wanted value, one value after another."""
    counts = np.bincount(owner)
    sizes = counts[wanted]
    offsets = (counts.cumsum()[wanted] - sizes.cumsum()).repeat(sizes)
    return np.asarray(owner.argsort(kind="stable")[offsets + np.arange(offsets.size)])


def _product(stack: Floats, matrix: Floats) -> Floats:
    """Multiply (..., n, r, p) by (..., p, q) in one BLAS call for each matrix, not n."""
    rows = stack.reshape(*stack.shape[:-3], -1, stack.shape[-1])
    return (rows @ matrix).reshape(*stack.shape[:-1], -1)
