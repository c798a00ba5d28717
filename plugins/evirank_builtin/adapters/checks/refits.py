"""Running a fit's own estimator on some of its studies."""

from collections.abc import Iterator

import numpy as np

from evirank import Bools, DataError, Evidence, Fit, Floats, NotApplicable
from evirank_builtin.adapters.checks.pairs import evidence_in
from evirank_builtin.adapters.estimators.engine_fit import interval_df, linear_of
from evirank_builtin.adapters.estimators.inputs import network_of
from evirank_builtin.kernels.checks.omissions import TAU2_METHODS, Omissions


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
