"""Every cohort's summary for one step: computed from rows, or taken from what was sent."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evirank import Cohorts, Context, DataError
from evirank.cohorts import CohortSummary, Remark
from evirank.wording import listing, suggest
from evirank_builtin.engine.evidence import refuse_counted_twice
from evirank_builtin.scores.case_mix import after_imputing
from evirank_builtin.scores.complete_cases import Rules
from evirank_builtin.scores.imputation import Imputation, summarise_imputed
from evirank_builtin.scores.options.msc import imputation_of, measure_of, measure_options_of
from evirank_builtin.scores.performance import Analysis, CohortTask, summarise_cohort
from evirank_builtin.scores.readers.cohorts import directions
from evirank_builtin.scores.screening import only
from evirank_builtin.tables.labels import fold, refuse_look_alikes

MOST_LOST = 0.1
"""Beyond this share of patients, complete cases are not trusted."""


def analysis_of(context: Context) -> Analysis:
    """Return what the step asks of each cohort."""
    options, measure = context.options, measure_of(context.step)
    resampled = options["covariance"] == "bootstrap" or measure.influence is None
    reference = {"reference": options["reference"]} if measure.relative else {}
    declared = directions_of(context)
    for name in (name for name in options["scores"] if name not in declared):
        raise context.spec_error(f"{name!r} is not a score; {suggest(name, declared)}", "scores")
    sources = context.inputs.values()
    if measure.endpoint == "survival" and not measure.competing:
        for _ in (source for source in sources if source.competing):
            message = f"{measure.name} does not allow for competing events; use ipcw_auc"
            raise context.spec_error(message, "measure")
    scores = [*options["scores"], *reference.values()] if options["scores"] else []
    required = set(scores or declared)
    if measure.probabilities:
        required &= {name for source in sources for name in source.probabilities}
    return Analysis(
        measure=measure,
        options=measure_options_of(context.step) | reference,
        draws=options["draws"] if resampled else 0,
        scores=scores,
        required=required if options["complete_in"] == "compared" else set(declared),
    )


def directions_of(context: Context) -> Mapping[str, str | None]:
    """Return the scores of all inputs, as they are listed."""
    return directions(context.inputs.values())


def jobs_of(context: Context, analysis: Analysis) -> list[CohortTask]:
    """Return the work on each cohort whose rows are at hand, sorted by name."""
    jobs = (job for name in context.inputs for job in _jobs(context, name, analysis))
    return sorted(jobs, key=lambda job: job.cohort)


def gather(context: Context, analysis: Analysis, jobs: Sequence[CohortTask]) -> list[CohortSummary]:
    """Return a summary of each cohort, with imputations if they are used, sorted by name."""
    sent = [summary for source in context.inputs.values() for summary in _sent(source, analysis)]
    cohorts = [job.cohort for job in jobs] + [summary.cohort for summary in sent]
    refuse_counted_twice(context, cohorts, "cohort")
    refuse_look_alikes(cohorts, "cohorts")
    computed = context.map(summarise_cohort, jobs, "cohorts")
    imputation = imputation_of(context.step)
    if context.options["impute"] == "auto" and lost_share([*computed, *sent]) <= MOST_LOST:
        imputation = None
    if imputation:
        computed = _with_imputations(context, jobs, computed, imputation)
    else:
        sent = [replace(summary, imputed=()) for summary in sent]
    return sorted([*computed, *sent], key=lambda summary: summary.cohort)


def lost_share(summaries: Collection[CohortSummary]) -> float:
    """Return the share of the patients with an outcome who lack a score."""
    lost = sum(summary.lost for summary in summaries)
    return lost / (lost + sum(summary.case_mix.get("n", 0) for summary in summaries) or 1)


def _with_imputations(
    context: Context,
    jobs: Sequence[CohortTask],
    summaries: Sequence[CohortSummary],
    settings: Mapping[str, Any],
) -> list[CohortSummary]:
    gaps = [
        s.lost and job.may_impute and not s.tiny for job, s in zip(jobs, summaries, strict=True)
    ]
    parts: list[Sequence[CohortTask]] = [[job] for job, gap in zip(jobs, gaps, strict=True) if gap]
    if settings["absent_scores"] and jobs:
        parts = [jobs]
    tasks = [
        Imputation(
            jobs=part,
            using=settings["using"],
            cycles=settings["cycles"],
            seed=context.seed_for("imputation", str(number), *(job.cohort for job in part)),
        )
        for part in parts
        for number in range(settings["imputations"])
    ]
    found: dict[str, list[CohortSummary]] = {summary.cohort: [] for summary in summaries}
    before = {summary.cohort: summary.case_mix for summary in summaries}
    for completed in context.map(summarise_imputed, tasks, "imputations"):
        for summary in completed:
            case_mix = after_imputing(summary.case_mix, before[summary.cohort])
            found[summary.cohort].append(replace(summary, case_mix=case_mix))
    return [replace(summary, imputed=tuple(found[summary.cohort])) for summary in summaries]


def _jobs(context: Context, step: str, analysis: Analysis) -> Iterator[CohortTask]:
    source: Cohorts = context.inputs[step]
    using = (imputation_of(context.step) or {}).get("using", [])
    if source.fetch is None:
        return
    columns = set(map(fold, source.columns))
    for name in (name for name in using if fold(name) not in columns):
        message = f"there is no column {name!r}; {suggest(name, source.columns)}"
        raise context.spec_error(message, "impute", "using")
    for cohort, load in source.fetch(analysis.measure.endpoint, [*source.case_mix, *using]).items():
        yield CohortTask(
            cohort=cohort,
            source=step,
            load=load,
            rules=Rules.of(source, cohort, analysis.required),
            case_mix=source.case_mix,
            analysis=analysis,
            seed=context.seed_for("bootstrap", cohort),
        )


def _sent(source: Cohorts, analysis: Analysis) -> Iterator[CohortSummary]:
    """Yield each cohort's summary of this measure, by the same method where there is a choice."""
    offers: dict[str, list[CohortSummary]] = {}
    for summary in source.summaries:
        offers.setdefault(summary.cohort, []).append(summary)
    for cohort, held in offers.items():
        fitting = [
            summary
            for summary in held
            if summary.measure == analysis.measure.name
            if summary.options in (None, analysis.options)
        ]
        if not fitting:
            raise DataError(
                f"the summary of {cohort} has no {_named(analysis.measure.name, analysis.options)}"
                f", only {listing(dict.fromkeys(_named(s.measure, s.options) for s in held))}; "
                "ask the site for it, or leave the cohort out with exclude_cohorts"
            )
        best = max(fitting, key=lambda s: (s.method == analysis.method, _size(s), len(s.imputed)))
        developed = Rules.of(source, cohort, analysis.required).developed
        wanted = set(analysis.scores or source.scores) - set(developed)
        unasked = wanted - set(best.asked or wanted)
        if analysis.measure.probabilities:
            unasked &= set(source.probabilities)
        absent = {"development_cohort": developed, "scores_not_sent": sorted(unasked)}
        remarks = [Remark(code, listing(names, None)) for code, names in absent.items() if names]
        yield only(_remarked(best, remarks), wanted)


def _remarked(summary: CohortSummary, remarks: Sequence[Remark]) -> CohortSummary:
    """Add remarks to a summary, in its imputations too."""
    imputed = tuple(_remarked(each, remarks) for each in summary.imputed)
    return replace(summary, remarks=(*summary.remarks, *remarks), imputed=imputed)


def _size(summary: CohortSummary) -> int:
    return len(summary.performance.scores) if summary.performance else 0


def _named(measure: str, options: Mapping[str, object] | None) -> str:
    settings = listing(f"{name} {value}" for name, value in (options or {}).items())
    return f"{measure} with {settings}" if settings else measure
