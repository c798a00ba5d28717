"""The hooks that a plugin implements: one for each kind, yielding descriptors."""

from collections.abc import Iterable

import pluggy

from evirank.plugins.descriptors import (
    Check,
    Command,
    Descriptor,
    Estimator,
    Export,
    Measure,
    Metric,
    Reader,
)
from evirank.plugins.figures import Figure

PROJECT = "evirank"
hookimpl = pluggy.HookimplMarker(PROJECT)
hookspec = pluggy.HookspecMarker(PROJECT)

KINDS: tuple[type[Descriptor], ...] = (
    Reader,
    Estimator,
    Metric,
    Check,
    Measure,
    Figure,
    Export,
    Command,
)


@hookspec
def evirank_readers() -> Iterable[Reader]:
    """Yield readers, for the `data` section of a spec."""
    return ()


@hookspec
def evirank_estimators() -> Iterable[Estimator]:
    """Yield estimators."""
    return ()


@hookspec
def evirank_metrics() -> Iterable[Metric]:
    """Yield ranking metrics."""
    return ()


@hookspec
def evirank_checks() -> Iterable[Check]:
    """Yield checks."""
    return ()


@hookspec
def evirank_measures() -> Iterable[Measure]:
    """Yield performance measures, by which prognostic scores are compared."""
    return ()


@hookspec
def evirank_figures() -> Iterable[Figure]:
    """Yield figures."""
    return ()


@hookspec
def evirank_exports() -> Iterable[Export]:
    """Yield export formats."""
    return ()


@hookspec
def evirank_commands() -> Iterable[Command]:
    """Yield commands for the command line."""
    return ()
