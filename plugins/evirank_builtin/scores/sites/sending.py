"""What a site sends: no small cohort, and no two sets of patients that differ by fewer than ten.

From two summaries of such sets, subtraction gives the values of the patients in between.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from evirank import Context, DataError
from evirank.arrays import Ints
from evirank.cohorts import CohortSummary, Endpoint, Patients, Remark
from evirank.wording import count, listing
from evirank_builtin.scores.cohort_summaries import analyses_of, directions_of, gather, jobs_of
from evirank_builtin.scores.complete_cases import (
    LEAST_PATIENTS,
    complete,
    rarer_outcome,
    row_numbers,
    rows_of,
    with_outcome,
)
from evirank_builtin.scores.findings import report_remarks
from evirank_builtin.scores.near_sets import is_few, table_of
from evirank_builtin.scores.options.msc import imputation_of
from evirank_builtin.scores.sites.summary_file import as_json
from evirank_builtin.scores.sites.withholding import without_subtractable
from evirank_builtin.scores.tasks import Analysis, CohortTask

_MOST_NAMED = 30


class Limits(NamedTuple):
    """The smallest cohort whose summary may leave a site."""

    patients: int
    events: int


def summarise_site(
    contexts: Sequence[Context], min_patients: int = 30, min_events: int = 5
) -> list[dict[str, Any]]:
    """Summarise the cohorts of all steps, but none that is small enough to show a patient."""
    limits = Limits(max(min_patients, LEAST_PATIENTS), max(min_events, 2))
    analyses = [_analyses(context, contexts) for context in contexts]
    jobs = [
        [
            replace(job, least_values=limits.patients, least_events=limits.events)
            for job in jobs_of(*pair)
        ]
        for pair in zip(contexts, analyses, strict=True)
    ]
    steps = zip(contexts, analyses, _guarded(contexts, jobs), strict=True)
    return [analysis for step in steps for analysis in _summarise(*step, limits)]


def _analyses(context: Context, contexts: Sequence[Context]) -> list[Analysis]:
    if any(source.summaries for source in context.inputs.values()):
        raise context.spec_error("a site summarises patients' rows, not other summaries", "of")
    if (imputation_of(context.step) or {}).get("absent_scores"):
        message = "this needs all cohorts' rows in one place, so a site cannot do it"
        raise context.spec_error(message, "impute", "absent_scores")
    others = (other for other in contexts if other is not context)
    if context.options.get("subgroups") and any(
        other.options.get("subgroups") or other.inputs.keys() != context.inputs.keys()
        for other in others
    ):
        message = "so that subtraction shows no patient, a file with subgroups has them in one step"
        raise context.spec_error(f"{message}, and all its steps take the same data", "subgroups")
    return analyses_of(context)


def _summarise(
    context: Context, analyses: Sequence[Analysis], jobs: Sequence[CohortTask], limits: Limits
) -> list[dict[str, Any]]:
    gathered, endpoint = gather(context, analyses, jobs), analyses[0].measure.endpoint
    report_remarks(context, gathered[0])
    kept = [
        [s for summary in own if (s := _sendable(summary, limits, endpoint, analysis))]
        for analysis, own in zip(analyses, gathered, strict=True)
    ]
    rule = f"{limits.patients} patients analysed, with {limits.events} events"
    rule += " and as many non-events" if endpoint == "binary" else ""
    fix = "If your site's rules allow, lower --min-patients or --min-events"
    if not kept[0]:
        message = f"no cohort has {rule}; is the cohort's column the right one? {fix}"
        raise DataError(context.step.fault(message))
    sent = {summary.cohort for summary in kept[0]}
    if small := [s.cohort for s in gathered[0] if s.cohort not in sent and not s.tiny]:
        message = f"Nothing is sent of {listing(small, _MOST_NAMED)}: a cohort needs {rule}. {fix}."
        context.warn("cohorts_not_sent", message)
    kept = [[summary for summary in own if summary.cohort in sent] for own in kept]
    sizes = [
        f"{s.cohort} ({count(s.case_mix['n'], 'patient')}, {count(s.case_mix['events'], 'event')})"
        for summary in kept[0]
        for s in summary.imputed[:1] or [summary]
    ]
    titles = listing(dict.fromkeys(a.measure.title or a.measure.name for a in analyses))
    context.note("summarised", f"Summarised the {titles} of {listing(sizes, _MOST_NAMED)}.")
    risks = {name for source in context.inputs.values() for name in source.probabilities}
    kept = without_subtractable(context, analyses, jobs, kept)
    return [as_json(own, directions_of(context), risks) for own in kept if own]


def _sendable(
    summary: CohortSummary, limits: Limits, endpoint: Endpoint, analysis: Analysis
) -> CohortSummary | None:
    """Return what may leave of a cohort. Its imputations may, even if its complete cases not."""

    def large(each: CohortSummary) -> bool:
        enough = rarer_outcome(each.case_mix, endpoint) >= limits.events
        return each.performance is not None and enough and each.case_mix["n"] >= limits.patients

    if not all(map(large, summary.imputed or [summary])):
        return None
    if not summary.imputed:
        return summary
    # In one risk band or subgroup, the complete cases could be all but a few of the patients.
    summary = replace(summary, calibration={})
    if large(summary) and not (analysis.is_detail or analysis.is_point):
        return summary
    remark = Remark("cohort_excluded", "too few complete cases")
    return replace(summary, performance=None, case_mix={}, remarks=(remark,))


@dataclass(eq=False)
class _Cohort:
    """One cohort in one step, and the rows of it that stay."""

    context: Context
    job: CohortTask
    table: object
    """Equal for the cohorts whose rows are numbered alike."""
    everyone: Ints
    """Those with an outcome, whom imputation would analyse."""
    complete: Ints
    columns: dict[str, Ints]
    """Those who have each column of the case mix."""

    def sets(self) -> list[Ints]:
        imputing = self.everyone.size > self.complete.size and imputation_of(self.context.step)
        return [self.complete, self.everyone] if imputing else [self.complete]

    def drop(self, rows: Ints) -> None:
        self.everyone = np.setdiff1d(self.everyone, rows)
        self.complete = np.setdiff1d(self.complete, rows)


def _guarded(
    contexts: Sequence[Context], jobs: Sequence[Sequence[CohortTask]]
) -> list[list[CohortTask]]:
    """Return each step's jobs, with every two near sets of patients cut to those in both."""
    steps = [[_cohort(c, job) for job in own] for c, own in zip(contexts, jobs, strict=True)]
    cohorts = [cohort for step in steps for cohort in step]
    while near := next(_near_sets(cohorts), None):
        (first, one), (second, other) = near
        if first.table != second.table:
            raise DataError(
                f"{first.context.step.name} and {second.context.step.name} read the cohort "
                f"{first.job.cohort} from different tables, and its sizes differ by fewer than "
                "ten, so subtraction could show patients. Let both steps take one data step"
            )
        first.drop(np.setdiff1d(one, other))
        second.drop(np.setdiff1d(other, one))
    _drop_near_columns(cohorts)
    return [list(map(_restricted, step)) for step in steps]


def _cohort(context: Context, job: CohortTask) -> _Cohort:
    everyone = with_outcome(job.load(), job.rules)[0]
    rows = row_numbers(everyone)
    columns = {name: rows[~np.isnan(everyone.columns[name])] for name in job.case_mix}
    whole = row_numbers(complete(everyone)[0])
    return _Cohort(context, job, table_of(context, job), rows, whole, columns)


def _near_sets(
    cohorts: Sequence[_Cohort],
) -> Iterator[tuple[tuple[_Cohort, Ints], tuple[_Cohort, Ints]]]:
    held = [(c, rows) for c in cohorts for rows in c.sets() if rows.size >= LEAST_PATIENTS]
    for (first, one), (second, other) in combinations(held, 2):
        if _differ_by_few(first, one, second, other):
            yield (first, one), (second, other)


def _differ_by_few(first: _Cohort, one: Ints, second: _Cohort, other: Ints) -> bool:
    if abs(one.size - other.size) >= LEAST_PATIENTS:
        return False
    if first.table != second.table:
        return first.job.cohort == second.job.cohort and one.size != other.size
    if first.context is second.context and first is not second:
        return False  # One step's cohorts share no patient.
    return is_few(np.setxor1d(one, other, assume_unique=True).size)


def _drop_near_columns(cohorts: Sequence[_Cohort]) -> None:
    """Sets far apart may still be near among the patients who have a value in some column."""
    for name in {name for cohort in cohorts for name in cohort.columns}:
        held = [
            (cohort, np.intersect1d(rows, cohort.columns[name], assume_unique=True))
            for cohort in cohorts
            if name in cohort.columns
            for rows in cohort.sets()
        ]
        for (first, one), (second, other) in combinations(held, 2):
            if _differ_by_few(first, one, second, other):
                second.columns.pop(name, None)


def _restricted(cohort: _Cohort) -> CohortTask:
    """Leave out the patients who go, and keep the cohort's scores as they were."""
    job = cohort.job
    everyone = with_outcome(job.load(), job.rules)[0]
    gone = np.setdiff1d(row_numbers(everyone), cohort.everyone)
    job = replace(job, case_mix=list(cohort.columns))
    if not gone.size:
        return job
    if cohort.everyone.size == complete(everyone)[0].event.size == cohort.complete.size:
        return replace(job, may_impute=False)  # Only patients who lack a score are to go.
    cohort.context.note(
        "patients_held_back",
        f"In {job.cohort}, {count(gone.size, 'patient')} could have been worked out from two "
        "summaries in this file, and so stayed out.",
    )
    rules = replace(job.rules, required=set(everyone.scores), max_missing=1)
    return replace(job, rules=rules, load=partial(_without, job.load, gone))


def _without(load: Callable[[], Patients], rows: Ints) -> Patients:
    patients = load()
    return rows_of(patients, ~np.isin(row_numbers(patients), rows))
