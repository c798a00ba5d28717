"""Observed against predicted risk, in fixed bands of risk."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from evirank import Context, Measure
from evirank.arrays import Floats, Ints, label_array
from evirank.cohorts import CohortSummary
from evirank_builtin.scores.maths.risk_groups import RISK_BANDS
from evirank_builtin.scores.screening import is_withheld


def add_calibration(context: Context, measure: Measure, summaries: Sequence[CohortSummary]) -> None:
    """Store each score's curve in each cohort, and over all patients."""
    used = [summary for summary in summaries if summary.performance]
    names = label_array(summary.cohort for summary in used)
    hidden = np.array([is_withheld(measure, summary) for summary in used])
    for score in (scores := sorted({name for summary in used for name in summary.calibration})):
        tables = [summary.calibration.get(score, np.empty((0, 4))) for summary in used]
        cohort, groups = np.arange(len(used)).repeat([*map(len, tables)]), np.vstack(tables)
        band = np.searchsorted(RISK_BANDS, groups[:, 1] / groups[:, 0], "right")
        cells = np.zeros((len(used), len(RISK_BANDS) + 1, 4))
        np.add.at(cells, (cohort, band), groups)
        cells *= cells[..., :1] >= 10 - 1e-9  # A band that only some imputations have.
        cohort, band = np.nonzero(cells[..., 0] * ~hidden[:, None])
        own = cells[cohort, band]
        _add(context, "calibration", score, own, own[:, 3], np.inf, study=names[cohort])
        cells = cells[:, cells[..., 0].any(axis=0)]
        size, df = _effective_size(cells)
        _add(context, "pooled_calibration", score, cells.sum(axis=0), size, df)
    if scores:
        context.describe(
            "Calibration curves grouped a cohort's patients in fixed bands of risk, joined until "
            "each held ten. The pooled curve added the cohorts' groups, with Wilson intervals "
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
