"""The record of what was done: every finding, the methods, the references and the provenance."""

from collections.abc import Iterator

import yaml

from evirank.blocks import Block, Listing, Paragraph, Section, Table, Verbatim, cells
from evirank.report.review import Review
from evirank.results.findings import gathered
from evirank.results.records import StepRecord
from evirank.wording import listing

_METHODS = {"reader": "Data", "estimator": "Synthesis", "metric": "Ranking", "check": "Checks"}


def findings(review: Review) -> Iterator[Block]:
    """Yield every warning, the notes that stand beside no result, and the skipped steps."""
    steps = list(review.steps.values())
    apart = [s for s in steps if s.kind in ("reader", "estimator") or s.status == "failed"]
    warnings, notes = (
        [(f"{names}:", text) for names, text in gathered(sources, level)]
        for sources, level in ((steps, "warning"), (apart, "note"))
    )
    skipped: dict[str, list[str]] = {}
    for step in steps:
        if step.status == "skipped":
            skipped.setdefault(step.message, []).append(step.name)
    if warnings:
        yield Section("Warnings", [Listing(warnings, "warning")])
    if notes:
        yield Section("Notes on the data and the models", [Listing(notes)])
    if skipped:
        items = [(f"{listing(names, None)}:", why) for why, names in skipped.items()]
        yield Section("Steps that did not run", [Listing(items)])
    if not (warnings or notes or skipped):
        yield Paragraph("Nothing was excluded or corrected.")


def methods(review: Review) -> Iterator[Block]:
    """Yield what each finished step says of its method, with numbered references."""
    done = [step for step in review.steps.values() if step.status == "done"]
    ordered = [step for kind in _METHODS for step in done if step.kind == kind]
    references = list(dict.fromkeys(line for step in ordered for line in step.references))
    for kind, title in _METHODS.items():
        texts: dict[str, dict[str, None]] = {}
        for step in (step for step in done if step.kind == kind):
            texts.setdefault(_method(step, references), {})[step.label] = None
        joined: dict[str, list[str]] = {}
        for text, names in texts.items():
            joined.setdefault(f"{listing(names, None)}:", []).append(text)
        yield Section(title, [Paragraph(" ".join(t), opening=names) for names, t in joined.items()])
    yield Section("Software", list(_software(review)))
    if references:
        yield Section("References", [Listing([("", text) for text in references], "numbered")])


def _method(step: StepRecord, references: list[str]) -> str:
    text = step.method
    if numbers := sorted(references.index(line) + 1 for line in step.references):
        text = f"{text.removesuffix('.')} {numbers}."
    if step.kind == "reader" and (files := step.files):
        text += f" The data were read from {listing(files, 4)}."
    if step.is_fit and (outcome := step.outcome):
        better = f", on which {outcome.better} is better" if outcome.better else ""
        logged = ", analysed on the log scale" if outcome.scale == "log" else ""
        text += f" Effects are given as the {outcome.name}{logged}{better}."
    return text


def _software(review: Review) -> Iterator[Block]:
    run, steps = review.run, review.steps.values()
    versions = [f"{name} {version}" for name, version in run.versions.items()]
    used = listing(dict.fromkeys([*versions, *(step.origin for step in steps)]), None)
    yield Paragraph(
        f"Intervals are at the {review.level} level. The analysis used {used}, with the random "
        f"seed {run.seed}."
    )
    files = {file: digest for step in steps for file, digest in step.files.items()}
    if files:
        rows = [cells(file, digest) for file, digest in files.items()]
        yield Table("Data files", ["File", "SHA-256"], rows, "", 2, "prose", supplementary=True)
    text = yaml.safe_dump(
        dict(run.spec), sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    yield Verbatim("The spec, with every default written out", text)
