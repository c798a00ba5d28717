"""The `civ` option: clinically important values."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from evirank import Outcome, Step, options_schema
from evirank.wording import suggest
from evirank_builtin.options import Schema
from evirank_builtin.ranking.options.sweeps import size_of, sweep_schema, values_of

_MODES = ("require", "tolerate")
_SCALE = "For a ratio it is a factor of at least 1, whichever direction is better."
_ONE = options_schema(
    require=sweep_schema(f"The least benefit that counts. {_SCALE}", maximum=1e50),
    tolerate=sweep_schema(f"The greatest harm that is accepted. {_SCALE}", maximum=1e50),
    units={"description": "`smd` gives an odds ratio's value in SMD units.", "enum": ["smd"]},
)

CIV: Schema = {
    "description": "Clinically important values, by the name of each outcome's step: "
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
    mode: str
    values: list[float]
    in_smd: bool
    path: tuple[str, ...]

    @property
    def label(self) -> str:
        """The name of its column in result rows."""
        return f"civ_{self.outcome}"

    def fault(self, outcome: Outcome) -> str:
        """Say why the values do not suit a measure, if they do not."""
        least, most = self.values[0], self.values[-1]
        if self.in_smd and outcome.measure not in ("OR", "SMD"):
            return f"only an odds ratio converts to SMD units, not the {outcome.name}; remove units"
        if outcome.scale == "log" and not self.in_smd:
            return _ratio_fault(least, outcome) if least < 1 else ""
        if least < 0:
            return (
                f"write {-least:g}, with no sign: 'require' is a benefit and 'tolerate' a harm, "
                "whichever direction is better"
            )
        if outcome.measure == "RD" and most > 1:
            return f"a risk difference is a fraction; for {most:g}% write {most / 100:g}"
        return ""


def civs_of(step: Step) -> list[Civ]:
    """Return the values of a planned step."""
    return [_civ(*entry) for entry in _entries(step)]


def plan_civs(step: Step) -> int:
    """Refuse faulty values, and return the number of their combinations."""
    points = 1
    for name, entry, path in _entries(step):
        if path == ("civ",) and len(step.inputs) > 1:
            step.refuse(f"name the outcome, as in civ: {{{name}: {{require: ...}}}}", *path)
        elif name not in step.inputs:
            step.refuse(f"{name!r} is not under 'of'; {suggest(name, step.inputs)}", *path)
        elif not isinstance(entry, dict) or sum(mode in entry for mode in _MODES) != 1:
            message = "write either {require: x} for a benefit, or {tolerate: x} for a harm"
            step.refuse(message, *path)
        else:
            (mode,) = set(_MODES) & set(entry)
            size = size_of(step, entry[mode], *path, mode)
            outcome = step.inputs[name].outcome
            if size and outcome and (fault := _civ(name, entry, path).fault(outcome)):
                step.refuse(fault, *path, mode)
            points *= size
    return points


def _entries(step: Step) -> Iterator[tuple[str, Any, tuple[str, ...]]]:
    given = step.options["civ"]
    if any(mode in given for mode in _MODES):
        return ((name, given, ("civ",)) for name in list(step.inputs)[:1])
    return ((name, entry, ("civ", name)) for name, entry in given.items())


def _civ(name: str, entry: dict[str, Any], path: tuple[str, ...]) -> Civ:
    (mode,) = set(_MODES) & set(entry)
    return Civ(name, mode, values_of(entry[mode]), "units" in entry, (*path, mode))


def _ratio_fault(value: float, outcome: Outcome) -> str:
    if value > 0:
        fix = f"for a ratio of {value:g} write {1 / value:.4g}"
        fix += f", and for {value:.0%} more write {1 + value:g}" if value <= 0.5 else ""
    elif value < 0:
        fix = f"for a log ratio of {value:g} write {math.exp(min(-value, 99)):.4g}"
    else:
        fix = "for no margin write 1"
    smd = "; for SMD units add units: smd" if outcome.measure == "OR" else ""
    return (
        f"for the {outcome.name}, give a factor of at least 1, whichever direction is better: "
        f"{fix}{smd}"
    )
