"""How often the default 95% intervals hold the truth, on simulated data.

    python examples/interval_coverage.py [SETS]

It prints the tables of docs/validation.md. Every result comes through the public API.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

import evirank

RUNNER = evirank.Runner()
AUCS = np.array([0.70, 0.76, 0.755, 0.73, 0.66])
SCORES = list("abcde")  # b and c are twins.
Floats = NDArray[np.float64]


def covered(
    reader: dict[str, Any], step: dict[str, Any], frame: pd.DataFrame, truth: dict[str, float]
) -> list[float]:
    """Return, for each pair, whether its interval holds the truth; NaN if it has none."""
    spec = {
        "data": {"d": reader},
        "estimators": {"f": {"of": "d", **step}},
        "metrics": {},
        "checks": {},
    }
    rows = RUNNER.run(spec, data={"d": frame}).rows("f", "effect")
    columns = (rows[name] for name in ("treatment", "comparator", "lower", "upper"))
    found = {
        (a, b): low <= truth[a] - truth[b] <= high for a, b, low, high in zip(*columns, strict=True)
    }
    return [float(found.get((a, b), np.nan)) for a in truth for b in truth if a < b]


def network(studies: int, treatments: int, tau: float, intervals: str, seed: int) -> list[float]:
    """Simulate two-arm trials round a ring of treatments, with standard errors of 0.1 to 0.35."""
    rng = np.random.default_rng(seed)
    first = np.arange(studies) % treatments
    second = (first + 1) % treatments
    se = rng.uniform(0.1, 0.35, studies)
    columns = {"study": range(studies), "treatment": first, "comparator": second, "se": se}
    frame = pd.DataFrame(columns | {"effect": rng.normal(0, np.hypot(se, tau))})
    reader = {"use": "contrasts", "measure": "MD", "better": "higher"}
    truth = dict.fromkeys(map(str, range(treatments)), 0.0)
    return covered(reader, {"use": "nma", "intervals": intervals}, frame, truth)


def cohort(rng: np.random.Generator, size: int) -> pd.DataFrame:
    """Draw one cohort with binormal scores, whose true AUCs vary most for the first."""
    shifts = rng.normal(size=5) * [0.03, 0.015, 0.002, 0.01, 0]
    shifts[2] += shifts[1]
    outcome, noise = rng.random(size) < 0.25, rng.normal(size=(size, 5))
    noise = (noise + rng.normal(size=(size, 1))) / np.sqrt(2)
    noise[:, 2] = 0.99 * noise[:, 1] + np.sqrt(1 - 0.99**2) * rng.normal(size=size)
    values = noise + outcome[:, None] * np.sqrt(2) * special.ndtri(AUCS + shifts)
    return pd.DataFrame(values, columns=SCORES).assign(outcome=outcome.astype(int))


def scores(cohorts: int, gaps: str, paper: bool, seed: int) -> list[float]:
    """Simulate cohorts of 100 to 1,500 patients, from which scores or values may be missing."""
    rng = np.random.default_rng(seed)
    absent = [[], ["a"], ["b"], ["c"], ["d"], ["e"], ["a", "d"], ["b", "e"], ["c", "d"], ["a", "e"]]
    parts = []
    for at in range(cohorts):
        part = cohort(rng, round(np.exp(rng.uniform(np.log(100), np.log(1500)))))
        if gaps == "no two cohorts alike":
            part[absent[at]] = np.nan
        elif gaps == "values missing":  # Most often for events in whom another score is high.
            chance = special.expit(-1.9 + 1.2 * part["outcome"] * (0.5 + part["b"]))
            part.loc[rng.random(len(part)) < 0.7 * chance + 0.04, "d"] = np.nan
        parts.append(part.assign(cohort=f"K{at}"))
    reader = {"use": "patients", "scores": dict.fromkeys(SCORES, "higher"), "max_missing": 0.5}
    step = {"tau2": "pooled", "intervals": "normal", "impute": 0} if paper else {}
    return covered(
        reader, {"use": "msc", **step}, pd.concat(parts), dict(zip(SCORES, AUCS, strict=True))
    )


def tables(sets: int) -> Iterator[str]:
    """Yield the rows of both tables. A cell is the least and the greatest coverage, in percent."""
    with ProcessPoolExecutor() as pool:

        def shares(function: Any, *arguments: object, sets: int = sets) -> Floats:
            found = pool.map(function, *([a] * sets for a in arguments), range(sets), chunksize=25)
            return np.asarray(100 * np.nanmean(list(found), axis=0))

        for size in ((3, 2), (6, 4), (8, 4), (15, 6), (40, 10)):
            cells = [
                [
                    shares(network, *size, tau, kind, sets=4 * sets).mean()
                    for tau in (0, 0.2, 0.4, 0.6)
                ]
                for kind in ("auto", "normal")
            ]
            texts = (f"{min(cell):.1f} to {max(cell):.1f}" for cell in cells)
            yield f"| {size[0]} studies, {size[1]} treatments | {' | '.join(texts)} |"
        for cohorts, gaps in (
            (4, "complete"),
            (10, "complete"),
            (30, "complete"),
            (10, "no two cohorts alike"),
            (10, "values missing"),
        ):
            runs = sets // 4 if gaps == "values missing" else sets
            pairs = [shares(scores, cohorts, gaps, paper, sets=runs) for paper in (False, True)]
            texts = (f"{cell.min():.1f} to {cell.max():.1f}" for cell in pairs)
            yield f"| {cohorts} cohorts, {gaps} | {' | '.join(texts)} |"


if __name__ == "__main__":
    for line in tables(int(sys.argv[1]) if sys.argv[1:] else 1000):
        print(line, flush=True)
