"""The rankings, each beside its effects."""

from collections.abc import Iterator

from evirank.blocks import Block, Paragraph, Section, around
from evirank.formatting import capitalised
from evirank.report.review import Review, failures, step_findings
from evirank.report.tables.effects import reference_table
from evirank.report.tables.quantities import stored_blocks
from evirank.report.tables.rankings import explorer_table, ranking_table
from evirank.results.rankings import Ranking
from evirank.wording import listing


def rankings(review: Review) -> Iterator[Block]:
    """Yield each ranking with its table, its pictures and whatever else it stored."""
    if review.rankings:
        yield Paragraph(
            "A rank says who is ahead, not by how much. Read each ranking with the effects and "
            "intervals beside it.",
            "aside",
        )
    yield from failures(review.steps.values(), "rankings")
    for ranking in sorted(review.rankings, key=lambda ranking: not ranking.sweeps):
        yield Section(ranking.name, list(_ranking(review, ranking)))
    others = [step for step in review.steps.values() if step.kind != "metric"]
    yield from review.said(others, "rankings")
    yield from review.pictures(others, "rankings")


def _ranking(review: Review, ranking: Ranking) -> Iterator[Block]:
    yield Paragraph(" ".join(step.in_own_words(step.summary) for step in ranking.steps), "aside")
    yield from step_findings(ranking.steps)
    columns, title = ranking.columns, f"Ranking on {listing(ranking.steps[0].inputs)}"
    if columns and not ranking.ranks:
        title = capitalised(listing(column.heading for column in columns))
    shown = {(column.step, column.quantity) for column in columns if not column.swept}
    if ranking.sweeps:
        yield Paragraph(ranking.leaders())
        yield explorer_table(ranking)
        shown.add((columns[0].step, columns[0].quantity))
        columns, title = (
            [column for column in columns if not column.swept],
            "Scores that stay fixed",
        )
    if columns:
        title += "" if ranking.standard else f" ({ranking.name})"
        table = ranking_table(ranking, columns, ranking.names, title)
        notes = (c.meaning.note for c in columns)
        point = "" if ranking.sweeps else ranking.point
        table.note = " ".join(filter(None, dict.fromkeys([point, *notes])))
        table.supplementary = bool(ranking.sweeps)
        yield table
    elif not ranking.sweeps:
        yield from map(reference_table, ranking.fits)
    yield from review.said(ranking.steps, "rankings")
    skips = [
        review.covered(step) | {quantity for name, quantity in shown if name == step.name}
        for step in ranking.steps
    ]
    stored = [
        block
        for step, skip in zip(ranking.steps, skips, strict=True)
        for block in stored_blocks(step, review.level, skip, supplementary=ranking.ranks)
    ]
    yield from around(stored, review.pictures(ranking.steps, "rankings"))
