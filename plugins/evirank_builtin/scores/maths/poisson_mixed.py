"""Observed against expected events over many centres: O ~ Poisson(E exp(theta)), theta normal.

References
----------
Debray TPA et al. (2019). Statistical Methods in Medical Research 28, 2768-2786.
Liu Q, Pierce DA (1994). Biometrika 81, 624-629.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from evirank.arrays import Floats

_NODES = 25
_MOST_STEPS = 100
_NO_SPREAD = 1e-4


class LogRatio(NamedTuple):
    """The mean of theta, its standard error, and the variance of theta."""

    mean: float
    se: float
    tau2: float


def common_ratio(observed: Floats, expected: Floats) -> LogRatio:
    """Fit one ratio for all centres."""
    return LogRatio(float(np.log(observed.sum() / expected.sum())), observed.sum() ** -0.5, 0.0)


def poisson_mixed(observed: Floats, expected: Floats) -> LogRatio:
    """Fit by maximum likelihood. The error is from the Hessian of both parameters."""
    from scipy import optimize

    common = common_ratio(observed, expected)

    def loss(point: Floats) -> tuple[float, Floats]:
        value, gradient, _ = _log_likelihood(observed, expected, *point)
        return -value, -gradient

    spread = np.std(np.log((observed + 0.5) / (expected + 0.5)))
    start = np.array([common.mean, max(spread / 2, 0.05)])
    best = optimize.minimize(loss, start, jac=True, method="BFGS", options={"gtol": 1e-7})
    mean, tau = best.x
    if abs(tau) < _NO_SPREAD or best.fun >= loss(np.array([common.mean, 0.0]))[0]:
        return common
    hessian = _log_likelihood(observed, expected, mean, tau)[2]
    return LogRatio(float(mean), float(np.sqrt(np.linalg.inv(-hessian)[0, 0])), float(tau**2))


def _log_likelihood(
    observed: Floats, expected: Floats, mean: float, tau: float
) -> tuple[float, Floats, Floats]:
    """Return it, up to a constant, with its gradient and Hessian, by adaptive quadrature."""
    o, e = observed[:, None], expected[:, None] * np.exp(mean)
    mode = np.zeros_like(e)
    for _ in range(_MOST_STEPS):
        fitted = e * np.exp(tau * mode)
        step = (tau * (o - fitted) - mode) / (curvature := 1 + tau**2 * fitted)
        mode += step / np.maximum(1, np.abs(tau * step))
        if np.abs(step).max() < 1e-10:
            break
    nodes, weights = special.roots_hermitenorm(_NODES)
    z = mode + nodes / np.sqrt(curvature)
    fitted = e * np.exp(tau * z)
    terms = o * (mean + tau * z) - fitted + (nodes**2 - z**2 - np.log(curvature)) / 2
    terms += np.log(weights)
    totals = special.logsumexp(terms, axis=1, keepdims=True)
    posterior, design = np.exp(terms - totals), np.stack([np.ones_like(z), z])
    scores = (posterior * (o - fitted) * design).sum(axis=2)
    second = np.einsum("ajn,bjn,jn->ab", design, design, posterior * ((o - fitted) ** 2 - fitted))
    return float(totals.sum()), scores.sum(axis=1), second - scores @ scores.T
