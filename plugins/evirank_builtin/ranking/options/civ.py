"""The `civ` option: clinically important values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evirank import Outcome, Step, options_schema
from evirank_builtin.options import Schema
from evirank_builtin.ranking.options.inputs import name_fault, repeat_fault
from evirank_builtin.ranking.options.sweeps import size_of, sweep_schema, values_of

_MODES = ("require", "tolerate")
_SCALE = "For a ratio it is a factor of at least 1, whichever direction is better."
_ONE = options_schema(
    require=sweep_schema(f"The least benefit that counts. {_SCALE}", maximum=1e50),
    tolerate=sweep_schema(f"The greatest harm that is accepted. {_SCALE}", maximum=1e50),
    units={"description": "`smd` gives an odds ratio's value in SMD units.", "enum": ["smd"]},
)

CIV: Schema = {
    "description": "Clinically important values, by the name of each outcome or its step: "
    "{require: x} for a benefit that is demanded, or {tolerate: x} for a harm that is accepted. "
    f"{_SCALE} Add `units: smd` to give an odds ratio's in SMD units. Each x may be a list, or a "
    "range {from, to, step}. With one outcome, its name may be left out.",
    "type": "object",
    "default": {},
    "if": {"anyOf": [{"required": [mode]} for mode in _MODES]},
    "then": _ONE,
    # A bare number passes here, so that planning can say how to write it.
    "else": {"additionalProperties": {**_ONE, "type": ["object", "number"]}},
}


class Civ(NamedTuple):
    """One outcome's clinically important values, as typed."""

    outcome: str
    """The input's name."""
    label: str
    """The name of its column in result rows."""
    mode: str
    values: list[float]
    in_smd: bool
    path: tuple[str, ...]

    def fault(self, outcome: Outcome) -> str:
        """Say why the values do not suit a measure, if they do not."""
        ends = self.values[0], self.values[-1]
        least, most = (outcome.margin_fault(end, in_smd=self.in_smd) for end in ends)
        return least or most


def civs_of(step: Step) -> list[Civ]:
    """Return the values of a planned step."""
    return [_civ(step, *entry) for entry in _entries(step)]


def plan_civs(step: Step) -> int:
    """Refuse faulty values, and return the number of their combinations."""
    if fault := repeat_fault(step, step.options["civ"]):
        step.refuse(fault, "civ")
    points = 1
    for name, entry, path in _entries(step):
        if path == ("civ",) and len(step.inputs) > 1:
            step.refuse(f"name the outcome, as in civ: {{{name}: {{require: ...}}}}", *path)
        elif fault := name_fault(step, name):
            step.refuse(fault, *path)
        elif not isinstance(entry, dict) or sum(mode in entry for mode in _MODES) != 1:
            message = "write either {require: x} for a benefit, or {tolerate: x} for a harm"
            step.refuse(message, *path)
        else:
            (mode,) = set(_MODES) & set(entry)
            size = size_of(step, entry[mode], *path, mode)
            outcome = step.inputs[step.input_called(name)].outcome
            if size and outcome and (fault := _civ(step, name, entry, path).fault(outcome)):
                step.refuse(fault, *path, mode)
            points *= size
    return points


def _entries(step: Step) -> Iterator[tuple[str, Any, tuple[str, ...]]]:
    given = step.options["civ"]
    if any(mode in given for mode in _MODES):
        return ((name, given, ("civ",)) for name in list(step.input_names.values())[:1])
    return ((name, entry, ("civ", name)) for name, entry in given.items())


def _civ(step: Step, name: str, entry: dict[str, Any], path: tuple[str, ...]) -> Civ:
    (mode,) = set(_MODES) & set(entry)
    values, meant = values_of(entry[mode]), step.input_called(name)
    return Civ(meant, f"civ_{name}", mode, values, "units" in entry, (*path, mode))
