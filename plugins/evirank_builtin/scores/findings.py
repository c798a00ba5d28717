"""The cohorts' remarks as findings: one for each kind, naming every cohort."""

from collections.abc import Sequence

from evirank import Context
from evirank.cohorts import CohortSummary
from evirank.wording import count, listing

_NOTES = {
    "cohort_excluded": "Excluded {cohorts}",
    "values_withheld": "These cohorts count, but their own values are not shown",
    "no_outcome": "Patients with no outcome were left out",
    "development_cohort": "Scores were left out of the cohorts in which they were developed",
    "score_not_recorded": "Scores never recorded in a cohort are absent from it",
    "score_too_incomplete": "Scores missing for too many patients (the limit is max_missing) are "
    "absent from that cohort",
    "incomplete_rows": "So that scores are compared on the same patients, those who lack one "
    "were left out",
    "rows_imputed": "Patients who lack a score had it imputed",
    "one_score": "With one score, a cohort counts towards that score's own performance but "
    "towards no comparison",
    "draws_dropped": "Bootstrap draws in which a score had no value, as with one outcome class, "
    "were dropped for all scores",
    "variance_corrected": "These estimates have a variance of zero, as when nobody is "
    "reclassified, and were given that of half a patient moving each way",
    "predictor_unused": "These columns have too few values to help impute, and were not used",
    "below_chance": "These scores did worse than chance in the direction declared, which is "
    "never flipped",
    "nearly_identical_scores": "These scores rank patients almost identically. Their precise "
    "difference pulls a shared tau² down, and that tau² widens its own interval",
    "tied_by_chance": "With so few events some scores tie, and one of each tie was dropped from "
    "that cohort",
}
_WARNINGS = {
    "score_not_estimable": "These scores have no estimate, as when a risk is constant or "
    "separates the outcomes, and were left out of that cohort",
    "identical_scores": "Scores that a cohort cannot tell from others were dropped from it",
    "zero_variance": "These estimates have a variance of zero, as when a score is constant or "
    "perfect. Their comparisons look too precise, and they are left out wherever that score is "
    "pooled by itself",
    "risks_clipped": "Risks nearer to 0 or 1 than logit_clip were moved to it, and the result "
    "can depend heavily on that value",
    "scores_invented": "Scores that a whole cohort lacks were imputed from other cohorts. That "
    "invents direct evidence, merges groups and hides inconsistency",
    "scores_not_sent": "These scores are absent from a cohort because its site's spec did not ask "
    "for them",
    "not_imputed": "Imputation could not be used in some cohorts, which enter with their "
    "complete cases",
}
CODES = (*_NOTES, *_WARNINGS)
_LOSSES = ("cohort_excluded", "no_outcome", "incomplete_rows")
_SERIOUS_LOSS = 0.05
_MOST_CASES = 30


def report_remarks(context: Context, summaries: Sequence[CohortSummary]) -> None:
    """Record every remark. Cohorts with the same remark are named together, but no tiny one."""
    found: dict[str, dict[str, list[str]]] = {code: {} for code in CODES}
    for summary in (summary for summary in summaries if not summary.tiny):
        for code, text in summary.remarks:
            found[code].setdefault(text, []).append(summary.cohort)
    losses = _losses(summaries)
    for code, texts in found.items():
        if not texts:
            continue
        number = len({cohort for cohorts in texts.values() for cohort in cohorts})
        cohorts = f"{number:,} of {count(len(summaries), 'cohort')}"
        opening = (_NOTES | _WARNINGS)[code].format(cohorts=cohorts)
        cases = [f"{listing(names, _MOST_CASES)} ({text})" for text, names in texts.items()]
        if len(cases) > _MOST_CASES:
            cases[_MOST_CASES:] = [f"and {len(cases) - _MOST_CASES:,} more"]
        lost, total = losses.get(code, (0, 0))
        if lost and number > 1:
            opening += f", {lost:,.0f} of {count(total, 'patient')} in all"
        serious = code in _WARNINGS or lost > _SERIOUS_LOSS * total
        (context.warn if serious else context.note)(code, f"{opening}: {'; '.join(cases)}.")
    if tiny := sum(summary.tiny for summary in summaries):
        lost, total = losses["tiny"]
        (context.warn if lost > _SERIOUS_LOSS * total else context.note)(
            "tiny_cohorts",
            f"With under ten patients, {tiny:,} of {count(len(summaries), 'cohort')} cannot be "
            "named or compared. If there should be none so small, look for stray labels in the "
            "cohort's column.",
        )


def _losses(summaries: Sequence[CohortSummary]) -> dict[str, tuple[float, float]]:
    """Return, by cause, the patients who were left out and all patients."""
    lost = dict.fromkeys((*_LOSSES, "tiny"), 0.0)
    analysed = 0.0
    for summary in summaries:
        size = summary.case_mix.get("n", 0)
        if summary.performance:
            analysed += size
        else:
            lost["tiny" if summary.tiny else "cohort_excluded"] += size
        lost["incomplete_rows"] += summary.lost
        lost["no_outcome"] += summary.without_outcome
    total = analysed + sum(lost.values())
    return {code: (number, total) for code, number in lost.items()}
