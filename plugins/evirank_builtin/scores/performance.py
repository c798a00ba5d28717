"""One cohort's performance and its covariance. All here can be sent to a worker."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evirank import Measure, NotApplicable, Sample
from evirank.arrays import Floats
from evirank.cohorts import CohortSummary, Patients, Performance, Remark
from evirank.wording import listing
from evirank_builtin.scores.case_mix import case_mix_of
from evirank_builtin.scores.complete_cases import (
    LEAST_PATIENTS,
    Rules,
    complete,
    in_fixed_order,
    with_outcome,
)
from evirank_builtin.scores.maths.bootstrap import Statistic, bootstrap_counts
from evirank_builtin.scores.screening import exact_scores


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """What is computed in every cohort."""

    measure: Measure
    options: Mapping[str, Any]
    """The measure's own and, for a relative measure, `reference`."""
    draws: int
    """0 for the analytic covariance."""
    scores: Sequence[str]
    """The scores to compare; none means all."""
    required: Collection[str]
    """The scores that a patient must have."""
    least_values: int = LEAST_PATIENTS
    """A case-mix column with fewer values in a cohort is not summarised there."""

    @property
    def method(self) -> str:
        """How the covariance is found, as words that follow "by"."""
        if self.draws:
            return f"a paired bootstrap of {self.draws:,} draws"
        return self.measure.influence_name


@dataclass(frozen=True, kw_only=True)
class CohortTask:
    """One cohort's work."""

    cohort: str
    source: str
    """The step that read it."""
    load: Callable[[], Patients]
    rules: Rules
    case_mix: Sequence[str]
    analysis: Analysis
    seed: np.random.SeedSequence
    may_impute: bool = True


def summarise_cohort(job: CohortTask) -> CohortSummary:
    """Summarise the patients who have an outcome and every required score that the cohort has."""
    everyone, absences = with_outcome(loaded := job.load(), job.rules)
    patients, losses = complete(everyone)
    summary = summary_of(job, patients, [*absences, *losses])
    return replace(
        summary,
        without_outcome=loaded.event.size - everyone.event.size,
        lost=everyone.event.size - patients.event.size,
        tiny=loaded.event.size < LEAST_PATIENTS,
    )


def summary_of(job: CohortTask, patients: Patients, remarks: Sequence[Remark]) -> CohortSummary:
    """Summarise complete rows, or give the reason why the cohort is excluded."""
    analysis = job.analysis
    summary = CohortSummary(
        cohort=job.cohort,
        measure=analysis.measure.name,
        options=analysis.options,
        method=analysis.method,
        asked=tuple(analysis.scores),
    )
    try:
        performance, found = _performance(job, patients)
    except NotApplicable as reason:
        return replace(
            summary,
            remarks=(*remarks, Remark("cohort_excluded", str(reason))),
            case_mix={"n": float(patients.event.size)},
            counts=_counts(job, patients),
        )
    case_mix = case_mix_of(patients, job.case_mix, analysis.least_values)
    return replace(summary, performance=performance, case_mix=case_mix, remarks=(*remarks, *found))


def _performance(job: CohortTask, patients: Patients) -> tuple[Performance, list[Remark]]:
    measure, draws, events = job.analysis.measure, job.analysis.draws, patients.event.sum()
    if len(patients.scores) < 2:
        raise NotApplicable("fewer than two scores")
    if patients.event.size < LEAST_PATIENTS:
        raise NotApplicable("fewer than ten patients to analyse")
    too_few = "no" if measure.least_events == 1 else "fewer than two"
    if events < measure.least_events:
        raise NotApplicable(f"{too_few} events")
    if measure.endpoint == "binary" and patients.event.size - events < measure.least_events:
        raise NotApplicable(f"{too_few} non-events")
    samples = _samples(job, in_fixed_order(patients) if draws else patients)
    remarks = list(_clipped(samples, job.analysis.options.get("logit_clip", 0)))
    if draws:
        performance, used = bootstrap(measure, samples, draws, job.seed)
    else:
        performance, used = analytic(measure, samples), 0
    if not performance.scores:
        raise NotApplicable("no score has an estimate")
    if used < draws / 2:
        raise NotApplicable("most bootstrap draws have no estimate")
    if used < draws:
        remarks.append(Remark("draws_dropped", f"{draws - used:,} of {draws:,}"))
    if measure.least_variance and (exact := exact_scores(performance)):
        # As with a zero cell, a correction lets the cohort be pooled.
        least = measure.imported(measure.least_variance)
        added = [least(samples[name]) if name in exact else 0 for name in performance.scores]
        performance = performance._replace(covariance=performance.covariance + np.diag(added))
        remarks.append(Remark("variance_corrected", listing(exact, None)))
    if lost := [name for name in samples if name not in performance.scores]:
        remarks.append(Remark("score_not_estimable", listing(lost, None)))
    return performance, remarks


def _samples(job: CohortTask, patients: Patients) -> dict[str, Sample]:
    analysis, rules = job.analysis, job.rules
    scores = {
        name: -values if rules.directions[name] == "lower" else values
        for name, values in patients.scores.items()
        if name in (analysis.scores or patients.scores)
        if name in rules.probabilities or not analysis.measure.probabilities
    }
    reference = (
        scores.pop(analysis.options["reference"], None) if analysis.measure.relative else None
    )
    if analysis.measure.relative and reference is None:
        raise NotApplicable("no reference score")
    if not scores:
        raise NotApplicable("none of the scores to be compared")
    event = patients.event == 1
    return {
        name: Sample(
            score=score,
            event=event,
            time=patients.time,
            competing=patients.competing,
            reference=reference,
            options=analysis.options,
        )
        for name, score in scores.items()
    }


def _clipped(samples: Mapping[str, Sample], clip: float) -> Iterator[Remark]:
    for name, sample in samples.items() if clip else ():
        if extreme := ((sample.score < clip) | (sample.score > 1 - clip)).sum():
            yield Remark("risks_clipped", f"{extreme:,} of {name}")


def _counts(job: CohortTask, patients: Patients) -> dict[str, tuple[float, float]]:
    """Return what a cohort that cannot compare scores adds to each score's own ratio."""
    if job.analysis.measure.count_ratio and patients.event.size:
        with suppress(NotApplicable):
            samples = _samples(job, patients).items()
            return {name: (float(s.event.sum()), float(s.score.sum())) for name, s in samples}
    return {}


def analytic(measure: Measure, samples: Mapping[str, Sample]) -> Performance:
    """Use the measure's influence function. A score that has no value is left out."""
    assert measure.influence is not None
    influence = measure.imported(measure.influence)
    found = {name: influence(sample) for name, sample in samples.items()}
    found = {name: pair for name, pair in found.items() if np.isfinite(pair[0])}
    terms = np.array([u for _, u in found.values()], ndmin=2)
    return Performance(tuple(found), np.array([x for x, _ in found.values()]), terms @ terms.T)


def bootstrap(
    measure: Measure, samples: Mapping[str, Sample], draws: int, seed: np.random.SeedSequence
) -> tuple[Performance, int]:
    """Resample patients, with the same draw for all scores; also return the draws that counted.

    The estimates stay those of the full sample. A draw in which any score has no value is
    dropped for all of them.
    """
    statistics = {name: _statistic(measure, sample) for name, sample in samples.items()}
    values = {n: float(f(np.ones((samples[n].score.size, 1)))[0]) for n, f in statistics.items()}
    values = {name: x for name, x in values.items() if np.isfinite(x)}
    estimates, event = np.array(list(values.values())), next(iter(samples.values())).event
    is_event, shifts = event.astype(np.float64), [np.empty((len(values), 0))]
    # A measure that needs no event keeps every draw of a cohort that has hardly any.
    sparse = min(event.sum(), (~event).sum()) < 2 and not measure.least_events
    for counts in bootstrap_counts(np.random.default_rng(seed), event.size, draws if values else 0):
        events = is_event @ counts
        usable = (events > 0) & ((events < event.size) | (measure.endpoint == "survival"))
        usable |= sparse
        if usable.any():
            weights = counts if usable.all() else counts[:, usable]
            shifts.append(np.array([statistics[n](weights) - x for n, x in values.items()]))
    shift = np.hstack(shifts)
    shift = shift[:, np.isfinite(shift).all(axis=0)]
    used = shift.shape[1]
    covariance = np.atleast_2d(np.cov(shift)) if used > 1 else np.zeros((len(values),) * 2)
    return Performance(tuple(values), estimates, covariance), used


def _statistic(measure: Measure, sample: Sample) -> Statistic:
    statistic: Statistic = (
        measure.function(sample) if measure.batched else partial(_draw_by_draw, measure, sample)
    )
    return statistic


def _draw_by_draw(measure: Measure, sample: Sample, counts: Floats) -> Floats:
    compute, everyone = measure.function, np.arange(len(counts))
    columns = {n: getattr(sample, n) for n in ("score", "event", "time", "competing", "reference")}
    values = []
    for column in counts.T:
        rows = everyone.repeat(column.astype(np.intp))
        drawn = {name: cells[rows] for name, cells in columns.items() if cells is not None}
        values.append(compute(replace(sample, **drawn)))
    return np.array(values, dtype=np.float64)
