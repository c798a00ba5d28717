"""Outcomes at a horizon, weighted by the inverse probability of censoring.

G is the Kaplan-Meier curve of censoring; on a tied day, events of either kind leave first. A
patient with an event by the horizon weighs 1 / G(T-), one who outlives it 1 / G(horizon), and one
who is censored by then 0 [1]_. A patient with a competing event is a non-event [2]_.

References
----------
.. [1] Uno H, Cai T, Tian L, Wei LJ (2007). JASA 102, 527-537.
.. [2] Blanche P, Dartigues JF, Jacqmin-Gadda H (2013). Statistics in Medicine 32, 5381-5397.
"""

import numpy as np

from evirank.arrays import Bools, Floats
from evirank_builtin.scores.maths.auc import levels_of


class AtHorizon:
    """One cohort's cases and weights, which all its scores and measures share."""

    def __init__(self, time: Floats, event: Bools, competing: Bools | None, horizon: float) -> None:
        early = time <= horizon
        self.case = early & event
        self._censored = early & ~event if competing is None else early & ~event & ~competing
        days, self._lost = np.unique(time[self._censored], return_counts=True)
        self._outlived = days.searchsorted(time)
        self._left = self._beyond(np.ones(time.size))
        staying = np.append(1, self._left / (self._left + self._lost)).cumprod()
        self.weights: Floats = ~self._censored / staying[self._outlived]
        self.followed = float(np.diff([0, *days, horizon]) @ staying / horizon)
        """The mean of G up to the horizon."""
        self._last: tuple[Floats, Floats] | None = None

    def _beyond(self, values: Floats) -> Floats:
        """Sum, for each day of censoring, the values of the patients who outlive it."""
        sums = np.bincount(self._outlived, values, self._lost.size + 1)
        return np.asarray(sums[:0:-1].cumsum()[::-1])

    def influence(self, terms: Floats) -> Floats:
        """Return the infinitesimal jackknife, with the part that comes from estimating G.

        `terms` holds each weight times the statistic's derivative in that weight.
        """
        share = self._beyond(terms) / np.maximum(self._left, 1)
        passed = np.append(0, (share * self._lost / (self._left + self._lost)).cumsum())
        table = np.concatenate([-passed, share - passed[1:]])
        return np.asarray(
            terms - terms.mean() + table[self._outlived + self._censored * passed.size]
        )

    def mean(self, values: Floats) -> tuple[float, Floats]:
        """Return a weighted mean and its influence."""
        terms = self.weights * values / values.size
        return float(terms.sum()), self.influence(terms)

    def auc(self, score: Floats) -> tuple[float, Floats]:
        """Return the weighted chance that a case outranks a control, and its influence."""
        cells = 2 * levels_of(score) + self.case
        sums = np.bincount(cells, self.weights, (cells.max() | 1) + 1)
        totals = sums[::2].sum(), sums[1::2].sum()
        controls, cases = sums[::2] / totals[0], sums[1::2] / totals[1]
        beaten = controls.cumsum() - controls / 2
        area, table = float(beaten @ cases), np.empty(sums.size)
        table[1::2] = (beaten - area) / totals[1]
        table[::2] = (1 - cases.cumsum() + cases / 2 - area) / totals[0]
        return area, self.influence(self.weights * table[cells])

    def reweighted(self, counts: Floats) -> Floats:
        """Weigh each of the (n, d) bootstrap draws by its own G, once for all the scores."""
        if self._last is None or self._last[0] is not counts:
            self._last = counts, self._reweighted(counts)
        return self._last[1]

    def _reweighted(self, counts: Floats) -> Floats:
        size, draws = self._lost.size + 1, counts.shape[1]
        cells = (self._outlived + self._censored * size)[:, None] * draws + np.arange(draws)
        sums = np.bincount(cells.ravel(), counts.ravel(), 2 * size * draws).reshape(2, size, draws)
        left = sums.sum(axis=0)[:0:-1].cumsum(axis=0)[::-1]
        staying = np.vstack([np.ones(draws), left / np.maximum(left + sums[1, :-1], 1)])
        uncensored = staying.cumprod(axis=0)[self._outlived]
        # Where G is 0, nobody is left to be weighed.
        return np.asarray(counts * ~self._censored[:, None] / np.where(uncensored, uncensored, 1))
