"""What `arms` and `contrasts` propose for a file. None marks what the file cannot tell."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from evirank import DataError, Fault
from evirank.wording import listing
from evirank_builtin.tables.files import Source
from evirank_builtin.tables.labels import fold
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.effect_measures import MEASURES, arm_roles
from evirank_builtin.trials.layouts.matching import Match, find, matches, plain_names
from evirank_builtin.trials.layouts.revman import outcomes_in_analyses
from evirank_builtin.trials.selection import with_two_years, year_column

Proposal = dict[str, Any]

_POSITIVE = {"n", "sd", "se", "variance", "time"}
_MEASURE_NAMES = {
    fold(name): code
    for code, measure in MEASURES.items()
    for name in (code, f"ln{code}", f"log{code}", measure.name)
} | dict.fromkeys(["std.meandifference", "standardizedmeandifference"], "SMD")
_PAIRWISE = {"studlab", "treat1", "treat2", "TE", "seTE"}
_OF_PAIRWISE = re.compile(r"(event|n|mean|sd|time|incr|TE|seTE)[12]")
_BETTER = "higher or lower: which values of the outcome are good"
_COLUMNS = {
    "arms": "check them",
    "contrasts": "check them: each result is taken as treatment against comparator",
}


def for_arms(path: Path, options: Mapping[str, Any]) -> list[Proposal]:
    """Propose the outcomes that a file gives by arm."""
    return [found for use, found in _proposals(path, options) if use == "arms"]


def for_contrasts(path: Path, options: Mapping[str, Any]) -> list[Proposal]:
    """Propose the outcomes that a file gives as comparisons."""
    return [found for use, found in _proposals(path, options) if use == "contrasts"]


def _proposals(path: Path, options: Mapping[str, Any]) -> Iterator[tuple[str, Proposal]]:
    name = str(path)
    source = Source(path, name, options, lambda message, _: DataError(Fault(name, message)))
    sheet = Sheet.of_file(source, plain_names())
    found = [match for match in matches(_own_columns(sheet.header)) if _is_in(match, sheet)]
    found = [match for match in found if not match.layout.get("last_resort")] or found
    if analysed := [match for match in found if "analyses" in match.layout]:
        results = {c for m in analysed for cs in (m.labels | m.values).values() for c in cs}
        for outcome in outcomes_in_analyses(source, sheet, analysed[0].layout, sorted(results)):
            if best := _most_complete(analysed, sheet.where(outcome.rows)):
                proposal = _proposal(best, sheet, outcome.name, outcome.measure, outcome.options)
                yield best.use, _as_in_revman(proposal, best, outcome.settings)
        return
    chosen = [
        _most_complete([match for match in found if match.outcome == outcome], sheet)
        for outcome in dict.fromkeys(match.outcome for match in found)
    ]
    for best in filter(None, chosen):
        yield best.use, _proposal(best, sheet, best.outcome, _stated_measure(best, sheet), {})
    if not any(chosen) and find(sheet.header, "{treatment}"):
        yield "arms", _skeleton(sheet)


def _own_columns(header: Sequence[str]) -> Sequence[str]:
    """Of the output of netmeta's pairwise(), leave out the columns that it copied in."""
    if not _PAIRWISE.issubset(header):
        return header
    own = list(takewhile(_OF_PAIRWISE.fullmatch, header[header.index("seTE") + 1 :]))

    copied = any(title.endswith(".orig") for title in header) or own
    return [*sorted(_PAIRWISE), *own] if copied else header


def _as_in_revman(proposal: Proposal, match: Match, settings: Mapping[str, str]) -> Proposal:
    """Ask for the formulas and the model that the review's own settings state."""
    options, stated = proposal["options"], {key: fold(text) for key, text in settings.items()}
    if stated.get("swap") == "true" and "events" in match.values:
        options["swap_events"] = True
    if not stated.get("model"):
        return proposal
    if match.use == "arms":
        options |= {"SMD": {"smd": "revman"}, "RR": {"zero_cells": "revman"}}.get(
            options["measure"], {}
        )
    model: dict[str, str] = {"reference": options["arm_names"][0]["treatments"][1]}
    method, common = stated["method"], stated["model"].startswith("fixed")
    if common and method == "mh" and options["measure"] == "OR":
        proposal["estimator"] = "mantel_haenszel"
    elif method != "iv":
        proposal["about"] += (
            f" The review pools by {settings['method']}, and this spec by inverse variance."
        )
    if common:
        model["model"] = "common"
    else:
        model["tau2"] = "reml" if stated.get("tau2") == "reml" else "dl"
        model["test"] = "knapp_hartung" if stated.get("test") == "hksj" else "z"
    return proposal | {"estimator_options": model}


def _is_in(match: Match, sheet: Sheet) -> bool:
    if match.use == "arms" and match.arms == [""]:
        rows = Counter(filter(None, sheet.labels(match.labels["study"][0])))
        if sum(n == 1 for n in rows.values()) * 2 >= len(rows):
            return False  # Arms would come several to a study.
    return all(key in sheet for key in match.layout.get("analyses", {}).get("keys", ()))


def _most_complete(found: Sequence[Match], sheet: Sheet) -> Match | None:
    complete = [_complete_rows(match, sheet) for match in found]
    return found[complete.index(max(complete))] if any(complete) else None


def _complete_rows(match: Match, sheet: Sheet) -> int:
    """Count the rows that have a result. RevMan fills the columns that it does not use with 0."""
    filled = np.ones((len(match.arms), len(sheet)), dtype=bool)
    for role, columns in match.values.items():
        read = [sheet.try_numbers(column) for column in columns]
        values = np.array([numbers for numbers, _ in read])
        if not np.nan_to_num(values).any():
            return 0
        for slot, (_, causes) in enumerate(read):
            values[slot, list(causes)] = 1  # The run will name these cells.
        filled &= values > 0 if role in _POSITIVE else ~np.isnan(values)
    needed = 1 if "difference" in match.values else min(len(match.arms), 2)
    return int((filled.sum(axis=0) >= needed).sum())


def _stated_measure(match: Match, sheet: Sheet) -> str:
    """Return the measure as a column of the file states it, or the name of the results' column."""
    pattern = match.layout.get("measure")
    if pattern and (column := find(sheet.header, pattern).get(match.outcome)):
        stated = set(sheet.labels(column[""])) - {""}
        return str(stated.pop()) if len(stated) == 1 else ""
    return (match.values.get("effect") or match.values.get("estimate") or [""])[0]


def _proposal(
    match: Match, sheet: Sheet, outcome: str, measure: str, told: Mapping[str, Any]
) -> Proposal:
    columns = match.labels | match.values | _arm_sizes(match, sheet)
    if rob := find(sheet.header, "{rob}"):
        columns["rob"] = [rob[""][""]]
    possible = [m for m in MEASURES if match.use == "contrasts" or arm_roles(m, match.values)]
    code = _MEASURE_NAMES.get(fold(measure))
    options = {
        "columns": {role: names if len(names) > 1 else names[0] for role, names in columns.items()}
        | dict.fromkeys(match.layout.get("open", ())),
        **(told or _named_arms(match, sheet)),
        "measure": code if code in possible else None,
        "better": None,
        **match.layout.get("options", {}),
    }
    comments = _open_questions(match, sheet, options)
    logged = (
        "; ratios must be logged in the file" if {"effect", "difference"} & set(columns) else ""
    )
    return {
        "name": re.sub(r"\W+", "_", outcome).strip("_").lower(),
        "about": f"The layout is {match.layout['about']}.",
        "estimator": "nma",
        "certainty": 0.5 if match.layout.get("last_resort") else 1,
        "options": options,
        "comments": {
            "columns": _COLUMNS[match.use],
            "arm_names": "in the order of the columns above; or else give the role treatment",
            "measure": (
                "as the file states"
                if code in possible
                else f"one of {', '.join(possible)}{logged}"
            ),
            "better": _BETTER,
        }
        | comments,
    }


def _open_questions(match: Match, sheet: Sheet, options: dict[str, Any]) -> dict[str, str]:
    """Change the options where the header alone would mislead, and return comments on them."""
    columns, comments = options["columns"], {}
    year = year_column(sheet)
    if year and "analyses" not in match.layout and with_two_years(sheet, columns["study"], year):
        columns["study"] = {"join": [columns["study"], year]}
    sides = [str(columns.get(role, "")) for role in ("treatment", "comparator")]
    if list(map(fold, sides)) == ["t1", "t2"] and not ("rob" in sheet and "indirectness" in sheet):
        columns["treatment"] = columns["comparator"] = None
        comments["columns"] = (
            f"the treatment is {sides[0]} if the file is CINeMA's, but {sides[1]} if it is Stata's"
        )
    ratio = options["measure"] is None or MEASURES[options["measure"]].scale == "log"
    if match.use == "contrasts" and ratio and (column := columns.get("effect")):
        values = sheet.try_numbers(column)[0]
        if not (values <= 0).any() and not re.search("(?i)log|ln|giv|^te$", column):
            options["logged"] = None
            comments["logged"] = f"true if {column} holds logarithms or differences, else false"
    return comments


def _named_arms(match: Match, sheet: Sheet) -> dict[str, Any]:
    """Take treatments from the column names, unless those only number or letter the arms."""
    if "treatment" in match.labels:
        return {}
    if len(match.arms) == 1:
        return {"arm_names": [{"treatments": [None, None]}]}
    first, second = match.arms[:2]
    stems = (title.removesuffix(first) for title in sheet.header if title.endswith(first))
    # A column of text for each arm is likely to hold its treatment.
    lettered = any(s + second in sheet and sheet.try_numbers(s + first)[1] for s in stems)
    names = [None if lettered or arm.isdigit() else arm for arm in match.arms]
    return {"arm_names": [{"treatments": names}]}


def _arm_sizes(match: Match, sheet: Sheet) -> dict[str, list[str]]:
    """Return the columns of the arm sizes, if a study is given only against its control."""
    patterns = match.layout.get("sizes", {})
    found = {role: find(sheet.header, text).get(match.outcome) for role, text in patterns.items()}
    if not found or not all(found.values()):
        return {}
    study, *sides = (sheet.labels(columns[0]) for columns in match.labels.values())
    rows = Counter(study)
    arms = Counter(s for s, _ in {arm for side in sides for arm in zip(study, side, strict=True)})
    needed = any(2 < arms[label] == rows[label] + 1 for label in rows)
    return {role: [columns[""]] for role, columns in found.items() if columns and needed}


def _skeleton(sheet: Sheet) -> Proposal:
    """Map what is recognised in a table with one row per arm, and leave the rest open."""
    roles = ("study", "treatment", "events", "n", "mean", "sd")
    known = {role: find(sheet.header, f"{{{role}}}").get("", {}).get("") for role in roles}
    unused = ("events",) if known["mean"] or known["sd"] else ("mean", "sd")
    return {
        "about": f"The layout is unknown. It has {listing(filter(None, sheet.header), 30)}.",
        "estimator": "nma",
        "certainty": 0.1,
        "options": {
            "columns": {role: name for role, name in known.items() if role not in unused},
            "measure": None,
            "better": None,
        },
        "comments": {
            "columns": "`evirank plugins arms` and `evirank plugins contrasts` list the roles",
            "measure": f"one of {', '.join(MEASURES)}",
            "better": _BETTER,
        },
    }
