"""One run, as the sections of the report read it."""

from collections.abc import Iterable, Iterator, Sequence

from evirank.blocks import Block, Listing, Paragraph
from evirank.formatting import format_level
from evirank.model.outcome import Nouns
from evirank.report.gallery import Gallery
from evirank.results.findings import gathered
from evirank.results.records import StepRecord
from evirank.results.results import Results


class Review:
    """A run's fits, rankings and pictures. Without a gallery there are no pictures."""

    def __init__(self, results: Results, gallery: Gallery | None = None) -> None:
        self.run, self.steps = results.run, results.steps
        self.fits, self.rankings = results.fits, results.rankings
        self.passages = {name: results.passages(step) for name, step in self.steps.items()}
        self.level = format_level(self.run.level)
        self._gallery = gallery

    def families(self) -> dict[str, list[StepRecord]]:
        """Group the steps: a fit with the metrics and checks of it alone, any other by itself."""
        families: dict[str, list[StepRecord]] = {}
        for step in self.steps.values():
            serves_one = step.kind in ("metric", "check") and len(step.inputs) == 1
            families.setdefault(step.inputs[0] if serves_one else step.name, []).append(step)
        return families

    def said(self, steps: Iterable[StepRecord], place: str) -> Iterator[Block]:
        """Yield what the plugins of some steps have written for a place."""
        for step in steps:
            for passage in self.passages[step.name]:
                if passage.place == place:
                    yield from passage.blocks

    def covered(self, step: StepRecord) -> set[str]:
        """Return the quantities that a step's plugin has presented itself."""
        return {quantity for passage in self.passages[step.name] for quantity in passage.covers}

    def pictures(self, steps: Iterable[StepRecord], section: str) -> Iterator[Block]:
        """Yield the pictures of some steps that belong in a section."""
        for step in steps:
            if self._gallery and step.status == "done":
                yield from self._gallery.blocks(step, section, step.section)


def nouns_of(step: StepRecord) -> Nouns:
    """Return what a step calls its treatments and studies."""
    return step.outcome.nouns if step.outcome else Nouns()


def step_findings(steps: Sequence[StepRecord]) -> Iterator[Block]:
    """Yield what some steps found, to stand beside their results."""
    if warnings := gathered(steps, "warning"):
        yield Listing([("", text) for _, text in warnings], "warning")
    if notes := gathered(steps, "note"):
        yield Listing([("", text) for _, text in notes])


def failures(steps: Iterable[StepRecord], section: str) -> Iterator[Block]:
    """Say so in the place where a failed step's results would have been."""
    for step in steps:
        if step.status == "failed" and step.section == section:
            yield Paragraph(step.message, "warning", f"{step.name} failed.")
