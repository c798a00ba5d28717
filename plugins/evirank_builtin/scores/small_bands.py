"""Thresholds between which a cohort has so few patients that the values at both show them.

A cut of a score is known by its place: the number of the cohort's patients below it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evirank import Context
from evirank.arrays import Floats
from evirank.cohorts import CohortSummary
from evirank.wording import listing
from evirank_builtin.scores.complete_cases import LEAST_PATIENTS, rarer_outcome
from evirank_builtin.scores.maths.risk_groups import clear_cuts
from evirank_builtin.scores.near_sets import PatientSet, is_few

NOT_SENT = "band_not_sent"
"""The remark, whose text is a score, by which a site says that it has withheld a value."""
_MOST_NOT_SENT = 0.05


class Hidden(NamedTuple):
    """What is not stored at one threshold."""

    own: set[tuple[str, str]]
    """Cohorts, each with a score."""
    pooled: set[str]
    """Scores."""


@dataclass
class _Cuts:
    """What a run has stored of one score on one set of patients."""

    shown: set[float]
    pooled: dict[object, float] = field(default_factory=dict)
    """Its place in each pooled value."""

    def offered(self, places: Sequence[float]) -> set[float]:
        """Return the new places that may be shown. None gives away what a pooled value holds."""
        secret = set(self.pooled.values()) - self.shown
        free = [p for p in places if all(abs(p - other) >= LEAST_PATIENTS for other in secret)]
        return clear_cuts(free, self.shown, LEAST_PATIENTS) - self.shown


class SmallBands:
    """Chooses the cuts that a step shows, given those that the run has shown before."""

    def __init__(self, context: Context, patients: Mapping[str, PatientSet]) -> None:
        self._context = context
        self._sizes = {cohort: float(own.rows.size) for cohort, own in patients.items()}
        self._keys = {cohort: own.key for cohort, own in patients.items()}
        self._cuts: dict[object, _Cuts] = context.shown.setdefault(SmallBands, {})
        self._ranked_as: dict[str, Mapping[str, str]] = {}
        self._one_event: set[str] = set()

    def admits(self, subgroup: Sequence[CohortSummary]) -> bool:
        """Say whether a subgroup that is a band of a score is clear of all cuts, and keep it so."""
        self._ranked_as |= {summary.cohort: summary.ranked_as for summary in subgroup}
        ends = [
            (self._of(summary.cohort, score), place)
            for summary in subgroup
            if summary.performance
            for score, span in summary.spans.items()
            for place in span
        ]
        left = sum(_gaps(np.array([place]), own.shown)[0] for own, place in ends)
        if is_few(left):
            return False
        for own, place in ends:
            own.shown.add(place)
        return True

    def hidden(
        self,
        points: Sequence[Sequence[CohortSummary]],
        edges: Mapping[tuple[str, str], Sequence[float]],
        *,
        pooled: bool = True,
    ) -> list[Hidden]:
        """Decide on each threshold's summaries, and then on the edges of calibration bands."""
        found = [Hidden(set(), set()) for _ in points]
        places: dict[str, dict[str, Floats]] = {}
        for cohort, score in edges:
            places.setdefault(score, {})[cohort] = np.full(len(points), np.nan)
        for at, summaries in enumerate(points):
            for summary in (summary for summary in summaries if summary.performance):
                self._ranked_as[summary.cohort] = summary.ranked_as
                if summary.below and rarer_outcome(summary.case_mix, "binary") == 1:
                    self._one_event.add(summary.cohort)
                for score, place in summary.below.items():
                    own = places.setdefault(score, {})
                    own.setdefault(summary.cohort, np.full(len(points), np.nan))[at] = place
        for score, own in places.items():
            self._decide(score, own, edges, found, pooled=pooled)
        self._report(found, pooled=pooled)
        return found

    def shows(self, cohort: str, score: str, place: float) -> bool:
        """Say whether a cut is among those chosen. A site has chosen its own."""
        return cohort not in self._keys or place in self._of(cohort, score).shown

    def _of(self, cohort: str, score: str) -> _Cuts:
        key = self._keys[cohort], self._ranked_as.get(cohort, {}).get(score, score)
        return self._cuts.setdefault(key, _Cuts({0, self._sizes[cohort]}))

    def _decide(
        self,
        score: str,
        places: Mapping[str, Floats],
        edges: Mapping[tuple[str, str], Sequence[float]],
        found: Sequence[Hidden],
        *,
        pooled: bool,
    ) -> None:
        cohorts = sorted(places.keys() & self._keys.keys(), key=lambda c: (self._sizes[c], c))
        if not cohorts:
            return
        cuts, new = [self._of(cohort, score) for cohort in cohorts], []
        for cohort, own in zip(cohorts, cuts, strict=True):
            asked = places[cohort][~np.isnan(places[cohort])].tolist()
            new.append(own.offered([*asked, *edges.get((cohort, score), ())]))
            own.shown |= new[-1]
        earlier = list(dict.fromkeys(key for own in cuts for key in own.pooled))
        table = np.array(
            [
                [*(own.pooled.get(key, np.nan) for key in earlier), *places[cohort]]
                for cohort, own in zip(cohorts, cuts, strict=True)
            ]
        )
        gaps = np.array([_gaps(row, own.shown) for row, own in zip(table, cuts, strict=True)])
        for row, cohort in enumerate(cohorts):
            if cohort in self._one_event:  # Any cut of it says where that one patient is.
                inner = (table[row] > 0) & (table[row] < self._sizes[cohort])
                gaps[row], new[row] = inner, set()
        stored = list(range(len(earlier)))
        for at, hidden in enumerate(found if pooled else (), len(earlier)):
            if np.isnan(table[:, at]).all():
                continue
            if not _covered(table, gaps, at, stored, cuts, new):
                hidden.pooled.add(score)
                continue
            stored.append(at)
            key = tuple(self._keys[cohort] for cohort in cohorts), table[:, at].tobytes()
            for own, place in zip(cuts, table[:, at].tolist(), strict=True):
                if not np.isnan(place):
                    own.pooled[key] = place
        for row, at in np.argwhere(gaps[:, len(earlier) :] > 0):
            found[at].own.add((cohorts[row], score))

    def _report(self, found: Sequence[Hidden], *, pooled: bool) -> None:
        if not (cohorts := sorted({cohort for hidden in found for cohort, _ in hidden.own})):
            return
        message = (
            "Where under ten patients lie between two thresholds, or beyond one, subtraction would "
            f"show their outcomes. So some values of {listing(cohorts)} are withheld."
        )
        if scores := sorted({score for hidden in found for score in hidden.pooled}):
            message += f" So are some pooled values of {listing(scores)}; the others are exact."
        elif pooled:
            message += " Pooled values use the exact numbers."
        self._context.note("small_bands_withheld", message)


def too_few_sent(context: Context, points: Sequence[Sequence[CohortSummary]]) -> list[set[str]]:
    """Name at each threshold the scores that sites withheld for too many patients to be pooled."""
    found, cohorts = [], set[str]()
    for summaries in points:
        sent, kept = Counter[str](), Counter[str]()
        for summary in summaries:
            size = int(summary.case_mix.get("n", 0))
            sent.update(
                dict.fromkeys(summary.performance.scores if summary.performance else (), size)
            )
            scores = {text for code, text in summary.remarks if code == NOT_SENT}
            if scores := scores.intersection(context.options["scores"] or scores):
                kept.update(dict.fromkeys(scores, size))
                cohorts.add(summary.cohort)
        found.append({s for s, size in kept.items() if size > _MOST_NOT_SENT * (size + sent[s])})
    if cohorts:
        context.warn(
            "small_bands_not_sent",
            f"Sites withheld values of {listing(sorted(cohorts))} at thresholds with "
            "under ten patients beside them. The other cohorts are no fair sample, so a pooled "
            f"point is empty where over {_MOST_NOT_SENT:.0%} of the patients are lacking, and may "
            "be slightly biased where fewer are. Ask for fewer thresholds, further apart.",
        )
    return found


def _gaps(places: Floats, shown: set[float]) -> Floats:
    """Count the patients between each place and the nearest that is shown."""
    return np.asarray(np.nan_to_num(np.abs(places[:, None] - np.array([*shown])).min(axis=1)))


def _exposes(table: Floats, gaps: Floats, at: int, stored: Sequence[int]) -> bool:
    """Say whether a pooled value, less the cohorts' and any other pooled one, leaves a few."""
    between = np.abs(table[:, [at]] - table[:, stored])
    left = np.fmin(between, gaps[:, [at]] + gaps[:, stored]).sum(axis=0)
    left = np.append(left, gaps[:, at].sum())
    return bool(((left > 0) & (left < LEAST_PATIENTS)).any())


def _covered(
    table: Floats,
    gaps: Floats,
    at: int,
    stored: Sequence[int],
    cuts: Sequence[_Cuts],
    new: Sequence[set[float]],
) -> bool:
    """Say whether a pooled value is safe, if need be by withholding one more cohort's own."""
    if not _exposes(table, gaps, at, stored):
        return True
    for row, own in enumerate(cuts):
        if (place := table[row, at]) in new[row] & own.shown:
            before, gaps[row] = gaps[row].copy(), _gaps(table[row], own.shown - {place})
            if not _exposes(table, gaps, at, stored):
                own.shown.remove(place)
                return True
            gaps[row] = before
    return False
