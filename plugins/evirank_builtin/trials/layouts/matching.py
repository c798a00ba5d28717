"""Finding the layouts of layouts.yaml in a header."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from itertools import product
from typing import Any, NamedTuple

import yaml

_PLACES = {
    "arm": r"(?P<arm>[0-9]+)",
    "side": r"(?P<arm>[12])",
    "name": r"(?P<arm>[^\W_]+)",
    # R's pairwise() marks the columns that it has copied from its input with .orig.
    "outcome": r"(?: (?!orig$)(?P<outcome>[^\W_]\w*))?",
}

Found = dict[str, dict[str, str]]
"""A role's columns by outcome, then by arm; "" where there is no such thing."""


class Match(NamedTuple):
    """One way in which a header holds one outcome."""

    layout: Mapping[str, Any]
    use: str
    outcome: str
    arms: list[str]
    """What tells a row's arms apart, or [""] if each role has one column."""
    labels: dict[str, list[str]]
    values: dict[str, list[str]]


@cache
def catalogue() -> dict[str, Any]:
    """Return the words and the layouts."""
    text = resources.files(__package__).joinpath("layouts.yaml").read_text("utf-8")
    return dict(yaml.safe_load(text))


def plain_names() -> list[str]:
    """Return column names by which a header can be told from a title above it."""
    # "P" is as often a cell, for placebo, as a title.
    words = [word for names in catalogue()["words"].values() for word in names if word != "p"]
    numbered = [f"{word}{joint}1" for word in words for joint in ("", ".")]
    return [*words, *numbered]


def matches(header: Sequence[str]) -> Iterator[Match]:
    """Yield every match, in the order of the catalogue."""
    for layout in catalogue()["layouts"]:
        labels = {role: find(header, text).get("") for role, text in layout["labels"].items()}
        if not all(labels.values()):
            continue
        for patterns in layout["values"]:
            found = {role: find(header, text) for role, text in patterns.items() if role != "use"}
            for outcome in next(iter(found.values())):
                values = {role: by_outcome.get(outcome, {}) for role, by_outcome in found.items()}
                if arms := _common_arms(layout, values, labels.get("treatment")):
                    yield Match(
                        layout,
                        patterns.get("use", "arms"),
                        outcome,
                        arms,
                        {r: in_order(columns or {}, arms) for r, columns in labels.items()},
                        {role: in_order(columns, arms) for role, columns in values.items()},
                    )


def find(header: Sequence[str], template: str) -> Found:
    """Return the columns that fit a template, preferring the earlier words of the catalogue."""
    found: Found = {}
    for pattern in _patterns(template):
        hits: Found = {}
        for title in header:
            if hit := pattern.fullmatch(title):
                parts = hit.groupdict("")
                arm = _groups().get(parts.get("group", "").casefold(), parts.get("arm", ""))
                hits.setdefault(parts.get("outcome", ""), {})[arm] = title
        for outcome, columns in hits.items():
            found[outcome] = columns | found.get(outcome, {})
    return found


@cache
def _groups() -> dict[str, str]:
    return {name: number for number, names in catalogue()["groups"].items() for name in names}


@cache
def _patterns(template: str) -> list[re.Pattern[str]]:
    words = catalogue()["words"]
    places = _PLACES | {"group": f"(?P<group>{'|'.join(_groups())})"}
    used = [name for name in words if f"{{{name}}}" in template]
    texts = (
        template.format(**places, **dict(zip(used, choice, strict=True)))
        for choice in product(*(words[name] for name in used))
    )
    return [re.compile(text.replace(" ", "[ ._-]?"), re.IGNORECASE) for text in texts]


def _common_arms(
    layout: Mapping[str, Any], values: dict[str, dict[str, str]], treatment: dict[str, str] | None
) -> list[str]:
    """Return the arms that every role has. With treatment columns, those must be all of them."""
    shared: set[str] = set.intersection(*map(set, values.values()))
    if treatment is not None:
        shared = set(treatment) if set(treatment) <= shared else set()
    if len(shared) == 1 and "" not in shared:
        return []
    if "arms" in layout and "" not in shared:
        return sorted(shared, key=lambda arm: layout["arms"].index(arm.casefold()))
    return sorted(shared, key=lambda arm: (len(arm), arm))


def in_order(columns: dict[str, str], arms: list[str]) -> list[str]:
    """Return a role's columns in the order of the arms."""
    return [columns[""]] if "" in columns else [columns[arm] for arm in arms]
