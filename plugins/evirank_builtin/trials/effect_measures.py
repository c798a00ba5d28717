"""The effect measures of trials."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from evirank import Outcome, Step
from evirank_builtin.options import Schema


class EffectMeasure(NamedTuple):
    """A measure's name and scale, and the arm-level roles from which it is computed."""

    name: str
    scale: Literal["identity", "log"]
    roles: tuple[str, ...]


MEASURES = {
    "OR": EffectMeasure("odds ratio", "log", ("events", "n")),
    "RR": EffectMeasure("risk ratio", "log", ("events", "n")),
    "RD": EffectMeasure("risk difference", "identity", ("events", "n")),
    "MD": EffectMeasure("mean difference", "identity", ("mean", "sd", "n")),
    "SMD": EffectMeasure("standardised mean difference", "identity", ("mean", "sd", "n")),
    "ROM": EffectMeasure("ratio of means", "log", ("mean", "sd", "n")),
    "IRR": EffectMeasure("incidence rate ratio", "log", ("events", "time")),
    "IRD": EffectMeasure("incidence rate difference", "identity", ("events", "time")),
    "HR": EffectMeasure("hazard ratio", "log", ("effect", "se")),
}

MEASURE: Schema = {"description": "The effect measure.", "enum": list(MEASURES)}


def arm_roles(measure: str, mapped: Collection[str] = ()) -> list[tuple[str, ...]]:
    """Return the sets of roles that give a measure by arm and include those that a spec maps."""
    ways = [MEASURES[measure].roles]
    if ways[0] == ("events", "n"):
        ways.append(("percent", "n"))
    if "sd" in ways[0]:
        ways += [("mean", "se", "n"), ("mean", "sd", "se", "n")]
        ways += [] if measure == "SMD" else [("mean", "se")]
    ways += [("effect", "se"), ("difference", "se")]
    numeric = set(mapped) - {"study", "treatment", "rob", "indirectness", "dose"}
    # The arm sizes may be named beside estimates, which do not need them.
    needed = numeric - {"n"} if numeric & {"effect", "difference", "time"} else numeric
    return [roles for roles in dict.fromkeys(ways) if needed <= set(roles)]


def outcome_of(measure: str, better: Literal["higher", "lower"]) -> Outcome:
    """Describe a trial outcome."""
    name, scale, _ = MEASURES[measure]
    return Outcome(measure=measure, name=name, scale=scale, better=better)


def state_outcome(step: Step) -> None:
    """Tell later steps what a reader's options say of its outcome."""
    step.outcome = outcome_of(step.options["measure"], step.options["better"])
