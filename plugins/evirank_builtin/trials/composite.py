"""Several scales on the same patients: each is read as a study, and then they are averaged."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from evirank import Arms, Context, DataError, Evidence, Fault
from evirank.arrays import Floats, Ints, label_array
from evirank.wording import listing
from evirank_builtin.engine.maths.network import is_singular
from evirank_builtin.tables.labels import encode
from evirank_builtin.tables.roles import Roles
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.derived import describe
from evirank_builtin.trials.maths.multi_arm import composite

_PART = "study and scale "  # No header ends in a space.
_CITATION = (
    "Borenstein M, Hedges LV, Higgins JPT, Rothstein HR (2009). Introduction to Meta-Analysis, "
    "chapter 24. Wiley."
)


def by_scale(context: Context, sheet: Sheet, roles: Roles) -> tuple[Sheet, Roles, dict[str, str]]:
    """Label a study's scales apart, if it has several. Also return the study of each such part."""
    if "composite" not in context.options:
        return sheet, roles, {}
    studies = sheet.labels(roles["study"][0])
    rows = list(zip(studies, sheet.labels(context.options["composite"]["column"]), strict=True))
    one = dict(rows)
    several = {study for study, scale in rows if scale != one[study]}
    parts = label_array(
        f"{study} [{scale}]" if study in several else study for study, scale in rows
    )
    owners = {part: study for part, study in zip(parts, studies, strict=True) if part != study}
    return sheet.with_columns({_PART: parts}), {**roles, "study": [_PART]}, owners


def averaged(context: Context, evidence: Evidence, owners: Mapping[str, str]) -> Evidence:
    """Replace the parts of each study by their mean."""
    correlation, names = (
        context.options["composite"]["correlation"],
        label_array(evidence.treatments),
    )
    labels = [owners.get(part, part) for part in evidence.studies]
    parts: dict[str, list[tuple[Ints, Floats, Floats]]] = {study: [] for study in labels}
    for at, arms, y, v in (
        study for block in evidence.blocks for study in zip(*block, strict=True)
    ):
        parts[labels[at]].append((arms, y, v))
    studies = {}
    for study, own in parts.items():
        if len({tuple(arms) for arms, _, _ in own}) > 1:
            message = f"the scales of {study!r} have results for different arms; leave one out"
            raise DataError(Fault(evidence.source, f"{message} with 'filter'"))
        arms, y, v = map(np.array, zip(*own, strict=True))
        effects, covariance = composite(y, v, correlation)
        if is_singular(covariance[None])[0]:
            message = f"the scales of {study!r} weigh its arms too differently to be averaged"
            raise DataError(Fault(evidence.source, f"{message}; keep one with 'filter'"))
        studies[study] = (names[arms[0]], effects, covariance)
    several = [study for study, own in parts.items() if len(own) > 1]
    if several:
        context.note("scales_averaged", f"Averaged the scales of {listing(several)}.")
        describe(
            context,
            "Where a study measured the same patients on several scales, its effects were "
            f"averaged, assuming a correlation of {correlation:g} between the scales.",
            _CITATION,
        )
    whole = Evidence.of_studies(studies, evidence.outcome)
    if evidence.arms is None or "n" not in evidence.arms.values:
        return whole
    table = evidence.arms
    owner = encode(label_array(labels))[1][table.study]
    cells, place = np.unique(owner * len(names) + table.treatment, return_inverse=True)
    largest = {r: np.zeros(len(cells)) for r in ("n", "actual_n", "crossover") if r in table.values}
    for role, column in largest.items():
        np.maximum.at(column, place, table.values[role])
    return replace(whole, arms=Arms(cells // len(names), cells % len(names), largest))
