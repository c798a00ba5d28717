"""What the `msc` estimator says about itself: its methods, and what a reader must know."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evirank import CohortSummary, Context, Fit, Measure, count, format_number, listing
from evirank_builtin.adapters.scores.cohorts.summarising import Analysis
from evirank_builtin.adapters.scores.gathering import directions_of
from evirank_builtin.adapters.scores.pooling.screening import performances

_DRAWS_PER_SCORE = 20


def describe(context: Context, analysis: Analysis, used: Sequence[CohortSummary]) -> None:
    """Say what was computed in each cohort, and what the measure cannot tell."""
    measure, methods = analysis.measure, sorted({summary.method for summary in used})
    title = measure.title or measure.name
    settings = listing(f"{name} {value}" for name, value in analysis.options.items() if value != [])
    context.describe(
        f"In each of {count(len(used), 'cohort')}, every score's {title}"
        f"{f' ({settings})' * bool(settings)} was found on the same patients, with covariances "
        f"by {' or by '.join(methods)}.",
        citation=measure.citation,
        performance=title,
    )
    if other := [s.cohort for s in used if s.method != analysis.method and s.options is not None]:
        message = f"The covariances that were sent for {listing(other, None)} were not found by"
        context.note("covariance_supplied", f"{message} {analysis.method}, as this step asks.")
    if measure.caveat:
        context.warn("measure_caveat", measure.caveat)
    if measure.better is None:
        ranked = f"{measure.name}_distance"
        way = f"; {ranked} can be" if ranked in context.step.registry.all(Measure) else ""
        context.note(
            "target_measure",
            f"The {title} is best at its target, so a difference does not say which score is "
            f"better: read each score's own value. This measure cannot be ranked{way}.",
        )
    most = max(len(found.scores) for found in performances(used).values())
    if 0 < analysis.draws < _DRAWS_PER_SCORE * most:
        message = f"{analysis.draws} draws give a noisy covariance of {most} scores, so intervals"
        context.warn(
            "few_draws", f"{message} are too narrow; use {_DRAWS_PER_SCORE * most} or more."
        )


def describe_imputation(
    context: Context, imputation: Mapping[str, Any], used: Sequence[CohortSummary], *, whole: bool
) -> None:
    """Say how missing scores were imputed."""
    sent = {summary.cohort for source in context.inputs.values() for summary in source.summaries}
    imputed = {summary.cohort for summary in used if summary.imputed}
    if not imputed:
        context.describe("Imputation was asked for, but no score was imputed.")
        return
    where = "across cohorts" if imputation["absent_scores"] else "within each cohort"
    predictors = listing(["the other scores", *imputation["using"], "the outcome"], None)
    places = [f"{where} from {predictors}"] if imputed - sent else []
    if elsewhere := sorted(imputed & sent):
        places.append(f"for {listing(elsewhere)} at the site, by its own settings")
    context.describe(
        f"Missing scores were imputed {imputation['imputations']} times by chained equations, with "
        f"predictive mean matching on normal scores: {'; '.join(places)}. "
        + (
            "Each data set was analysed in full and the results pooled by Rubin's rules; tau² is "
            "their mean. The rows on cohorts and groups, and Q, come from each cohort's own pooled "
            "imputations."
            if whole
            else "Each cohort's results were combined by Rubin's rules before cohorts were pooled."
        ),
        imputations=imputation["imputations"],
    )


def compare_with_complete_cases(context: Context, imputed: Fit, complete: Fit) -> None:
    """Name the difference from the reference that imputation moved most."""
    reference = imputed.reference
    scores = [name for name in complete.treatments if name in imputed.treatments]
    if reference not in scores:
        return
    scores.remove(reference)
    with_it, without = (
        fit.differences[list(map(fit.treatments.index, scores)), fit.treatments.index(reference)]
        for fit in (imputed, complete)
    )
    moved = np.nan_to_num(np.abs(with_it - without))
    if not (moved > 1e-12).any():
        context.note("imputation_compared", "Imputation changed no difference between scores.")
        return
    at = moved.argmax()
    values = np.array([without[at], with_it[at]])
    before, after = map(format_number, np.exp(values) if imputed.outcome.scale == "log" else values)
    context.note(
        "imputation_compared",
        f"These results use imputation; complete_case_effect has those without it. Against "
        f"{reference}, it moved {scores[at]} most: from {before} to {after}.",
    )


def report_unused(context: Context, analysis: Analysis, fit: Fit) -> None:
    """Name the scores that are in no comparison."""
    lost = [s for s in analysis.scores or directions_of(context) if s not in fit.treatments]
    risks = {name for source in context.inputs.values() for name in source.probabilities}
    if points := [name for name in lost if analysis.measure.probabilities and name not in risks]:
        message = f"The measure {analysis.measure.name} needs predicted risks, so it leaves out"
        context.note("not_probabilities", f"{message} {listing(points, None)}.")
    if lost := [name for name in lost if name not in points]:
        context.warn("score_lost", f"No cohort compares {listing(lost, None)} with another score.")
