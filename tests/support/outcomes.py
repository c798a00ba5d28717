"""Reviews of several outcomes: Linde's, and simulated ones with a known correlation."""

import numpy as np
import pandas as pd

from tests.support.paths import REFERENCE

BETTER = {"response": "higher", "remission": "higher", "dropout": "lower"}
LINDE_WITHIN = [
    ["response", "remission", 0.6],
    ["response", "dropout", 0.3],
    ["remission", "dropout", 0.2],
]
"""Between benefits, so the signs with dropout are the opposite of those in make.R."""


def linde_spec(outcomes, **options):
    """Linde et al. (2015) as the multivariate fit "main"."""
    within = [entry for entry in LINDE_WITHIN if set(entry[:2]) <= set(outcomes)]
    trials = {
        "use": "arms",
        "file": str(REFERENCE / "multivariate/linde2015/data.csv"),
        "measure": "OR",
        "double_zero": "keep",
        "outcomes": {o: {"filter": {"outcome": o}, "better": BETTER[o]} for o in outcomes},
    }
    main = {"use": "multivariate_nma", "of": "trials", "reference": "Placebo"}
    estimators = {"main": main | {"within_correlation": within} | options}
    return {"data": {"trials": trials}, "estimators": estimators, "metrics": {}, "checks": {}}


def correlated_arms(seed, studies=30, treatments=4, rho=0.5, tau=0.2, missing=0.0):
    """Arms whose `gain` and `harm` have benefits that correlate by rho, within and between."""
    rng = np.random.default_rng(seed)
    designs = [[at, at + 1] for at in range(treatments - 1)]
    while len(designs) < studies:
        designs.append(rng.choice(treatments, min(treatments, rng.choice([2, 2, 2, 3])), False))
    study, arm = np.array([(s, a) for s, design in enumerate(designs) for a in design]).T
    n, sd = rng.integers(20, 300, studies)[study], rng.uniform(1, 3, (studies, 2))[study]
    root = np.linalg.cholesky([[1, rho], [rho, 1]])
    within, between = rng.standard_normal((2, len(arm), 2)) @ root.T
    benefits = arm[:, None] * [0.1, -0.05] + within * sd / np.sqrt(n[:, None])
    benefits += between * tau / np.sqrt(2)
    lacking = (rng.random(studies) < missing)[study] & (study >= treatments - 1)
    table = {"study": study, "treatment": [f"T{at}" for at in arm], "n": n, "gain": benefits[:, 0]}
    table |= {"harm": np.where(lacking, np.nan, -benefits[:, 1])}
    return pd.DataFrame(table | {"gain_sd": sd[:, 0], "harm_sd": sd[:, 1]})


def two_outcomes(main=None, **metrics):
    """A spec for `correlated_arms`, with the fit "main" and metrics of it."""
    outcomes = {
        name: {"columns": {"mean": name, "sd": f"{name}_sd"}, "better": better}
        for name, better in (("gain", "higher"), ("harm", "lower"))
    }
    return {
        "data": {"trials": {"use": "arms", "measure": "MD", "outcomes": outcomes}},
        "estimators": {"main": {"use": "nma", "of": "trials", **(main or {})}},
        "metrics": {name: {"of": "main", **step} for name, step in metrics.items()},
        "checks": {},
    }
