"""The exact likelihoods of counts, as functions of an arm's linear predictor theta."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from evirank.arrays import Floats

Link = Literal["logit", "cloglog", "poisson"]
_LOG_HAZARDS = (-600.0, 100.0)


class Counts(NamedTuple):
    """The arms' events. Each likelihood is log-concave in theta."""

    link: Link
    events: Floats
    n: Floats
    """Infinite for "poisson"."""
    time: Floats
    """The follow-up for "cloglog", and the person-time for "poisson"."""

    def at(self, index: Any) -> "Counts":
        """Index the arms."""
        return Counts(self.link, self.events[index], self.n[index], self.time[index])

    @property
    def rarer(self) -> Floats:
        """The events or the non-events, whichever are fewer."""
        return np.asarray(np.minimum(self.events, self.n - self.events))

    def crude(self) -> tuple[Floats, Floats]:
        """Return a finite theta near the likelihood's top or edge, and a rough variance."""
        yes, no = self.events + 0.5, self.n - self.events + 0.5
        if self.link == "poisson":
            return np.log(yes / self.time), 1 / yes
        if self.link == "logit":
            return np.log(yes / no), 1 / yes + 1 / no
        hazard = np.log1p(yes / no)
        return np.log(hazard / self.time), yes / no / (yes + no) / hazard**2

    def log(self, theta: Floats) -> Floats:
        """Return the log-likelihood, less that of a perfect fit: the deviance over -2."""
        r, n = self.events, self.n
        if self.link == "poisson":
            value = r * (theta + np.log(self.time)) - self._hazard(theta)
            return np.asarray(value - (special.xlogy(r, r) - r))
        if self.link == "logit":
            value = r * theta - n * (np.maximum(theta, 0) + np.log1p(np.exp(-np.abs(theta))))
        else:
            hazard = self._hazard(theta)
            value = r * np.log(-np.expm1(-hazard)) - (n - r) * hazard
        return np.asarray(value - (special.xlogy(r, r / n) + special.xlogy(n - r, 1 - r / n)))

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the first derivative of `log`, and minus the second."""
        r, n = self.events, self.n
        if self.link == "logit":
            p = special.expit(theta)
            return r - n * p, n * p * (1 - p)
        hazard = self._hazard(theta)
        if self.link == "poisson":
            return r - hazard, hazard
        q = hazard * np.exp(-hazard) / -np.expm1(-hazard)
        return r * q - (n - r) * hazard, (n - r) * hazard + r * q * (hazard + q - 1).clip(0)

    def fitted(self, theta: Floats) -> Floats:
        """Return the expected events."""
        if self.link == "logit":
            return np.asarray(self.n * special.expit(theta))
        hazard = self._hazard(theta)
        return hazard if self.link == "poisson" else -self.n * np.expm1(-hazard)

    def deviance(self, fitted: Floats) -> Floats:
        """Return the residual deviance of some expected events."""
        value = special.kl_div(self.events, fitted.clip(1e-300))
        if self.link != "poisson":
            value += special.kl_div(self.n - self.events, (self.n - fitted).clip(1e-300))
        return np.asarray(2 * value)

    def _hazard(self, theta: Floats) -> Floats:
        return np.asarray(self.time * np.exp(theta.clip(*_LOG_HAZARDS)))
