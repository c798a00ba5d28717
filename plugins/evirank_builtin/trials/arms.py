"""The `arms` reader."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from evirank import Arms, Block, Context, Evidence
from evirank.arrays import label_array
from evirank_builtin.tables.labels import encode
from evirank_builtin.tables.roles import Roles, offers, read_sheet, resolve
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.arm_table import (
    ArmTable,
    in_usual_terms,
    listed_arms,
    with_named_arms,
    with_results,
    without_restated_arms,
)
from evirank_builtin.trials.covariates import study_columns
from evirank_builtin.trials.doses import at_dose
from evirank_builtin.trials.effect_measures import arm_roles, outcome_of
from evirank_builtin.trials.likely_slips import (
    doubt_fractions,
    doubt_labels,
    doubt_smds,
    doubt_spreads,
)
from evirank_builtin.trials.maths import effect_sizes as sizes
from evirank_builtin.trials.repeated_arms import merge_repeated, refuse_repeated_patients
from evirank_builtin.trials.risk_of_bias import add_ratings
from evirank_builtin.trials.selection import is_in, name_treatments, select_rows
from evirank_builtin.trials.studies import (
    batches,
    refuse_beyond_limits,
    refuse_singular,
    report_emptied,
    report_lost,
    report_single_arms,
    report_studies_left_out,
)

_FORMULAS: dict[str, Callable[..., sizes.Effects]] = {
    "OR": sizes.log_odds,
    "RR": sizes.log_risks,
    "RD": sizes.risks,
    "MD": sizes.means,
    "ROM": sizes.log_means,
    "IRR": sizes.log_rates,
    "IRD": sizes.rates,
    "hedges": sizes.hedges,
    "cohen": sizes.cohen,
    "revman": sizes.revman_g,
}
_SMD_NAMES = {
    "revman": "Hedges' g by RevMan's formulas",
    "hedges": "Hedges' g",
    "cohen": "Cohen's d, with no small-sample correction",
}


def read(context: Context) -> Evidence:
    """Read arms, and compute each study's effects and covariance."""
    whole, named = with_named_arms(context, read_sheet(context))
    value_roles = min(
        arm_roles(context.options["measure"], context.options["columns"]),
        key=lambda roles: sum(not offers(context, whole, role) for role in roles),
    )
    labels = ["study"] if named else ["study", "treatment"]
    roles = {"treatment": named, **resolve(context, whole, [*labels, *value_roles])}
    sheet, study_column = select_rows(context, whole, roles), roles["study"][0]
    arms = _selected_arms(context, whole, sheet, roles)
    doses = {}
    if "dose" in context.options["columns"]:
        dose = sheet.numbers(column := resolve(context, sheet, ["dose"])["dose"][0])[arms.row]
        for at in arms.row[dose < 0]:
            sheet.refuse(at, column, "a dose must not be negative")
        arms = arms._replace(treatment=label_array(map(at_dose, arms.treatment, dose)))
        doses = {
            (s, t): d for s, t, d in zip(arms.study, arms.treatment, dose, strict=True) if d >= 0
        }
    offered = arms.treatment
    arms = with_results(context, arms)
    sizes = np.bincount(arms.row, arms.values["n"], len(sheet)) if "n" in arms.values else None
    arms = merge_repeated(context, sheet, arms)
    sheet.raise_faults()
    study = encode(arms.study)[1]
    alone = np.bincount(study)[study] == 1
    report_single_arms(context, arms.study[alone])
    arms = arms.where(~alone)
    report_lost(context, sheet.source, offered, arms.treatment)
    refuse_beyond_limits(sheet, arms.study, arms.treatment)
    evidence = _evidence(context, arms, sheet, study_column)
    report_studies_left_out(context, sheet.labels(study_column), evidence)
    doubt_labels(context, sheet.labels(study_column), evidence)
    evidence = replace(
        evidence,
        ratings=add_ratings(context, sheet, study_column, evidence.studies),
        arm_attributes={"dose": doses} if "dose" in context.options["columns"] else {},
        **study_columns(sheet, study_column, sizes),
    )
    # Arms that were worked out from differences are not arms as reported.
    return replace(evidence, arms=None) if "difference" in roles else evidence


def _selected_arms(context: Context, whole: Sheet, sheet: Sheet, roles: Roles) -> ArmTable:
    """Return the arms that the spec keeps, under their new names."""
    typed = np.array([sheet.labels(column) for column in roles["treatment"]])
    everywhere = (label for column in roles["treatment"] for label in whole.labels(column))
    studies = sheet.labels(roles["study"][0])
    names = name_treatments(context, sheet, typed, everywhere, studies)
    arms = listed_arms(context, sheet, roles, typed)
    doubt_fractions(context, arms)
    refuse_repeated_patients(sheet, roles, arms)
    if len(typed) > 1:
        arms = without_restated_arms(context, sheet, arms)
    arms = in_usual_terms(context, sheet, arms)
    kept = arms.where(is_in(arms.treatment, names))
    report_emptied(context, arms.study, kept.study)
    return kept._replace(treatment=label_array(map(names.__getitem__, kept.treatment)))


def _evidence(context: Context, arms: ArmTable, sheet: Sheet, study_column: str) -> Evidence:
    options, measure = context.options, context.options["measure"]
    (studies, study), (treatments, treatment) = (
        encode(arms.study),
        encode(arms.treatment, sort=True),
    )
    if "effect" in arms.values:
        formula: Callable[..., sizes.Effects] = sizes.given
    elif measure == "SMD":
        formula = _FORMULAS[options["smd"]]
        context.describe(
            f"The SMD is {_SMD_NAMES[options['smd']]}, on the SD pooled over all arms."
        )
    else:
        formula = _FORMULAS[measure]
        if measure == "RR" and options["zero_cells"] == "revman":
            formula = partial(sizes.log_risks, cells=2)
        doubt_spreads(context, arms)
    blocks, corrected, empty = [], np.zeros(len(studies), bool), np.zeros(len(studies), bool)
    for at in batches(study, treatment):
        values = {role: column[at] for role, column in arms.values.items()}
        blocks.append(block := Block(study[at[:, 0]], treatment[at], *formula(**values)))
        if "events" in values:
            corrected[block.study] = sizes.has_zero_cell(values["events"], values.get("n", np.inf))
            if measure in ("OR", "RR", "IRR"):
                empty[block.study] = sizes.is_double_zero(values["events"], values.get("n", np.inf))
        if measure == "SMD" and "sd" in values:
            doubt_smds(context, arms.study[at[:, 0]], block.effects)
        refuse_singular(sheet, block, arms.row[at[:, 0]], treatments)
    sheet.raise_faults()
    double_zero = frozenset(label_array(studies)[empty])
    dropping = measure != "IRR" and options["double_zero"] == "drop"
    return Evidence(
        treatments=treatments,
        studies=studies,
        blocks=tuple(blocks),
        outcome=outcome_of(measure, options["better"]),
        source=sheet.source,
        arms=Arms(study, treatment, arms.values),
        corrected=frozenset(label_array(studies)[corrected]),
        double_zero=double_zero,
        uninformative=double_zero if dropping else frozenset(),
    )
