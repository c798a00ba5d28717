"""What a site keeps back of its summaries, by the rules of the store. No value is altered."""

from collections.abc import Sequence
from dataclasses import replace

from evirank import Context
from evirank.cohorts import CohortSummary, Remark
from evirank.wording import listing
from evirank_builtin.scores.near_sets import NearSets
from evirank_builtin.scores.pooling.rubins_rules import merged_imputations
from evirank_builtin.scores.screening import part_of
from evirank_builtin.scores.small_bands import NOT_SENT, Hidden, SmallBands
from evirank_builtin.scores.tasks import Analysis, CohortTask
from evirank_builtin.scores.validation.calibration_curves import band_edges, joined_bands

Summaries = Sequence[Sequence[CohortSummary]]
_MOST_NAMED = 30
_NEAR = Remark("cohort_excluded", "too few events apart from another step's for its site to send")


def without_subtractable(
    context: Context, analyses: Sequence[Analysis], jobs: Sequence[CohortTask], kept: Summaries
) -> list[list[CohortSummary]]:
    """Return each analysis's summaries, less what subtraction would trace to a few patients."""
    merged = [[_merged(summary) for summary in own] for own in kept]
    sets = NearSets(context, jobs)
    near = sets.near(merged[0]) | sets.near([s for s in kept[0] if s.imputed])
    if near:
        context.warn(
            "near_events_not_sent",
            f"No value is sent of {listing(sorted(near), _MOST_NAMED)}: its events differ from an "
            "earlier step's by fewer than ten, whom subtraction would show.",
        )
    merged = [[_stub(s) if s.cohort in near else s for s in own] for own in merged]
    bands = SmallBands(context, sets.of(merged[0]))
    # A subgroup that is nearly a band of an earlier step stays at the site.
    merged = [[s if bands.admits([s]) else _stub(s) for s in own] for own in merged]
    hidden = bands.hidden(merged, band_edges([s for own in merged for s in own]), pooled=False)
    return [
        [
            _sent(summary, whole, gaps, bands, pool=analysis.is_detail or analysis.is_point)
            for summary, whole in zip(own, wholes, strict=True)
        ]
        for analysis, own, wholes, gaps in zip(analyses, kept, merged, hidden, strict=True)
    ]


def _merged(summary: CohortSummary) -> CohortSummary:
    return merged_imputations(summary, len(summary.imputed)) if summary.imputed else summary


def _stub(summary: CohortSummary) -> CohortSummary:
    named = {name: getattr(summary, name) for name in ("options", "method", "asked")}
    return CohortSummary(cohort=summary.cohort, measure=summary.measure, remarks=(_NEAR,), **named)


def _sent(
    summary: CohortSummary, merged: CohortSummary, hidden: Hidden, bands: SmallBands, *, pool: bool
) -> CohortSummary:
    """Two imputations can differ by one patient in a band, so each gets the bands of all."""
    if merged.performance is None:
        return merged
    cells = {score: joined_bands(merged, score, bands) for score in merged.calibration}
    tables = {score: own[own[:, 0] > 0] for score, own in cells.items()}
    scores = merged.performance.scores
    gone = [score for score in scores if (merged.cohort, score) in hidden.own]
    remarks = tuple(Remark(NOT_SENT, score) for score in gone)
    left = part_of(merged.performance, set(scores) - set(gone))

    def sent(each: CohortSummary) -> CohortSummary:
        if pool:
            each = replace(each, performance=left if left.scores else None)
        return replace(each, calibration=tables, remarks=(*each.remarks, *remarks))

    if not (summary.imputed and left.scores):
        return sent(replace(merged, imputed=()))
    imputed = tuple(map(sent, summary.imputed))
    return replace(summary, imputed=imputed, remarks=(*summary.remarks, *remarks))
