"""What the report says of sensitivity analyses and of a multiverse."""

from collections.abc import Iterator

import numpy as np

from evirank import Passage, Results, StepRecord
from evirank.blocks import Cell, Paragraph, Table, cells, two_lines
from evirank.formatting import capitalised, format_number
from evirank.wording import count, listing

_CLAIM = 80


def multiverse(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Give the multiverse's one sentence."""
    sentence = step.about["sentence"]
    yield Passage("summary", [Paragraph(sentence)], lines=[sentence])
    yield Passage("results", [Paragraph(sentence)])


def sensitivity(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Say what changed, and with the first such step give one table of them all."""
    if "titles" not in step.about:
        return  # It was stored by an earlier release.
    sentence = _in_brief(results, step)
    yield Passage("results", [Paragraph(sentence)], lines=[sentence])
    alike = [s for s in results.steps.values() if s.plugin == step.plugin and s.status == "done"]
    alike.sort(key=lambda other: other.topic.role != "primary")
    if step.name != alike[0].name:
        return
    nouns = results.effects(step.inputs[0]).nouns
    header = ["Outcome", "Analysis", "First by P-score", capitalised(nouns.studies), "tau²"]
    table = Table(
        "Sensitivity analyses",
        [*header, "Main leader's effect", "Largest move in rank", "Verdicts changed"],
        [row for other in alike for row in _rows(results, other)],
        note=f"The effect is that of the main analysis's first {nouns.treatment} (or its second, "
        "if the reference is first) against the reference. A verdict is whether a "
        f"{nouns.treatment}'s interval against the reference shows it better, worse or neither.",
        names=3,
        manuscript=_CLAIM,
    )
    yield Passage("checks", [table])


def _rows(results: Results, step: StepRecord) -> Iterator[list[Cell]]:
    main = results.effects(step.inputs[0])
    ranked = [*_leaders(step, step.inputs[0]), *main.names]
    followed = next(name for name in ranked if name != main.reference)
    for at, (name, title) in enumerate(zip(step.inputs, step.about["titles"], strict=True)):
        fit, record = results.effects(name), results.steps[name]
        tau2, places = record.rows.get("tau2"), _places(step, name)
        effect = two_lines(fit.text(followed, main.reference))
        if not at or fit.outcome.measure != main.outcome.measure:
            effect = effect._replace(text=f"{followed}: {fit.outcome.measure} {effect.text}")
        yield [
            *cells(
                "" if at else record.label, capitalised(title), listing(_leaders(step, name), 2)
            ),
            *cells(f"{record.studies:,}" if record.studies else ""),
            *cells(format_number(tau2["estimate"][0]) if tau2 else ""),
            effect,
            *cells("" if np.isnan(places) else f"{places:.0f}"),
            *cells(str(len(_changed(results, step, name))) if at else ""),
        ]


def _leaders(step: StepRecord, analysis: str) -> list[str]:
    rows = step.rows["sensitivity_rank"]
    return list(rows["treatment"][(rows["analysis"] == analysis) & (rows["estimate"] == 1)])


def _places(step: StepRecord, analysis: str) -> float:
    rows = step.rows["rank_change"]
    moves = np.abs(rows["estimate"][rows["analysis"] == analysis])
    return float(np.fmax.reduce(moves, initial=np.nan))


def _changed(results: Results, step: StepRecord, analysis: str) -> list[str]:
    """Return the treatments whose verdict against the reference is not the main analysis's."""
    main, fit = results.effects(step.inputs[0]), results.effects(analysis)
    shared = [name for name in main.names if name in fit and main.reference in fit]
    return [n for n in shared if fit.verdict(n, main.reference) != main.verdict(n, main.reference)]


def _in_brief(results: Results, step: StepRecord) -> str:
    main, others = step.inputs[0], dict(zip(step.inputs[1:], step.about["titles"][1:], strict=True))
    leaders, reference = _leaders(step, main), results.steps[main].reference
    changed = sorted({name for other in others for name in _changed(results, step, other)})
    verdicts = (
        f"the verdict against {reference} changed for {listing(changed)}"
        if changed
        else f"no verdict against {reference} changed"
    )
    passed = [
        f"to {listing(now)} ({title})"
        for name, title in others.items()
        if (now := _leaders(step, name)) and now != leaders
    ]
    text = f"In {count(len(others), 'sensitivity analysis', 'sensitivity analyses')}, {verdicts}"
    if passed:
        return f"{text}, and first place passed from {listing(leaders)} {listing(passed)}."
    return f"{text}, and {listing(leaders)} stayed first." if leaders else f"{text}."
