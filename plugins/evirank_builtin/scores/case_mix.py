"""Cohort-level summaries of the analysed patients, as the covariates of `Evidence`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from evirank import Cohorts
from evirank.arrays import Ints
from evirank.cohorts import CohortSummary, Endpoint, Patients
from evirank_builtin.scores.complete_cases import LEAST_PATIENTS, row_numbers, rows_of
from evirank_builtin.scores.near_sets import NearColumns
from evirank_builtin.tables.labels import fold

_SUFFIXES = ("_median", "_variance", "_range")
_OF_EVENTS = ("events", "event_rate")
_Column = tuple[Mapping[str, float], Ints]
"""The summaries of a column, and the rows that have a value in it."""


def case_mix_of(
    patients: Patients, columns: Iterable[str], least: int = LEAST_PATIENTS
) -> dict[str, float]:
    """Count the patients and events, and summarise each column that has `least` values."""
    n, events = patients.event.size, float(patients.event.sum())
    found = {}
    for name in columns:
        values = np.sort(patients.columns[name][~np.isnan(patients.columns[name])])
        if values.size >= max(least, LEAST_PATIENTS):
            found[name] = float(values.mean())
            spread = (np.median(values), values.var(ddof=1), np.ptp(values))
            found |= {name + end: float(x) for end, x in zip(_SUFFIXES, spread, strict=True)}
    return found | {"n": float(n), "events": events, "event_rate": events / n}


def gaps_of(patients: Patients, columns: Iterable[str]) -> dict[str, Ints]:
    """Return the rows that have no value in each column."""
    return {name: row_numbers(patients)[np.isnan(patients.columns[name])] for name in columns}


class CaseMix(Mapping[str, Mapping[str, float | str]]):
    """Lists only what the spec lists. Any other column is summarised when a step names it.

    A cohort lacks a value that, beside another that the run has used, would show a few patients.
    """

    def __init__(
        self,
        sources: Iterable[Cohorts],
        summaries: Sequence[CohortSummary],
        endpoint: Endpoint,
        guard: NearColumns,
    ) -> None:
        self._sources, self._endpoint, self._guard = list(sources), endpoint, guard
        self._summaries = {summary.cohort: summary for summary in summaries}
        self._names = dict.fromkeys(name for summary in summaries for name in summary.case_mix)
        self._columns: dict[tuple[int, str], dict[str, _Column]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (
            name in self._names
            or any(_column(source, name) or name in source.covariates for source in self._sources)
        )

    def __getitem__(self, name: str) -> Mapping[str, float | str]:
        if name not in self:
            raise KeyError(name)
        return self.of(name, self._summaries.keys())

    def of(self, name: str, cohorts: Collection[str]) -> dict[str, float | str]:
        """Return some cohorts' values of one covariate."""
        found: dict[str, float | str] = {}
        for source in self._sources:
            found |= source.covariates.get(name, {})
        summaries = [self._summaries[cohort] for cohort in cohorts]
        found |= {s.cohort: s.case_mix[name] for s in summaries if name in s.case_mix}
        if name in _OF_EVENTS:
            # A total or a mean over cohorts, less those that are shown, would give them back.
            return {
                s.cohort: found[s.cohort] for s in summaries if s.cohort in found and not s.withheld
            }
        for at, source in enumerate(self._sources if name != "n" else ()):
            if column := _column(source, name):
                if (at, column) not in self._columns:
                    self._columns[at, column] = dict(self._summarise(source, column))
                for cohort in self._columns[at, column].keys() & set(cohorts):
                    mix, rows = self._columns[at, column][cohort]
                    if name in mix and self._guard.admits(fold(column), cohort, rows):
                        found[cohort] = mix[name]
                    else:
                        found.pop(cohort, None)
        return found

    def _summarise(self, source: Cohorts, column: str) -> Iterator[tuple[str, _Column]]:
        if column in source.case_mix:
            for s in self._summaries.values():
                if s.rows is not None and column in s.gaps:
                    yield s.cohort, (s.case_mix, np.setdiff1d(s.rows, s.gaps[column], True))
            return
        assert source.fetch is not None
        for cohort, load in source.fetch(self._endpoint, [column]).items():
            if (summary := self._summaries.get(cohort)) and summary.rows is not None:
                rows = row_numbers(everyone := load())
                analysed = np.isin(rows, summary.rows)
                mix = case_mix_of(rows_of(everyone, analysed), [column])
                yield cohort, (mix, rows[analysed & ~np.isnan(everyone.columns[column])])


def _column(source: Cohorts, name: str) -> str:
    """Return the column that a covariate's name summarises, or "" if there is none."""
    columns, stems = (
        set(map(fold, source.columns)),
        [name.removesuffix(end) for end in ("", *_SUFFIXES)],
    )
    listed = [stem for stem in stems if stem in source.case_mix]
    return next((stem for stem in listed or stems if fold(stem) in columns), "")
