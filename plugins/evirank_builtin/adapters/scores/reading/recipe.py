"""From a table's cells to `Patients`, in the caller's process or in a worker's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evirank import DataError, Endpoint, Fault, Floats, Patients
from evirank_builtin.adapters.scores.reading.definitions import (
    evaluate,
    numbers_of,
    refuse_rows,
    variables_of,
)
from evirank_builtin.adapters.scores.reading.events import COMPETING, Codes, events_of
from evirank_builtin.adapters.tables.labels import fold
from evirank_builtin.adapters.tables.sheet import Sheet

_LACKING = {
    "binary": "this measure needs a binary 'outcome' under 'columns'; for a time and a status, "
    "use measure: harrell_c, or measure: ipcw_auc with a horizon",
    "survival": "this measure needs 'time' and 'status' under 'columns'",
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What the spec says about the columns."""

    endpoints: Mapping[Endpoint, Sequence[str]]
    """The column of the outcome, or those of the status and the time."""
    scores: Mapping[str, Mapping[str, Any]]
    probabilities: Set[str]
    codes: Codes
    missing: frozenset[str] | None

    def needs(self, endpoint: Endpoint, source: str) -> list[str]:
        """Return the columns of an outcome and of the scores, or refuse an outcome not there."""
        if endpoint not in self.endpoints:
            raise DataError(Fault(source, _LACKING[endpoint]))
        variables = (c for score in self.scores.items() for c in variables_of(*score))
        return [*self.endpoints[endpoint], *variables]

    def patients(self, sheet: Sheet, endpoint: Endpoint) -> Patients:
        """Read the outcome and the scores, and refuse every cell that cannot be right."""
        self.needs(endpoint, sheet.source)
        sheet, time = replace(sheet, faults=[], missing=self.missing), None
        outcome, *times = self.endpoints[endpoint]
        for column in times:
            time = sheet.numbers(column)
            refuse_rows(sheet, column, time, time < 0, "is a negative time")
        scores = {
            name: evaluate(sheet, name, definition)
            for name, definition in self.scores.items()
            if all(column in sheet for column in variables_of(name, definition))
        }
        for name in self.probabilities & scores.keys():
            risk, cause = scores[name], "is not a probability from 0 to 1; divide percents by 100"
            refuse_rows(sheet, name, risk, (risk < 0) | (risk > 1), cause)
        event, competing = events_of(sheet, outcome, self.codes, status=bool(times)), None
        sheet.raise_faults()
        if times and self.codes.competing:
            competing = event == COMPETING
            event[competing] = 0
        return Patients(event=event, time=time, competing=competing, row=sheet.rows, scores=scores)

    def with_columns(self, patients: Patients, sheet: Sheet, names: Sequence[str]) -> Patients:
        """Add other columns. Any step may ask for them, so a refusal quotes no cell."""
        sheet = replace(sheet, faults=[], missing=self.missing)
        columns = {}
        for name in names:
            columns[name] = self._column(patients, sheet, name)
            if sheet.faults:
                place = f"{sheet.source}, row {sheet.faults[0][0]}, column {name!r}"
                cause = "not a number, or a code for a missing value that 'missing' does not list"
                raise DataError(Fault(place, cause))
        return replace(patients, columns=columns)

    def _column(self, patients: Patients, sheet: Sheet, name: str) -> Floats:
        if name in patients.scores:
            return patients.scores[name]
        if name not in sheet:
            return np.full(len(sheet), np.nan)
        if any(fold(name) == fold(columns[0]) for columns in self.endpoints.values()):
            return events_of(sheet, name, self.codes)
        return numbers_of(sheet, name)
