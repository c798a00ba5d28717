"""Tests of whether a study-level variable differs between groups, numbered from 0."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from evirank.arrays import Floats, Ints
from evirank_builtin.engine.maths.cochran_q import chi2_p_value


class Balance(NamedTuple):
    """A test, which is NaN where the data allow none."""

    statistic: float
    df: int
    df_denominator: int | None
    p_value: float


def one_way_anova(values: Floats, group: Ints) -> Balance:
    """Return the unweighted F test. Values that vary only between groups have p = 0 and no F."""
    sizes, shifted = np.bincount(group), values - values[0]
    means = (np.bincount(group, shifted) / sizes)[group]
    between, within = np.sum((means - shifted.mean()) ** 2), np.sum((shifted - means) ** 2)
    df, residual_df = sizes.size - 1, values.size - sizes.size
    if not (df and residual_df and shifted.any()):
        return Balance(math.nan, df, residual_df, math.nan)
    if within <= 1e-24 * between:
        return Balance(math.nan, df, residual_df, 0.0)
    f = float(between / df / (within / residual_df))
    return Balance(f, df, residual_df, float(special.fdtrc(df, residual_df, f)))


def independence_test(category: Ints, group: Ints) -> Balance:
    """Return Pearson's chi-square test of the table of categories by groups."""
    table = np.zeros((category.max() + 1, group.max() + 1))
    np.add.at(table, (category, group), 1)
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    if not df or table.shape[1] == group.size:
        return Balance(math.nan, df, None, math.nan)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / group.size
    statistic = float(np.sum((table - expected) ** 2 / expected))
    return Balance(statistic, df, None, float(chi2_p_value(statistic, df)))
