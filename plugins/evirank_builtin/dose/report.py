"""What the report says of dose-response curves."""

from collections.abc import Iterator

from evirank import Passage, Results, StepRecord
from evirank.blocks import Paragraph, Table, cells
from evirank.formatting import format_estimates, format_label
from evirank.wording import count, listing
from evirank_builtin.dose.quantities import PLATEAU, SHAPES
from evirank_builtin.engine.report import heterogeneity


def curves(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Say that the effects are read off curves, and then give the heterogeneity."""
    agents = count(len(set(step.rows["dose_effect"]["treatment"])), "agent")
    text = (
        f"The effects of {agents} are each read off {SHAPES[step.options['curve']]} in the dose, "
        f"fitted to {count(step.about['studies'], 'study', 'studies')}."
    )
    yield Passage("summary", [Paragraph(text)])
    yield Passage("results", [Paragraph(text, see=f"Dose-response curves: {step.label}")])
    yield from heterogeneity(results, step)


def plateau(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Tabulate the plateaus, and name those beyond which harm still rises."""
    benefit, harm = (results.effects(name) for name in step.inputs)
    gains, harms = (
        iter(format_estimates(step.rows[quantity], fit.decimals))
        for quantity, fit in (("benefit_beyond", benefit), ("harm_beyond", harm))
    )
    rows = step.rows["plateau_dose"]
    body = [
        cells(agent, format_label(dose), format_label(top), next(gains), next(harms))
        if dose < top
        else cells(agent, "still rising", format_label(top), "", "")
        for agent, dose, top in zip(rows["treatment"], rows["estimate"], rows["upper"], strict=True)
    ]
    table = Table(
        f"Where benefit levels off: {step.label}",
        [
            "Agent",
            "Plateau",
            "Highest dose",
            *(f"{f.step.label}, {f.heading}" for f in (benefit, harm)),
        ],
        body,
        "The effects compare the highest dose with the plateau, which is an estimate too.",
        manuscript=60,
    )
    text = "No agent showed more harm above the dose at which its benefit levelled off."
    if rising := step.about["harm_rises"]:
        text = f"Benefit levelled off while harm still rose above {listing(rising, None)}."
    yield Passage("summary", [Paragraph(text)])
    yield Passage("results", [Paragraph(text, see=table.title)])
    yield Passage("effects", [table], set(PLATEAU), [text])
