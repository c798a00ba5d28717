"""What this family offers."""

from collections.abc import Iterator

from evirank import Estimator, hookimpl


@hookimpl
def evirank_estimators() -> Iterator[Estimator]:
    yield from ()
