"""Observed against predicted risk, in fixed bands of risk."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from evirank import Context, Measure
from evirank.arrays import Floats, Ints, label_array
from evirank.cohorts import CohortSummary
from evirank.wording import listing
from evirank_builtin.scores.complete_cases import LEAST_PATIENTS, rarer_outcome
from evirank_builtin.scores.maths.risk_groups import RISK_BANDS
from evirank_builtin.scores.screening import is_withheld
from evirank_builtin.scores.small_bands import SmallBands


def band_edges(summaries: Sequence[CohortSummary]) -> dict[tuple[str, str], list[float]]:
    """Return by cohort and score the number of patients up to the end of each band."""
    return {
        (summary.cohort, score): _edges(_in_bands(groups))
        for summary in summaries
        for score, groups in summary.calibration.items()
    }


def _edges(cells: Floats) -> list[float]:
    return [round(edge, 6) for edge in cells[:, 0].cumsum().tolist()]


def _in_bands(groups: Floats) -> Floats:
    """Add each group to the band of its mean risk."""
    cells = np.zeros((len(RISK_BANDS) + 1, 4))
    np.add.at(cells, np.searchsorted(RISK_BANDS, groups[:, 1] / groups[:, 0], "right"), groups)
    return cells


def joined_bands(summary: CohortSummary, score: str, bands: SmallBands) -> Floats:
    """Return a cohort's bands, joined wherever an edge has only a few patients to another cut."""
    cells = _in_bands(summary.calibration.get(score, np.empty((0, 4))))
    if not (held := cells[cells[:, 0] > 0]).size:
        return cells
    starts = [True, *(bands.shows(summary.cohort, score, edge) for edge in _edges(held)[:-1])]
    return _in_bands(np.add.reduceat(held, np.flatnonzero(starts)))


def add_calibration(
    context: Context, measure: Measure, summaries: Sequence[CohortSummary], bands: SmallBands
) -> None:
    """Store each score's curve in each cohort, and over all patients."""
    used = [summary for summary in summaries if summary.performance]
    names = label_array(summary.cohort for summary in used)
    hidden = np.array([is_withheld(measure, summary) for summary in used])
    # The pooled curve less the others would give back a withheld cohort's. Only many with one
    # event cover for each other, and without those the curve would be too high.
    near = np.array([summary.withheld for summary in used])
    single = np.array([rarer_outcome(s.case_mix, measure.endpoint) == 1 for s in used]) & hidden
    left_out = near | (single & ((single & ~near).sum() < LEAST_PATIENTS))
    for score in (scores := sorted({name for summary in used for name in summary.calibration})):
        cells = np.array([joined_bands(summary, score, bands) for summary in used])
        # A smaller band is one that only some of a site's imputations have.
        cells[cells[..., 0] < LEAST_PATIENTS - 1e-9] = 0
        cohort, band = np.nonzero(cells[..., 0] * ~hidden[:, None])
        own = cells[cohort, band]
        _add(context, "calibration", score, own, own[:, 3], np.inf, study=names[cohort])
        cells = cells[~left_out][:, cells[~left_out, :, 0].any(axis=0)]
        size, df = _effective_size(cells)
        _add(context, "pooled_calibration", score, cells.sum(axis=0), size, df)
    if scores and left_out.any():
        message = "The pooled calibration curves leave out the cohorts whose own are withheld:"
        context.note("calibration_without_withheld", f"{message} {listing(names[left_out])}.")
    if scores:
        context.describe(
            "Calibration curves grouped a cohort's patients in fixed bands of risk, joined until "
            "each held ten and no edge lay within ten of a threshold. "
            "The pooled curve added the cohorts' groups, with Wilson intervals "
            "widened for the differences between cohorts."
        )


def _effective_size(cells: Floats) -> tuple[Floats, Floats]:
    """Return each band's patients over its design effect, and the df of that."""
    n, expected, observed, size = cells.sum(axis=0).T
    cohorts: Ints = (cells[..., 0] > 0).sum(axis=0)
    residuals = cells[..., 2] - cells[..., 1] - cells[..., 0] * (observed - expected) / n
    leverage = np.where(cohorts > 1, cells[..., 0] / n, 0)
    robust = (residuals**2 / (1 - leverage)).sum(axis=0) / n**2
    binomial = observed / n * (1 - observed / n) / size
    effect = np.maximum(robust / np.where(binomial > 0, binomial, np.inf), 1)
    return size / effect, np.where(cohorts > 2, cohorts - 1, np.inf)


def _add(
    context: Context,
    quantity: str,
    score: str,
    groups: Floats,
    size: Floats,
    df: Floats | float,
    **columns: object,
) -> None:
    n, expected, observed, _ = groups.T
    risk, added = observed / n, special.stdtrit(df, (1 + context.level) / 2) ** 2 / size
    half = np.sqrt(added * risk * (1 - risk) + added**2 / 4)
    context.add(
        quantity,
        treatment=score,
        estimate=risk,
        lower=((risk + added / 2 - half) / (1 + added)).clip(0),
        upper=((risk + added / 2 + half) / (1 + added)).clip(None, 1),
        predicted=(expected / n).round(6),
        patients=n.round(),
        **columns,
    )
