"""Who was analysed: the flow of patients, and each cohort's size, case mix and gaps."""

from collections.abc import Sequence

import numpy as np

from evirank import Context, Measure
from evirank.cohorts import CohortSummary
from evirank_builtin.scores.screening import is_withheld


def add_flow(context: Context, measure: Measure, summaries: Sequence[CohortSummary]) -> None:
    """Store the counts of all cohorts together, and of each that may be shown."""
    used = [summary for summary in summaries if summary.performance]
    shown = [summary for summary in used if not is_withheld(measure, summary)]
    cohorts = [summary.cohort for summary in shown]
    for quantity, key in (("cohort_patients", "n"), ("cohort_events", "events")):
        context.add(quantity, study=cohorts, estimate=[s.case_mix.get(key, np.nan) for s in shown])
    for name in dict.fromkeys(n for source in context.inputs.values() for n in source.case_mix):
        means = [summary.case_mix.get(name, np.nan) for summary in shown]
        context.add("cohort_mean", study=cohorts, estimate=means, covariate=name)
    analysed = sum(summary.case_mix.get("n", np.nan) for summary in used)
    stages = {"analysed": analysed, "events": sum(s.case_mix.get("events", np.nan) for s in used)}
    if np.isnan(list(stages.values())).any():
        context.note("sizes_unknown", "Some cohorts' patients or events were not published.")
    if any(summary.withheld for summary in used):
        stages["events"] = np.nan  # Less the other cohorts', they would be the withheld ones'.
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
