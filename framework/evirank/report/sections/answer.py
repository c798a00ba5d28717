"""The opening: the leading options, how sure that is, and the warnings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evirank.blocks import Block, Listing, Paragraph, Section, Table, cells
from evirank.formatting import capitalised, format_percent
from evirank.report.review import Review
from evirank.report.tables.quantities import quantity_tables
from evirank.report.tables.rankings import ranking_table
from evirank.results.effects import Effects
from evirank.results.findings import gathered
from evirank.results.numbers import sentence
from evirank.results.rankings import Ranking
from evirank.wording import count, listing

_LEADING = 3
_MOST_RIVALS_NAMED = 5
_MOST_NOTE_CHARACTERS = 400
_MOST_RANKINGS = 3
_MOST_WARNINGS = 8


def answer(review: Review) -> Iterator[Block]:
    """Yield a card for each fit and for the first rankings under conditions, then the warnings."""
    if failed := [name for name, step in review.steps.items() if step.status == "failed"]:
        text = f"{listing(failed)} failed, and whatever depends on that is missing."
        yield Paragraph(text, "warning", "This report is incomplete:")
    if not review.fits:
        yield Paragraph("No analysis was finished, so there are no effects or rankings.")
    known = [ranking for ranking in review.rankings if ranking.ranks and ranking.tied]
    others = [ranking for ranking in known if not ranking.is_plain]
    warnings = gathered(review.steps.values(), "warning")
    if warnings and len(review.fits) + len(others) > 2:
        text = f"Read these results with the {count(len(warnings), 'warning')} below them."
        yield Paragraph(text, "warning")
    apart = {step.name for ranking in others for step in ranking.steps}
    for name, steps in review.families().items():
        said = list(review.said((s for s in steps if s.name not in apart), "summary"))
        if fit := review.fits.get(name):
            own = [ranking for ranking in known if ranking.fits == [fit] and ranking.is_plain]
            said = list(_fit_card(fit, own, said))
        yield Section(review.steps[name].label, said, "card")
    for ranking in sorted(others, key=lambda ranking: -len(ranking.fits))[:_MOST_RANKINGS]:
        said = list(review.said(ranking.steps, "summary"))
        yield Section(ranking.name, list(_ranking_card(ranking, said)), "card")
    if len(others) > _MOST_RANKINGS:
        more = count(len(others) - _MOST_RANKINGS, "ranking")
        yield Paragraph(f"This summary leaves out {more}.", "aside", see="Rankings")
    yield Section("Warnings", list(_warnings(warnings)))


def _fit_card(fit: Effects, rankings: Sequence[Ranking], said: list[Block]) -> Iterator[Block]:
    if fit.outcome.better is None and fit.headlines:
        yield Paragraph(f"{fit.size}.", "aside")
        text = f"Each {fit.nouns.treatment} is judged by its own value, and they are not ranked."
        yield Paragraph(text, "lead")
        others = set(fit.step.rows) - set(fit.headlines)
        for table in quantity_tables(fit.step, fit.level, others):
            yield replace(table, title="", supplementary=False)
        return
    yield Paragraph(f"{capitalised(fit.measure)}; {fit.direction}. {fit.size}.", "aside")
    if fit.outcome.better is None:
        text = f"Neither direction is better, so the {fit.nouns.treatments} are not ranked."
        yield Paragraph(text, "lead")
    else:
        yield Paragraph(fit.against_reference(), "lead")
    ranked = rankings and len(fit.names) > 2
    if ranked:
        yield _leader(fit, rankings)
    first = rankings[0].tied[0] if rankings else fit.names[0]
    asides = [b for b in said if isinstance(b, Paragraph) and b.style == "aside"]
    yield from (block for block in said if block not in asides)
    yield Paragraph(" ".join(_caveats(fit, first, asides)), "aside")
    worse = fit.with_verdict("worse")
    if ranked:
        shown = [n for at, n in enumerate(rankings[0].names) if at < _LEADING or n in worse]
        yield ranking_table(rankings[0], rankings[0].columns[:1], shown)
        yield Paragraph(" ".join(dict.fromkeys(_other_leaders(rankings))), see="Rankings")
    else:
        names = [name for name in fit.names if name != fit.reference]
        header = [fit.nouns.treatment, f"{fit.heading} against {fit.reference}"]
        rows = [cells(n, fit.text(n)) for at, n in enumerate(names) if at < _LEADING or n in worse]
        yield Table("", [*map(capitalised, header)], rows)


def _other_leaders(rankings: Sequence[Ranking]) -> Iterator[str]:
    """Say how a fit's other metrics order the leading treatments."""
    for ranking in rankings[1:]:
        if ranking.lead is None or any(column.meaning.of_leader for column in ranking.columns):
            continue  # The sentence on the leader speaks for it.
        best = (f"{name} ({ranking.lead.texts[name]})" for name in ranking.names[:_LEADING])
        yield f"By {ranking.lead.heading}, the first are {listing(best)}."


def _caveats(fit: Effects, first: str, asides: Sequence[Paragraph]) -> Iterator[str]:
    """Yield what the model found beside the effects, and what weakens the lead of `first`."""
    step, nouns = fit.step, fit.nouns
    for quantity, rows in fit.headlines.items():
        if len(rows) == 1:
            yield sentence(step, quantity, fit.level)
    yield from (aside.text for aside in asides)
    if fit.outcome.better and (seen := step.rows.get("study_effect")):
        own = seen["study"][(seen["treatment"] == first) | (seen["comparator"] == first)]
        if len(set(own)) == 1:
            yield f"{first} was in only one {nouns.study}."


def _leader(fit: Effects, rankings: Sequence[Ranking]) -> Paragraph:
    first, *tied = rankings[0].tied
    rivals = [n for n in fit.names if n != first and fit.verdict(first, n) != "better"]
    claim = f"shares first place with {_few(tied)}" if tied else "ranks first"
    if not rivals:
        text = f"{claim}, and the {fit.level} intervals show it better than each of the others."
    else:
        every = len(rivals) == len(fit.names) - 1
        named = "any of the others" if every else _few(rivals)
        text = f"{claim}, but the {fit.level} intervals do not separate it from {named}."
    return Paragraph(text + _chance(rankings, first), opening=first)


def _chance(rankings: Sequence[Ranking], name: str) -> str:
    for column in (column for ranking in rankings for column in ranking.columns):
        chance = column.values.get(name, math.nan)
        if column.meaning.of_leader and not column.at and math.isfinite(chance):
            return " " + column.meaning.of_leader.replace("{}", format_percent(chance))
    return ""


def _between(fits: Sequence[Effects], first: str, second: str) -> str:
    """Say on which outcomes the intervals tell the first two apart."""
    outcomes: dict[str, list[str]] = {}
    for fit in fits:
        if first in fit and second in fit and (verdict := fit.verdict(first, second)):
            outcomes.setdefault(verdict, []).append(fit.step.name)
    if not outcomes:
        where = " on any outcome" if fits[1:] else ""
        return f"The {fits[0].level} intervals do not separate the two{where}."
    found = " and ".join(f"{verdict} on {listing(names)}" for verdict, names in outcomes.items())
    return f"The {fits[0].level} intervals show it {found}."


def _few(names: Sequence[str]) -> str:
    """List some names, without ever ending in "and 1 more"."""
    return listing(names, _MOST_RIVALS_NAMED + (len(names) == _MOST_RIVALS_NAMED + 1))


def _ranking_card(ranking: Ranking, said: Sequence[Block]) -> Iterator[Block]:
    outcomes = listing(fit.step.name for fit in ranking.fits)
    together = " together" if ranking.fits[1:] else ""
    about = [f"{capitalised(ranking.columns[0].heading)} on {outcomes}{together}."]
    if ranking.sweeps:
        about.append(f"The table is for the first setting. {ranking.point}")
    else:
        notes = [f.message for step in ranking.steps for f in step.findings if f.level == "note"]
        about += notes if 0 < len("".join(notes)) <= _MOST_NOTE_CHARACTERS else [ranking.point]
    yield Paragraph(" ".join(about), "aside")
    if ranking.sweeps:
        yield Paragraph(ranking.leaders(), "lead", see="Rankings")
    elif ranking.tied == ranking.names:
        yield Paragraph("None is ahead of the others.", "lead")
    elif ranking.tied[1:]:
        yield Paragraph("share first place.", "lead", _few(ranking.tied))
    else:
        first, second = ranking.names[:2]
        text = f"ranks first, ahead of {second}. {_between(ranking.fits, first, second)}"
        yield Paragraph(text + _chance([ranking], first), "lead", first, see="Rankings")
    yield from said
    yield ranking_table(ranking, ranking.columns[:1], ranking.names[:_LEADING])


def _warnings(found: Sequence[tuple[str, str]]) -> Iterator[Block]:
    if not found:
        yield Paragraph("The analysis raised no warning.")
        return
    yield Listing([(f"{names}:", text) for names, text in found[:_MOST_WARNINGS]], "warning")
    if more := found[_MOST_WARNINGS:]:
        yield Paragraph(f"And {len(more):,} more.", see="Exclusions and notes")
