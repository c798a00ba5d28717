"""The network, the effects and the checks, each fit by fit."""

from collections.abc import Iterator, Sequence

from evirank.blocks import Block, Image, Paragraph, Section, around
from evirank.formatting import capitalised
from evirank.report.review import Review, failures, section_of, step_findings
from evirank.report.tables.effects import league_table, reference_table
from evirank.report.tables.groups import GROUP_QUANTITIES, groups_table, has_groups, stages_table
from evirank.report.tables.quantities import quantity_tables, single_values, stored_blocks
from evirank.results.effects import Effects
from evirank.results.quantities import in_own_words
from evirank.results.records import StepRecord

MOST_LEAGUE_TREATMENTS = 30
_IN_EFFECTS_TEXT = frozenset(
    {"effect", "prediction", "tau2", "i2", "q_total", "q_within", "q_between", "q_inconsistency"}
)
# PRISMA-NMA goes from heterogeneity to inconsistency, bias and further analyses.
_ORDER_OF_CHECKS = ("direct_tau2", "tau2", "difference", "q_inconsistency", "funnel")


def network(review: Review) -> Iterator[Block]:
    """Yield each fit's network, then the data as they were read."""
    data: list[Block] = []
    for name, steps in review.families().items():
        own, fit = _in_section(steps, "network"), review.fits.get(name)
        blocks = [
            *failures(steps, "network"),
            *step_findings([s for s in own if s.kind == "check"]),
        ]
        blocks += (single_values(step, review.level) for step in own)
        blocks += review.pictures(steps, "network")
        if fit and not own:
            blocks.insert(0, Paragraph(f"{fit.size}."))
        if fit and has_groups(fit):
            blocks.append(groups_table(fit))
        for step in own:
            blocks += quantity_tables(step, review.level, supplementary=True)
        if fit:
            yield Section(name, blocks)
        else:
            data += blocks
    yield Section("The data as read", data)


def effects(review: Review) -> Iterator[Block]:
    """Yield each fit's effects, their heterogeneity and whatever else the fit stored."""
    for name, steps in review.families().items():
        blocks = [*failures(steps, "effects")]
        pictures = list(review.pictures(steps, "effects"))
        if fit := review.fits.get(name):
            blocks += _fit(fit, pictures)
        else:
            for step in _in_section(steps, "effects"):
                blocks += stored_blocks(step, review.level)
            blocks += pictures
        yield Section(name, blocks)


def checks(review: Review) -> Iterator[Block]:
    """Yield each check under the fit that it examines."""
    for name, steps in review.families().items():
        blocks = [*failures(steps, "checks")]
        blocks += review.pictures([s for s in steps if section_of(s) != "checks"], "checks")
        own = _in_section(steps, "checks")
        own.sort(key=lambda step: [quantity not in step.rows for quantity in _ORDER_OF_CHECKS])
        yield Section(name, [*blocks, *(_check(review, step) for step in own)])


def _fit(fit: Effects, pictures: list[Block]) -> Iterator[Block]:
    own_values = set() if fit.outcome.better else fit.headlines.keys()
    yield from quantity_tables(fit.step, fit.level, fit.step.rows.keys() - own_values)
    yield reference_table(fit)
    sentences = [fit.heterogeneity(), *fit.q_tests()]
    if text := " ".join(f"{sentence}." for sentence in sentences if sentence):
        yield Paragraph(text, opening=f"{fit.heterogeneity_title}:" if sentences[0] else "")
    if has_groups(fit):
        yield stages_table(fit)
    shown = _IN_EFFECTS_TEXT | (GROUP_QUANTITIES if has_groups(fit) else set()) | own_values
    stored = stored_blocks(fit.step, fit.level, shown)
    if len(fit.names) > MOST_LEAGUE_TREATMENTS:
        size = f"more than {MOST_LEAGUE_TREATMENTS} {fit.nouns.treatments}"
        text = f"With {size}, the league table is left to the Excel export."
        stored.append(Paragraph(text, "aside"))
    elif len(fit.names) > 2:
        stored.insert(0, league_table(fit))
    yield from around(stored, pictures)


def _check(review: Review, step: StepRecord) -> Section:
    pictures = list(review.pictures([step], "checks"))
    drawn = any(isinstance(block, Image) for block in pictures)
    stored = stored_blocks(step, review.level, supplementary=drawn)
    blocks = [Paragraph(in_own_words(step.summary, step), "aside"), *step_findings([step])]
    title = capitalised(in_own_words(step.plugin.replace("_", " "), step))
    return Section(
        title if "." in step.name else f"{title} ({step.name})",
        [*blocks, *around(stored, pictures)],
    )


def _in_section(steps: Sequence[StepRecord], section: str) -> list[StepRecord]:
    return [step for step in steps if step.status == "done" and section_of(step) == section]
