"""How options name a step's inputs, and how sentences do."""

from collections.abc import Iterable

from evirank import Step
from evirank.wording import suggest


def name_fault(step: Step, name: str) -> str:
    """Say why a name in an option means no one input, if it does not."""
    if step.input_called(name):
        return ""
    return f"{name!r} is not under 'of'; {suggest(name, step.input_names.values())}"


def repeat_fault(step: Step, names: Iterable[str]) -> str:
    """Say which input is named twice, by its step's name and by its outcome's, if any is."""
    meant = [step.input_called(name) for name in names]
    twice = [name for name in meant if name and meant.count(name) > 1]
    return f"{twice[0]!r} is named twice; keep one" if twice else ""


def title_of(step: Step, name: str) -> str:
    """Return what a sentence calls an input."""
    return (step.together or step.inputs)[name].label
