"""What this family offers."""

from collections.abc import Iterator

from evirank import Check, hookimpl


@hookimpl
def evirank_checks() -> Iterator[Check]:
    yield from ()
