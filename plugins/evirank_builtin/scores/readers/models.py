"""Scores that the spec defines: points and regression models, which are data and never code."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from evirank.arrays import Floats
from evirank.cohorts import Defined
from evirank.wording import listing
from evirank_builtin.scores.options.definitions import model_of, terms_of
from evirank_builtin.scores.readers.variables import (
    key_of,
    levels_of,
    numbers_of,
    recoded,
    refuse_rows,
)
from evirank_builtin.tables.sheet import Sheet

_BOUNDS = {"min": np.greater_equal, "above": np.greater, "max": np.less_equal, "below": np.less}


def defined_score(sheet: Sheet, name: str, definition: Mapping[str, Any]) -> Defined:
    """Read the factors of a score, which is missing wherever one of its variables is."""
    terms = terms_of(definition)
    factors = [(column, _points(sheet, name, column, terms[column])) for column in sorted(terms)]
    starts = list(range(len(factors)))
    for term in model_of(definition).get("terms", ()):
        starts.append(len(factors))
        factors.append((term["column"], _term(sheet, name, term)))
        factors += [
            (other["column"], _factor(sheet, name, other)) for other in term.get("times", ())
        ]
    columns, values = zip(*factors, strict=True)
    return Defined(columns, np.array(values).T, partial(_combined, definition, starts))


def _combined(definition: Mapping[str, Any], starts: Sequence[int], factors: Floats) -> Floats:
    if len(starts) < factors.shape[1]:
        factors = np.multiply.reduceat(factors, starts, axis=1)
    total: Floats = factors.sum(axis=1).round(10)  # Sums such as 0.1 + 0.2 and 0.3 must tie.
    if model := definition.get("logistic"):
        return np.asarray(special.expit(model["intercept"] + total))
    if model := definition.get("cox"):
        hazard = -np.log(model["baseline_survival"]) * np.exp(total - model.get("mean_lp", 0))
        return np.asarray(-np.expm1(-hazard))
    return total


def _points(sheet: Sheet, name: str, column: str, term: Any) -> Floats:
    if isinstance(term, Mapping):
        cause = f"is not a category of the score {name!r}, which has {listing(map(repr, term))}"
        return recoded(sheet, column, {key_of(key): term[key] for key in term}, cause)
    values = numbers_of(sheet, column)
    if not isinstance(term, list):
        return values * float(term)
    points = np.full(values.size, np.nan)
    for band in term:
        inside = [test(values, band[key]) for key, test in _BOUNDS.items() if key in band]
        points[np.all(inside, axis=0)] = band["points"]
    outside = np.isnan(points) & ~np.isnan(values)
    refuse_rows(sheet, column, values, outside, f"is in no band of the score {name!r}")
    return points


def _term(sheet: Sheet, name: str, term: Mapping[str, Any]) -> Floats:
    values = _factor(sheet, name, term)
    if "knots" in term:
        return np.asarray(_spline_basis(values, term["knots"]) @ term["coefficient"])
    return values * float(term["coefficient"])


def _factor(sheet: Sheet, name: str, factor: Mapping[str, Any]) -> Floats:
    column = factor["column"]
    if "equals" in factor:
        return 1 - levels_of(sheet, column, [factor["equals"]], others=1)
    read = numbers_of(sheet, column)
    values = read.clip(factor.get("at_least", -np.inf), factor.get("at_most", np.inf))
    values = (values - factor.get("centre", 0)) / factor.get("divide", 1)
    with np.errstate(all="ignore"):
        values = (np.log(values) if factor.get("log") else values) ** factor.get("power", 1)
    undefined = ~np.isfinite(values) & ~np.isnan(read)
    refuse_rows(sheet, column, read, undefined, f"has no such log or power as {name!r} takes")
    return np.asarray(np.where(undefined, np.nan, values) - factor.get("minus", 0))


def _spline_basis(values: Floats, knots: Sequence[float]) -> Floats:
    """Return x and the restricted cubic terms, scaled as by Harrell's rms and Stata's mkspline."""
    t = np.array(knots, dtype=np.float64)
    cubes = (values[:, None] - t).clip(0) ** 3
    tails = cubes[:, [-1]] * (t[-2] - t[:-2]) - cubes[:, [-2]] * (t[-1] - t[:-2])
    return np.column_stack([values, (cubes[:, :-2] + tails / (t[-1] - t[-2])) / np.ptp(t) ** 2])
