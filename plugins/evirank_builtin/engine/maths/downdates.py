"""A network's fit without each of many groups of studies, by low-rank downdates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evirank.arrays import Floats, Ints
from evirank_builtin.engine.maths.interpolation import at_own_tau2
from evirank_builtin.engine.maths.linear_model import Solution
from evirank_builtin.engine.maths.network import Network
from evirank_builtin.engine.maths.tau2 import Sums, estimate_many

TAU2_METHODS = ("dl", "reml", "ml")

_LEAST_REMAINDER = 1e-4
"""A subtraction that leaves less than this share has lost too many digits."""
_BATCH_CELLS = 500_000


class _Batch(NamedTuple):
    """n groups of r rows. With x the weighted rows, H = x C x' and (I - H)⁺ = root' root."""

    at: Ints
    rows: Ints
    spread: Floats
    """(n, r, p) x C."""
    hat: Floats
    root: Floats
    z: Floats
    """(n, r, 1) the weighted residuals times `root`."""


class Omissions:
    """G groups of studies, each to be left out of a connected network by itself.

    A result is NaN where a downdate cannot be trusted or would be slow: the rest falls apart, the
    group far outweighs it, or the group is large. The caller refits those.

    Notes
    -----
    With P = W - W X C X' W, leaving out the rows g turns P into P - P[:, g] P[g, g]⁺ P[g, :].
    P[g, g] has one zero eigenvalue for each treatment that only those rows have.

    References
    ----------
    Christensen R, Pearson LM, Johnson W (1992). Technometrics 34, 38-45.
    """

    def __init__(self, network: Network, group: Ints, study: Ints) -> None:
        """Take one (`group`, `study`) entry for each study of each group."""
        self._network, self._model = network, network.model
        self._design = np.asarray(self._model.design @ np.eye(len(network.edges)))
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
        self._nullity = self.lost.sum(axis=1)
        self.df = self._model.df - self._size + np.minimum(self._nullity, treatments - 1)
        """(G,) the residual degrees of freedom, if the rest is connected."""
        small = self._size < 96 + np.sqrt(self._model.y.size)
        self._tried = small & (self._nullity < treatments)

    def q(self) -> Floats:
        """Return (G,) residual Q at tau² = 0."""
        solution, left = self._model.solve(), np.full(self.df.size, np.nan)
        for batch in self._batches(solution, np.arange(left.size)):
            left[batch.at] = solution.q - (batch.z**2).sum(axis=(1, 2))
        trusted = np.where(left >= _LEAST_REMAINDER * solution.q, left, np.nan)
        return np.where(self.df > 0, trusted, 0 * np.abs(left))

    def tau2(self, method: str) -> Floats:
        """Return (G,) tau² estimated afresh by one of `TAU2_METHODS`; 0 where there is no df."""
        residuals = self._model.solve().residuals
        spread = float(residuals @ residuals) / max(1, self.df.min())
        return estimate_many(self._sums, self.q(), self.df, method, spread, self._model.variance)

    def differences(self, groups: Ints, tau2: Floats, a: Ints, b: Ints) -> tuple[Floats, Floats]:
        """Return (n, m) a minus b, and variances, without each of n groups at its own tau².

        `a` and `b` are (m,) treatments for all groups, or (n, m).
        """
        network = self._network
        contrasts = network.paths[a] - network.paths[b]

        def solve(value: float, problems: Ints) -> Floats:
            solution = self._model.solve(value)
            whole = np.stack(network.differences(solution.coefficients, solution.covariance))
            found = np.full((problems.size, 2, a.shape[-1]), np.nan)
            for batch in self._batches(solution, groups[problems]):
                own = problems[batch.at] if a.ndim > 1 else slice(None)
                moves = _product(batch.root @ batch.spread, contrasts[own].mT)
                estimate, variance = whole[:, a[own], b[own]]
                found[batch.at, 0] = estimate - np.einsum("nr,nrm->nm", batch.z[..., 0], moves)
                found[batch.at, 1] = variance + np.einsum("nrm,nrm->nm", moves, moves)
            return found

        out = np.full((groups.size, 2, a.shape[-1]), np.nan)
        at_own_tau2(solve, tau2, self._model.variance.min(), out)
        gone = self.lost[groups[:, None], a] | self.lost[groups[:, None], b]
        return np.where(gone, np.nan, out[:, 0]), np.where(gone, np.nan, out[:, 1])

    def _sums(self, tau2: float) -> Sums:
        """Return those of the rest, for each group."""
        model, solution = self._model, self._model.solve(tau2)
        w, scores = solution.weights, solution.weights * solution.residuals
        trace, gram = model.residual_trace(solution), model.gram(w**2)
        fitted = model.design @ (solution.covariance @ (model.design.T @ (w * scores)))
        projected = np.sqrt(w) * (scores - fitted)
        found = np.full((3, self.df.size), np.nan)
        for at, rows, spread, hat, root, z in self._batches(solution, np.arange(self.df.size)):
            own = w[rows][..., None]
            middle = own * (np.eye(rows.shape[1]) - hat) - hat * own.mT
            square = root @ (middle + _product(spread, gram) @ spread.mT) @ root.mT
            left = trace - np.einsum("nrr->n", square)
            size = trace + (root**2 @ own).sum(axis=(1, 2))
            change = z.mT @ (square @ z - 2 * root @ projected[rows][..., None])
            values = [left, w.sum() - own.sum(axis=(1, 2)), scores @ scores + change[:, 0, 0]]
            found[:, at] = np.where(left > _LEAST_REMAINDER * size, values, np.nan)
        return Sums(*found)

    def _batches(self, solution: Solution, groups: Ints) -> Iterator[_Batch]:
        sizes = self._size[groups] * self._tried[groups]
        for size in set(sizes.tolist()) - {0}:
            alike, ranks = np.flatnonzero(sizes == size), np.arange(size)
            step = 1 + _BATCH_CELLS // (size * max(size, self._design.shape[1]))
            for start in range(0, alike.size, step):
                at = alike[start : start + step]
                rows = self._rows[self._start[groups[at], None] + ranks]
                scale = np.sqrt(solution.weights[rows])[..., None]
                x = self._design[rows] * scale
                spread = _product(x, solution.covariance)
                hat = spread @ x.mT
                slack, vectors = np.linalg.eigh(np.eye(size) - hat)
                slack[slack < _LEAST_REMAINDER] = np.nan
                slack[ranks < self._nullity[groups[at], None]] = np.inf
                root = vectors.mT / np.sqrt(slack)[..., None]
                z = root @ (scale * solution.residuals[rows][..., None])
                yield _Batch(at, rows, spread, hat, root, z)


def _members(owner: Ints, wanted: Ints) -> Ints:
    """Return the positions in `owner` of each wanted value, one value after another."""
    counts = np.bincount(owner)
    sizes = counts[wanted]
    offsets = (counts.cumsum()[wanted] - sizes.cumsum()).repeat(sizes)
    return np.asarray(owner.argsort(kind="stable")[offsets + np.arange(offsets.size)])


def _product(stack: Floats, matrix: Floats) -> Floats:
    """Return ``stack @ matrix``, in one BLAS call if there is only one matrix."""
    if matrix.ndim > 2:
        return stack @ matrix
    return (stack.reshape(-1, stack.shape[-1]) @ matrix).reshape(*stack.shape[:-1], -1)
