"""The two-stage model: cohorts are pooled within groups, and then the groups together."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from evirank import Block, Evidence, Fit, Floats
from evirank_builtin.adapters.estimators.engine_fit import Refits, fit_df, fit_network, linear_of
from evirank_builtin.adapters.estimators.inputs import connected_network
from evirank_builtin.kernels.engine.designs import Designs, pool_designs
from evirank_builtin.kernels.engine.network import Network
from evirank_builtin.kernels.engine.tau2 import moment_tau2


class Moments(NamedTuple):
    """The moment estimates of tau² within groups."""

    groups: Designs
    """Pooled at tau² = 0."""
    own: Floats
    """Each group's own; NaN for a group of one cohort."""
    pooled: float
    """0 if every group has one cohort."""

    @classmethod
    def of(cls, network: Network) -> "Moments":
        """Solve E[Q] = df + tau² C in each group, and for the sums over all groups."""
        groups = pool_designs(network.blocks)
        parts = zip(groups.q, groups.df, groups.trace, strict=True)
        own = np.array([moment_tau2(q, df, trace) if df else np.nan for q, df, trace in parts])
        sums = float(groups.q.sum()), int(groups.df.sum()), float(groups.trace.sum())
        return cls(groups, own, moment_tau2(*sums) if sums[1] else 0.0)

    @property
    def by_cohort(self) -> Floats:
        """Each cohort's group's tau², or the pooled one where the group has none."""
        return np.where(np.isnan(self.own), self.pooled, self.own)[self.groups.of_study]


def fit_cohorts(
    evidence: Evidence, tau2: str | float, reference: str = "", *, t_intervals: bool = False
) -> Fit:
    """Fit by "pooled", "group" or "reml", or at a given tau².

    At one tau², Stage II equals the engine's one-stage fit, which the checks can downdate.
    """
    if tau2 not in ("pooled", "group"):
        return fit_network(evidence, tau2, reference, t_intervals=t_intervals)
    network = connected_network(evidence)
    moments = Moments.of(network)
    held: Callable[[Evidence], Fit] = partial(fit_network, tau2=moments.pooled, reference=reference)
    if tau2 == "group":
        own = dict(zip(evidence.studies, moments.by_cohort.tolist(), strict=True))
        held = partial(_by_group, own, moments.pooled, reference)
    fit = held(evidence)
    df = fit_df(tau2, moments.pooled, network.model.df, t_intervals=t_intervals)
    again = partial(fit_cohorts, tau2=tau2, reference=reference, t_intervals=t_intervals)
    return replace(
        fit,
        df=df,
        tau2_estimable=bool(moments.groups.df.any()),
        refit=Refits(again, held, df),
        linear=replace(linear_of(fit), tau2_method=str(tau2), t_intervals=t_intervals),
    )


def with_added_variance(evidence: Evidence, by_arm: Callable[[Block], Floats]) -> Evidence:
    """Give each arm of each cohort an independent random effect of a known variance."""
    blocks = tuple(
        b._replace(covariance=b.covariance + by_arm(b)[..., None] * np.eye(b.arms.shape[1]))
        for b in evidence.blocks
    )
    return replace(evidence, blocks=blocks)


def _by_group(tau2: Mapping[str, float], shown: float, reference: str, evidence: Evidence) -> Fit:
    halves = np.array([tau2[cohort] for cohort in evidence.studies]) / 2
    fit = fit_network(with_added_variance(evidence, lambda b: halves[b.study, None]), 0, reference)
    linear = replace(linear_of(fit), exact=False)
    return replace(fit, tau2=shown, evidence=evidence, offered=evidence, linear=linear)
