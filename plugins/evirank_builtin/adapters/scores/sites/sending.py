"""What `evirank summarise` does for an `msc` step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evirank import CohortSummary, Context, DataError, Endpoint, Limits, Remark, count, listing
from evirank_builtin.adapters.scores.cohorts.selection import LEAST_PATIENTS, rarer_outcome
from evirank_builtin.adapters.scores.cohorts.summarising import Analysis, Job
from evirank_builtin.adapters.scores.gathering import analysis_of, directions_of, gather, jobs_of
from evirank_builtin.adapters.scores.pooling import remarks
from evirank_builtin.adapters.scores.sites.disclosure import guarded
from evirank_builtin.adapters.scores.sites.summary_file import as_json
from evirank_builtin.declarations.msc import imputation_of


def summarise(contexts: Sequence[Context], limits: Limits) -> list[dict[str, Any]]:
    """Summarise the cohorts of all steps, but none that is small enough to show a patient."""
    limits = Limits(max(limits.patients, LEAST_PATIENTS), max(limits.events, 2))
    analyses = [_analysis(context, limits) for context in contexts]
    jobs = guarded(contexts, [jobs_of(*pair) for pair in zip(contexts, analyses, strict=True)])
    return [_summarise(*step, limits) for step in zip(contexts, analyses, jobs, strict=True)]


def _analysis(context: Context, limits: Limits) -> Analysis:
    if any(source.summaries for source in context.inputs.values()):
        raise context.spec_error("a site summarises patients' rows, not other summaries", "of")
    if (imputation_of(context.step) or {}).get("absent_scores"):
        message = "this needs all cohorts' rows in one place, so a site cannot do it"
        raise context.spec_error(message, "impute", "absent_scores")
    return replace(analysis_of(context), least_values=limits.patients)


def _summarise(
    context: Context, analysis: Analysis, jobs: Sequence[Job], limits: Limits
) -> dict[str, Any]:
    summaries, measure = gather(context, analysis, jobs), analysis.measure
    remarks.report(context, summaries)
    kept = [s for summary in summaries if (s := _sendable(summary, limits, measure.endpoint))]
    rule = f"{limits.patients} patients analysed, with {limits.events} events"
    rule += " and as many non-events" if measure.endpoint == "binary" else ""
    fix = "If your site's rules allow, lower --min-patients or --min-events"
    if not kept:
        message = f"no cohort has {rule}; is the cohort's column the right one? {fix}"
        raise DataError(context.step.fault(message))
    sent = {summary.cohort for summary in kept}
    if small := [s.cohort for s in summaries if s.cohort not in sent and not s.tiny]:
        message = f"Nothing is sent of {listing(small, None)}: a cohort needs {rule}. {fix}."
        context.warn("cohorts_not_sent", message)
    sizes = [
        f"{s.cohort} ({count(s.case_mix['n'], 'patient')}, {count(s.case_mix['events'], 'event')})"
        for summary in kept
        for s in summary.imputed[:1] or [summary]
    ]
    title = measure.title or measure.name
    context.note("summarised", f"Summarised the {title} of {listing(sizes, None)}.")
    risks = {name for source in context.inputs.values() for name in source.probabilities}
    return as_json(kept, directions_of(context), risks)


def _sendable(summary: CohortSummary, limits: Limits, endpoint: Endpoint) -> CohortSummary | None:
    """Return what may leave of a cohort. Its imputations may, even if its complete cases not."""

    def large(each: CohortSummary) -> bool:
        enough = rarer_outcome(each.case_mix, endpoint) >= limits.events
        return each.performance is not None and enough and each.case_mix["n"] >= limits.patients

    if not all(map(large, summary.imputed or [summary])):
        return None
    if large(summary):
        return summary
    remark = Remark("cohort_excluded", "too few complete cases")
    return replace(summary, performance=None, case_mix={}, remarks=(remark,))
