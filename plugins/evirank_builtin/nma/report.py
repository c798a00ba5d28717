"""What the manuscript's Results say of this family's checks."""

from collections.abc import Iterator

from evirank import Passage, Results, StepRecord
from evirank.blocks import Paragraph
from evirank.wording import count


def geometry(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Say how well the network is connected."""
    fit, studies = results.effects(step.inputs[0]), step.rows["comparison_studies"]["estimate"]
    size = len(fit.names)
    if size > 2 and fit in results.main_fits:
        pairs, single = size * (size - 1) // 2, (studies == 1).sum()
        share = "all" if len(studies) == pairs else f"{len(studies):,} of the"
        text = f"There was direct evidence on {share} {pairs:,} comparisons."
        if single:
            text += f" For {single:,} of them it was a single {fit.nouns.study}."
        yield Passage("results", [Paragraph(text)])


def predictions(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Count the conclusions that heterogeneity puts in doubt."""
    text = ""
    if conflicts := step.rows.get("prediction_conflict"):
        text = (
            f"In {count(len(conflicts), 'comparison')}, the confidence interval showed a "
            "difference but the prediction interval did not."
        )
    yield Passage("results", [Paragraph(text)])


def appendix_only(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Keep a check's notes out of the Results."""
    yield Passage("results")
