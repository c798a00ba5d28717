"""One cohort's summary for each analysis. All here can be sent to a worker."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from evirank import NotApplicable, Sample
from evirank.arrays import Bools, Floats, Ints
from evirank.cohorts import CohortSummary, Patients, Remark
from evirank_builtin.scores.case_mix import case_mix_of, gaps_of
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
from evirank_builtin.scores.estimation import Repeats, estimated
from evirank_builtin.scores.maths.calibration import clipped_logit
from evirank_builtin.scores.maths.risk_groups import (
    RISK_BANDS,
    calibration_table,
    groups_of,
    same_order,
)
from evirank_builtin.scores.measures import observable_risks, weights_of
from evirank_builtin.scores.quantities import TREAT_ALL
from evirank_builtin.scores.subgroups import safe_subgroups
from evirank_builtin.scores.tasks import Analysis, CohortTask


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
        for summary in DataSet(job, patients, Repeats()).summaries([*absences, *losses])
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


class DataSet:
    """One cohort's patients with no score missing: its complete cases, or one imputation."""

    def __init__(self, job: CohortTask, patients: Patients, repeats: Repeats) -> None:
        self._job, self._patients, self._repeats = job, patients, repeats
        self._horizon = next(filter(None, (a.options.get("horizon") for a in job.analyses)), None)

    def summaries(self, remarks: Sequence[Remark]) -> list[CohortSummary]:
        """Return each analysis's summary, which may give the reason why the cohort is excluded."""
        job, everyone, once = self._job, self._patients, self._repeats.once
        limits, scores = (job.least_values, job.least_events), _as_risks(everyone, job.rules)
        subgroups = once(
            "subgroups", lambda: safe_subgroups(up_to(everyone, self._horizon), job.splits, *limits)
        )
        parts = {"": everyone} | {name: rows_of(everyone, rows) for name, rows in subgroups.items()}
        spans = {label: _spans(scores, rows) for label, rows in subgroups.items()}
        summaries = []
        for analysis in job.analyses:
            found: dict[str, Any] = {"remarks": ()}
            if (label := analysis.options.get("subgroup", "")) in parts:
                found = self._measured(analysis, label, parts[label]) | {
                    "rows": parts[label].row,
                    "event_rows": once(("events", label), partial(self._event_rows, parts[label])),
                    "spans": spans.get(label, {}),
                }
            summaries.append(
                CohortSummary(
                    cohort=job.cohort,
                    measure=analysis.measure.name,
                    options=analysis.options,
                    method=analysis.method,
                    asked=tuple(analysis.scores),
                    remarks=(*remarks, *found.pop("remarks")),
                    **found,
                )
            )
        return summaries

    def _event_rows(self, patients: Patients) -> Ints:
        return np.asarray(row_numbers(patients)[up_to(patients, self._horizon).event == 1])

    @cached_property
    def _spreads(self) -> dict[str, float]:
        """The SD of each risk's linear predictor."""
        return {
            name: float(clipped_logit(risk, 0.001).std(ddof=1))
            for name, risk in self._patients.scores.items()
            if name in self._job.rules.probabilities
        }

    def _measured(self, analysis: Analysis, label: str, patients: Patients) -> dict[str, Any]:
        """Return the fields of a summary that come from measuring some patients."""
        job, repeats, horizon = self._job, self._repeats, analysis.options.get("horizon")
        patients = up_to(patients, horizon)
        shared: dict[str, Any] = repeats.once(("outcome", label), dict)
        if analysis.draws and repeats.data_sets == 1:  # Imputation has fixed the order already.
            patients, shared = in_fixed_order(patients), {}
        samples: Mapping[str, Sample] = {}
        try:
            if len(patients.scores) < (1 if analysis.alone else 2):
                raise NotApplicable("no score" if analysis.alone else "fewer than two scores")
            samples = _samples(job, analysis, patients, shared)
            _check_size(analysis, patients)
            performance, remarks = estimated(analysis, samples, job.seed, repeats)
        except NotApplicable as reason:
            with suppress(NotApplicable):
                samples = samples or _samples(job, analysis, patients, shared)
            return {
                "remarks": [Remark("cohort_excluded", str(reason))],
                "case_mix": {"n": float(patients.event.size)},
                "counts": _counts(samples) if analysis.measure.count_ratio else {},
            }
        columns, calibration = () if analysis.is_detail else tuple(job.case_mix), {}
        case_mix = repeats.once(
            (label, horizon, columns), lambda: case_mix_of(patients, columns, job.least_values)
        )
        if analysis.alone and not analysis.is_detail:
            risks = {name: s for name, s in samples.items() if name in job.rules.probabilities}
            case_mix = case_mix | {f"{name}_sd_lp": self._spreads[name] for name in risks}
            if analysis.measure.count_ratio:
                calibration = repeats.of_scores("calibration", analysis, risks, _calibration)
        return {
            "remarks": remarks,
            "performance": performance,
            "case_mix": case_mix,
            "gaps": repeats.once(("gaps", columns), lambda: gaps_of(patients, columns)),
            "calibration": calibration,
            "below": _below(analysis, samples),
        }


def _below(analysis: Analysis, samples: Mapping[str, Sample]) -> dict[str, float]:
    if (threshold := analysis.options.get("threshold")) is None:
        return {}
    return {
        n: float(np.count_nonzero(s.score < threshold))
        for n, s in samples.items()
        if n != TREAT_ALL
    }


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


def _counts(samples: Mapping[str, Sample]) -> dict[str, tuple[float, float]]:
    """Return what a cohort that cannot compare scores adds to each score's own ratio."""
    return {
        name: (float(sample.event.sum()), float(observable_risks(sample).sum()))
        for name, sample in samples.items()
        if sample.score.size
    }


def _calibration(sample: Sample) -> Floats:
    group = groups_of(sample.score, np.array(RISK_BANDS), LEAST_PATIENTS)
    return calibration_table(group, sample.score, sample.event, weights_of(sample))
