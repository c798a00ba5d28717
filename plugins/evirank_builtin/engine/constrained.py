"""Fits in which each treatment's effect is a known combination of fewer parameters."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from evirank import DataError, Evidence, Fault, Fit
from evirank.arrays import Floats
from evirank_builtin.engine.evidence import network_of, shown_reference
from evirank_builtin.engine.fitting import (
    LeastSquares,
    Refits,
    fit_df,
    resolve_tau2,
    tau2_estimable,
    tau2_method,
)
from evirank_builtin.engine.maths.downdates import Terms
from evirank_builtin.engine.maths.linear_model import Estimable, full_rank


class Constraint(NamedTuple):
    """Such a model, but for its studies."""

    terms: Mapping[str, Floats]
    """Each treatment's multiples of the parameters, of order 1."""
    tau2: str | float
    reference: str
    t_intervals: bool
    refusal: str
    """What to say if the studies identify no parameter."""

    def solve(self, evidence: Evidence) -> tuple[Fit, Estimable]:
        """Fit studies, which need not be connected; what they do not identify is NaN."""
        network = network_of(evidence)
        terms = np.array([self.terms[name] for name in evidence.treatments])
        reduced = full_rank(replace(network.model, design=network.design_for(terms)))
        if not reduced.kept.any():
            raise DataError(Fault(evidence.source, self.refusal))
        value = resolve_tau2(reduced.model, self.tau2)
        solution = reduced.model.solve(value)
        estimates = Estimable(reduced, solution.coefficients, solution.covariance)
        differences, se = estimates.differences(terms)
        df = fit_df(self.tau2, value, reduced.model.df, t_intervals=self.t_intervals)
        own = Terms(reduced.model, terms[:, reduced.kept])
        model = LeastSquares(network, value, tau2_method(self.tau2), self.t_intervals, terms=own)
        held = self._replace(tau2=value)
        fit = Fit(
            treatments=evidence.treatments,
            differences=differences,
            se=se,
            outcome=evidence.outcome,
            reference=shown_reference(evidence, self.reference),
            tau2=value,
            tau2_estimable=tau2_estimable(reduced.model, self.tau2),
            evidence=evidence,
            offered=evidence,
            df=df,
            refit=Refits(partial(_refit, self), partial(_refit, held), df, model),
        )
        return fit, estimates


def _refit(constraint: Constraint, evidence: Evidence) -> Fit:
    return constraint.solve(evidence)[0]
