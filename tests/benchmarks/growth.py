"""Every plugin and output at a usual size and at ten times that, to show how time grows."""

import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np
from scipy import special

import evirank
from evirank.report import write_report
from evirank.store.writing import append
from tests.benchmarks.inputs import patients
from tests.support.running import RUNNER, run_ok
from tests.support.simulated import simulated_arms

ESTIMATORS = {
    "nma": {},
    "meta_regression": {"covariates": ["year"]},
    "mantel_haenszel": {},
    "penalised_logistic": {},
    "component_nma": {},
    "bayesian_nma": {},
}
BOTH = {"of": ["nma", "second"]}
METRICS = {
    "p_score": BOTH | {"civ": {"nma": {"require": {"from": 1, "to": 2, "step": 0.05}}}},
    "rank_probabilities": {},
    "partial_order": BOTH,
    "weighted_outcomes": BOTH,
    "hierarchy": {},
    "absolute_effects": {"baseline_risk": 0.3, "reference": "T000"},
}
CHECKS = {
    **{name: {} for name in ("network", "heterogeneity", "pairwise", "node_split")},
    "design_inconsistency": {},
    "influence": {},
    "contributions": {"comparisons": "reference"},
    "subgroups": {"by": "year", "cuts": [2008]},
    "sensitivity": {"of": ["nma", "mantel_haenszel"]},
    "transitivity": {"covariates": ["year"]},
    "certainty": {"important": 1.25},
    "thresholds": {},
    "multiverse": {"choices": {"tau2": ["reml", "dl", "ml"], "intervals": ["auto", "normal"]}},
}
BOOTSTRAP = {"covariance": "bootstrap", "draws": 200}
MEASURES = {
    **{name: {"measure": name} for name in ("auc", "brier", "oe_ratio", "calibration_slope")},
    "nri": {"measure": "nri", "reference": "s0"},
    "harrell_c": {"measure": "harrell_c", "of": "censored"},
    "auc, 200 draws": BOOTSTRAP,
    "calibration_slope, 200 draws": {"measure": "calibration_slope", **BOOTSTRAP},
    "harrell_c, 200 draws": {"measure": "harrell_c", "of": "censored", **BOOTSTRAP},
    "ipcw_auc, 200 draws": {"measure": "ipcw_auc", "horizon": 1, "of": "censored", **BOOTSTRAP},
    "auc, 5 imputations": {"impute": 5},
}


def steps(options, of):
    return {name: {"use": name, "of": of, **own} for name, own in options.items()}


def trials(studies, treatments, seed):
    arms = simulated_arms(studies, treatments, seed)
    arms["events"] = np.random.default_rng(seed).binomial(arms["n"], special.expit(arms["mean"]))
    return arms.drop(columns=["mean", "sd"])


def review(scale, seed, standard=False):
    """Return a spec and data of 100 trials of 10 treatments, or 1,000 of 32."""
    size = 100 * scale, round(10 * scale**0.5)
    frames = {"arms": trials(*size, seed), "other": trials(*size, seed + 1)}
    spec = {
        "data": {name: {"use": "arms", "measure": "OR", "better": "lower"} for name in frames},
        "estimators": steps({"nma": {}} if standard else ESTIMATORS, "arms"),
    }
    if not standard:
        funnel = {"small_study_effects": {"order": sorted(set(frames["arms"]["treatment"]))}}
        spec["estimators"]["second"] = {"use": "nma", "of": "other"}
        spec |= {"metrics": steps(METRICS, "nma"), "checks": steps(CHECKS | funnel, "nma")}
    return spec, frames


def consortium(scale, seed):
    """Return a spec and data of 20,000 or 200,000 patients in 10 cohorts, with 4 scores."""
    rng, frame = np.random.default_rng(seed), patients(20_000 * scale, 10, 4)(seed)
    scores = list(frame.columns[2:])
    frame[scores] = special.expit(frame[scores] / 2 - 2)
    frame["time"], frame["status"] = rng.exponential(3, len(frame)), frame["outcome"]
    for score in scores[2:]:
        frame[score] = frame[score].mask(rng.random(len(frame)) < 0.1)
    reader = {"use": "patients", "scores": dict.fromkeys(scores, "higher"), "probabilities": scores}
    spec = {
        "data": {"patients": reader, "censored": reader},
        "estimators": {
            f"msc {n}": {"use": "msc", "of": "patients", **o} for n, o in MEASURES.items()
        },
        "metrics": {},
        "checks": {},
    }
    spec["estimators"]["validation"] = {"use": "validation", "of": "patients"}
    spec["estimators"]["validation, censored"] = {
        "use": "validation",
        "of": "censored",
        "horizon": 1,
    }
    frames = {"patients": frame.drop(columns=["time", "status"])}
    return spec, frames | {"censored": frame.drop(columns="outcome")}


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def seconds_at(scale, seed):
    seconds = {}
    for spec, frames in (review(scale, seed), consortium(scale, seed)):
        seconds |= {name: step.seconds for name, step in run_ok(spec, **frames).steps.items()}
    spec, frames = review(scale, seed, standard=True)
    results = run_ok(spec, **frames)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seconds["store: write"] = timed(partial(append, folder, results))
        seconds["store: read"] = timed(partial(evirank.load, folder))
        results = evirank.load(folder)
        seconds["report"] = timed(partial(write_report, results, folder, RUNNER.registry))
        for kind in ("csv", "json", "xlsx", "docx", "svg", "pdf", "png", "cinema"):
            seconds[f"export: {kind}"] = timed(partial(evirank.export, results, folder, [kind]))
    return {
        name: value
        for name, value in seconds.items()
        if name not in ("other", "second", "censored")
    }


@click.command()
@click.option("--seed", default=1, help="Of the simulated inputs.")
def main(seed):
    """Print each step's time. The first pass pays for the imports, and is not shown."""
    _, usual, large = (seconds_at(scale, seed) for scale in (1, 1, 10))
    print("| step | usual size, ms | ten times that, ms | growth |\n|---|---|---|---|")
    for name, seconds in usual.items():
        growth = large[name] / seconds
        print(f"| {name} | {seconds * 1e3:,.0f} | {large[name] * 1e3:,.0f} | {growth:.1f}x |")


if __name__ == "__main__":
    main()
