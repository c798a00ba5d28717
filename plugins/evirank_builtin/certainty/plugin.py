"""What this family offers: descriptors, options and the meanings of its numbers."""

from collections.abc import Iterator

from evirank import Check, Need, hookimpl
from evirank_builtin.certainty import options, quantities


@hookimpl
def evirank_checks() -> Iterator[Check]:
    yield Check(
        name="certainty",
        summary="The certainty of each comparison, on CINeMA's six domains.",
        citation="Nikolakopoulou A, Higgins JPT, Papakonstantinou T, et al. (2020). CINeMA: an "
        "approach for assessing confidence in the results of a network meta-analysis. PLoS "
        "Medicine 17, e1003082.\n"
        "Brignardello-Petersen R, Florez ID, Izcovich A, et al. (2020). GRADE approach to drawing "
        "conclusions from a network meta-analysis using a minimally contextualised framework. "
        "BMJ 371, m3900.\n"
        "Santesso N, Glenton C, Dahm P, et al. (2020). GRADE guidelines 26: informative "
        "statements to communicate the findings of systematic reviews of interventions. Journal "
        "of Clinical Epidemiology 119, 126-135.",
        compute="evirank_builtin.certainty.rating:compute",
        quantities=quantities.CERTAINTY,
        order=5,
        requires={"direction"},
        needs={
            "split": Need(Check, "node_split", {"method": "back_calculation"}),
            "designs": Need(Check, "design_inconsistency"),
        },
        standard=options.needs_rating,
        plan=options.plan_certainty,
        options_schema=options.CERTAINTY_OPTIONS,
    )
