"""What the report says of P-scores beyond their table."""

from collections.abc import Iterator

from evirank import Passage, Results, StepRecord
from evirank.blocks import Paragraph
from evirank.wording import count

_WEAK_LEAD = 0.05


def weak_lead(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Warn where even the leader is far from meeting the conditions of the ranking."""
    rows = step.rows["p_score"]
    scores = rows["estimate"].reshape(-1, len(set(rows["treatment"])))
    if weak := (scores.max(axis=1) < _WEAK_LEAD).sum():
        where = f" at {count(weak, 'setting')}" if step.sweeps else ""
        text = f"No P-score reaches {_WEAK_LEAD}{where}, so the lead there means little."
        yield Passage("summary", [Paragraph(text)], lines=[text])
        yield Passage("rankings", [Paragraph(text)])
