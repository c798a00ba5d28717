"""The order of the report, and the numbering of its tables and figures."""

from datetime import datetime

from evirank.blocks import Block, Document, Image, Paragraph, Section
from evirank.report.gallery import Gallery
from evirank.report.numbering import number
from evirank.report.review import Review
from evirank.report.sections.answer import answer
from evirank.report.sections.evidence import checks, effects, network
from evirank.report.sections.rankings import rankings
from evirank.report.sections.record import findings, methods
from evirank.results.results import Results

_PARTS = {
    "Summary": answer,
    "Network": network,
    "Effects": effects,
    "Rankings": rankings,
    "Checks": checks,
}
_RECORD = {"Exclusions and notes": findings, "Methods": methods}


def assemble(results: Results, gallery: Gallery | None = None) -> Document:
    """Build the report of a run, with the gallery's pictures."""
    review, run = Review(results, gallery), results.run
    parts: list[Block] = [Section(title, list(part(review))) for title, part in _PARTS.items()]
    places = (passage.place for passages in review.passages.values() for passage in passages)
    for place in dict.fromkeys(p for p in places if p not in map(str.lower, _PARTS)):
        steps = review.steps.values()
        parts.append(Section(place, [*review.said(steps, place), *review.pictures(steps, place)]))
    parts += [Section(title, list(part(review))) for title, part in _RECORD.items()]
    body = _pruned(Section(run.title or run.source, parts), set())
    started = datetime.fromisoformat(run.started)
    name = f"Run {run.number}" if run.number else "Run"
    when = f"{started.day} {started:%B %Y, %H:%M} UTC"
    byline = f"{name} on {when}, with evirank {run.versions['evirank']}"
    document = Document(body, Section("Appendix"), byline)
    number(document)
    return document


def _pruned(section: Section, seen: set[tuple[str, bytes]]) -> Section:
    """Drop the headings and paragraphs that have nothing in them, and pictures shown before."""
    section.blocks = [block for block in section.blocks if _adds(block, seen)]
    return section


def _adds(block: Block, seen: set[tuple[str, bytes]]) -> bool:
    match block:
        case Section():
            return bool(_pruned(block, seen).blocks)
        case Paragraph():
            return bool(block.text)
        case Image():
            new = (block.title, block.content) not in seen
            seen.add((block.title, block.content))
            return new
    return True
