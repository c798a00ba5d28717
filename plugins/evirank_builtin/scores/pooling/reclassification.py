"""A measure that exists only against the reference: one meta-analysis for each score."""

from collections.abc import Mapping

import numpy as np

from evirank import Context, Fit, Measure
from evirank.cohorts import Performance
from evirank_builtin.engine.heterogeneity import add_empty
from evirank_builtin.scores.pooling.network import measure_outcome
from evirank_builtin.scores.pooling.own_performance import add_by_cohort, pool_each


def fit_relative(
    measure: Measure,
    tau2: str | float,
    reference: str,
    t_intervals: bool,
    cohorts: Mapping[str, Performance],
) -> Fit:
    """Return a fit in which only the comparisons with the reference have an estimate."""
    pooled = pool_each(cohorts, _estimator(tau2), logit=False)
    scores = sorted([reference, *pooled.scores])
    differences = np.where(np.eye(len(scores)), 0.0, np.nan)
    se, base = differences.copy(), scores.index(reference)
    others = np.arange(len(scores)) != base
    differences[others, base], differences[base, others] = pooled.estimate, -pooled.estimate
    se[others, base] = se[base, others] = pooled.se
    df = np.full(se.shape, np.inf)
    df[others, base] = df[base, others] = pooled.df(t_intervals and isinstance(tau2, str))
    return Fit(
        df=df if np.isfinite(df).any() else None,
        treatments=tuple(scores),
        differences=differences,
        se=se,
        outcome=measure_outcome(measure),
        reference=reference,
    )


def add_relative_rows(
    context: Context,
    measure: Measure,
    tau2: str | float,
    reference: str,
    cohorts: Mapping[str, Performance],
) -> None:
    """Store each cohort's values, and each comparison's heterogeneity."""
    for quantity in ("study_effect", "performance"):
        add_by_cohort(context, quantity, measure, cohorts, comparator=reference)
    pooled = pool_each(cohorts, _estimator(tau2), logit=False)
    for quantity, values in (("tau2", pooled.tau2), ("studies", pooled.cohorts)):
        columns = {"treatment": pooled.scores, "comparator": reference, "estimate": values}
        context.add(f"comparison_{quantity}", **columns)
    add_empty(context, "tau2", "prediction", "pooled_performance", "q_inconsistency")
    how = {"dl": "DerSimonian-Laird", "reml": "REML"}.get(str(_estimator(tau2)))
    context.describe(
        f"Each score was pooled against {reference} by itself, with its own tau² "
        + (f"by {how}." if how else f"set to {tau2:g}."),
        studies=len(cohorts),
    )
    context.note(
        "not_a_network",
        f"The {measure.title or measure.name} does not add up across scores, so each is pooled "
        f"against {reference} alone. Other pairs have no estimate, and nothing is ranked.",
    )


def _estimator(tau2: str | float) -> str | float:
    """For one comparison, the moment estimate within groups is DerSimonian and Laird's."""
    return "dl" if tau2 in ("pooled", "by_score") else tau2
