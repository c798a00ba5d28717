"""The `Fit` that an estimator hands to metrics and checks."""

from tests.support.plugins import runner_with
from tests.support.running import nma_spec


def fit_of(frame, data=None, **estimator):
    """Run `nma_spec` on a DataFrame, and return its fit as a plugin receives it."""
    return fit_in(nma_spec(data, **estimator), frame)


def fit_in(spec, frame):
    """Run a spec with the reader "data" on a DataFrame, and return its fit "fit"."""
    seen, metrics = [], {"mine": {"use": "mine", "of": "fit"}}
    runner = runner_with(lambda context: seen.append(context.fit))
    runner.run(spec | {"metrics": metrics}, data={"data": frame})
    (fit,) = seen
    return fit
