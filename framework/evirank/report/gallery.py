"""The pictures of a run, each drawn once."""

import logging
from collections.abc import Collection, Iterator

from evirank.blocks import Block, Image, Paragraph
from evirank.plugins.figures import Figure, Picture
from evirank.plugins.registry import Registry
from evirank.results.pictures import figures_for, pictures_of
from evirank.results.records import StepRecord
from evirank.results.results import Results

_log = logging.getLogger("evirank")


class Gallery:
    """Draws a run's figures on demand. A plugin that raises costs only its own picture."""

    def __init__(self, results: Results, registry: Registry, suffixes: Collection[str]) -> None:
        self._results, self._registry, self._suffixes = results, registry, suffixes
        self._images: dict[tuple[str, str], list[dict[str, Image]]] = {}
        self.failures: dict[tuple[str, str], str] = {}

    def blocks(self, step: StepRecord, section: str, own: str, suffix: str) -> Iterator[Block]:
        """Yield a step's images for one section; `own` is the section that the step is in."""
        for figure in figures_for(self._registry, step):
            if (figure.section or own) != section:
                continue
            key = (step.name, figure.name)
            try:
                images = self._rendered(figure, step)
            except Exception as error:
                _log.debug("figure %r of %r failed", figure.name, step.name, exc_info=True)
                self.failures[key] = (
                    f"The figure {figure.name!r} of {self._registry.origin(figure)} could not be "
                    f"drawn for {step.name}: {type(error).__name__}: {error}"
                )
                yield Paragraph(self.failures[key], "warning")
            else:
                yield from (formats[suffix] for formats in images)

    def _rendered(self, figure: Figure, step: StepRecord) -> list[dict[str, Image]]:
        """Save each picture in every format at once, so that only its bytes stay in memory."""
        key = (step.name, figure.name)
        if key not in self._images:
            self._images[key] = [
                {suffix: _image(picture, suffix) for suffix in self._suffixes}
                for picture in draw(figure, self._results, step)
            ]
        return self._images[key]


def draw(figure: Figure, results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw one plugin's pictures of one step, unless they would add nothing to a report."""
    effects = (results.steps[name].rows.get("effect", ()) for name in (step.name, *step.inputs))
    if not figure.pairwise and max(map(len, effects)) == 2:
        return
    if figure.shared:
        alike = (
            other.name
            for other in results.steps.values()
            if set(other.inputs) >= set(step.inputs) and set(figure.quantities) <= set(other.rows)
        )
        if next(alike, step.name) != step.name:
            return
    yield from pictures_of(figure, results, step)


def _image(picture: Picture, suffix: str) -> Image:
    content = picture.image(suffix)
    width, height = picture.figure.get_size_inches()
    return Image(picture.title, picture.caption, content, (float(width), float(height)))
