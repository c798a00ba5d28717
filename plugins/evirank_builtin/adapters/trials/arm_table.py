"""From a long or wide sheet to one checked row per arm."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evirank import Bools, Context, Floats, Ints, Labels, listing
from evirank_builtin.adapters.tables.labels import clean, encode
from evirank_builtin.adapters.tables.numbers import is_missing
from evirank_builtin.adapters.tables.roles import Roles
from evirank_builtin.adapters.tables.sheet import Sheet
from evirank_builtin.adapters.trials.assembly import report_incomplete
from evirank_builtin.adapters.trials.selection import is_in
from evirank_builtin.adapters.trials.values import read_values

_LARGEST_ARTIFICIAL_ARM = 1e-3


class ArmTable(NamedTuple):
    """Arms by label, with their place in the sheet."""

    row: Ints
    study: Labels
    treatment: Labels
    values: dict[str, Floats]

    def where(self, keep: Bools | Ints) -> ArmTable:
        """Keep some arms."""
        values = {role: column[keep] for role, column in self.values.items()}
        return ArmTable(self.row[keep], self.study[keep], self.treatment[keep], values)


def listed_arms(context: Context, sheet: Sheet, roles: Roles, typed: Labels) -> ArmTable:
    """Return every arm that the sheet lists. `typed` has the treatments, (arms per row, rows)."""
    numeric = {role: names for role, names in roles.items() if role not in ("study", "treatment")}
    studies = sheet.labels(roles["study"][0])
    real = np.ones(typed.shape, dtype=bool)
    if "n" in numeric:
        n = np.array([sheet.try_numbers(column)[0] for column in numeric["n"]])
        real = ~((n > 0) & (n <= _LARGEST_ARTIFICIAL_ARM))
    if not real.all():
        context.note(
            "artificial_arms",
            "Left out the arms of almost no participants, such as Stata's network setup adds, "
            f"in {listing(dict.fromkeys(studies[~real.all(axis=0)]), None)}.",
        )
    excluded = is_in(typed, map(clean, context.options["exclude_treatments"]))
    values = read_values(sheet, numeric, context.options["measure"], real & ~excluded)
    present = ~np.isnan(list(values.values())).all(axis=0)
    for slot, at in np.argwhere((typed == "") & present & real):
        message = "the arm has numbers but no treatment; name it, or delete a row of totals"
        sheet.refuse(at, roles["treatment"][slot], message)
    # A wide row pads its unused arms with blanks or with marks such as NA.
    marks = set(typed.flat) if context.options["arm_names"] else filter(is_missing, set(typed.flat))
    padding = is_in(typed, marks) & ~present
    padding &= ~padding.all(axis=0)
    row, slot = np.nonzero((real & ~padding & (typed != "")).T)
    flat = {role: column[slot, row] for role, column in values.items()}
    return ArmTable(row, studies[row], typed[slot, row], flat)


def with_results(context: Context, arms: ArmTable) -> ArmTable:
    """Keep the arms whose result is complete, and report the others."""
    complete = ~np.isnan(sum(arms.values.values(), np.zeros(len(arms.row))))
    lacking = arms.where(~complete)
    results = [column for role, column in lacking.values.items() if role not in ("n", "time")]
    partial = np.asarray(~np.isnan(results).all(axis=0))
    report_incomplete(context, lacking.study, lacking.treatment, partial, "arm")
    return arms.where(complete)


def in_usual_terms(context: Context, sheet: Sheet, arms: ArmTable) -> ArmTable:
    """Restate means with standard errors, or differences, in the roles that the formulas take."""
    values = arms.values
    if "difference" in values:
        return arms._replace(values=_from_differences(sheet, arms))
    if "percent" in values:
        context.describe("Percentages were turned into the nearest whole count.")
        values = {"events": np.round(values["n"] * values["percent"] / 100), "n": values["n"]}
    if "events" in values and "n" in values and context.options["swap_events"]:
        context.describe("The participants without the event were counted.")
        values = values | {"events": values["n"] - values["events"]}
    arms = arms._replace(values=values)
    if "mean" not in values or "se" not in values:
        return arms
    mean, se = values["mean"], values["se"]
    if "n" in values:
        context.describe("Where an arm has a standard error, its SD is that times √n.")
        sd = values.get("sd", np.full(len(mean), np.nan))
        sd = np.where(np.isnan(sd), se * np.sqrt(values["n"]), sd)
        return arms._replace(values={"mean": mean, "sd": sd, "n": values["n"]})
    if context.options["measure"] == "ROM":
        mean, se = np.log(mean), se / mean
    return arms._replace(values={"effect": mean, "se": se})


def _from_differences(sheet: Sheet, arms: ArmTable) -> dict[str, Floats]:
    """Split each difference's variance into the baseline arm's and its own."""
    difference, variance = arms.values["difference"], arms.values["se"] ** 2
    study, baseline = encode(arms.study)[1], np.isnan(difference)
    size, baselines = np.bincount(study)[study], np.bincount(study, baseline)[study]
    shared = np.bincount(study, np.where(baseline, variance, 0))[study]
    # With two arms only the sum of their variances matters.
    halves = np.bincount(study, np.where(baseline, 0, variance))[study] / 2
    shared = np.where(size == 2, halves, shared)
    usable = (baselines == 1) & (size > 1)
    own = np.where(baseline, shared, variance - shared)
    first = np.zeros(len(study), dtype=bool)
    first[np.unique(study, return_index=True)[1]] = True
    checks = {
        "exactly one arm of a study, its baseline, must have no difference; if these are the "
        "arms' own estimates, give them the role 'effect'": (
            first & ~usable & (baselines < size) & (size > 1)
        ),
        "with three or more arms the baseline needs the standard error of its own arm, as the "
        "differences are not independent": usable & baseline & (size > 2) & np.isnan(shared),
        "the standard error of a difference must exceed that of the baseline arm": (
            usable & (own <= 0)
        ),
    }
    for cause, failing in checks.items():
        for at in np.flatnonzero(failing):
            sheet.refuse(arms.row[at], "", cause)
    effect = np.where(usable, np.where(baseline, 0.0, difference), np.nan)
    return {"effect": effect, "se": np.sqrt(np.where(own > 0, own, np.nan))}
