"""Reading a threshold analysis: which estimates come nearest to changing the decision."""

from typing import NamedTuple

import numpy as np

from evirank import StepRecord
from evirank.arrays import Floats
from evirank.formatting import format_number


class Point(NamedTuple):
    """One estimate that can move, as printed."""

    name: str
    limits: Floats
    invariant: Floats
    """Its two ends; NaN where there is none."""
    beyond: tuple[str | None, str | None]
    """The decision past each end."""
    nearer: int
    """Which end is nearer."""
    inside: bool
    """Whether an end lies within the estimate's own interval."""
    high_risk: bool

    def end_text(self, side: int, decimals: int | None) -> str:
        """Print an end like the estimate, or to three figures if it is of another size."""
        end = self.invariant[side]
        return format_number(end, decimals if 0.05 < abs(end) < 100 else None)


def fragile_points(step: StepRecord, quantity: str = "threshold") -> list[Point]:
    """Return the points that can change the decision, the fewest standard errors from it first.

    An arm of a multi-arm study is given once, against the arm for which it comes nearest.
    """
    rows, own = step.rows[quantity], step.rows["moved_estimate"]
    if not rows:
        return []
    ends = rows.limits[:, 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        straight = np.log(rows.limits) if rows["scale"][0] == "log" else rows.limits
        distance = np.abs(straight[:, 1:] - straight[:, :1]) / own["se"][:, None]
    distance[np.isnan(distance)] = np.inf
    inside = (ends[:, 0] > own["lower"]) | (ends[:, 1] < own["upper"])
    limits = own.limits
    nouns, points = step.outcome.nouns if step.outcome else None, {}
    for at in distance.min(axis=1).argsort(kind="stable"):
        study, treatment, comparator = (rows[c][at] for c in ("study", "treatment", "comparator"))
        key, name = (study or comparator, treatment), f"{treatment} vs {comparator}"
        if key in points or np.isinf(distance[at]).all():
            continue
        points[key] = Point(
            f"{nouns.named(study)}: {name}" if study and nouns else name,
            limits[at],
            ends[at],
            (rows["best_below"][at], rows["best_above"][at]),
            int(distance[at].argmin()),
            bool(inside[at]),
            "risk" in rows.labels and rows["risk"][at] == "high",
        )
    return list(points.values())
