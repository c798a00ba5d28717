"""Cohort-level summaries of the analysed patients, as the covariates of `Evidence`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from evirank import Cohorts
from evirank.cohorts import CohortSummary, Endpoint, Patients
from evirank_builtin.scores.complete_cases import LEAST_PATIENTS, Rules, complete, with_outcome
from evirank_builtin.tables.labels import fold

_SUFFIXES = ("_median", "_variance", "_range")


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


def after_imputing(
    everyone: Mapping[str, float], complete: Mapping[str, float]
) -> dict[str, float]:
    """Return the case mix of an imputed cohort.

    Where it has only a few patients more than its complete cases, the two means would give those
    patients' values, so only its counts are its own.
    """
    if "events" not in everyone or "events" not in complete:
        return dict(everyone)
    if everyone["n"] - complete["n"] >= LEAST_PATIENTS:
        return dict(everyone)
    return {**complete, **{key: everyone[key] for key in ("n", "events", "event_rate")}}


class CaseMix(Mapping[str, Mapping[str, float | str]]):
    """Lists only what the spec lists. Any other column is summarised when a step names it."""

    def __init__(
        self,
        sources: Sequence[Cohorts],
        summaries: Sequence[CohortSummary],
        endpoint: Endpoint,
        required: Collection[str],
    ) -> None:
        self._sources, self._endpoint, self._required = sources, endpoint, required
        self._imputed = {summary.cohort for summary in summaries if summary.imputed}
        self._listed = {summary.cohort: summary.case_mix for summary in summaries}
        self._read: dict[tuple[int, str], dict[str, dict[str, float]]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for listed in self._listed.values() for name in listed))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (
            any(name in listed for listed in self._listed.values())
            or any(_column(source, name) or name in source.covariates for source in self._sources)
        )

    def __getitem__(self, name: str) -> Mapping[str, float | str]:
        if name not in self:
            raise KeyError(name)
        listed = {cohort: mix[name] for cohort, mix in self._listed.items() if name in mix}
        found: dict[str, float | str] = {}
        for at, source in enumerate(self._sources if len(listed) < len(self._listed) else ()):
            found |= source.covariates.get(name, {})
            if column := _column(source, name):
                if (at, column) not in self._read:
                    self._read[at, column] = dict(self._summarise(source, column))
                found |= {c: mix[name] for c, mix in self._read[at, column].items() if name in mix}
        return found | listed

    def _summarise(self, source: Cohorts, column: str) -> Iterator[tuple[str, dict[str, float]]]:
        assert source.fetch is not None
        for cohort, load in source.fetch(self._endpoint, [column]).items():
            if cohort in self._listed:
                patients = with_outcome(load(), Rules.of(source, cohort, self._required))[0]
                whole = complete(patients)[0]
                mix = case_mix_of(whole, [column]) if whole.event.size else {}
                if cohort in self._imputed:
                    mix = after_imputing(case_mix_of(patients, [column]), mix)
                yield cohort, mix


def _column(source: Cohorts, name: str) -> str:
    """Return the column that a covariate's name summarises, or "" if there is none."""
    columns = set(map(fold, source.columns))
    stems = (name.removesuffix(end) for end in ("", *_SUFFIXES))
    return next((stem for stem in stems if fold(stem) in columns), "")
