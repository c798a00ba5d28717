"""Each score by itself: its performance in every cohort, and its own meta-analysis."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from evirank import Context, DataError, Measure
from evirank.arrays import Floats
from evirank.cohorts import CohortSummary, Performance
from evirank_builtin.engine.fitting import interval_df, resolve_tau2, tau2_estimable
from evirank_builtin.engine.maths.linear_model import LinearModel
from evirank_builtin.scores.complete_cases import LEAST_PATIENTS
from evirank_builtin.scores.maths.calibration import NO_EVENTS
from evirank_builtin.scores.maths.poisson_mixed import common_ratio, poisson_mixed
from evirank_builtin.scores.screening import has_variance, is_withheld, part_of, performances

_NEARLY_ALL = 0.9


class OwnPooled(NamedTuple):
    """One meta-analysis for each score; NaN where no cohort has a variance."""

    scores: list[str]
    estimate: Floats
    se: Floats
    tau2: Floats
    cohorts: Floats

    def df(self, t_intervals: bool) -> Floats:
        """Return the degrees of freedom of each interval; infinite for a normal one."""
        return interval_df(np.nan_to_num(self.tau2) * t_intervals, self.cohorts - 1)


def pool_each(cohorts: Mapping[str, Performance], tau2: str | float, *, logit: bool) -> OwnPooled:
    """Pool each score over the cohorts in which its estimate has a variance."""
    found: dict[str, list[tuple[float, float]]] = {}
    for p in cohorts.values():
        parts = zip(p.scores, p.estimates, p.covariance.diagonal(), has_variance(p), strict=True)
        for name, y, v, usable in parts:
            found.setdefault(name, []).extend([(y, v)] if usable else [])
    scores = sorted(found)
    table = np.full((4, len(scores)), np.nan)
    table[3] = [len(found[name]) for name in scores]
    for at in np.flatnonzero(table[3]):
        y, v = np.array(found[scores[at]]).T
        if logit:
            y, v = special.logit(y), v / (y * (1 - y)) ** 2
        model = LinearModel(np.ones((y.size, 1)), y, v)
        value = resolve_tau2(model, tau2)
        solution = model.solve(value)
        shown = value if tau2_estimable(model, tau2) else np.nan
        table[:3, at] = solution.coefficients[0], np.sqrt(solution.covariance[0, 0]), shown
    return OwnPooled(scores, *table)


def pool_counts(summaries: Sequence[CohortSummary], *, common: bool) -> OwnPooled:
    """Pool each score's observed and expected events over every cohort, however small."""
    found: dict[str, list[tuple[float, float]]] = {}
    small = [summary for summary in summaries if summary.counts]
    # A few patients must not be all that the pooled value adds to the cohorts that are shown.
    enough = sum(summary.case_mix["n"] for summary in small) >= LEAST_PATIENTS
    for summary in summaries:
        counts = summary.counts if enough else {}
        if summary.performance:
            observed, (names, logs, _) = summary.case_mix["events"], summary.performance
            expected = max(observed, NO_EVENTS) / np.exp(logs)
            counts = {name: (observed, e) for name, e in zip(names, expected, strict=True)}
        for name, pair in counts.items():
            found.setdefault(name, []).extend([pair] if pair[1] > 0 else [])
    scores = sorted({name for p in performances(summaries).values() for name in p.scores})
    table = np.full((4, len(scores)), np.nan)
    for at, name in enumerate(scores):
        observed_by, expected_by = np.array(found[name]).T
        table[3, at] = size = observed_by.size
        if observed_by.sum() > 1:
            fit = common_ratio if common or size == 1 else poisson_mixed
            table[:3, at] = fit(observed_by, expected_by)
            table[2, at] = table[2, at] if common or size > 1 else np.nan
    return OwnPooled(scores, *table)


def add_by_cohort(
    context: Context,
    quantity: str,
    measure: Measure,
    cohorts: Mapping[str, Performance],
    **columns: Any,
) -> None:
    """Store one row for each score in each cohort."""
    estimate = np.concatenate([p.estimates for p in cohorts.values()])
    se = np.sqrt(np.concatenate([p.covariance.diagonal() for p in cohorts.values()]))
    if measure.concordance:
        half = special.ndtri((1 + context.level) / 2) * se
        columns |= {"lower": (estimate - half).clip(0), "upper": (estimate + half).clip(None, 1)}
    context.add_estimates(
        quantity,
        study=[cohort for cohort, p in cohorts.items() for _ in p.scores],
        treatment=[name for p in cohorts.values() for name in p.scores],
        estimate=estimate,
        se=se,
        scale=measure.scale,
        **columns,
    )


def add_covariances(context: Context, measure: Measure, cohorts: Mapping[str, Performance]) -> None:
    """Store each cohort's covariance, one row for each unordered pair and for each variance."""
    rows = [
        (cohort, a, b, p.covariance[i, j])
        for cohort, p in cohorts.items()
        for i, a in enumerate(p.scores)
        for j, b in enumerate(p.scores)
        if a <= b
    ]
    names = ("study", "treatment", "comparator", "estimate")
    context.add("performance_covariance", **dict(zip(names, zip(*rows, strict=True), strict=True)))


def add_performance(
    context: Context,
    measure: Measure,
    summaries: Sequence[CohortSummary],
    own: Mapping[str, Performance],
    *,
    common: bool,
) -> None:
    """Store each score's performance by cohort, and pooled; `own` has no shared variances."""
    weighted = performances(s for s in summaries if not is_withheld(measure, s))
    shown = {cohort: part_of(own[cohort], found.scores) for cohort, found in weighted.items()}
    if not shown:
        raise DataError("no cohort has two events and two non-events")
    add_by_cohort(context, "performance", measure, shown, p_value=None)
    add_covariances(context, measure, shown)
    counted = all("events" in s.case_mix for s in summaries if s.performance)
    if measure.count_ratio and counted and context.options["oe_pooling"] == "counts":
        pooled = pool_counts(summaries, common=common)
        how = "by a Poisson model of every cohort's observed and expected events"
        how += "" if common else ", with a normal random effect"
        # With so many cohorts t is normal to 1%, and maximum likelihood needs no allowance.
        df = np.where(pooled.cohorts > 100, np.inf, pooled.df(context.intervals == "auto"))
    else:
        cohorts = shown if measure.count_ratio or measure.concordance else performances(summaries)
        pooled = pool_each(cohorts, 0.0 if common else "reml", logit=measure.concordance)
        scale = "logit" if measure.concordance else measure.scale
        how = "with a common effect" if common else "by REML"
        how += "" if scale == "identity" else f" on the {scale} scale"
        df = pooled.df(context.intervals == "auto")
    columns: dict[str, Any] = {"estimate": pooled.estimate, "se": pooled.se, "df": df}
    if measure.concordance:
        half = special.stdtrit(df, (1 + context.level) / 2) * pooled.se
        value, lower, upper = special.expit(pooled.estimate + half * np.c_[[0, -1, 1]])
        se = pooled.se * value * (1 - value)
        columns |= {"estimate": value, "se": se, "lower": lower, "upper": upper}
    context.add_estimates(
        "pooled_performance", treatment=pooled.scores, scale=measure.scale, p_value=None, **columns
    )
    context.add("performance_tau2", treatment=pooled.scores, estimate=pooled.tau2)
    context.describe(f"Each score's own performance was pooled {how}.")
    if measure.concordance:
        _warn_of_reversed_scores(context, shown)
    if measure.better is None:
        words = {"note": f"It is best at {measure.target:g}."}
        context.describe(quantities={"pooled_performance": words})


def _warn_of_reversed_scores(context: Context, cohorts: Mapping[str, Performance]) -> None:
    below: dict[str, list[bool]] = {}
    for scores, estimates, _ in cohorts.values():
        for name, value in zip(scores, estimates, strict=True):
            below.setdefault(name, []).append(value < 0.5 - 1e-12)
    for name in (name for name, cases in below.items() if np.mean(cases) >= _NEARLY_ALL):
        where = "every cohort" if all(below[name]) else "nearly every cohort"
        context.warn(
            "score_reversed",
            f"{name} does worse than chance in {where}, so its direction is probably reversed. "
            "Under `scores`, higher or lower says which way means more risk, and not which way "
            "is `better`.",
        )
