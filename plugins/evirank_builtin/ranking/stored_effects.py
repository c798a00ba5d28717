"""Effects with the limits that their step stored, which need not be symmetric."""

import numpy as np

from evirank import Context, Rows
from evirank.arrays import Floats, Labels, label_array


def stored_limits(rows: Rows | None, names: Labels) -> Floats:
    """Return (T, T, 4) estimates and limits on the analysis scale, and p-values, for all pairs."""
    table = np.full((len(names), len(names), 4), np.nan)
    if rows:
        position = {name: at for at, name in enumerate(names)}
        a, b = ([position[name] for name in rows[side]] for side in ("treatment", "comparator"))
        with np.errstate(divide="ignore"):
            limits = np.log(rows.limits) if rows["scale"][0] == "log" else rows.limits
        table[b, a, :3], table[a, b, :3] = -limits[:, [0, 2, 1]], limits
        table[b, a, 3] = table[a, b, 3] = rows["p_value"]
    return table


def stored_effects(context: Context) -> Floats:
    """Return the (T, T, 3) effects and limits of a step's fit; NaN where the data give none."""
    fit, record = context.fit, context.records[next(iter(context.inputs))]
    effects = stored_limits(record.rows["effect"], label_array(fit.treatments))[..., :3]
    return np.where(np.isnan(fit.differences)[..., None], np.nan, effects)
