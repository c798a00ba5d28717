"""The appendix's account of the studies: how many, which, and what was done to their numbers."""

from collections.abc import Iterator, Sequence

from evirank import Passage, Results, StepRecord
from evirank.blocks import Table, cells
from evirank_builtin.trials.quantities import CHARACTERISTIC, STAGES

_MOST_CHARACTERISTICS = 5
_ROLES = {"sd": "SD", "se": "SE", "n": "size"}


def passages(results: Results, step: StepRecord) -> Iterator[Passage]:
    """With the first data step, write each table once for all outcomes."""
    steps = [s for s in results.steps.values() if "study_count" in s.rows and not s.variant]
    if steps and step.name == steps[0].name:
        tables = [_counts(steps), _characteristics(results, steps), *_lists(steps)]
        yield Passage("Included studies", [table for table in tables if table.rows])


def _counts(steps: Sequence[StepRecord]) -> Table:
    counts = [
        dict(zip(rows["stage"], rows["estimate"], strict=True))
        for rows in (step.rows["study_count"] for step in steps)
    ]
    stages = [stage for stage in STAGES.values() if any(stage in own for own in counts)]
    return Table(
        "Studies from the file to the analysis",
        ["Outcome", *stages],
        [
            cells(step.label, *(f"{own.get(stage, 0):,.0f}" for stage in stages))
            for step, own in zip(steps, counts, strict=True)
        ],
    )


def _characteristics(results: Results, steps: Sequence[StepRecord]) -> Table:
    known: dict[str, dict[str, str]] = {}
    arms: dict[str, dict[str, float]] = {}
    for step in steps:
        rows = step.rows["study_characteristics"]
        for at, study in enumerate(rows["study"]):
            own = {label: rows[label][at] for label in rows.labels if rows[label][at]}
            known[study] = own | known.get(study, {})
        for study, treatment, size in _arms(results, step):
            sizes = arms.setdefault(study, {})
            sizes[treatment] = max(size, sizes.get(treatment, 0))
    labels = list(dict.fromkeys(label for own in known.values() for label in own))
    titles = [label.removeprefix(CHARACTERISTIC).replace("_", " ") for label in labels]
    shown, rest = labels[:_MOST_CHARACTERISTICS], titles[_MOST_CHARACTERISTICS:]
    sized = any(size for own in arms.values() for size in own.values())
    header = ["Study", "Arms (participants)" if sized else "Arms", *titles[: len(shown)]]

    def listed(study: str) -> str:
        own = sorted(arms.get(study, {}).items())
        return "; ".join(f"{name} ({size:,.0f})" if size else name for name, size in own)

    return Table(
        "Characteristics of the studies",
        header,
        [cells(s, listed(s), *(str(known[s].get(c, "")) for c in shown)) for s in sorted(known)],
        note=f"The stored results also have: {', '.join(rest)}." if rest else "",
        names=len(header),
        style="prose",
        supplementary=True,
    )


def _arms(results: Results, step: StepRecord) -> Iterator[tuple[str, str, float]]:
    """Yield each arm with its size, or with 0 if only a fit's contrasts show it."""
    if (rows := step.rows.get("arm_actual_n", step.rows.get("arm_n"))) is not None:
        yield from zip(rows["study"], rows["treatment"], rows["estimate"], strict=True)
        return
    for fit in results.steps.values():
        if step.name in fit.inputs and (rows := fit.rows.get("study_effect")) is not None:
            for side in ("treatment", "comparator"):
                yield from ((s, name, 0) for s, name in zip(rows["study"], rows[side], strict=True))


def _lists(steps: Sequence[StepRecord]) -> Iterator[Table]:
    left_out: dict[tuple[str, str], list[str]] = {}
    merged: dict[tuple[str, str], float] = {}
    derived = []
    for step in steps:
        if (rows := step.rows.get("study_left_out")) is not None:
            for study, reason in zip(rows["study"], rows["reason"], strict=True):
                left_out.setdefault((step.label, reason), []).append(study)
        if (rows := step.rows.get("merged_arms")) is not None:
            for study, name, arms in zip(
                rows["study"], rows["treatment"], rows["estimate"], strict=True
            ):
                merged[study, name] = max(arms, merged.get((study, name), 0))
        if (rows := step.rows.get("derived_value")) is not None:
            names = ("study", "treatment", "role", "method", "estimate")
            derived += [
                cells(step.label, study, arm, _ROLES.get(role, role), method, f"{value:.4g}")
                for study, arm, role, method, value in zip(*(rows[n] for n in names), strict=True)
            ]
    outcomes: dict[tuple[str, str], list[str]] = {}
    for (outcome, reason), studies in left_out.items():
        for study in studies:
            outcomes.setdefault((study, reason), []).append(outcome)
    gone = [
        cells(*key, "All" if len(own) == len(steps) else "; ".join(own))
        for key, own in sorted(outcomes.items())
    ]
    header = ["Study", "Reason", "Outcomes"]
    yield Table("Studies left out", header, gone, names=3, style="prose", supplementary=True)
    joined = [cells(*key, f"{arms:.0f}") for key, arms in sorted(merged.items())]
    header = ["Study", "Treatment", "Arms"]
    yield Table("Arms that were merged", header, joined, names=2, supplementary=True)
    header = ["Outcome", "Study", "Arm", "Number", "Derived from", "Value"]
    yield Table("Derived numbers", header, derived, names=5, supplementary=True)
