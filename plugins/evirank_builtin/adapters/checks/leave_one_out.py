"""A fit without each of its studies: by downdates where the engine made it, or else by refits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evirank import Context, Floats, Ints
from evirank_builtin.adapters.checks.limits import limit_refits, limit_work
from evirank_builtin.adapters.checks.pairs import Estimates, Pairs, evidence_in
from evirank_builtin.adapters.checks.refits import downdated_tau2, refit_parts
from evirank_builtin.adapters.estimators.engine_fit import exact_linear
from evirank_builtin.adapters.estimators.inputs import network_of
from evirank_builtin.kernels.checks.omissions import Omissions

_BATCH_CELLS = 500_000


class Omitted(NamedTuple):
    """The fits without each of n studies."""

    study: Ints
    estimates: Estimates
    """(n, m), for the m pairs asked for."""
    tau2: Floats
    q: Floats
    df: Floats
    """Residual Q, which only the engine's fits have, and its degrees of freedom."""


def leave_one_out(context: Context, pairs: Pairs, *, hold: bool) -> Iterator[Omitted]:
    """Yield every study once, in batches of bounded size."""
    fit = context.fit
    waiting = np.arange(len(evidence_in(fit).studies))
    step = 1 + _BATCH_CELLS // len(pairs)
    what = f"leaving out each of {waiting.size:,} {fit.outcome.nouns.studies}"
    limit_work(context, waiting.size * len(fit.treatments), 100_000, 5_000_000, what)
    limit_work(context, waiting.size * len(pairs), 1.5e6, 5e8, what)
    if linear := exact_linear(fit):
        omissions = Omissions(network_of(linear.evidence), waiting, waiting)
        tau2, df = downdated_tau2(fit, linear.tau2, omissions, hold=hold)
        q = omissions.q()
        order, done = tau2.argsort(), np.zeros(waiting.size, dtype=bool)
        for studies in np.split(order, range(step, order.size, step)):
            found = Estimates.of(
                *omissions.differences(studies, tau2[studies], pairs.a, pairs.b), df[studies, None]
            )
            good = np.isfinite(found.value).any(axis=1) & np.isfinite(q[studies])
            done[at := studies[good]] = True
            yield Omitted(at, found.at(good), tau2[at], q[at], omissions.df[at] * 1.0)
        waiting = waiting[~done]
    limit_refits(context, fit, waiting.size)
    for start in range(0, waiting.size, step):
        yield _refitted(context, pairs, waiting[start : start + step], hold=hold)


def _refitted(context: Context, pairs: Pairs, studies: Ints, *, hold: bool) -> Omitted:
    fit, found = context.fit, Estimates.unknown(studies.size, len(pairs))
    every, (tau2, q, df) = (
        np.arange(len(evidence_in(fit).studies)),
        np.full((3, studies.size), np.nan),
    )
    for at, study in enumerate(studies):
        if rest := next(refit_parts(fit, every != study, hold=hold, first=fit.reference), None):
            found.put(at, pairs.estimates(rest))
            tau2[at] = rest.reported_tau2
            if rest.linear:
                model = network_of(evidence_in(rest)).model
                q[at], df[at] = model.solve().q, model.df
    return Omitted(studies, found, tau2, q, df)
