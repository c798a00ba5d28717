"""Who was analysed: the flow of patients, and each cohort's size, case mix and gaps."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from evirank import Context, Measure
from evirank.cohorts import CohortSummary
from evirank.wording import listing
from evirank_builtin.scores.case_mix import CaseMix
from evirank_builtin.scores.quantities import TREAT_ALL
from evirank_builtin.scores.screening import is_withheld


def add_flow(
    context: Context, measure: Measure, summaries: Sequence[CohortSummary], case_mix: CaseMix
) -> None:
    """Store the counts of all cohorts together, and of each that may be shown."""
    used = [summary for summary in summaries if summary.performance]
    shown = [summary for summary in used if not is_withheld(measure, summary)]
    cohorts = [summary.cohort for summary in shown]
    for quantity, key in (("cohort_patients", "n"), ("cohort_events", "events")):
        context.add(quantity, study=cohorts, estimate=[s.case_mix.get(key, np.nan) for s in shown])
    for name in dict.fromkeys(n for source in context.inputs.values() for n in source.case_mix):
        known = case_mix.of(name, cohorts)
        means = [known.get(cohort, np.nan) for cohort in cohorts]
        context.add("cohort_mean", study=cohorts, estimate=means, covariate=name)
        if near := [s.cohort for s in shown if name in s.case_mix and s.cohort not in known]:
            context.note(
                "near_means_withheld",
                f"The mean {name} of {listing(near)} is withheld: the patients who have a value "
                "differ from an earlier step's by fewer than ten, whom subtraction would show.",
            )
    analysed = total_of(used, "n")
    stages = {"analysed": analysed, "events": total_of(used, "events")}
    if not all({"n", "events"} <= summary.case_mix.keys() for summary in used):
        context.note("sizes_unknown", "Some cohorts' patients or events were not published.")
    if all(summary.options is not None for summary in used):
        losses = {
            "no outcome": sum(summary.without_outcome for summary in summaries),
            "lacking a score": sum(summary.lost for summary in summaries),
            "in an excluded cohort": sum(
                s.case_mix.get("n", 0) for s in summaries if not s.performance
            ),
        }
        imputed = sum(summary.filled_in for summary in used)
        stages = {"read": analysed + sum(losses.values()), **losses, **stages, "imputed": imputed}
        lacking = [summary.lost + summary.filled_in for summary in shown]
        context.add("cohort_lacking", study=cohorts, estimate=lacking)
    context.add("patient_flow", stage=list(stages), estimate=list(stages.values()))
    context.describe(cohorts=len(used))


def total_of(summaries: Sequence[CohortSummary], key: str, score: str = "") -> float:
    """Add up the patients or events of the cohorts analysed, or of those that have a score."""
    if key == "events" and any(summary.withheld for summary in summaries):
        return np.nan  # Less the other cohorts', they would be the withheld ones'.
    return sum(
        summary.case_mix.get(key, np.nan)
        for summary in summaries
        if summary.performance and (not score or score in summary.performance.scores)
    )


def add_score_sizes(
    context: Context, summaries: Sequence[CohortSummary], scores: Mapping[str, Collection[str]]
) -> None:
    """Store the cohorts and patients in which each score was validated, given each one's."""
    for name in sorted(set[str]().union(*scores.values()) - {TREAT_ALL}):
        own = [summary for summary in summaries if name in scores[summary.cohort]]
        context.add("score_cohorts", treatment=[name], estimate=len(own))
        context.add("score_patients", treatment=[name], estimate=total_of(own, "n"))
