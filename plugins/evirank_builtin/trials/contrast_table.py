"""From a sheet to one checked row per comparison, with those that a shared control implies."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from evirank import Context
from evirank.arrays import Bools, Floats, Ints, Labels
from evirank.wording import listing
from evirank_builtin.tables.labels import encode, is_in
from evirank_builtin.tables.numbers import is_number
from evirank_builtin.tables.printed_cells import split_cell
from evirank_builtin.tables.printed_intervals import from_printed
from evirank_builtin.tables.roles import Roles
from evirank_builtin.tables.rounding import last_places
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.derived import Derived
from evirank_builtin.trials.effect_measures import MEASURES
from evirank_builtin.trials.maths.multi_arm import control_variance
from evirank_builtin.trials.reshaping import IN_CELL, with_results_split
from evirank_builtin.trials.studies import Gaps, report_incomplete

ROLES = (("comparator_se",), ("n_treatment", "n_comparator"))
_LARGEST_SIZE_RATIO = 1.1  # Each comparison may lose a few participants of its own.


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
    context: Context,
    sheet: Sheet,
    roles: Roles,
    labels: Labels,
    values: dict[str, Floats],
    derived: Derived,
) -> PairTable:
    """Return the comparisons that have a result; `labels` are (2, rows)."""
    effect, variance = _effects(context, sheet, roles, values)
    studies = sheet.labels(roles["study"][0])
    if "p_value" in values:
        se = np.abs(effect) / -special.ndtri(values["p_value"] / 2)
        gaps = np.isnan(variance) & ~np.isnan(se)
        for at in np.flatnonzero(gaps & (se == 0)):
            sheet.refuse(
                at, roles["p_value"][0], "with no effect, a p-value gives no standard error"
            )
        derived.add(
            "se", "p-value", gaps, se, study=studies, treatment=labels[0], comparator=labels[1]
        )
        variance = np.where(gaps, se**2, variance)
    if "direction" in values:
        context.describe("Results on scales that run the other way were reversed.")
        effect = np.where(values["direction"] < 0, -effect, effect)
    for side, at in zip(*(labels == "").nonzero(), strict=True):
        role = ("treatment", "comparator")[side]
        sheet.refuse(at, roles[role][0], f"the {role} is missing; name it, or delete the row")
    for at in (labels[0] == labels[1]).nonzero()[0]:
        if labels[0, at]:
            sheet.refuse(at, "", f"{labels[0, at]!r} is compared with itself; name the arms apart")
    pairs = PairTable(np.arange(len(sheet)), studies, labels[0], labels[1], effect, variance)
    if (lacking := np.isnan(effect + variance)).any():
        given = [values[r] for r in values if r in ("effect", "estimate", "se", "variance")]
        partial = np.asarray(~np.isnan([*given, variance]).all(axis=0))
        report_incomplete(context, sheet, roles, Gaps(*pairs.where(lacking)[:4], partial[lacking]))
        pairs = pairs.where(~lacking)
    return without_faulty_studies(sheet, studies, pairs)


def without_faulty_studies(sheet: Sheet, studies: Labels, pairs: PairTable) -> PairTable:
    """Set aside the studies that have a fault, so that the others can be searched for more."""
    if not sheet.faults:
        return pairs
    faulty = studies[np.isin(sheet.rows, [row for row, _ in sheet.faults])]
    return pairs.where(~is_in(pairs.study, faulty))


def rounding(context: Context, sheet: Sheet, roles: Roles) -> Floats:
    """Return how far rounding may have moved each row's effect, on the analysis scale."""
    (column,) = roles.get("effect") or roles["estimate"]
    half = last_places(sheet, column, encode(sheet.labels(roles["study"][0]))[1]) / 2
    printed = "estimate" in roles or context.options.get("logged") is False
    if printed and MEASURES[context.options["measure"]].scale == "log":
        estimate = sheet.try_numbers(column)[0]
        return np.asarray(-np.log1p(-half / np.where(estimate > 0, estimate, np.nan)))
    return half


def _effects(
    context: Context, sheet: Sheet, roles: Roles, values: dict[str, Floats]
) -> tuple[Floats, Floats]:
    if "se" in values or "variance" in values:
        return values["effect"], values["se"] ** 2 if "se" in values else values["variance"]
    absent = np.full(len(sheet), np.nan)
    role = "estimate" if "estimate" in values else "effect"
    effect, se = from_printed(
        (values[role], values.get("lower", absent), values.get("upper", absent)),
        MEASURES[context.options["measure"]].scale if role == "estimate" else "identity",
        _levels(context, values.get("level", absent)),
        lambda at, message: sheet.refuse(at, roles[role][0], message),
    )
    if not np.isnan(se).all():
        context.describe("Standard errors were found from the widths of the reported intervals.")
    return effect, se**2


def _levels(context: Context, stated: Floats) -> Floats:
    """Return each row's level as a fraction."""
    fractions = np.where(stated > 1, stated / 100, stated)
    return np.where(np.isnan(stated), context.options["interval_level"], fractions)


def with_needed_p_values(sheet: Sheet, roles: Roles) -> tuple[Sheet, Roles]:
    """Ignore the p-value, which may be "<0.001", of a row that has a better guide to its SE."""
    better = [roles[role][0] for role in ("se", "variance", "lower") if role in roles]
    if "p_value" not in roles or not better:
        return sheet, roles
    (column,) = roles["p_value"]
    cells = np.where(sheet.filled(better[0]), "", sheet.cells(column).astype(object))
    name = f"{column}{IN_CELL}p-value"
    return sheet.with_columns({name: cells}), {**roles, "p_value": [name]}


def with_cells_split(context: Context, sheet: Sheet, roles: Roles) -> tuple[Sheet, Roles]:
    """Give the estimate and the limits in the cells of `result` a column each."""
    if "result" not in roles:
        return sheet, roles
    stated = sheet.numbers(roles["level"][0]) if "level" in roles else np.full(len(sheet), np.nan)
    levels = _levels(context, stated)

    def split(text: str, at: int) -> tuple[str, str, str]:
        return (text, "", "") if is_number(text) else split_cell(text, levels[at])

    return with_results_split(sheet, roles, ("estimate", "lower", "upper"), split)


def with_derived_pairs(
    context: Context, sheet: Sheet, pairs: PairTable, values: dict[str, Floats]
) -> PairTable:
    """Add the comparisons between the other arms, where the control arm's variance is known."""
    if not any(roles[0] in values for roles in ROLES):
        return pairs
    studies, study = encode(pairs.study)
    groups = np.split(study.argsort(kind="stable"), np.bincount(study).cumsum()[:-1])
    added, entries = [], []
    for at in (at for at in groups if len(at) > 1):
        own = pairs.where(at)
        ends = [{a, b} for a, b in zip(own.treatment, own.comparator, strict=True)]
        if len(set.union(*ends)) != len(at) + 1 or not (common := set.intersection(*ends)):
            continue
        (control,) = common
        shared, origin = _control_variance(sheet, own, control, values)
        if np.isnan(shared):
            continue
        against = own.comparator == control
        arm = np.where(against, own.treatment, own.comparator)
        effect = np.where(against, own.effect, -own.effect)
        a, b = np.array(list(combinations(range(len(at)), 2))).T
        variance = own.variance[a] + own.variance[b] - 2 * shared
        added.append((own.row[b], own.study[a], arm[a], arm[b], effect[a] - effect[b], variance))
        entries.append(f"{studies[study[at[0]]]} ({shared:.3g}, from {origin})")
    if entries:
        context.note(
            "multi_arm_completed",
            "Where a multi-arm study is given only against its control, the variance of the "
            f"control arm is the covariance of its contrasts: {listing(entries)}.",
        )
        context.describe(
            "Where a multi-arm study reported comparisons with its control only, their covariance "
            "was the variance of the control arm, as reported or as the arm sizes imply."
        )
    return PairTable._make(map(np.concatenate, zip(pairs, *added, strict=True)))


def _control_variance(
    sheet: Sheet, own: PairTable, control: str, values: dict[str, Floats]
) -> tuple[float, str]:
    """Return the control arm's variance, or NaN, and what it was taken from."""

    def column(role: str) -> Floats:
        return values[role][own.row] if role in values else np.full(len(own.row), np.nan)

    against = own.comparator == control
    stated = column("comparator_se")[against]
    if (stated := stated[~np.isnan(stated)]).size:
        if np.ptp(stated) > 0:
            sheet.refuse(own.row[0], "", f"its rows give {control!r} different standard errors")
        for at in np.flatnonzero(own.variance <= stated[0] ** 2):
            message = f"the standard error of the arm {control!r}, {stated[0]:g}, must be below"
            sheet.refuse(own.row[at], "", f"{message} that of each contrast with it; is it an SD?")
        return float(stated[0] ** 2), "its standard error"
    first, second = column("n_treatment"), column("n_comparator")
    n_arm, n_control = np.where(against, first, second), np.where(against, second, first)
    if n_control.max() > _LARGEST_SIZE_RATIO * n_control.min():
        sizes = listing(f"{size:g}" for size in np.unique(n_control))
        message = f"its rows give {control!r} the sizes {sizes}, so they share no one control arm"
        sheet.refuse(own.row[0], "", f"{message}; if they are separate trials, label them apart")
    return control_variance(own.variance, n_arm, n_control), "the arm sizes"
