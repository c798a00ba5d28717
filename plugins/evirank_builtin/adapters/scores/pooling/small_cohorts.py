"""Weights for many small cohorts.

A small cohort's own variance moves with its outcomes: with no events, its Brier score is low and
looks precise. Weighting by it biases the pooled value, so its size sets its weight instead.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evirank import CohortSummary, Context, Measure, Performance
from evirank_builtin.adapters.scores.cohorts.selection import rarer_outcome

FEW_EVENTS = 10
_SHARE_THAT_MATTERS = 0.1


def with_shared_variances(
    context: Context, measure: Measure, summaries: Sequence[CohortSummary]
) -> list[CohortSummary]:
    """Give each cohort its group's covariance for its size, if small cohorts hold many patients."""
    used = [summary for summary in summaries if summary.performance]
    n = np.array([summary.case_mix.get("n", np.nan) for summary in used])
    rarer = np.array([rarer_outcome(summary.case_mix, measure.endpoint) for summary in used])
    if np.isnan(rarer).any() or not n[rarer < FEW_EVENTS].sum() > _SHARE_THAT_MATTERS * n.sum():
        return list(summaries)
    # Concordance does not depend on the number of events, though its precision does.
    sizes = rarer * (1 - rarer / n * (measure.endpoint == "binary")) if measure.concordance else n
    groups: dict[tuple[str, ...], list[tuple[CohortSummary, float]]] = {}
    for summary, size in zip(used, sizes, strict=True):
        assert summary.performance
        groups.setdefault(summary.performance.scores, []).append((summary, size))
    shared: dict[str, Performance] = {}
    for members in (members for members in groups.values() if len(members) > 1):
        own = [(s.cohort, s.performance, size) for s, size in members if s.performance]
        scaled = np.array([size * p.covariance for _, p, size in own])
        unit = np.average(scaled, axis=0, weights=[size for *_, size in own])
        shared |= {cohort: p._replace(covariance=unit / size) for cohort, p, size in own}
    if shared:
        message = (
            f"Many cohorts have under {FEW_EVENTS} events or non-events, so each was weighted by "
            "its size and its group's variance; its own would bias the result."
        )
        context.note("variances_shared", message)
        context.describe(message)
    return [replace(s, performance=shared.get(s.cohort, s.performance)) for s in summaries]
