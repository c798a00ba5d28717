"""Running a fit's own estimator on some of its studies, within limits on the work."""

from collections.abc import Iterator

import numpy as np

from evirank import Context, DataError, Evidence, Fit, NotApplicable
from evirank.arrays import Bools, Floats
from evirank.wording import count
from evirank_builtin.engine.evidence import network_of
from evirank_builtin.engine.fitting import exact_linear, interval_df, linear_of
from evirank_builtin.engine.maths.downdates import TAU2_METHODS, Omissions
from evirank_builtin.engine.maths.pairwise import own_tau2, pool
from evirank_builtin.engine.pairs import Comparisons, Estimates, evidence_in

_REFIT_OVERHEAD = 200
"""What any refit costs, in studies."""
_USUAL_COST = 3.0
"""Of a refit by another estimator, beside one by the engine alone."""


def limit_work(context: Context, work: float, standard: float, named: float, what: str) -> None:
    """Stop above the limit for a `standard` step, or the higher one for a step that is `named`."""
    if work > named:
        raise NotApplicable(f"{what} would be more than {context.step.plugin.name} can take on")
    if context.step.automatic and work > standard:
        raise NotApplicable(f"{what} would be slow; name it under checks to run it")


def limit_refits(context: Context, fit: Fit, refits: int, studies: int | None = None) -> None:
    """Stop if running the fit's estimator so many times would take too long.

    Each refit has about so many `studies`, or else nearly all. A `Refit` may state its `cost`.
    """
    studies = studies or len(evidence_in(fit).studies)
    cost = getattr(fit.refit, "cost", 1.0 if fit.linear else _USUAL_COST)
    what = f"{count(refits, 'refit')} of {studies:,} {fit.outcome.nouns.studies}"
    limit_work(context, cost * refits * (studies + _REFIT_OVERHEAD), 500_000, 3e8, what)


def try_refit(fit: Fit, evidence: Evidence, *, hold: bool) -> Fit | None:
    """Return the estimator's fit of some evidence, or None if it refuses that evidence."""
    if fit.refit is None:
        raise NotApplicable("this estimator cannot be rerun on a part of its data")
    try:
        return fit.refit(evidence, hold_tau2=hold)
    except DataError:
        return None


def refit_parts(fit: Fit, keep: Bools, *, hold: bool, first: str) -> Iterator[Fit]:
    """Fit the marked studies together if the estimator can, or else each connected part.

    The part that has the treatment `first` comes first, and then the larger ones.
    """
    if not keep.any():
        return
    evidence = evidence_in(fit).subset(keep)
    if whole := try_refit(fit, evidence, hold=hold):
        yield whole
        return
    part = network_of(evidence).part
    if not part.any():
        return
    of_study = np.empty(len(evidence.studies), dtype=np.intp)
    of_study[evidence.contrasts.study] = part[evidence.contrasts.treatment]
    priority = np.bincount(part, [len(part) if t == first else 1 for t in evidence.treatments])
    for number in (-priority).argsort(kind="stable"):
        if found := try_refit(fit, evidence.subset(of_study == number), hold=hold):
            yield found


def downdated_tau2(
    fit: Fit, value: float, omissions: Omissions, *, hold: bool
) -> tuple[Floats, Floats]:
    """Return tau² without each group, and the df of its intervals.

    It is `value` if it is held, and NaN where it takes a refit.
    """
    linear, size = linear_of(fit), omissions.df.size
    if hold or not linear.tau2_method:
        return np.full(size, value), np.full(size, np.inf if fit.df is None else fit.df)
    known = linear.tau2_method in TAU2_METHODS
    tau2 = omissions.tau2(linear.tau2_method) if known else np.full(size, np.nan)
    return tau2, interval_df(tau2, omissions.df) if linear.t_intervals else np.full(size, np.inf)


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
    limit_refits(context, fit, len(pairs), -(-pair.size // len(pairs)))
    found, tau2 = Estimates.unknown(len(pairs)), np.full(len(pairs), np.nan)
    for at, names in enumerate(zip(*pairs.columns.values(), strict=True)):
        if own := try_refit(fit, evidence_in(fit).of_pair(*names), hold=hold):
            found.put(at, pairs.at(at).estimates(own))
            tau2[at] = own.reported_tau2
    return found, tau2
