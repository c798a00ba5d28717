"""Several outcomes: `python -m tests.benchmarks.outcomes` for speed, with `--simulate` for bias."""

import sys
import time
from dataclasses import replace

import numpy as np
import yaml

from evirank_builtin.engine.fitting import fit_network
from tests.benchmarks import inputs, ours, peers
from tests.support.outcomes import BETTER, correlated_arms, linde_spec, two_outcomes
from tests.support.paths import SPECS, expected
from tests.support.running import run_ok

CHOICES = {
    "tau2": ["reml", "dl", "ml", 0, 0.1],
    "filter": [None, *({"Year_Published": {"min": year}} for year in (1985, 1990, 1995, 2000))],
    "double_zero": ["keep", "drop"],
    "measure": ["OR", "RR"],
    "intervals": ["auto", "normal"],
}
SCENARIOS = [
    # studies, treatments, correlation, tau, share that lacks the second outcome
    (12, 4, 0.5, 0.2, 0),
    (30, 6, 0, 0.2, 0.3),
    (30, 6, 0.8, 0, 0.3),
    (60, 10, -0.5, 0.4, 0.3),
]


def seconds(work, repeats=5):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def griselda():
    spec = yaml.safe_load((SPECS / "griselda.yaml").read_text("utf-8"))
    trials = spec["data"]["trials"] | {"file": str(SPECS / "data/griselda.xlsx")}
    trials["outcomes"] = {"response": trials["outcomes"]["response"]}
    estimators = {"main": {"use": "nma", "of": "trials", "reference": "placebo"}}
    return {"data": {"trials": trials}, "estimators": estimators, "metrics": {}, "checks": {}}


def speed():
    linde = seconds(lambda: run_ok(linde_spec(list(BETTER))))
    metafor = expected("multivariate/linde2015")["fits"]["three"]["metafor"]["cpu"]
    print(f"multivariate_nma, Linde: {linde:.3f} s; {metafor / linde:.0f}x metafor's recorded time")
    joint = two_outcomes({"use": "multivariate_nma", "within_correlation": 0.5})
    for studies in (65, 522, 5220):
        arms = correlated_arms(1, studies, 22, missing=0.2)
        print(f"  {studies} studies: {seconds(lambda t=arms: run_ok(joint, trials=t), 2):.3f} s")
    spec = griselda()
    plain, evidence = seconds(lambda: run_ok(spec)), run_ok(spec).fit("main.response").evidence
    bare = 200 * seconds(lambda: fit_network(replace(evidence), "reml"), 20)
    spec["checks"] = {"all": {"use": "multiverse", "of": "main", "choices": CHOICES}}
    whole = seconds(lambda: run_ok(spec), 3) - plain
    print(f"multiverse of 200: {whole:.2f} s; {whole / bare:.1f}x 200 fits by the engine alone")
    frame = inputs.leagues(2)(7)
    grid, scipy = seconds(ours.p_score_grid(frame), 30), seconds(peers.scipy_p_score_grid(frame))
    print(f"two-outcome grid: {1000 * grid:.1f} ms; {scipy / grid:.0f}x SciPy")


def simulate(sets=1000):
    spec = two_outcomes(both={"use": "p_score", "correlation": "estimate"})
    for studies, treatments, rho, tau, missing in SCENARIOS:
        reviews = (correlated_arms(s, studies, treatments, rho, tau, missing) for s in range(sets))
        steps = (run_ok(spec, trials=arms).steps["both"] for arms in reviews)
        found = np.array([step.rows["outcome_correlation"].limits[0] for step in steps])
        estimate, lower, upper = found[np.isfinite(found[:, 0])].T
        print(
            f"{studies} studies, {treatments} treatments, correlation {rho}, tau {tau}: bias "
            f"{estimate.mean() - rho:+.3f}, coverage {((lower < rho) & (rho < upper)).mean():.1%}"
        )


if __name__ == "__main__":
    simulate() if "--simulate" in sys.argv else speed()
