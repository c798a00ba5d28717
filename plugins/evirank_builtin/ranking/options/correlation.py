"""The `correlation` option: how the benefits on several outcomes go together."""

import math
from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

from evirank import Step
from evirank.wording import listing
from evirank_builtin.options import Schema
from evirank_builtin.ranking.options.inputs import name_fault
from evirank_builtin.ranking.options.sweeps import size_of, sweep_schema, values_of

_ROUNDING = 1e-13
ESTIMATE = "estimate"
_STATED = (
    "between the outcomes' benefits, whichever direction is better on each: one number for all "
    "pairs, or [[outcome, outcome, number], ...]."
)
_MEANING = (
    f"The correlation {_STATED} `estimate` takes it from the trials. Left out, it is 0, or that "
    "of a multivariate fit."
)
_NUMBER = {"type": "number", "minimum": -1, "maximum": 1}

Pair = tuple[str, str]


def _schema(value: Schema) -> Schema:
    name = {"type": "string"}
    triple = {"type": "array", "prefixItems": [name, name, value]}
    return {key: rule for key, rule in value.items() if key != "items"} | {
        "type": ["number", "array", "object"] if "items" in value else ["number", "array"],
        "if": {"contains": {"type": "number"}},
        "then": {"items": value.get("items", triple)},
        "else": {"items": triple},
    }


def _or_estimate(schema: Schema) -> Schema:
    word = {"if": {"type": "string"}, "then": {"enum": [ESTIMATE]}}
    lists = {key: schema[key] for key in ("if", "then", "else")}
    return schema | word | {"type": [*schema["type"], "string"], "else": lists}


SWEPT_CORRELATION = _or_estimate(_schema(sweep_schema(_MEANING, minimum=-1, maximum=1)))
CORRELATION = _or_estimate(_schema({"description": _MEANING, **_NUMBER}))
WITHIN_CORRELATION = _schema(
    {"description": f"Within an arm, the correlation {_STATED}", **_NUMBER}
)


class Correlation(NamedTuple):
    """The values that one correlation takes, and the pairs of outcomes that have it."""

    label: str
    pairs: list[Pair]
    values: list[float]


def correlations_of(step: Step, option: str = "correlation") -> list[Correlation]:
    """Return the correlations that a planned step states."""
    given = step.options.get(option, [])
    if given == ESTIMATE:
        return []
    if not _by_pair(given):
        pairs = list(combinations(step.input_names, 2))
        return [Correlation("correlation", pairs, values_of(given))]
    meant = step.input_called
    return [
        Correlation(f"correlation_{a}_{b}", [(meant(a), meant(b))], values_of(r))
        for a, b, r in given
    ]


def matrix_of(
    names: Sequence[str], correlations: Sequence[Correlation], values: Sequence[float]
) -> list[list[float]]:
    """Return the matrix of some outcomes, at one value of each correlation."""
    stated = {
        frozenset(pair): value
        for correlation, value in zip(correlations, values, strict=True)
        for pair in correlation.pairs
    }
    return [[stated.get(frozenset((a, b)), float(a == b)) for b in names] for a in names]


def plan_correlations(step: Step, option: str = "correlation") -> int:
    """Refuse faulty entries, and return the number of combinations; 0 if any was refused."""
    if option not in step.options:
        return 1
    given = step.options[option]
    if len(step.input_names) == 1:
        step.refuse("a correlation needs two or more outcomes under 'of'", option)
        return 0
    if given == ESTIMATE:
        return 1
    if not _by_pair(given):
        return size_of(step, given, option)
    points = 1
    for at, entry in enumerate(given):
        if fault := _entry_fault(step, entry, given[:at]):
            step.refuse(fault, option, at)
        points *= 0 if fault else size_of(step, entry[2], option, at)
    return points


def refuse_impossible(step: Step, option: str = "correlation") -> None:
    """Refuse correlations that no outcomes can have together, naming the fewest that clash."""
    stated, short = correlations_of(step, option), step.input_names
    names = list(short)
    # Valid matrices form a convex set, so a grid is valid if its corners are.
    for corner in product(*(sorted({c.values[0], c.values[-1]}) for c in stated)):
        if _is_valid(matrix_of(names, stated, corner)):
            continue
        if stated[0].label == "correlation":
            others = len(names) - 1
            cause = f"{len(names)} outcomes cannot all correlate below -1/{others}"
        else:
            for name in short:
                fewer = [other for other in names if other != name]
                names = names if _is_valid(matrix_of(fewer, stated, corner)) else fewer
            cause = _clash([short[name] for name in names], matrix_of(names, stated, corner))
        step.refuse(f"the correlation matrix is not positive semi-definite: {cause}", option)
        return


def _by_pair(given: Any) -> bool:
    return isinstance(given, list) and all(isinstance(entry, list) for entry in given)


def _entry_fault(step: Step, entry: list[Any], earlier: list[list[Any]]) -> str:
    if len(entry) != 3:
        return "write [outcome, outcome, correlation]"
    a, b, _ = entry
    if fault := name_fault(step, a) or name_fault(step, b):
        return fault
    if len(pair := {step.input_called(a), step.input_called(b)}) == 1:
        return "name two different outcomes"
    if any(pair == set(map(step.input_called, other[:2])) for other in earlier):
        return f"the correlation of {a} and {b} is given twice; keep one"
    if any(f"{a}_{b}" == "_".join(other[:2]) for other in earlier):
        return f"two pairs would be labelled correlation_{a}_{b}; swap these two names"
    return ""


def _is_valid(matrix: list[list[float]]) -> bool:
    """Say whether a matrix is positive semi-definite, by symmetric elimination."""
    while matrix:
        (pivot, *top), *rest = matrix
        if (pivot := pivot + _ROUNDING) <= 0:
            return False
        matrix = [[v - r[0] * t / pivot for v, t in zip(r[1:], top, strict=True)] for r in rest]
    return True


def _clash(names: list[str], matrix: list[list[float]]) -> str:
    pairs = combinations(range(len(names)), 2)
    words = [f"{names[a]} with {names[b]} {matrix[a][b]:g}" for a, b in pairs]
    if len(names) > 3:
        return f"{listing(words, None)} cannot all hold; move some towards 0"
    _, first, second = matrix[0]
    middle, half = first * second, math.sqrt((1 - first**2) * (1 - second**2))
    return (
        f"given {listing(words[:2])}, {names[1]} with {names[2]} must lie between "
        f"{middle - half:z.6g} and {middle + half:z.6g}, not at {matrix[1][2]:g}"
    )
