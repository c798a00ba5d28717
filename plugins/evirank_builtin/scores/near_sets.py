"""Two steps of a run whose patients differ by so few that subtracting their rows shows them."""

from collections.abc import Sequence

from evirank import Context
from evirank.cohorts import CohortSummary, Endpoint
from evirank.wording import listing
from evirank_builtin.scores.complete_cases import LEAST_PATIENTS


def warn_of_near_sets(
    context: Context, endpoint: Endpoint, summaries: Sequence[CohortSummary]
) -> None:
    """Compare a step's patients with those of the earlier steps of the same data and outcome."""
    own = {s.cohort: s.lost_rows for s in summaries if s.performance}
    near: dict[str, None] = {}
    for source in (source for source in context.inputs.values() if source.fetch):
        for (step, outcome), earlier in source.left_out.items():
            shared = own.keys() & earlier.keys() if outcome == endpoint else ()
            if any(0 < len(own[name] ^ earlier[name]) < LEAST_PATIENTS for name in shared):
                near[step] = None
        source.left_out[context.step.name, endpoint] = own
    if near:
        context.warn(
            "patients_subtractable",
            f"In some cohorts this step's patients differ from those of {listing(near)} by fewer "
            "than ten, whose values could be worked out by subtraction. Before sharing results, "
            "give these steps complete_in: declared and one number under impute.",
        )
