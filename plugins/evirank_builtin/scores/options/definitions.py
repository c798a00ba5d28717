"""The `scores` option of the `patients` reader: its schema, its meaning and its faults."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from evirank import Step, options_schema
from evirank.wording import listing, suggest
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


def _number(description: str, **limits: float) -> Schema:
    return {"description": description, "type": "number", **limits}


_FACTOR: dict[str, Schema] = {
    "column": {"description": "The column. The steps below apply in order.", "type": "string"},
    "equals": {"description": "1 for this value, else 0.", "type": ["string", "number", "boolean"]},
    "at_least": _number("Raises smaller values to this."),
    "at_most": _number("Lowers greater values to this."),
    "centre": _number("Is subtracted."),
    "divide": _number("Divides it.", exclusiveMinimum=0),
    "log": {"description": "Takes the natural logarithm.", "type": "boolean"},
    "power": _number("Raises it to this power."),
    "minus": _number("Is subtracted last."),
}
_NUMBERS: Schema = {"type": "array", "items": {"type": "number"}}
_MODEL: dict[str, Schema] = {
    "coefficients": _TERMS,
    "terms": {
        "description": "Transformed columns, splines and interactions.",
        "type": "array",
        "minItems": 1,
        "items": options_schema(
            ["column", "coefficient"],
            **_FACTOR,
            knots={"description": "Of a restricted cubic spline.", **_NUMBERS, "minItems": 3},
            coefficient={
                "description": "For a spline, a list: the linear one first.",
                **_NUMBERS,
                "type": ["number", "array"],
            },
            times={
                "description": "The other factors of an interaction.",
                "type": "array",
                "items": options_schema(["column"], **_FACTOR),
            },
        ),
    },
}
_DEFINITION = options_schema(
    risk={"description": "Which way the score means more risk.", "enum": _RISK},
    column={"description": "The score's column, if it has another name.", "type": "string"},
    points=_TERMS,
    logistic={
        "description": "A logistic model, whose score is its predicted risk.",
        **options_schema(["intercept"], intercept=_number("The model's intercept."), **_MODEL),
    },
    cox={
        "description": "A Cox model, whose risk is 1 - baseline_survival ^ exp(sum - mean_lp).",
        **options_schema(
            ["baseline_survival"],
            baseline_survival=_number("At the horizon.", exclusiveMinimum=0, exclusiveMaximum=1),
            mean_lp=_number("The sum at which that survival holds. Left out, 0."),
            **_MODEL,
        ),
    },
    recalibrate={
        "description": "Another risk, updated for each cohort from all the other cohorts.",
        **options_schema(
            ["score", "update"],
            score={"description": "The risk to update.", "type": "string"},
            update={
                "description": "With slope, the intercept too.",
                "enum": ["intercept", "slope"],
            },
            horizon=_number("For censored times, the risk's horizon.", exclusiveMinimum=0),
        ),
    },
)
_RISK_MODELS = {"logistic", "cox", "recalibrate"}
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


def model_of(definition: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a score's regression model, which is empty if it has none."""
    return dict(definition.get("logistic") or definition.get("cox", {}))


def terms_of(definition: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return what each column adds by itself to a defined score."""
    return dict(definition.get("points") or model_of(definition).get("coefficients", {}))


def predictors_of(definition: Mapping[str, Any]) -> list[str]:
    """Return the columns of a score's points or model; none for any other score."""
    terms = model_of(definition).get("terms", ())
    factors = (factor for term in terms for factor in (term, *term.get("times", ())))
    return [*terms_of(definition), *(factor["column"] for factor in factors)]


def variables_of(name: str, definition: Mapping[str, Any]) -> list[str]:
    """Return the columns that a score is read from."""
    if "recalibrate" in definition:
        return []
    return predictors_of(definition) or [definition.get("column", name)]


def probabilities_of(options: Mapping[str, Any]) -> frozenset[str]:
    """Return the scores that are predicted risks."""
    models = [name for name, given in definitions_of(options).items() if _RISK_MODELS & set(given)]
    return frozenset([*options["probabilities"], *models])


def plan_updates(step: Step) -> None:
    """Refuse to judge a recalibrated risk on another outcome than it was fitted to."""
    horizon = step.options.get("horizon")
    for source in step.inputs.values():
        for name, definition in source.options.get("scores", {}).items():
            update = definition.get("recalibrate") if isinstance(definition, dict) else None
            used = name in (step.options["scores"] or [name])
            if update and used and horizon is not None and update.get("horizon") != horizon:
                message = f"{name!r} is recalibrated for another time than this; give it"
                step.refuse(f"{message} horizon: {horizon:g} under 'recalibrate'", "horizon")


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
    kinds = [kind for kind in ("column", "points", *sorted(_RISK_MODELS)) if kind in given]
    if len(kinds) > 1:
        step.refuse(f"give only one of {listing(kinds)}", "scores", name)
    if "risk" not in given and not _RISK_MODELS & set(given):
        step.refuse("the key 'risk' is missing; write higher or lower", "scores", name)
    place = ("scores", name, *kinds[-1:])
    if model_of(given) and not predictors_of(given):
        step.refuse("a model needs 'coefficients' or 'terms'", *place)
    for column, bands in terms_of(given).items():
        if isinstance(bands, list) and (cause := _fault_in(bands)):
            step.refuse(cause, *place, *([] if "points" in given else ["coefficients"]), column)
    for at, term in enumerate(model_of(given).get("terms", ())):
        if cause := _fault_in_term(term):
            step.refuse(cause, *place, "terms", at)
    if update := given.get("recalibrate"):
        scores = definitions_of(step.options)
        risks = [n for n in probabilities_of(step.options) if variables_of(n, scores.get(n, {}))]
        if (old := update["score"]) not in risks:
            step.refuse(f"{old!r} is not a predicted risk; {suggest(old, risks)}", *place, "score")


def _fault_in_term(term: Mapping[str, Any]) -> str:
    knots, given = term.get("knots", []), term["coefficient"]
    if knots != sorted(set(knots)):
        return "the knots must rise"
    if (len(given) + 1 if isinstance(given, list) else 0) != len(knots):
        return "a spline has a list of coefficients, one fewer than its knots; other terms have one"
    for factor in (term, *term.get("times", ())):
        if "equals" in factor and len(set(factor) & {*_FACTOR, "knots"}) > 2:
            return "'equals' gives 0 or 1, and takes no transform"
    return ""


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
