"""Sets of patients in one run that differ by so few that subtracting their rows shows them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from evirank import Context, DataError
from evirank.arrays import Ints
from evirank.cohorts import CohortSummary, Performance
from evirank.wording import listing
from evirank_builtin.scores.complete_cases import LEAST_PATIENTS
from evirank_builtin.scores.readers.loading import InFolder
from evirank_builtin.scores.screening import performances
from evirank_builtin.scores.tasks import CohortTask

_ADVICE = "give the steps complete_in: declared, one impute and one outcome"


def table_of(context: Context, job: CohortTask) -> object:
    """Return a key that is equal for the cohorts whose rows are numbered alike."""
    if (record := context.records.get(job.source)) is None:
        return job.source  # A rerun, which stores no rows and is compared with no other step.
    table = str(record.files), str(record.options.get("sheet"))
    # Each cohort of a folder numbers its own rows.
    return (table, job.cohort) if isinstance(context.inputs[job.source].fetch, InFolder) else table


class PatientSet(NamedTuple):
    """Some patients of one cohort."""

    cohort: str
    table: object
    rows: Ints
    """Sorted."""

    def apart(self, other: "PatientSet") -> int:
        """Count the patients in only one of two sets; of two tables, the least there can be."""
        if self.table != other.table:
            return abs(self.rows.size - other.rows.size)
        return np.setxor1d(self.rows, other.rows, assume_unique=True).size

    def marks(self) -> list[object]:
        """Return keys of which near sets share one: their name, or one of their first rows."""
        return [self.cohort, *((self.table, row) for row in self.rows[:LEAST_PATIENTS].tolist())]


class _Stored(NamedTuple):
    """The patients behind a cohort's rows or, where `view` is not empty, behind a pooled value."""

    step: str
    view: str
    patients: PatientSet
    means: PatientSet
    """Those behind its case mix."""
    events: PatientSet | None = None

    def gap(self, other: "_Stored") -> int:
        """Count the few patients, or of the same patients the few events, in only one; or 0."""
        gaps = [self.patients.apart(other.patients), self.means.apart(other.means)]
        if self.events and other.events and not gaps[0]:
            gaps.append(self.events.apart(other.events))
        return next((gap for gap in gaps if 0 < gap < LEAST_PATIENTS), 0)


class NearSets:
    """A step's patients, against those behind all that the run has stored so far."""

    def __init__(self, context: Context, jobs: Sequence[CohortTask]) -> None:
        self._context = context
        self._tables = {job.cohort: table_of(context, job) for job in jobs}
        self._stored: dict[object, list[_Stored]] = context.shared.setdefault(NearSets, {})

    def of(self, summaries: Sequence[CohortSummary]) -> dict[str, PatientSet]:
        """Return the patients of each cohort that is analysed from its rows."""
        return {
            s.cohort: self._set(s.cohort, s.rows)
            for s in summaries
            if s.performance and s.rows is not None
        }

    def withheld(self, summaries: Sequence[CohortSummary], measures: Collection[str]) -> set[str]:
        """Name the cohorts that can have no rows, with a finding; refuse where that hides none."""
        near = self.near(summaries)
        measured: dict[str, set[str]] = self._context.shared.setdefault(_Stored, {})
        measured[self._context.step.name] = set(measures)
        alike = [step for step in near if measured.get(step, set()).intersection(measures)]
        if alike and len(performances(summaries)) == 1:
            raise DataError(
                f"the only cohort's patients or events differ from those of {listing(alike)} by "
                f"fewer than ten, whose values the two results would show; {_ADVICE}, or keep "
                "only one of the steps"
            )
        if cohorts := {cohort for gaps in near.values() for cohort in gaps}:
            self._report(near, cohorts, performances(summaries))
        return cohorts

    def near(self, summaries: Sequence[CohortSummary]) -> dict[str, dict[str, int]]:
        """Return by earlier step the cohorts that are a few from it, and remember the others."""
        near: dict[str, dict[str, int]] = {}
        # A pooled value that differs by many patients over all its cohorts shows none of them.
        totals = self._totals(self.of(summaries))
        far = {key for key, total in totals.items() if key[1] and total >= LEAST_PATIENTS}
        for summary in summaries:
            if not summary.performance or summary.rows is None or summary.event_rows is None:
                continue
            patients = means = self._set(summary.cohort, summary.rows)
            if summary.complete_rows is not None and summary.filled_in < LEAST_PATIENTS:
                means = self._set(summary.cohort, summary.complete_rows)
            events = self._set(summary.cohort, summary.event_rows)
            own = _Stored(self._context.step.name, "", patients, means, events)
            others = (
                other for other in self._like(patients) if (other.step, other.view) not in far
            )
            gaps = {other.step: gap for other in others if (gap := own.gap(other))}
            for step, gap in gaps.items():
                near.setdefault(step, {})[summary.cohort] = gap
            if not gaps:
                self._remember([own])
        return near

    def admits(self, view: str, *sides: Mapping[str, PatientSet]) -> bool:
        """Say whether a value may be pooled over the first of `sides`, and if so remember them.

        The others are the patients whose value would follow from it. None may differ from what
        is stored by under ten patients, over all cohorts together.
        """
        for side in sides:
            if any(0 < gap < LEAST_PATIENTS for gap in self._totals(side).values()):
                return False
        for at, side in enumerate(sides):
            step = self._context.step.name
            self._remember([_Stored(step, f"{view} {at}", own, own) for own in side.values()])
        return True

    def _totals(self, sets: Mapping[str, PatientSet]) -> Counter[tuple[str, str]]:
        """Count, by earlier step and view, the patients by which these cohorts differ in all."""
        totals = Counter[tuple[str, str]]()
        for patients in sets.values():
            for other in self._like(patients):
                totals[other.step, other.view] += patients.apart(other.patients)
        return totals

    def _set(self, cohort: str, rows: Ints) -> PatientSet:
        return PatientSet(cohort, self._tables[cohort], np.sort(rows))

    def _like(self, patients: PatientSet) -> Iterator[_Stored]:
        found = {id(s): s for key in patients.marks() for s in self._stored.get(key, ())}
        return (s for s in found.values() if s.step != self._context.step.name)

    def _remember(self, sets: Sequence[_Stored]) -> None:
        for stored in sets:
            for key in stored.patients.marks():
                self._stored.setdefault(key, []).append(stored)

    def _report(
        self,
        near: Mapping[str, Mapping[str, int]],
        cohorts: Collection[str],
        found: Mapping[str, Performance],
    ) -> None:
        self._context.note(
            "near_patients_withheld",
            f"In {listing(sorted(cohorts))}, the patients or events differ from those "
            f"of {listing(near)} by fewer than ten, whom subtraction would show. These cohorts "
            f"count in pooled measures, but have no rows of their own. To see those, {_ADVICE}.",
        )
        if few := [step for step, gaps in near.items() if _few_in_all(gaps, found)]:
            cause = (
                "With one cohort the pooled results are that cohort's own, and they differ"
                if len(found) == 1
                else "Some pooled results, over all their cohorts, still differ"
            )
            self._context.warn(
                "patients_subtractable",
                f"{cause} from those of {listing(few)} by fewer than ten patients, whose values "
                f"could be worked out from the two. Before sharing results, {_ADVICE}.",
            )


def _few_in_all(gaps: Mapping[str, int], found: Mapping[str, Performance]) -> bool:
    """Say whether the cohorts of some score, or pair of scores, differ by a few between them."""
    totals = Counter[tuple[str, ...]]()
    for cohort, gap in gaps.items():
        totals.update(dict.fromkeys(product(found[cohort].scores, repeat=2), gap))
    return min(totals.values()) < LEAST_PATIENTS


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
