"""The `msc` estimator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from evirank import CohortSummary, Context, DataError, Evidence, Fit, listing
from evirank_builtin.adapters.estimators.heterogeneity_rows import requested_tau2
from evirank_builtin.adapters.estimators.inputs import most_studied, reference_of
from evirank_builtin.adapters.scores import explaining
from evirank_builtin.adapters.scores.cohorts.case_mix import CaseMix
from evirank_builtin.adapters.scores.cohorts.selection import LEAST_PATIENTS
from evirank_builtin.adapters.scores.cohorts.summarising import Analysis
from evirank_builtin.adapters.scores.gathering import analysis_of, directions_of, gather, jobs_of
from evirank_builtin.adapters.scores.pooling import imputed, network_fit, relative_fit, remarks
from evirank_builtin.adapters.scores.pooling.own_performance import add_performance
from evirank_builtin.adapters.scores.pooling.screening import performances, screened
from evirank_builtin.adapters.scores.pooling.small_cohorts import with_shared_variances
from evirank_builtin.declarations.msc import imputation_of, measure_of

Model = Callable[[imputed.Performances], Fit]


def estimate(context: Context) -> Fit:
    """Summarise each cohort, and pool the differences between its scores."""
    analysis, imputation = analysis_of(context), imputation_of(context.step)
    measure, tau2 = analysis.measure, requested_tau2(context)
    summaries = complete_cases = gather(context, analysis, jobs_of(context, analysis))
    if context.options["impute"] == "auto" and not any(summary.imputed for summary in summaries):
        imputation = None
    if imputation:
        summaries = [imputed.merged(summary, imputation["imputations"]) for summary in summaries]
    own = performances(summaries)
    if tau2 == "by_score":
        summaries = with_shared_variances(context, measure, summaries)
    summaries = screened(context, measure, summaries)
    remarks.report(context, summaries)
    used = _included(summaries)
    explaining.describe(context, analysis, used)
    cohorts = performances(used)
    model, evidence = _model(context, analysis, used)
    # A robust error already holds the noise of imputations that each cohort made by itself.
    if imputation and (tau2 != "by_score" or imputation["absent_scores"] or measure.relative):
        sets = imputed.data_sets(used, imputation["imputations"])
        fit, whole = imputed.fit_imputed(model, sets, evidence), True
    else:
        fit, whole = model(cohorts), False
    if imputation:
        explaining.describe_imputation(context, imputation, used, whole=whole)
        _add_complete_cases(context, model, complete_cases, fit)
    if measure.relative:
        relative_fit.add_relative_rows(context, measure, tau2, fit.reference, cohorts)
    else:
        network_fit.add_heterogeneity(context, fit, list(directions_of(context)))
        add_performance(context, measure, summaries, own, common=tau2 == 0)
    explaining.report_unused(context, analysis, fit)
    return fit


def _included(summaries: Sequence[CohortSummary]) -> list[CohortSummary]:
    if used := [summary for summary in summaries if summary.performance]:
        return used
    reasons = [
        f"{summary.cohort} ({text})"
        for summary in summaries
        for code, text in summary.remarks
        if code == "cohort_excluded" and not summary.tiny
    ]
    if tiny := sum(summary.tiny for summary in summaries):
        reasons.append(f"{tiny:,} with under ten patients (is the cohort's column the right one?)")
    raise DataError(f"every cohort is excluded: {listing(reasons)}")


def _model(
    context: Context, analysis: Analysis, used: Sequence[CohortSummary]
) -> tuple[Model, Evidence | None]:
    """Return what fits one data set and, where the measure forms a network, its evidence."""
    measure, tau2, auto = analysis.measure, requested_tau2(context), context.intervals == "auto"
    if measure.relative:
        reference = context.options["reference"]
        return partial(relative_fit.fit_relative, measure, tau2, reference, auto), None
    case_mix = CaseMix(list(context.inputs.values()), used, measure.endpoint, analysis.required)
    evidence = network_fit.evidence_of(used, measure, case_mix)
    if network_fit.has_rough_variances(used, measure):
        cause = "Some cohorts have so few events that Q is far from chi-square"
        if tau2 == "by_score":
            evidence = replace(evidence, rough_variances=True)
            message = f"{cause}, so it has no p-value and no I². The intervals allow for that."
            context.note("cohorts_too_small_for_q", message)
        else:
            message = f"{cause}: its tests and I² overstate heterogeneity and inconsistency."
            context.warn("cohorts_too_small_for_q", message)
    reference = reference_of(context, evidence.treatments, most_studied(evidence))
    return partial(network_fit.fit_scores, evidence, tau2, reference, auto), evidence


def _add_complete_cases(
    context: Context, model: Model, summaries: Sequence[CohortSummary], imputed_fit: Fit
) -> None:
    """Store the analysis without imputation beside the one with it."""
    plain = [replace(summary, imputed=()) for summary in summaries]
    try:
        if 0 < sum(summary.lost for summary in summaries) < LEAST_PATIENTS:
            raise DataError("it would differ by under ten patients, and so could show them")
        fit = model(performances(_included(screened(context, measure_of(context.step), plain))))
    except DataError as error:
        context.add("complete_case_effect", estimate=[])
        context.note("no_complete_case_result", f"Without imputation there is no result: {error}")
        return
    network_fit.add_effects(context, "complete_case_effect", fit)
    explaining.compare_with_complete_cases(context, imputed_fit, fit)
