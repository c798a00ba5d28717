"""The `scores` option of the `patients` reader: its schema, its meaning and its faults."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from evirank import Step, options_schema
from evirank.wording import suggest
from evirank_builtin.options import Schema

_RISK = ["higher", "lower"]
_BAND = options_schema(
    ["points"],
    points={"description": "What a value in this band adds.", "type": "number"},
    min={"description": "The least value in the band.", "type": "number"},
    above={"description": "The band starts just above this.", "type": "number"},
    max={"description": "The greatest value in the band.", "type": "number"},
    below={"description": "The band ends just below this.", "type": "number"},
)
_TERMS: Schema = {
    "description": "By column, what it adds: a number per unit, a number for each category, or "
    "a list of bands such as {min: 50, below: 65, points: 1}.",
    "type": "object",
    "minProperties": 1,
    "additionalProperties": {
        "type": ["number", "object", "array"],
        "additionalProperties": {"type": "number"},
        "minProperties": 1,
        "items": _BAND,
        "minItems": 1,
    },
}
_DEFINITION = options_schema(
    risk={"description": "Which way the score means more risk.", "enum": _RISK},
    column={"description": "The score's column, if it has another name.", "type": "string"},
    points=_TERMS,
    logistic={
        "description": "A logistic model, whose score is its predicted risk.",
        **options_schema(
            ["intercept", "coefficients"],
            intercept={"description": "The model's intercept.", "type": "number"},
            coefficients=_TERMS,
        ),
    },
)
SCORES: Schema = {
    "description": "By score, which way means more risk (higher or lower), or its definition. "
    "A direction is never taken from the data.",
    "type": "object",
    "minProperties": 1,
    "maxProperties": 200,
    "additionalProperties": {
        **_DEFINITION,
        "type": ["string", "object"],
        "if": {"type": "string"},
        "then": {"enum": _RISK},
    },
}


def definitions_of(options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return every score in its long form, with its `risk`."""
    return {
        name: {"risk": given} if isinstance(given, str) else {"risk": "higher", **given}
        for name, given in options["scores"].items()
    }


def terms_of(definition: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return what each column adds to a defined score; nothing for a score that is a column."""
    return dict(definition.get("points") or definition.get("logistic", {}).get("coefficients", {}))


def probabilities_of(options: Mapping[str, Any]) -> frozenset[str]:
    """Return the scores that are predicted risks."""
    models = [name for name, given in definitions_of(options).items() if "logistic" in given]
    return frozenset([*options["probabilities"], *models])


def plan_scores(step: Step) -> None:
    """Refuse definitions that cannot be meant, and names that are not scores."""
    scores = step.options["scores"]
    for name, given in scores.items():
        if isinstance(given, dict):
            _plan_definition(step, name, given)
    for option in ("probabilities", "developed_in"):
        for name in (name for name in step.options[option] if name not in scores):
            step.refuse(f"{name!r} is not under 'scores'; {suggest(name, scores)}", option)
    for name, definition in definitions_of(step.options).items():
        if definition["risk"] == "lower" and name in probabilities_of(step.options):
            message = "a probability must be the risk of the event, so higher; for a survival"
            step.refuse(f"{message} probability, supply one minus it", "scores", name)


def _plan_definition(step: Step, name: str, given: Mapping[str, Any]) -> None:
    if len({"column", "points", "logistic"} & set(given)) > 1:
        step.refuse("give only one of column, points and logistic", "scores", name)
    if "risk" not in given and "logistic" not in given:
        step.refuse("the key 'risk' is missing; write higher or lower", "scores", name)
    place = ("scores", name, *(["points"] if "points" in given else ["logistic", "coefficients"]))
    for column, bands in terms_of(given).items():
        if isinstance(bands, list) and (cause := _fault_in(bands)):
            step.refuse(cause, *place, column)


def _fault_in(bands: list[dict[str, float]]) -> str:
    spans = []
    for band in bands:
        if len(band) == 1 or {"min", "above"} <= set(band) or {"max", "below"} <= set(band):
            return "a band has min or above, max or below, or one of each"
        # The second number places an open end just inside its limit.
        start = (band.get("min", band.get("above", -math.inf)), int("above" in band))
        end = (band.get("max", band.get("below", math.inf)), -int("below" in band))
        if start > end:
            return f"the band from {start[0]:g} to {end[0]:g} holds no value"
        spans.append((start, end))
    for (_, end), (start, _) in pairwise(sorted(spans)):
        if start <= end:
            where = next((f" at {x:g}" for x in (start[0], end[0]) if math.isfinite(x)), "")
            return f"two bands overlap{where}; 'below' and 'above' leave a limit out"
    return ""
