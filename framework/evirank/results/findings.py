"""Findings gathered for reading."""

from collections.abc import Iterable

from evirank.results.records import StepRecord
from evirank.wording import listing


def gathered(
    steps: Iterable[StepRecord], level: str, labels: bool = False
) -> list[tuple[str, str]]:
    """Return each distinct message of one level once, after the names or labels of its steps."""
    sources: dict[str, dict[str, None]] = {}
    for step in steps:
        for finding in step.findings:
            if finding.level == level:
                sources.setdefault(finding.message, {})[step.label if labels else step.name] = None
    return [(listing(names), message) for message, names in sources.items()]
