"""The built-in performance measures, from a `Sample` to the kernels."""

from collections.abc import Callable

import numpy as np

from evirank import NotApplicable, Sample
from evirank.arrays import Floats
from evirank_builtin.scores.maths import auc as roc
from evirank_builtin.scores.maths import calibration, reclassification
from evirank_builtin.scores.maths import censoring as censored
from evirank_builtin.scores.maths.bootstrap import Statistic, mean_influence, weighted_mean

Influence = tuple[float, Floats]


def auc(sample: Sample) -> Statistic:
    return roc.weighted_auc(sample.score, sample.event, ~sample.event)


def auc_influence(sample: Sample) -> Influence:
    return roc.delong(sample.score, sample.event)


def harrell_c(sample: Sample) -> Statistic:
    assert sample.time is not None
    return censored.weighted_harrell(sample.score, sample.time, sample.event)


def harrell_c_influence(sample: Sample) -> Influence:
    assert sample.time is not None
    return censored.harrell(sample.score, sample.time, sample.event)


def ipcw_auc(sample: Sample) -> Statistic:
    assert sample.time is not None
    horizon = sample.options["horizon"]
    if (sample.event & (sample.time <= horizon)).sum() < 2:
        raise NotApplicable("fewer than two events by the horizon")
    if (sample.time > horizon).sum() < 2:
        raise NotApplicable("fewer than two patients followed beyond the horizon")
    return censored.weighted_ipcw_auc(
        sample.score, sample.time, sample.event, horizon, sample.competing
    )


def brier(sample: Sample) -> Statistic:
    return weighted_mean((sample.event - sample.score) ** 2)


def brier_influence(sample: Sample) -> Influence:
    return mean_influence((sample.event - sample.score) ** 2)


def oe_ratio(sample: Sample) -> Statistic:
    return calibration.weighted_log_oe(sample.score, sample.event)


def oe_ratio_influence(sample: Sample) -> Influence:
    return calibration.log_oe(sample.score, sample.event)


def oe_ratio_distance(sample: Sample) -> Statistic:
    return _distance(oe_ratio(sample), 0)


def calibration_slope(sample: Sample) -> calibration.Recalibration:
    clip = sample.options["logit_clip"]
    return calibration.Recalibration(sample.score, sample.event, clip, slope=True)


def calibration_slope_influence(sample: Sample) -> Influence:
    return calibration_slope(sample).influence()


def calibration_slope_distance(sample: Sample) -> Statistic:
    return _distance(calibration_slope(sample), 1)


def calibration_intercept(sample: Sample) -> calibration.Recalibration:
    clip = sample.options["logit_clip"]
    return calibration.Recalibration(sample.score, sample.event, clip, slope=False)


def calibration_intercept_influence(sample: Sample) -> Influence:
    return calibration_intercept(sample).influence()


def calibration_intercept_distance(sample: Sample) -> Statistic:
    return _distance(calibration_intercept(sample), 0)


def nri(sample: Sample) -> Statistic:
    return reclassification.weighted_nri(_moves(sample), sample.event)


def nri_influence(sample: Sample) -> Influence:
    return reclassification.nri(_moves(sample), sample.event)


def nri_least_variance(sample: Sample) -> float:
    return reclassification.half_move_variance(sample.event)


def _distance(statistic: Callable[[Floats], Floats], target: float) -> Statistic:
    return lambda weights: np.abs(statistic(weights) - target)


def _moves(sample: Sample) -> Floats:
    assert sample.reference is not None
    return reclassification.moves(sample.score, sample.reference, sample.options["thresholds"])
