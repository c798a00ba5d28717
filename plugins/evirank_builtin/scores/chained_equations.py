"""Completing a matrix by statsmodels' chained equations, with predictive mean matching."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.imputation.mice import MICEData
from statsmodels.tools.sm_exceptions import SingularMatrixWarning

from evirank.arrays import Floats

_DONORS = 10


class _Chain(MICEData):  # type: ignore[misc]
    """Regresses each column on all others from arrays; formulas would take ten times as long."""

    def get_fitting_data(self, vname: str) -> tuple[Any, ...]:
        return *self.get_split_data(vname)[:2], {}, {}

    def get_split_data(self, vname: str) -> tuple[Any, ...]:
        design, at = self.data.to_numpy(copy=True), int(vname)
        known = design[self.ix_obs[vname], at]
        design[:, at] = 1
        return known, design[self.ix_obs[vname]], design[self.ix_miss[vname]], {}, {}


def completed(matrix: Floats, cycles: int, rng: np.random.Generator) -> Floats:
    """Replace each NaN by a value observed in its column, in a row with a similar prediction."""
    missing = np.isnan(matrix)
    varying = np.nanmax(matrix, axis=0) > np.nanmin(matrix, axis=0)
    filled = np.where(missing, np.nanmax(matrix, axis=0), matrix)
    gaps = np.flatnonzero(missing.any(axis=0) & varying)
    standard = _normal_scores(matrix[:, varying])
    # Without a column of noise, all patients with one prediction would share a few donors.
    frame = pd.DataFrame(np.column_stack([standard, rng.standard_normal(len(matrix))]))
    donors = min(_DONORS, int((~missing).sum(axis=0).min()))
    chain = _Chain(frame.rename(columns=str), k_pmm=donors, rng=rng)
    # Scores built from the same variables can be collinear, which harms no prediction.
    with warnings.catch_warnings(action="ignore", category=SingularMatrixWarning):
        chain.update_all(cycles if gaps.size > 1 else 1)
    drawn = chain.data.to_numpy()
    for column, at in zip(gaps, varying.cumsum()[gaps] - 1, strict=True):
        levels, donor = np.unique(standard[:, at], return_index=True)
        rows = missing[:, column]
        filled[rows, column] = matrix[donor[levels.searchsorted(drawn[rows, at])], column]
    return filled


def _normal_scores(matrix: Floats) -> Floats:
    """Replace values by the normal quantiles of their ranks, so that skew cannot spoil a match."""
    ranks = pd.DataFrame(matrix).rank().to_numpy()
    return np.asarray(special.ndtri(ranks / (np.isfinite(ranks).sum(axis=0) + 1)))
