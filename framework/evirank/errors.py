"""Everything that evirank raises on purpose."""

from __future__ import annotations

from typing import Any, NamedTuple

_MOST_FAULTS_PRINTED = 50


class Fault(NamedTuple):
    """One thing that is wrong, and where."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class EvirankError(Exception):
    """One or more faults that the user can mend.

    ``results`` holds the `Results` of the steps that did run, when the faults arose during a run.
    """

    results: Any = None

    def __init__(self, *faults: Fault | str) -> None:
        super().__init__(*faults)
        self.faults = tuple(f if isinstance(f, Fault) else Fault("", f) for f in faults)

    def __str__(self) -> str:
        lines = [str(fault) for fault in self.faults[:_MOST_FAULTS_PRINTED]]
        if more := len(self.faults) - len(lines):
            lines.append(f"... and {more} more faults")
        return "\n".join(lines)


class SpecError(EvirankError):
    """The spec is faulty."""


class DataError(EvirankError):
    """The data are faulty, or cannot support the analysis that the spec asks for."""


class PluginError(EvirankError):
    """A plugin is broken, clashes with another or breaks its contract."""


class StoreError(EvirankError):
    """A results folder cannot be read or written."""


class ResultsError(EvirankError, LookupError):
    """A run does not hold the step or quantity that was asked for."""


class NotApplicable(DataError):
    """A metric or check does not apply to this fit.

    A standard step that raises it is skipped with a note; a step that the spec names fails.
    """
