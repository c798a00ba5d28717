"""Several scores' performance on the same patients, with its covariance."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from evirank import Floats, Measure, Performance, Sample
from evirank_builtin.kernels.performance.resampling import Statistic, bootstrap_counts


def analytic(measure: Measure, samples: Mapping[str, Sample]) -> Performance:
    """Use the measure's influence function. A score that has no value is left out."""
    assert measure.influence is not None
    influence = measure.imported(measure.influence)
    found = {name: influence(sample) for name, sample in samples.items()}
    found = {name: pair for name, pair in found.items() if np.isfinite(pair[0])}
    terms = np.array([u for _, u in found.values()], ndmin=2)
    return Performance(tuple(found), np.array([x for x, _ in found.values()]), terms @ terms.T)


def bootstrap(
    measure: Measure, samples: Mapping[str, Sample], draws: int, seed: np.random.SeedSequence
) -> tuple[Performance, int]:
    """Resample patients, with the same draw for all scores; also return the draws that counted.

    The estimates stay those of the full sample. A draw in which any score has no value is
    dropped for all of them.
    """
    statistics = {name: _statistic(measure, sample) for name, sample in samples.items()}
    values = {n: float(f(np.ones((samples[n].score.size, 1)))[0]) for n, f in statistics.items()}
    values = {name: x for name, x in values.items() if np.isfinite(x)}
    estimates, event = np.array(list(values.values())), next(iter(samples.values())).event
    is_event, shifts = event.astype(np.float64), [np.empty((len(values), 0))]
    # A measure that needs no event keeps every draw of a cohort that has hardly any.
    sparse = min(event.sum(), (~event).sum()) < 2 and not measure.least_events
    for counts in bootstrap_counts(np.random.default_rng(seed), event.size, draws if values else 0):
        events = is_event @ counts
        usable = (events > 0) & ((events < event.size) | (measure.endpoint == "survival"))
        usable |= sparse
        if usable.any():
            weights = counts if usable.all() else counts[:, usable]
            shifts.append(np.array([statistics[n](weights) - x for n, x in values.items()]))
    shift = np.hstack(shifts)
    shift = shift[:, np.isfinite(shift).all(axis=0)]
    used = shift.shape[1]
    covariance = np.atleast_2d(np.cov(shift)) if used > 1 else np.zeros((len(values),) * 2)
    return Performance(tuple(values), estimates, covariance), used


def _statistic(measure: Measure, sample: Sample) -> Statistic:
    statistic: Statistic = (
        measure.function(sample) if measure.batched else partial(_draw_by_draw, measure, sample)
    )
    return statistic


def _draw_by_draw(measure: Measure, sample: Sample, counts: Floats) -> Floats:
    compute, everyone = measure.function, np.arange(len(counts))
    columns = {n: getattr(sample, n) for n in ("score", "event", "time", "competing", "reference")}
    values = []
    for column in counts.T:
        rows = everyone.repeat(column.astype(np.intp))
        drawn = {name: cells[rows] for name, cells in columns.items() if cells is not None}
        values.append(compute(replace(sample, **drawn)))
    return np.array(values, dtype=np.float64)
