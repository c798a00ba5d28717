"""From a sheet to one checked row per comparison."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evirank import Bools, Context, Floats, Ints, Labels
from evirank_builtin.adapters.tables.intervals import from_printed
from evirank_builtin.adapters.tables.labels import encode
from evirank_builtin.adapters.tables.roles import Roles
from evirank_builtin.adapters.tables.sheet import Sheet
from evirank_builtin.adapters.trials.assembly import report_incomplete
from evirank_builtin.adapters.trials.selection import is_in
from evirank_builtin.declarations.effect_measures import MEASURES


class PairTable(NamedTuple):
    """Comparisons by label, on the analysis scale, with their place in the sheet."""

    row: Ints
    study: Labels
    treatment: Labels
    comparator: Labels
    effect: Floats
    variance: Floats

    def where(self, keep: Bools | Ints) -> PairTable:
        """Keep some comparisons."""
        return PairTable._make(column[keep] for column in self)


def pair_table(
    context: Context, sheet: Sheet, roles: Roles, labels: Labels, values: dict[str, Floats]
) -> PairTable:
    """Return the comparisons that have a result; `labels` are (2, rows)."""
    effect, variance = _effects(context, sheet, roles, values)
    for side, at in np.argwhere(labels == ""):
        role = ("treatment", "comparator")[side]
        sheet.refuse(at, roles[role][0], f"the {role} is missing; name it, or delete the row")
    for at in np.flatnonzero((labels[0] == labels[1]) & (labels[0] != "")):
        sheet.refuse(at, "", f"{labels[0, at]!r} is compared with itself; name the arms apart")
    studies = sheet.labels(roles["study"][0])
    pairs = PairTable(np.arange(len(sheet)), studies, labels[0], labels[1], effect, variance)
    left = pairs.where(lacking := np.isnan(effect + variance))
    names = left.treatment + " vs " + left.comparator
    given = [values[role] for role in values if role in ("effect", "estimate", "se", "variance")]
    partial = np.asarray(~np.isnan([*given, variance]).all(axis=0))
    report_incomplete(context, left.study, names, partial[lacking], "comparison")
    return without_faulty_studies(sheet, studies, pairs.where(~lacking))


def without_faulty_studies(sheet: Sheet, studies: Labels, pairs: PairTable) -> PairTable:
    """Set aside the studies that have a fault, so that the others can be searched for more."""
    faulty = studies[np.isin(sheet.rows, [row for row, _ in sheet.faults])]
    return pairs.where(~is_in(pairs.study, faulty)) if faulty.size else pairs


def rounding(context: Context, sheet: Sheet, roles: Roles) -> Floats:
    """Return how far rounding may have moved each row's effect, on the analysis scale."""
    (column,) = roles.get("effect") or roles["estimate"]
    half = sheet.last_places(column, encode(sheet.labels(roles["study"][0]))[1]) / 2
    printed = "estimate" in roles or context.options.get("logged") is False
    if printed and MEASURES[context.options["measure"]].scale == "log":
        estimate = sheet.try_numbers(column)[0]
        return np.asarray(-np.log1p(-half / np.where(estimate > 0, estimate, np.nan)))
    return half


def _effects(
    context: Context, sheet: Sheet, roles: Roles, values: dict[str, Floats]
) -> tuple[Floats, Floats]:
    if "lower" not in values:
        return values["effect"], values["se"] ** 2 if "se" in values else values["variance"]
    role = "estimate" if "estimate" in values else "effect"
    effect, se = from_printed(
        (values[role], values["lower"], values["upper"]),
        MEASURES[context.options["measure"]].scale if role == "estimate" else "identity",
        context.options["interval_level"],
        lambda at, message: sheet.refuse(at, roles[role][0], message),
    )
    return effect, se**2
