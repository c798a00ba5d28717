"""Direct estimates: each comparison's studies alone, by the fit's own estimator."""

import numpy as np

from evirank import Context, Fit, Floats
from evirank_builtin.adapters.checks.limits import limit_refits
from evirank_builtin.adapters.checks.pairs import Comparisons, Estimates, evidence_in
from evirank_builtin.adapters.checks.refits import try_refit
from evirank_builtin.adapters.estimators.engine_fit import exact_linear, interval_df
from evirank_builtin.kernels.checks.pooling import own_tau2, pool


def direct_estimates(
    context: Context, fit: Fit, comparisons: Comparisons, *, hold: bool
) -> tuple[Estimates, Floats]:
    """Return each pair's estimate, and the tau² in its weights: the fit's if held, or its own."""
    pairs, pair, _, effect, variance = comparisons
    if linear := exact_linear(fit):
        tau2, method, df = np.full(len(pairs), linear.tau2), linear.tau2_method, fit.df
        if method and not hold:
            # Two treatments make one design, in which the pooled estimator is DerSimonian-Laird.
            tau2 = own_tau2(pair, effect, variance, "dl" if method == "pooled" else method)
            df = interval_df(tau2, comparisons.studies - 1) if linear.t_intervals else None
        pooled = pool(pair, effect, variance + tau2[pair])
        return Estimates.of(pooled.estimate, pooled.variance, df), tau2
    limit_refits(context, fit, len(pairs))
    found, tau2 = Estimates.unknown(len(pairs)), np.full(len(pairs), np.nan)
    for at, names in enumerate(zip(*pairs.columns.values(), strict=True)):
        if own := try_refit(fit, evidence_in(fit).of_pair(*names), hold=hold):
            found.put(at, pairs.at(at).estimates(own))
            tau2[at] = own.reported_tau2
    return found, tau2
