"""The options that say how much each outcome matters."""

from collections.abc import Mapping

from evirank import Outcome, Step, options_schema
from evirank.wording import listing
from evirank_builtin.options import Schema
from evirank_builtin.ranking.options.inputs import name_fault, repeat_fault

_END = "effect that matters, against any one treatment, as printed (not logged)."

WEIGHTING: dict[str, Schema] = {
    "weights": {
        "description": "How much a swing from worst to best matters on each outcome: "
        "{outcome: weight}, or a list of outcomes from most to least important. Left out, all "
        "weightings are equally likely.",
        "type": ["object", "array"],
        "additionalProperties": {"type": "number", "minimum": 0, "maximum": 1e9},
        "items": {"type": "string"},
        "minItems": 2,
        "uniqueItems": True,
    },
    "ranges": {
        "description": "Each outcome's {worst, best} effect, which is the swing that its weight "
        "refers to. Left out, it spans all treatments' intervals.",
        "type": "object",
        "additionalProperties": options_schema(
            ["worst", "best"],
            worst={"description": f"The worst {_END}", "type": "number"},
            best={"description": f"The best {_END}", "type": "number"},
        ),
        "default": {},
    },
}


def plan_weights(step: Step) -> None:
    """Refuse weights and ranges that do not suit the outcomes."""
    for option in WEIGHTING:
        names = step.options.get(option, ())
        for fault in [*(name_fault(step, name) for name in names), repeat_fault(step, names)]:
            if fault:
                step.refuse(fault, option)
    if isinstance(weights := step.options.get("weights"), dict):
        weighted = set(map(step.input_called, weights))
        if lacking := [short for name, short in step.input_names.items() if name not in weighted]:
            step.refuse(f"give a weight for {listing(lacking)} too, even if it is 0", "weights")
        elif not any(weights.values()):
            step.refuse("at least one weight must be above 0", "weights")
    for name, ends in step.options["ranges"].items():
        outcome = step.inputs[meant].outcome if (meant := step.input_called(name)) else None
        if outcome and (fault := range_fault(ends, outcome)):
            step.refuse(fault, "ranges", name)


def range_fault(ends: Mapping[str, float], outcome: Outcome) -> str:
    """Say why a worst and a best value do not suit a measure, if they do not."""
    if outcome.scale == "log" and min(ends.values()) <= 0:
        return f"the {outcome.name} must be above 0, and not logged"
    if outcome.sign * (ends["best"] - ends["worst"]) <= 0:
        return f"{outcome.better} is better here, so 'best' must be {outcome.better} than 'worst'"
    return ""
