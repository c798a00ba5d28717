"""The rows on each score by itself: its performance in every cohort, and pooled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from evirank import Context, DataError, Measure
from evirank.cohorts import CohortSummary, Performance
from evirank.wording import listing
from evirank_builtin.scores.pooling.one_score import Model, Pooled, pool_score
from evirank_builtin.scores.screening import is_withheld, only, performances

_NEARLY_ALL = 0.9


def model_of(context: Context) -> Model:
    """Return how a step pools each score."""
    tau2 = context.options.get("tau2", "by_score")
    return Model(
        common=context.options["model"] == "common" or tau2 == 0,
        t_intervals=context.intervals == "auto",
        oe_pooling=context.options["oe_pooling"],
        by_size=tau2 == "by_score",
    )


def add_by_cohort(
    context: Context,
    quantity: str,
    of: Measure,
    cohorts: Mapping[str, Performance],
    **columns: Any,
) -> None:
    """Store one row for each score in each cohort."""
    if not cohorts:
        return
    estimate = np.concatenate([p.estimates for p in cohorts.values()])
    se = np.sqrt(np.concatenate([p.covariance.diagonal() for p in cohorts.values()]))
    if of.concordance or of.bounds == (0, 1):
        half = special.ndtri((1 + context.level) / 2) * se
        columns |= {"lower": (estimate - half).clip(0), "upper": (estimate + half).clip(None, 1)}
    names = {"treatment": [name for p in cohorts.values() for name in p.scores]}
    context.add_estimates(
        quantity,
        study=[cohort for cohort, p in cohorts.items() for _ in p.scores],
        estimate=estimate,
        se=se,
        scale=of.scale,
        **names | columns,
    )


def add_covariances(context: Context, cohorts: Mapping[str, Performance]) -> None:
    """Store each cohort's covariance, one row for each unordered pair and for each variance."""
    rows = [
        (cohort, a, b, p.covariance[i, j])
        for cohort, p in cohorts.items()
        for i, a in enumerate(p.scores)
        for j, b in enumerate(p.scores)
        if a <= b
    ]
    if not rows:
        return
    names = ("study", "treatment", "comparator", "estimate")
    context.add("performance_covariance", **dict(zip(names, zip(*rows, strict=True), strict=True)))


def add_pooled(
    context: Context, of: Measure, pooled: Mapping[str, Pooled], prefix: str = "", **labels: Any
) -> None:
    """Store each score's mean, its prediction interval and its tau², turned back for printing."""
    limits = np.array([each.limits(context.level) for each in pooled.values()]).T
    limits = np.exp(limits) if of.scale == "log" else limits
    value, lower, upper, least, most = limits.clip(*(0, 1) if of.concordance else of.bounds)
    se, df, tau2, cohorts, logit = np.array(
        [(p.se, p.df, p.tau2, p.cohorts, p.logit) for p in pooled.values()], float
    ).T
    columns = {"treatment": list(pooled), **labels}
    context.add(
        f"{prefix}pooled_performance",
        estimate=value,
        se=np.where(logit, se * value * (1 - value), se),
        lower=lower,
        upper=upper,
        df=np.where(np.isinf(df), np.nan, df),
        scale=of.scale,
        **columns,
    )
    context.add(
        f"{prefix}performance_prediction",
        estimate=np.where(np.isnan(least), np.nan, value),
        lower=least,
        upper=most,
        scale=of.scale,
        **columns,
    )
    context.add(f"{prefix}performance_tau2", estimate=tau2, **columns)
    context.add(f"{prefix}performance_cohorts", estimate=cohorts, **columns)


def describe_pooling(context: Context, pooled: Mapping[str, Mapping[str, Pooled]]) -> None:
    """Say how each measure, given by its title, was pooled, and what has no prediction interval."""
    titles: dict[str, dict[str, None]] = {}
    for title, scores in pooled.items():
        for each in (each for each in scores.values() if each.how):
            titles.setdefault(each.how, {})[title] = None
    for how, names in titles.items():
        verb = "were" if len(names) > 1 else "was"
        context.describe(f"Each score's own {listing(names, None)} {verb} pooled {how}.")
    context.describe("A score's own prediction interval used t on two df fewer than its cohorts.")
    if few := {name for part in pooled.values() for name, own in part.items() if own.cohorts < 3}:
        message = "A score's own prediction interval needs three cohorts, so some are lacking for"
        context.note("own_prediction_not_estimable", f"{message} {listing(sorted(few))}.")


def add_quartiles(context: Context, shown: Mapping[str, Performance], **labels: Any) -> None:
    """Store the median of each score's values in the cohorts, with the quartiles as its limits."""
    if not (values := _by_score(shown)):
        return
    lower, median, upper = np.array([np.quantile(v, [0.25, 0.5, 0.75]) for v in values.values()]).T
    columns = {"treatment": list(values), "estimate": median, "lower": lower, "upper": upper}
    context.add("median_performance", **columns, **labels)


def add_performance(
    context: Context,
    measure: Measure,
    screened: Sequence[CohortSummary],
    own: Sequence[CohortSummary],
    exposed: Collection[str],
) -> None:
    """Store a comparison's scores by themselves. `own` has each cohort's own covariance.

    The scores that are `exposed` get no pooled value.
    """
    kept = performances(screened)
    summaries = [s if s.cohort in kept else replace(s, performance=None) for s in own]
    shown = performances(
        only(s, kept[s.cohort].scores)
        for s in summaries
        if s.performance and not is_withheld(measure, s)
    )
    if not shown and not any(summary.withheld for summary in own):
        raise DataError("no cohort has two events and two non-events")
    add_by_cohort(context, "performance", measure, shown, p_value=None)
    add_covariances(context, shown)
    scores = sorted({name for found in kept.values() for name in found.scores})
    model, curve = model_of(context), measure.name == "net_benefit"
    pooled = {name: pool_score(measure, summaries, name, model, curve=curve) for name in scores}
    add_pooled(context, measure, pooled | {name: pooled[name].blank() for name in exposed})
    describe_pooling(context, {measure.title or measure.name: pooled})
    if measure.concordance:
        add_quartiles(context, shown)
        warn_of_reversed_scores(context, shown)
    if measure.better is None:
        words = {"note": f"It is best at {measure.target:g}."}
        context.describe(quantities={"pooled_performance": words})


def _by_score(cohorts: Mapping[str, Performance]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for scores, estimates, _ in cohorts.values():
        for name, value in zip(scores, estimates, strict=True):
            found.setdefault(name, []).append(value)
    return dict(sorted(found.items()))


def warn_of_reversed_scores(context: Context, cohorts: Mapping[str, Performance]) -> None:
    """Name the scores whose concordance is below one half nearly everywhere."""
    for name, values in _by_score(cohorts).items():
        if (below := np.array(values) < 0.5 - 1e-12).mean() >= _NEARLY_ALL:
            where = "every cohort" if below.all() else "nearly every cohort"
            context.warn(
                "score_reversed",
                f"{name} does worse than chance in {where}, so its direction is probably reversed. "
                "Under `scores`, higher or lower says which way means more risk, and not which way "
                "is `better`.",
            )
