"""One run, as the sections of the report read it."""

from collections.abc import Iterable, Iterator, Sequence

from evirank.blocks import Block, Listing, Paragraph
from evirank.formatting import format_level
from evirank.model.outcome import Nouns
from evirank.report.gallery import Gallery
from evirank.results.effects import fits_of
from evirank.results.findings import gathered
from evirank.results.rankings import rankings_of
from evirank.results.records import StepRecord
from evirank.results.results import Results


class Review:
    """A run's fits, rankings and pictures. Without a gallery there are no pictures."""

    def __init__(self, results: Results, gallery: Gallery | None = None, suffix: str = "") -> None:
        self.run, self.steps = results.run, results.steps
        self.fits = fits_of(self.steps, self.run.level)
        self.rankings = rankings_of(self.steps, self.fits)
        self.level = format_level(self.run.level)
        self._gallery, self._suffix = gallery, suffix

    def families(self) -> dict[str, list[StepRecord]]:
        """Group the steps: a fit with the metrics and checks of it alone, any other by itself."""
        families: dict[str, list[StepRecord]] = {}
        for step in self.steps.values():
            serves_one = step.kind in ("metric", "check") and len(step.inputs) == 1
            families.setdefault(step.inputs[0] if serves_one else step.name, []).append(step)
        return families

    def pictures(self, steps: Iterable[StepRecord], section: str) -> Iterator[Block]:
        """Yield the pictures of some steps that belong in a section."""
        for step in steps:
            if self._gallery and step.status == "done":
                yield from self._gallery.blocks(step, section, section_of(step), self._suffix)


def section_of(step: StepRecord) -> str:
    """Name the section that holds a step's tables."""
    if step.kind == "metric":
        return "rankings"
    if step.kind == "check":
        return "network" if "n_studies" in step.rows else "checks"
    return "effects" if step.kind == "estimator" or "effect" in step.rows else "network"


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
        if step.status == "failed" and section_of(step) == section:
            yield Paragraph(step.message, "warning", f"{step.name} failed.")
