"""A risk updated for each cohort from all the others: internal-external cross-validation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evirank import DataError
from evirank.arrays import Floats, Ints
from evirank.cohorts import Patients
from evirank_builtin.scores.maths.calibration import Recalibration
from evirank_builtin.scores.maths.horizon import AtHorizon

_CLIP = 0.001


def recalibrated(
    patients: Patients, cohorts: Mapping[str, Ints | slice], settings: Mapping[str, Any]
) -> Floats:
    """Return each patient's risk by a logistic update that the own cohort had no part in."""
    name, size = settings["score"], patients.event.size
    risk = patients.scores.get(name, np.full(size, np.nan))
    cohort, weights, case = np.full(size, -1), np.zeros(size), patients.event == 1
    known = ~np.isnan(risk + patients.event + (0 if patients.time is None else patients.time))
    for number, rows in enumerate(cohorts.values()):
        cohort[rows] = number
        own = np.arange(size)[rows][known[rows]]
        weights[own] = 1
        if patients.time is not None:
            competing = None if patients.competing is None else patients.competing[own]
            outcome = AtHorizon(patients.time[own], case[own], competing, settings["horizon"])
            case[own] = outcome.case
            weights[own] = outcome.weights * (patients.time[own] > settings["horizon"]).any()
    if (used := (cohort >= 0) & ~np.isnan(risk)).any():
        slope, cohort, weights = settings["update"] == "slope", cohort[used], weights[used]
        risk = risk[used]
        model = Recalibration(risk, case[used], _CLIP, slope=slope, weights=weights)
        updated = np.empty(cohort.size)
        for number in np.unique(cohort):
            left_out = cohort == number
            before, after = risk[left_out], model.predicted(left_out)
            updated[left_out] = after
            if after[before.argmax()] < after[before.argmin()]:
                raise DataError(
                    f"{name} cannot have its slope recalibrated: without one of the cohorts the "
                    "slope is negative, which would reverse the score; use update: intercept"
                )
        if not np.isnan(updated).any():
            found = np.full(size, np.nan)
            found[used] = updated
            return found
    raise DataError(
        f"{name} cannot be recalibrated: whichever cohort is left out, the others must have that "
        "risk, with events and non-events"
    )
