"""A forest of the studies in each direct comparison, a page at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from evirank import Effects, Picture, Results, Rows, StepRecord
from evirank.wording import capitalised, count
from evirank_builtin.plotting.captions import effect_header, estimate_text
from evirank_builtin.plotting.colours import ORANGE
from evirank_builtin.plotting.forest import Line, effect_forest

LINES_ON_A_PAGE, MOST_PAGES = 60, 20


def direct_forests(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw every study's own estimate under its comparison."""
    fit = results.effects(step.inputs[0])
    studies = fit.step.rows.get("study_effect")
    if not (studies and fit.direct and len(fit.names) > 2):
        return
    pages: list[list[Line]] = [[]]
    for heading, *lines in _comparisons(fit, studies):
        for first in range(0, len(lines), LINES_ON_A_PAGE - 1):
            part = [heading, *lines[first : first + LINES_ON_A_PAGE - 1]]
            if len(pages[-1]) + len(part) > LINES_ON_A_PAGE:
                pages.append([])
            pages[-1] += part
    for number, page in enumerate(pages[:MOST_PAGES], 1):
        yield _page(results, fit, page, number, len(pages))


def _comparisons(fit: Effects, studies: Rows) -> Iterator[list[Line]]:
    """Yield each comparison's heading, studies and pooled effect; the reference's come first."""
    assert fit.direct is not None
    names = sorted(fit.names, key=lambda name: (name != fit.reference, name.casefold(), name))
    for at, comparator in enumerate(names):
        facing = studies.facing(comparator)
        for name in (name for name in names[at + 1 :] if name in facing["treatment"]):
            rows = facing.where(facing["treatment"] == name)
            own = sorted(zip(rows["study"], rows.limits.tolist(), strict=True))
            lines = [Line(f"{name} against {comparator}", mark="heading")]
            lines += [Line(study, limits, _cells(fit, limits)) for study, limits in own]
            if len(own) > 1:
                pooled = fit.direct[1].get((name, comparator), [np.nan] * 3)
                label = f"Pooled, {count(len(own), fit.nouns.study, fit.nouns.studies)}"
                lines.append(Line(label, pooled, _cells(fit, pooled), "diamond", ORANGE))
            yield lines


def _cells(fit: Effects, limits: Sequence[float]) -> list[str]:
    return [estimate_text(limits, fit.decimals)]


def _page(results: Results, fit: Effects, lines: list[Line], number: int, pages: int) -> Picture:
    nouns = fit.nouns
    header = [capitalised(nouns.study), effect_header(results, fit.outcome)]
    part = f", {number} of {min(pages, MOST_PAGES)}" if pages > 1 else ""
    rest = "The other comparisons are in the store and the exports."
    return effect_forest(lines, header, fit.outcome, "the first", "the second").picture(
        f"The {nouns.studies} of each direct comparison: {fit.step.label}{part}",
        f"Squares are the {nouns.studies}' estimates, with {fit.level} confidence intervals. A "
        f"diamond pools the {nouns.studies} of one comparison alone, with its "
        f"{fit.step.interval_kind} interval.",
        rest if number == MOST_PAGES < pages else "",
    )
