"""Validation of scores against riskRegression and mice: python -m tests.benchmarks.validation

Times are the least CPU seconds of three runs, from a table in memory to its results.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import evirank

PEERS = """
suppressMessages({library(survival); library(riskRegression); library(mice)})
data.table::setDTthreads(1)
cpu <- function(call) cat(min(replicate(3, sum(system.time(eval(call))[1:2]))), "\\n")
d <- read.csv("whole.csv"); gaps <- read.csv("gaps.csv")[c("a", "b", "c", "outcome")]
risks <- as.list(d[c("a", "b", "c")])
cpu(quote(Score(risks, Hist(time, status) ~ 1, data = as.data.frame(d), times = 5, cause = 1,
                null.model = FALSE, conservative = FALSE)))
cpu(quote(mice(gaps, m = 20, maxit = 5, printFlag = FALSE)))
"""


def patients(n, missing=0.0):
    rng = np.random.default_rng(1)
    x = rng.normal(size=n)
    ends = rng.exponential(1 / np.array([np.full(n, 0.06), 0.05 * np.exp(x), np.full(n, 0.04)]))
    frame = pd.DataFrame({"time": ends.min(axis=0), "status": ends.argmin(axis=0)})
    frame["outcome"] = (ends[1] < 5).astype(int)
    for name, noise in zip("abc", (0.2, 0.5, 1), strict=True):
        risk = special.expit(x - 1.5 + noise * rng.normal(size=n))
        frame[name] = np.where(rng.random(n) < missing, np.nan, risk)
    return frame


def seconds(frame, **options):
    scores = {"scores": dict.fromkeys("abc", "higher"), "probabilities": list("abc")}
    spec = {
        "data": {"d": {"use": "patients", "label": "all", "competing": 2, **scores}},
        "estimators": {"fit": {"use": "validation", "of": "d", **options}},
    }
    times = []
    for _ in range(3):
        started = time.process_time()
        assert not evirank.run(spec, data={"d": frame}).failed
        times.append(time.process_time() - started)
    return min(times)


def main():
    whole, gaps = patients(100_000), patients(5_000, missing=0.15)
    with tempfile.TemporaryDirectory() as folder:
        whole.to_csv(Path(folder, "whole.csv"), index=False)
        gaps.to_csv(Path(folder, "gaps.csv"), index=False)
        printed = subprocess.check_output(["Rscript", "-e", PEERS], cwd=folder, text=True)
    score, mice = map(float, printed.split())
    ours = seconds(whole, measures=["auc", "brier"], horizon=5)
    print(f"AUC and Brier score, 100,000 patients: {ours:.3f} s; riskRegression {score:.2f} s")
    ours = seconds(gaps, measures=["auc"], impute=20)
    print(f"20 imputations, 5,000 patients: {ours:.3f} s; mice {mice:.2f} s")
    thresholds = [k / 100 for k in range(1, 100)]
    ours = seconds(whole, measures=["net_benefit"], horizon=5, thresholds=thresholds)
    print(f"Decision curves, 99 thresholds, 100,000 patients: {ours:.3f} s")


if __name__ == "__main__":
    main()
