"""One cohort's performance and its covariance. All here can be sent to a worker."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from evirank import Measure, NotApplicable, Sample
from evirank.arrays import Bools, Floats
from evirank.cohorts import CohortSummary, Patients, Performance, Remark
from evirank.wording import listing
from evirank_builtin.scores.case_mix import case_mix_of
from evirank_builtin.scores.complete_cases import (
    LEAST_PATIENTS,
    Rules,
    complete,
    in_fixed_order,
    row_numbers,
    rows_of,
    up_to,
    with_outcome,
)
from evirank_builtin.scores.maths.bootstrap import Statistic, bootstrap_counts
from evirank_builtin.scores.maths.risk_groups import (
    RISK_BANDS,
    calibration_table,
    groups_of,
    same_order,
)
from evirank_builtin.scores.measures import observable_risks, weights_of
from evirank_builtin.scores.quantities import TREAT_ALL
from evirank_builtin.scores.screening import exact_scores
from evirank_builtin.scores.subgroups import Split, safe_subgroups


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
    alone: bool = False
    """Whether each score is judged by itself, so that one is enough."""

    @property
    def is_detail(self) -> bool:
        """Whether it is a point of a curve, or a subgroup."""
        return self.alone and bool({"threshold", "subgroup"} & set(self.options))

    @property
    def is_point(self) -> bool:
        """Whether it cuts the scores at a threshold."""
        return "threshold" in self.options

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
    analyses: Sequence[Analysis]
    """All with the same endpoint and the same required scores."""
    splits: Sequence[Split]
    seed: np.random.SeedSequence
    may_impute: bool = True
    least_values: int = LEAST_PATIENTS
    """A case-mix column or a subgroup with fewer values is not summarised."""
    least_events: int = 0
    """Nor is a subgroup with fewer events or non-events."""


def summarise_cohort(job: CohortTask) -> list[CohortSummary]:
    """Summarise the patients who have an outcome and every required score that the cohort has."""
    everyone, absences = with_outcome(loaded := job.load(), job.rules)
    patients, losses = complete(everyone)
    cut = any(a.is_point or (a.alone and a.measure.count_ratio) for a in job.analyses)
    ranked_as = _ranked_as(loaded, job.rules) if cut else {}
    return [
        replace(
            summary,
            without_outcome=loaded.event.size - everyone.event.size,
            lost=everyone.event.size - patients.event.size,
            ranked_as=ranked_as,
            tiny=loaded.event.size < LEAST_PATIENTS,
        )
        for summary in summaries_of(job, patients, [*absences, *losses])
    ]


def _as_risks(patients: Patients, rules: Rules) -> dict[str, Floats]:
    """Turn the scores so that higher means more risk."""
    return {n: -x if rules.directions[n] == "lower" else x for n, x in patients.scores.items()}


def _ranked_as(patients: Patients, rules: Rules) -> dict[str, str]:
    """Find the scores, such as a recalibrated risk, whose bands are bands of an earlier one."""
    scores, found = _as_risks(patients, rules), dict[str, str]()
    for first, later in combinations(scores, 2):
        if not found.keys() & {first, later} and same_order(scores[first], scores[later]):
            found[later] = first
    return found


def _spans(scores: Mapping[str, Floats], rows: Bools) -> dict[str, tuple[float, float]]:
    """Return the ends of a subgroup in each score of which it is one band."""
    ends = {
        name: (float((x < x[rows].min()).sum()), float((x <= x[rows].max()).sum()))
        for name, x in scores.items()
    }
    return {name: (low, high) for name, (low, high) in ends.items() if high - low == rows.sum()}


def summaries_of(
    job: CohortTask, patients: Patients, remarks: Sequence[Remark]
) -> list[CohortSummary]:
    """Summarise complete rows for each analysis, or give the reason why the cohort is excluded."""
    horizon = next(filter(None, (a.options.get("horizon") for a in job.analyses)), None)
    subgroups = safe_subgroups(
        up_to(patients, horizon), job.splits, job.least_values, job.least_events
    )
    parts = {"": patients} | {label: rows_of(patients, rows) for label, rows in subgroups.items()}
    shared: dict[str, dict[str, Any]] = {label: {} for label in parts}
    spans = {label: _spans(_as_risks(patients, job.rules), r) for label, r in subgroups.items()}
    event_rows = {
        label: row_numbers(own)[up_to(own, horizon).event == 1] for label, own in parts.items()
    }
    summaries = []
    for analysis in job.analyses:
        summary = CohortSummary(
            cohort=job.cohort,
            measure=analysis.measure.name,
            options=analysis.options,
            method=analysis.method,
            asked=tuple(analysis.scores),
            remarks=tuple(remarks),
        )
        if (label := analysis.options.get("subgroup", "")) in parts:
            own = up_to(parts[label], analysis.options.get("horizon"))
            summary = _filled(summary, job, analysis, own, shared[label])
            summary = replace(
                summary, rows=own.row, event_rows=event_rows[label], spans=spans.get(label, {})
            )
        summaries.append(summary)
    return summaries


def _filled(
    summary: CohortSummary,
    job: CohortTask,
    analysis: Analysis,
    patients: Patients,
    shared: dict[str, Any],
) -> CohortSummary:
    if analysis.draws:
        patients, shared = in_fixed_order(patients), {}
    samples: Mapping[str, Sample] = {}
    try:
        if len(patients.scores) < (1 if analysis.alone else 2):
            raise NotApplicable("no score" if analysis.alone else "fewer than two scores")
        samples = _samples(job, analysis, patients, shared)
        _check_size(analysis, patients)
        performance, found = _performance(analysis, samples, job.seed)
    except NotApplicable as reason:
        with suppress(NotApplicable):
            samples = samples or _samples(job, analysis, patients, shared)
        return replace(
            summary,
            remarks=(*summary.remarks, Remark("cohort_excluded", str(reason))),
            case_mix={"n": float(patients.event.size)},
            counts=_counts(samples) if analysis.measure.count_ratio else {},
        )
    case_mix = case_mix_of(patients, [] if analysis.is_detail else job.case_mix, job.least_values)
    calibration = {}
    if analysis.alone and not analysis.is_detail:
        risks = {name: s for name, s in samples.items() if name in job.rules.probabilities}
        case_mix |= {f"{name}_sd_lp": _spread(sample) for name, sample in risks.items()}
        if analysis.measure.count_ratio:
            calibration = {name: _calibration(s) for name, s in risks.items()}
    return replace(
        summary,
        performance=performance,
        case_mix=case_mix,
        remarks=(*summary.remarks, *found),
        calibration=calibration,
        below=_below(analysis, samples),
    )


def _below(analysis: Analysis, samples: Mapping[str, Sample]) -> dict[str, float]:
    if (threshold := analysis.options.get("threshold")) is None:
        return {}
    return {n: float((s.score < threshold).sum()) for n, s in samples.items() if n != TREAT_ALL}


def _check_size(analysis: Analysis, patients: Patients) -> None:
    measure, events = analysis.measure, patients.event.sum()
    if patients.event.size < LEAST_PATIENTS:
        raise NotApplicable("fewer than ten patients to analyse")
    too_few = "no" if measure.least_events == 1 else "fewer than two"
    horizon = analysis.options.get("horizon")
    if events < measure.least_events:
        raise NotApplicable(f"{too_few} events by the horizon" if horizon else f"{too_few} events")
    if patients.time is None:
        if patients.event.size - events < measure.least_events:
            raise NotApplicable(f"{too_few} non-events")
    elif horizon and (patients.time > horizon).sum() < 2:
        raise NotApplicable("fewer than two patients followed beyond the horizon")


def _performance(
    analysis: Analysis, samples: Mapping[str, Sample], seed: np.random.SeedSequence
) -> tuple[Performance, list[Remark]]:
    measure, draws = analysis.measure, analysis.draws
    remarks = list(_clipped(samples, analysis.options.get("logit_clip", 0)))
    if draws:
        performance, used = bootstrap(measure, samples, draws, seed)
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


def _samples(
    job: CohortTask, analysis: Analysis, patients: Patients, shared: dict[str, Any]
) -> dict[str, Sample]:
    measure, rules = analysis.measure, job.rules
    scores = {
        name: values
        for name, values in _as_risks(patients, rules).items()
        if name in (analysis.scores or patients.scores)
        if name in rules.probabilities or not measure.probabilities
    }
    reference = scores.pop(analysis.options["reference"], None) if measure.relative else None
    if measure.relative and reference is None:
        raise NotApplicable("no reference score")
    if not scores:
        raise NotApplicable("none of the scores to be compared")
    if analysis.alone and measure.name == "net_benefit":
        scores[TREAT_ALL] = np.ones(patients.event.size)
    event = patients.event == 1
    return {
        name: Sample(
            score=score,
            event=event,
            time=patients.time,
            competing=patients.competing,
            reference=reference,
            options=analysis.options,
            shared=shared,
        )
        for name, score in scores.items()
    }


def _clipped(samples: Mapping[str, Sample], clip: float) -> Iterator[Remark]:
    for name, sample in samples.items() if clip else ():
        if extreme := ((sample.score < clip) | (sample.score > 1 - clip)).sum():
            yield Remark("risks_clipped", f"{extreme:,} of {name}")


def _counts(samples: Mapping[str, Sample]) -> dict[str, tuple[float, float]]:
    """Return what a cohort that cannot compare scores adds to each score's own ratio."""
    return {
        name: (float(sample.event.sum()), float(observable_risks(sample).sum()))
        for name, sample in samples.items()
        if sample.score.size
    }


def _spread(sample: Sample) -> float:
    """Return the SD of the linear predictor."""
    return float(special.logit(sample.score.clip(0.001, 0.999)).std(ddof=1))


def _calibration(sample: Sample) -> Floats:
    group = groups_of(sample.score, np.array(RISK_BANDS), LEAST_PATIENTS)
    return calibration_table(group, sample.score, sample.event, weights_of(sample))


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
        values.append(compute(replace(sample, shared={}, **drawn)))
    return np.array(values, dtype=np.float64)
