"""Pairs of treatments: their estimates, their tests and their rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from evirank import Context, Evidence, Fit, StepRecord
from evirank.arrays import Bools, Floats, Ints, Labels, label_array
from evirank.formatting import format_p

ALPHA = 0.05


class Estimates(NamedTuple):
    """Differences on the analysis scale. `df` is infinite for a normal interval."""

    value: Floats
    se: Floats
    df: Floats

    @classmethod
    def of(cls, value: Floats, variance: Floats, df: Floats | float | None = None) -> Estimates:
        """Return estimates from their variances. Without `df` their intervals are normal."""
        return cls(value, np.sqrt(variance), np.full(value.shape, np.inf if df is None else df))

    @classmethod
    def unknown(cls, *shape: int) -> Estimates:
        """Return null estimates."""
        return cls.of(np.full(shape, np.nan), np.full(shape, np.nan))

    def at(self, index: Any) -> Estimates:
        """Return some of them."""
        return Estimates._make(column[index] for column in self)

    def put(self, index: Any, other: Estimates) -> None:
        """Overwrite some of them."""
        for column, values in zip(self, other, strict=True):
            column[index] = values


@dataclass(frozen=True, eq=False)
class Pairs:
    """`a` against `b`, as positions in the sorted `names`."""

    names: Labels
    a: Ints
    b: Ints

    @classmethod
    def oriented(cls, names: Sequence[str], reference: str, a: Ints, b: Ints) -> Pairs:
        """Take pairs with a < b, and turn round those that start with the reference."""
        labels = label_array(names)
        turn = (labels == reference)[a]
        return cls(labels, np.where(turn, b, a), np.where(turn, a, b))

    @classmethod
    def every(cls, names: Sequence[str], reference: str) -> Pairs:
        """Return each unordered pair once."""
        return cls.oriented(names, reference, *np.triu_indices(len(names), 1))

    def __len__(self) -> int:
        return len(self.a)

    def at(self, index: Any) -> Pairs:
        """Return some of the pairs."""
        return Pairs(self.names, self.a[index], self.b[index])

    def against(self, comparator: str) -> Bools:
        """Mark the pairs that have this comparator."""
        return np.asarray((self.names == comparator)[self.b])

    @property
    def columns(self) -> dict[str, Any]:
        """The columns that name the pairs in result rows."""
        return {"treatment": self.names[self.a], "comparator": self.names[self.b]}

    @property
    def texts(self) -> list[str]:
        """The pairs as a sentence names them."""
        return [f"{a} vs {b}" for a, b in zip(*self.columns.values(), strict=True)]

    def estimates(self, fit: Fit) -> Estimates:
        """Look the pairs up in a fit by name; null where it lacks a treatment."""
        position = {name: at for at, name in enumerate(fit.treatments)}
        moved = np.array([position.get(name, -1) for name in self.names])
        a, b = moved[self.a], moved[self.b]
        blank = np.where((a < 0) | (b < 0), np.nan, 0.0)
        df = np.broadcast_to(np.inf if fit.df is None else fit.df, fit.se.shape)
        return Estimates(fit.differences[a, b] + blank, fit.se[a, b] + blank, df[a, b] * 1.0)


class Comparisons(NamedTuple):
    """The pairs that are compared directly, and the studies' contrasts in their direction."""

    pairs: Pairs
    pair: Ints
    study: Ints
    effect: Floats
    variance: Floats

    @classmethod
    def of(cls, fit: Fit) -> Comparisons:
        """Group a fit's contrasts by pair."""
        evidence = evidence_in(fit)
        study, a, b, effect, variance = evidence.contrasts
        size = len(evidence.treatments)
        cells, pair = np.unique(a * size + b, return_inverse=True)
        pairs = Pairs.oriented(evidence.treatments, fit.reference, cells // size, cells % size)
        return cls(pairs, pair, study, np.where(pairs.a[pair] == a, effect, -effect), variance)

    @property
    def studies(self) -> Ints:
        """How many studies each pair has."""
        return np.bincount(self.pair)


def evidence_in(fit: Fit) -> Evidence:
    """Return the studies of a fit, for a plugin that requires the trait "evidence"."""
    if fit.evidence is None:
        raise TypeError("this fit has no study-level evidence")
    return fit.evidence


def add_pairs(
    context: Context, quantity: str, pairs: Pairs, estimates: Estimates, **labels: Any
) -> None:
    """Store estimates with their intervals, on the scale of the step's first input."""
    fit: Fit = next(iter(context.inputs.values()))
    df = np.where(np.isnan(estimates.value), np.nan, estimates.df)
    context.add_estimates(
        quantity,
        estimate=estimates.value,
        se=estimates.se,
        df=df if np.isfinite(df).any() else None,
        scale=fit.outcome.scale,
        **pairs.columns,
        **labels,
    )


def stored_limits(record: StepRecord, pairs: Pairs) -> dict[str, Any]:
    """Return a Bayesian fit's credible limits, as columns that override those of `add_pairs`."""
    if record.interval_kind != "credible":
        return {}
    rows = record.rows["effect"]
    known = dict(
        zip(zip(rows["treatment"], rows["comparator"], strict=True), rows.limits, strict=True)
    )
    wanted = zip(*pairs.columns.values(), strict=True)
    limits = np.array([known.get(pair, [np.nan] * 3) for pair in wanted])
    return {"lower": limits[:, 1], "upper": limits[:, 2], "p_value": None}


def p_text(value: float) -> str:
    """Return "p = 0.031" or "p < 0.001"."""
    text = format_p(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def p_values(estimates: Estimates) -> Floats:
    """Return two-sided p-values against no difference."""
    t = estimates.value / np.where(estimates.se > 0, estimates.se, np.nan)
    return np.asarray(2 * special.stdtr(estimates.df, -np.abs(t)))


def holm(p: Floats) -> Ints:
    """Return the tests that Holm's procedure rejects, the smallest p first. NaN is no test.

    References
    ----------
    Holm S (1979). Scandinavian Journal of Statistics 6, 65-70.
    """
    order = p.argsort(kind="stable")[: np.isfinite(p).sum()]
    passed = p[order] * np.arange(order.size, 0, -1) < ALPHA
    return order[np.logical_and.accumulate(passed)]
