"""Comparing the rows of two runs whose treatments may be named and ordered differently."""

import re
from collections.abc import Sequence

import numpy as np

from evirank.arrays import Floats
from evirank.model.rows import NAME_COLUMNS
from evirank.results.records import StepRecord

Digest = dict[str, dict[tuple[object, ...], Floats]]
"""By quantity, then by whose rows they are: (rows, 2) estimates and standard errors."""


def digest(step: StepRecord, names: Sequence[str], *, signed: bool) -> Digest:
    """Reduce rows to what must not change.

    A pair may be stored either way round, so a row is known by the set of treatments that it
    mentions, and only a row of one treatment keeps its sign.
    """
    pattern = re.compile("|".join(map(re.escape, names)) or "(?!)")
    found: Digest = {}
    for quantity, rows in step.rows.items():
        logged = rows["scale"] == "log"
        estimates = np.log(rows["estimate"], out=rows["estimate"].copy(), where=logged)
        groups: dict[tuple[object, ...], list[tuple[float, float]]] = {}
        for at, estimate in enumerate(estimates):
            cells = (rows[column][at] for column in (*NAME_COLUMNS, *sorted(rows.labels)))
            text = " ".join(f"{c:.6g}" if isinstance(c, float) else str(c) for c in cells)
            whose = sorted(names.index(name) for name in pattern.findall(text))
            value = estimate if signed and len(whose) < 2 else abs(estimate)
            key = (*whose, pattern.sub("", text))
            groups.setdefault(key, []).append((value, rows["se"][at]))
        found[quantity] = {key: np.sort(values, axis=0) for key, values in groups.items()}
    return found


def gaps(one: Digest, other: Digest) -> dict[str, float]:
    """Return each quantity's largest difference; infinite where the rows are not the same set."""
    found = dict.fromkeys(one.keys() | other.keys(), np.inf)
    for quantity in one.keys() & other.keys():
        a, b = one[quantity], other[quantity]
        if {key: len(v) for key, v in a.items()} == {key: len(v) for key, v in b.items()}:
            found[quantity] = max((_gap(a[key], b[key]) for key in a), default=0.0)
    return found


def _gap(a: Floats, b: Floats) -> float:
    close = np.isclose(a, b, rtol=1e-7, atol=1e-9, equal_nan=True)
    return float(np.nan_to_num(np.abs(a[~close] - b[~close]), nan=np.inf).max(initial=0))
