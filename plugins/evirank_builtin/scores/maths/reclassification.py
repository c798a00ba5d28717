"""Net reclassification: (up - down) among events, plus (down - up) among non-events.

References
----------
Pencina MJ, D'Agostino RB, Steyerberg EW (2011). Statistics in Medicine 30, 11-21.
"""

from collections.abc import Sequence

import numpy as np

from evirank.arrays import Bools, Floats
from evirank_builtin.scores.maths.bootstrap import Statistic, mean_influence, ratio


def moves(risk: Floats, reference: Floats, thresholds: Sequence[float]) -> Floats:
    """Return 1, 0 or -1 for a higher, equal or lower category; with no thresholds, risk."""
    if not thresholds:
        return np.sign(risk - reference)
    cuts = np.sort(thresholds)
    steps = cuts.searchsorted(risk, "right") - cuts.searchsorted(reference, "right")
    return np.asarray(np.sign(steps), dtype=np.float64)


def weighted_nri(moved: Floats, event: Bools) -> Statistic:
    """Return the net reclassification as a function of weights."""
    sums = np.array([moved * event, event, moved * ~event, ~event])

    def net(weights: Floats) -> Floats:
        events_up, events, others_up, others = sums @ weights
        return ratio(events_up, events) - ratio(others_up, others)

    return net


def nri(moved: Floats, event: Bools) -> tuple[float, Floats]:
    """Return the net reclassification and its influence, as for two independent means."""
    influence = np.empty(moved.size)
    among_events, influence[event] = mean_influence(moved[event])
    among_others, influence[~event] = mean_influence(-moved[~event])
    return among_events + among_others, influence


def half_move_variance(event: Bools) -> float:
    """Return the variance if half a patient in each class moved up, and half a patient down."""
    return float(1 / event.sum() ** 2 + 1 / (~event).sum() ** 2)
