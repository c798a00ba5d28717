"""What this family offers: descriptors, options and the meanings of its numbers."""

import math
from collections.abc import Iterator

from evirank import Check, Figure, Step, hookimpl, options_schema
from evirank_builtin.options import choice
from evirank_builtin.robustness.choices import MOST_ANALYSES, changes_at, combinations_of, refusal
from evirank_builtin.robustness.quantities import (
    INFLUENCE,
    MULTIVERSE,
    SENSITIVITY,
    SMALL_STUDY_EFFECTS,
    SUBGROUPS,
)

MOST_SUBGROUPS = 50


@hookimpl
def evirank_checks() -> Iterator[Check]:
    yield Check(
        name="influence",
        summary="How far the effects and the ranking move when each study is left out.",
        citation="Viechtbauer W, Cheung MWL (2010). Outlier and influence diagnostics for "
        "meta-analysis. Research Synthesis Methods 1, 112-125.",
        compute="evirank_builtin.robustness.influence:compute",
        quantities=INFLUENCE,
        requires={"evidence"},
        standard=True,
        options_schema=options_schema(
            tau2=choice(
                "Whether tau² is estimated afresh without each study, or kept.", "refit", "hold"
            )
        ),
    )
    yield Check(
        name="small_study_effects",
        summary="The comparison-adjusted funnel, and Egger's test of its asymmetry.",
        citation="Chaimani A, Salanti G (2012). Using network meta-analysis to evaluate the "
        "existence of small-study effects in a network of interventions. Research "
        "Synthesis Methods 3, 161-176.\n"
        "Egger M, Davey Smith G, Schneider M, Minder C (1997). Bias in meta-analysis "
        "detected by a simple, graphical test. BMJ 315, 629-634.",
        compute="evirank_builtin.robustness.small_study_effects:compute",
        quantities=SMALL_STUDY_EFFECTS,
        order=50,
        requires={"evidence", "linear"},
        options_schema=options_schema(
            order={
                "description": "Every treatment, from the one that small studies are most likely "
                "to flatter (often the newest) to the least. With two it may be left out.",
                "type": "array",
                "items": {"type": ["string", "integer"]},
                "minItems": 2,
                "uniqueItems": True,
            }
        ),
    )
    yield Check(
        name="subgroups",
        summary="The analysis within each subgroup of studies, with tests of the differences.",
        citation="Borenstein M, Higgins JPT (2013). Meta-analysis and subgroups. "
        "Prevention Science 14, 134-143.",
        compute="evirank_builtin.robustness.subgroups:compute",
        quantities=SUBGROUPS,
        requires={"evidence"},
        plan=_plan_subgroups,
        options_schema=options_schema(
            ["by"],
            by={
                "description": f"The study column that makes at most {MOST_SUBGROUPS} subgroups.",
                "type": "string",
            },
            cuts={
                "description": "Where to divide a numeric column, in rising order. A value equal "
                "to a cut goes above it.",
                "type": "array",
                "items": {"type": "number"},
                "maxItems": MOST_SUBGROUPS - 1,
                "default": [],
            },
            tau2=choice(
                "Whether each subgroup estimates its own tau², or keeps the fit's.", "refit", "hold"
            ),
        ),
    )
    yield Check(
        name="sensitivity",
        summary="Fits of one outcome side by side, with their changes from the first.",
        citation="Deeks JJ, Higgins JPT, Altman DG (2019). Analysing data and undertaking "
        "meta-analyses. In: Cochrane Handbook for Systematic Reviews of Interventions, 2nd "
        "edition, 241-284. Wiley.",
        compute="evirank_builtin.robustness.sensitivity:compute",
        quantities=SENSITIVITY,
        report="evirank_builtin.robustness.report:sensitivity",
        compares_variants=True,
        outcomes_together=False,
        min_inputs=2,
        max_inputs=None,
    )
    yield Check(
        name="multiverse",
        summary="How the effects and the ranking move over every combination of some choices.",
        citation="Steegen S, Tuerlinckx F, Gelman A, Vanpaemel W (2016). Increasing transparency "
        "through a multiverse analysis. Perspectives on Psychological Science 11, 702-712.",
        compute="evirank_builtin.robustness.multiverse:compute",
        quantities=MULTIVERSE,
        report="evirank_builtin.robustness.report:multiverse",
        requires={"direction", "network"},
        plan=_plan_multiverse,
        options_schema=options_schema(
            ["choices"],
            choices={
                "description": "Options of the fit or of its data, each with a list of values to "
                "try. `null` leaves one as it is.",
                "type": "object",
                "minProperties": 1,
                "additionalProperties": {"type": "array", "minItems": 1, "uniqueItems": True},
            },
        ),
    )


@hookimpl
def evirank_figures() -> Iterator[Figure]:
    yield Figure(
        name="subgroups",
        summary="Each treatment against the reference within each subgroup.",
        compute="evirank_builtin.robustness.figures:subgroups",
        quantities={"subgroup_effect"},
        section="checks",
        order=70,
    )
    yield Figure(
        name="sensitivity",
        summary="Each treatment against the reference under each analysis.",
        compute="evirank_builtin.robustness.figures:sensitivity",
        quantities={"sensitivity_effect"},
        section="checks",
        order=73,
    )
    yield Figure(
        name="multiverse",
        summary="How far each effect and rank moves over a multiverse, and who leads.",
        compute="evirank_builtin.robustness.figures:multiverse",
        quantities={"effect_range", "rank_range", "share_first"},
        section="checks",
        order=74,
    )
    yield Figure(
        name="funnel",
        summary="The comparison-adjusted funnel plot.",
        compute="evirank_builtin.robustness.figures:funnel",
        quantities={"funnel"},
        section="checks",
        order=76,
    )


def _plan_subgroups(step: Step) -> None:
    if (cuts := step.options["cuts"]) != sorted(set(cuts)):
        step.refuse("each cut must be greater than the one before it", "cuts")


def _plan_multiverse(step: Step) -> None:
    choices = step.options["choices"]
    if (total := math.prod(map(len, choices.values()))) > MOST_ANALYSES:
        message = f"these make {total:,} analyses, and the limit is {MOST_ANALYSES:,}; list fewer"
        step.refuse(message, "choices")
        return
    for column, (option, values) in enumerate(choices.items()):
        if option in ("better", "of"):
            message = "this would change the question, not the analysis; try it under variants"
            step.refuse(message, "choices", option)
            continue
        for at, value in enumerate(values):
            # A value may clash with the fit's own options, and yet suit another choice.
            others = (changes_at(step, c) for c in combinations_of(step) if c[column] == at)
            fault = "" if value is None else refusal(step, {option: value})
            if fault and all(refusal(step, changes) for changes in others):
                step.refuse(fault, "choices", option, at)
