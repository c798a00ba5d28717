"""Sets of patients in one run that differ by so few that subtracting their rows shows them."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from evirank import Context, DataError, Measure
from evirank.arrays import Ints
from evirank.cohorts import CohortSummary
from evirank.wording import listing
from evirank_builtin.scores.complete_cases import LEAST_PATIENTS
from evirank_builtin.scores.readers.loading import InFolder
from evirank_builtin.scores.tasks import CohortTask

ADVICE = "give the steps complete_in: declared, and the same impute, filter and outcome"


def table_of(context: Context, job: CohortTask) -> Hashable:
    """Return a key that is equal for the cohorts whose rows are numbered alike."""
    record = context.records[job.source]
    table = str(record.files), str(record.options.get("sheet"))
    # Each cohort of a folder numbers its own rows.
    return (table, job.cohort) if isinstance(context.inputs[job.source].fetch, InFolder) else table


def is_few(patients: float) -> bool:
    """Say whether a difference of so many patients would show them."""
    return 0 < patients < LEAST_PATIENTS


class PatientSet(NamedTuple):
    """Some patients of one cohort."""

    cohort: str
    table: Hashable
    rows: Ints
    """Sorted."""

    @classmethod
    def of(cls, cohort: str, table: Hashable, rows: Ints) -> PatientSet:
        """Rows that are sorted already are not copied, as a registry has millions."""
        return cls(cohort, table, rows if (rows[1:] > rows[:-1]).all() else np.sort(rows))

    @property
    def key(self) -> Hashable:
        """Equal for the same patients."""
        return self.table, hashlib.sha256(self.rows.tobytes()).digest()

    def apart(self, other: PatientSet) -> int:
        """Count the patients in only one of two sets; of two tables, the least there can be."""
        if self.table != other.table:
            return abs(self.rows.size - other.rows.size)
        return np.setxor1d(self.rows, other.rows, assume_unique=True).size

    def marks(self) -> list[Hashable]:
        """Return keys of which near sets share one: their name, or one of their first rows."""
        return [self.cohort, *((self.table, row) for row in self.rows[:LEAST_PATIENTS].tolist())]


@dataclass(eq=False)
class _Step:
    """A step, or one rerun of it."""

    name: str
    measured: frozenset[tuple[str, str]] = frozenset()
    """Each statistic, with each score of which it was found."""


_Uncovered = list[tuple[_Step, tuple[str, str]]]
"""Pairs of scores, (a, a) too, whose cohorts differ from an earlier step's by a few in all."""


@dataclass(eq=False)
class _Shown:
    """The patients behind a cohort's rows or, where `view` is not empty, behind a pooled value."""

    step: _Step
    view: str
    patients: PatientSet
    events: PatientSet | None = None

    def apart(self, other: _Shown) -> int:
        """Count the patients, or of the same patients the events, that are in only one."""
        patients = self.patients.apart(other.patients)
        return (
            self.events.apart(other.events)
            if self.events and other.events and not patients
            else patients
        )


@dataclass
class _Record:
    """Some of the sets that a run has shown."""

    by_mark: dict[Hashable, list[_Shown]] = field(default_factory=dict)
    seen: set[Hashable] = field(default_factory=set)

    def add(self, sets: Sequence[_Shown]) -> None:
        """Remember one step's sets, unless it only repeats another, as most reruns do."""
        key = tuple(
            (s.step.measured, s.view, s.patients.key, s.events and s.events.key) for s in sets
        )
        if key not in self.seen:
            self.seen.add(key)
            for shown in sets:
                for mark in shown.patients.marks():
                    self.by_mark.setdefault(mark, []).append(shown)

    def like(self, patients: PatientSet) -> Iterable[_Shown]:
        """Return the sets that may be near."""
        return dict.fromkeys(s for mark in patients.marks() for s in self.by_mark.get(mark, ()))


class _Comparison(NamedTuple):
    """A step's cohorts against the earlier steps'."""

    own: dict[str, _Shown]
    gaps: dict[_Step, dict[str, int]]
    """The cohorts that differ by a few, and by how many."""
    same: set[str]
    """The cohorts that do not differ, so that their values may be known."""

    @property
    def near(self) -> set[str]:
        return {cohort for gaps in self.gaps.values() for cohort in gaps}

    def covering(self, scores: Mapping[str, Collection[str]]) -> tuple[set[str], _Uncovered]:
        """Return the cohorts that cover for the near ones, and the pairs for which none can."""
        covers, uncovered = set[str](), []
        spare = sorted(self.own.keys() - self.near - self.same)
        spare.sort(key=lambda cohort: self.own[cohort].patients.rows.size)
        for step, gaps in self.gaps.items():
            for pair in _few_in_all(gaps, scores):
                if not (able := [cohort for cohort in spare if set(pair) <= set(scores[cohort])]):
                    uncovered.append((step, pair))
                elif covers.isdisjoint(able):
                    covers.add(able[0])
        return covers, uncovered


class NearColumns(NamedTuple):
    """The guard on case mix. A fit keeps it, so it must not hold the run, which holds the fit."""

    shown: dict[object, Any]
    step: _Step
    tables: Mapping[str, Hashable]

    def admits(self, column: str, cohort: str, rows: Ints) -> bool:
        """Say whether a column may be summarised over these rows, and if so remember them."""
        record: _Record = self.shown.setdefault((NearColumns, column), _Record())
        patients = PatientSet.of(cohort, self.tables[cohort], rows)
        if any(is_few(patients.apart(other.patients)) for other in record.like(patients)):
            return False
        record.add([_Shown(self.step, "", patients)])
        return True


class NearSets:
    """A step's patients, against those behind all that the run has shown so far."""

    def __init__(self, context: Context, jobs: Sequence[CohortTask]) -> None:
        self._context, self._step = context, _Step(context.step.name)
        self._tables = {job.cohort: table_of(context, job) for job in jobs}
        self._record: _Record = context.shown.setdefault(NearSets, _Record())
        self._uncovered: _Uncovered = []
        self.columns = NearColumns(context.shown, self._step, self._tables)

    def of(self, summaries: Iterable[CohortSummary]) -> dict[str, PatientSet]:
        """Return the patients of each cohort that is analysed from its rows."""
        return {
            s.cohort: self._set(s.cohort, s.rows)
            for s in summaries
            if s.performance and s.rows is not None
        }

    def near(self, summaries: Sequence[CohortSummary]) -> set[str]:
        """Name the cohorts that are a few from an earlier step's, and remember the others."""
        found = self._compared(summaries)
        self._record.add([own for cohort, own in found.own.items() if cohort not in found.near])
        return found.near

    def repeated(
        self,
        summaries: Sequence[CohortSummary],
        scores: Mapping[str, Collection[str]],
        measure: Measure,
    ) -> set[str]:
        """Name the scores that an earlier step measured alike, on all but a few of the patients."""
        _, uncovered = self._compared(summaries).covering(scores)
        return {a for _, (a, b) in _repeats(uncovered, _measured(scores, [measure])) if a == b}

    def withheld(
        self,
        summaries: Sequence[CohortSummary],
        scores: Mapping[str, Collection[str]],
        measures: Collection[Measure],
        *,
        joint: bool,
    ) -> set[str]:
        """Name the cohorts that can have no rows, given each one's `scores`, with a finding.

        A pooled value less the cohorts that are shown must not leave a few patients, so if need be
        one more cohort is withheld. Failing that, the value is `exposed`. Results that are `joint`,
        or of a single cohort, cannot be withheld in part, and are then refused.
        """
        self._step.measured = _measured(scores, measures)
        found = self._compared(summaries)
        near, (covers, self._uncovered) = found.near, found.covering(scores)
        if joint or len(scores) == 1:
            self._refuse_repeats()
        withheld = near | covers
        self._record.add([own for cohort, own in found.own.items() if cohort not in withheld])
        if withheld:
            self._record.add([_Shown(self._step, "all", s.patients) for s in found.own.values()])
            also = (
                f" To cover for them, the same holds for {listing(sorted(covers))}."
                if covers
                else ""
            )
            self._context.note(
                "near_patients_withheld",
                f"In {listing(sorted(near))}, the patients or events differ from those of "
                f"{_named(found.gaps)} by fewer than ten, whom subtraction would show. These "
                f"cohorts count in pooled measures, but have no rows of their own.{also} To see "
                f"all rows, {ADVICE}.",
            )
        return withheld

    def exposed(self, measure: Measure, *, gives_events: bool) -> set[str]:
        """Name the scores whose own pooled value, beside an earlier step's rows, shows a few.

        It does if that step has the same statistic, or if the events can be counted from it.
        """
        return {
            score
            for step, (score, other) in self._uncovered
            if score == other and (gives_events or (_statistic(measure), score) in step.measured)
        }

    def warn_of_exposed(self, scores: Collection[str]) -> None:
        """Say why some scores lack pooled values."""
        if scores:
            self._context.warn(
                "pooled_values_withheld",
                f"Some pooled values of {listing(sorted(scores))} are empty. Over all cohorts, "
                f"their patients or events differ from those of "
                f"{_named(step for step, _ in self._uncovered)} by fewer than ten, whom "
                f"subtraction would show. To see them, {ADVICE}.",
            )

    def admits(self, view: str, *sides: Mapping[str, PatientSet]) -> bool:
        """Say whether a value may be pooled over the first of `sides`, and if so remember them.

        The others are the patients whose value would follow from it. None may differ from what
        is stored by under ten patients, over all cohorts together.
        """
        if any(is_few(gap) for side in sides for gap in self._totals(side.values()).values()):
            return False
        for at, side in enumerate(sides):
            self._record.add([_Shown(self._step, f"{view} {at}", own) for own in side.values()])
        return True

    def _compared(self, summaries: Sequence[CohortSummary]) -> _Comparison:
        found, sets = _Comparison({}, {}, set()), self.of(summaries)
        for summary in summaries:
            if (patients := sets.get(summary.cohort)) and summary.event_rows is not None:
                events = self._set(summary.cohort, summary.event_rows)
                found.own[summary.cohort] = _Shown(self._step, "", patients, events)
        totals = self._totals(sets.values())
        for cohort, own in found.own.items():
            for other in self._earlier(own.patients):
                # A pooled value that differs by many patients over all its cohorts shows none.
                if other.view and not is_few(totals[other.step, other.view]):
                    continue
                if is_few(gap := own.apart(other)):
                    found.gaps.setdefault(other.step, {})[cohort] = gap
                elif not gap:
                    found.same.add(cohort)
        return found

    def _totals(self, sets: Iterable[PatientSet]) -> Counter[tuple[_Step, str]]:
        """Count, by earlier step and view, the patients by which these cohorts differ in all."""
        totals = Counter[tuple[_Step, str]]()
        for patients in sets:
            for other in self._earlier(patients):
                totals[other.step, other.view] += patients.apart(other.patients)
        return totals

    def _earlier(self, patients: PatientSet) -> list[_Shown]:
        return [shown for shown in self._record.like(patients) if shown.step is not self._step]

    def _set(self, cohort: str, rows: Ints) -> PatientSet:
        return PatientSet.of(cohort, self._tables[cohort], rows)

    def _refuse_repeats(self) -> None:
        if repeats := _repeats(self._uncovered, self._step.measured):
            raise DataError(
                f"for {listing(sorted({name for _, pair in repeats for name in pair}))}, the "
                f"patients or events differ from those of {_named(step for step, _ in repeats)} by "
                "fewer than ten over all cohorts, whose values the two results would show; "
                f"{ADVICE}, or keep only one of the steps"
            )


def _measured(
    scores: Mapping[str, Collection[str]], measures: Collection[Measure]
) -> frozenset[tuple[str, str]]:
    names = {name for own in scores.values() for name in own}
    return frozenset((_statistic(measure), name) for measure in measures for name in names)


def _repeats(uncovered: _Uncovered, measured: frozenset[tuple[str, str]]) -> _Uncovered:
    """Keep the pairs of which the earlier step found the same statistic."""
    return [
        (step, pair)
        for step, pair in uncovered
        if set(pair) <= {score for _, score in step.measured & measured}
    ]


def _statistic(measure: Measure) -> str:
    """Return what the measures that are one number in two forms have in common."""
    return str(measure.compute).removesuffix("_distance")


def _named(steps: Iterable[_Step]) -> str:
    return listing(dict.fromkeys(step.name for step in steps))


def _few_in_all(
    gaps: Mapping[str, int], scores: Mapping[str, Collection[str]]
) -> list[tuple[str, str]]:
    """Return the pairs of scores, (a, a) too, whose cohorts differ by a few in all."""
    totals = Counter[tuple[str, str]]()
    for cohort, gap in gaps.items():
        totals.update(dict.fromkeys(combinations_with_replacement(sorted(scores[cohort]), 2), gap))
    return sorted(pair for pair, total in totals.items() if is_few(total))


def withholding(
    summaries: Sequence[CohortSummary], cohorts: Collection[str]
) -> list[CohortSummary]:
    """Mark some cohorts as having no rows, and drop the remarks that quote their values."""
    return [
        replace(s, withheld=True, remarks=tuple(r for r in s.remarks if r.code != "below_chance"))
        if s.cohort in cohorts
        else s
        for s in summaries
    ]
