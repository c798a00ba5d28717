"""The default model of scores: a between-cohort variance for each score, and robust intervals."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from evirank import Context, Evidence, Fit, Linear, Normal, StudentT
from evirank.arrays import Floats, Ints, label_array
from evirank.wording import count, listing
from evirank_builtin.engine.evidence import connected_network, network_of
from evirank_builtin.engine.fitting import Refits, fit_network, linear_of
from evirank_builtin.engine.maths.linear_model import LinearModel
from evirank_builtin.engine.maths.pairwise import pool
from evirank_builtin.engine.maths.tau2 import tau2_at_q
from evirank_builtin.engine.pairs import Pairs, evidence_in
from evirank_builtin.scores.maths.robust_variance import cluster_robust, score_variances
from evirank_builtin.scores.pooling.two_stage import GroupMoments, with_added_variance

_UPPER_PERCENTILE = 0.2
_CITATION = (
    "Pustejovsky JE, Tipton E (2018). Small-sample methods for cluster-robust variance estimation "
    "and hypothesis testing in fixed effects models. Journal of Business and Economic Statistics "
    "36, 672-683."
)


class PairSpreads(NamedTuple):
    """The differences between the same two scores, cohort by cohort."""

    a: Ints
    b: Ints
    pair: Ints
    effect: Floats
    variance: Floats

    @classmethod
    def of(cls, evidence: Evidence) -> "PairSpreads":
        """Group the contrasts of some evidence by pair."""
        _, a, b, effect, variance = evidence.contrasts
        size = len(evidence.treatments)
        cells, pair = np.unique(a * size + b, return_inverse=True)
        return cls(cells // size, cells % size, pair, effect, variance)

    def square(self, values: Floats) -> Floats:
        """Spread one value for each pair over (K, K), with NaN where no cohort has both."""
        table = np.full((self.b.max() + 1,) * 2, np.nan)
        table[self.a, self.b] = table[self.b, self.a] = values
        return table

    def moments(self) -> Floats:
        """Return each pair's own moment estimate of tau², not cut at 0; NaN with one cohort."""
        pooled, df = pool(self.pair, self.effect, self.variance), np.bincount(self.pair) - 1

        others = 1 / pooled.variance[self.pair] - pooled.weights
        trace = np.bincount(self.pair, pooled.weights * others) * pooled.variance
        return np.asarray((pooled.q - df) / np.where(df > 0, trace, np.nan))

    def upper_tau2(self) -> Floats:
        """Return the tau² at which each pair's Q falls to its 20th percentile; NaN below three."""
        found = np.full(self.a.size, np.nan)
        for at in np.flatnonzero(np.bincount(self.pair) > 2):
            own = self.pair == at
            model = LinearModel(np.ones((own.sum(), 1)), self.effect[own], self.variance[own])
            found[at] = tau2_at_q(model, float(special.chdtri(model.df, 1 - _UPPER_PERCENTILE)))
        return found


def fit_by_score(
    evidence: Evidence,
    reference: str,
    *,
    t_intervals: bool,
    held: Mapping[str, float] | None = None,
    tau2: float | None = None,
) -> Fit:
    """Weight by each score's variance, which is estimated unless `held`, and find CR2 errors.

    `tau2` only describes the fit. Left out, it is the paper's, pooled within groups.
    """
    size, spreads = len(evidence.treatments), PairSpreads.of(evidence)
    moments = spreads.moments()
    if tau2 is None:
        within = GroupMoments.of(connected_network(evidence))
        tau2 = within.pooled if within.groups.df.any() else np.nan
    if held is None:
        variances = score_variances(spreads.square(moments))
    else:
        variances = np.array([held[name] for name in evidence.treatments])
    weighted = with_added_variance(evidence, lambda block: variances[block.arms])
    fit = fit_network(weighted, 0.0, reference)
    a, b = np.triu_indices(size, 1)
    robust = cluster_robust(network_of(weighted), a, b)
    se, df = np.zeros((size, size)), np.full((size, size), np.inf)
    # Where every cohort has the same difference, as in a tie, the residuals show no error at all.
    se[a, b] = se[b, a] = np.where(robust.se > 1e-6 * fit.se[a, b], robust.se, fit.se[a, b])
    df[a, b] = df[b, a] = robust.df
    again = partial(fit_by_score, reference=reference, t_intervals=t_intervals)
    own = dict(zip(evidence.treatments, variances.tolist(), strict=True))
    return replace(
        fit,
        se=se,
        df=df if t_intervals else None,
        distribution=StudentT(df=df) if t_intervals else Normal(),
        tau2=tau2,
        tau2_estimable=held is not None or bool(np.isfinite(moments).any()),
        evidence=evidence,
        offered=evidence,
        refit=Refits(again, partial(again, held=own, tau2=tau2)),
        linear=Linear(evidence=weighted, tau2=0.0, tau2_method="by_score", exact=False),
    )


def add_by_score_rows(context: Context, fit: Fit) -> None:
    """Store each pair's own prediction interval, and name the pairs that rest on one cohort."""
    evidence, names = evidence_in(fit), label_array(fit.treatments)
    spreads = PairSpreads.of(evidence)
    a, b = np.nonzero(~np.eye(len(names), dtype=bool))
    upper, se = spreads.square(spreads.upper_tau2())[a, b], fit.se[a, b]
    tail = (1 + context.level) / 2
    df = np.inf if fit.df is None else np.broadcast_to(fit.df, fit.se.shape)[a, b]
    # A normal interval with this spread has the half-width sqrt((t se)² + z² tau²).
    spread = np.sqrt((se * special.stdtrit(df, tail) / special.ndtri(tail)) ** 2 + upper)
    context.add_estimates(
        "prediction",
        treatment=names[a],
        comparator=names[b],
        estimate=fit.differences[a, b] + 0 * upper,
        se=spread,
        p_value=None,
        scale=fit.outcome.scale,
    )
    context.describe(
        "The weights allow each score its own between-cohort variance, by the method of moments. "
        "Standard errors are cluster-robust (CR2)"
        + ("." if fit.df is None else ", with t intervals on Satterthwaite's degrees of freedom.")
        + " A prediction interval adds that pair's own tau², at the upper limit of its 60% "
        "Q-profile interval.",
        tau2="pooled within groups; the intervals do not use it",
        citation="\n".join(filter(None, [context.about.get("citation"), _CITATION])),
    )
    if np.isnan(upper).any():
        lacking = np.isnan(upper).sum() // 2
        context.note(
            "prediction_not_estimable",
            "A prediction interval needs three cohorts with both scores, so there is none for "
            f"{lacking:,} of {count(a.size // 2, 'pair')}.",
        )
    a, b = np.triu_indices(len(names), 1)
    single = cluster_robust(network_of(linear_of(fit).evidence), a, b).single
    if single.any() and len(evidence.studies) > 1:
        context.warn(
            "single_cohort",
            "One cohort alone informs a part of these differences, so their intervals cannot "
            "show how cohorts differ, and may be too narrow: "
            f"{listing(Pairs(names, a[single], b[single]).texts)}.",
        )
