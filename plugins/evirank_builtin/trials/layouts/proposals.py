"""What `arms` and `contrasts` propose for a file. None marks what the file cannot tell."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from evirank.arrays import Bools
from evirank.wording import listing
from evirank_builtin.tables.column_names import names_percent
from evirank_builtin.tables.files import Source
from evirank_builtin.tables.labels import fold
from evirank_builtin.tables.positions import UNDER, letter_of, lettered
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.effect_measures import MEASURES, arm_roles, is_counts
from evirank_builtin.trials.layouts.matching import Match, find, in_order, matches, plain_names
from evirank_builtin.trials.layouts.outcomes import outcomes_of
from evirank_builtin.trials.layouts.revman import outcomes_in_analyses
from evirank_builtin.trials.layouts.settling import Proposal, columns_in, settle
from evirank_builtin.trials.reshaping import filled_down, without_percent_signs
from evirank_builtin.trials.selection import with_two_years, year_column

_POSITIVE = {"n", "sd", "se", "variance", "time"}
_MEASURE_NAMES = {
    fold(name): code
    for code, measure in MEASURES.items()
    for name in (code, f"ln{code}", f"log{code}", measure.name)
} | dict.fromkeys(["std.meandifference", "standardizedmeandifference"], "SMD")
_PAIRWISE = {"studlab", "treat1", "treat2", "TE", "seTE"}
_OF_PAIRWISE = re.compile(r"(event|n|mean|sd|time|incr|TE|seTE)[12]")
_BY_ARM = {"about": "one row per arm"}
_LONGEST_PICK = 30
_BETTER = "higher or lower: which values of the outcome are good"
_COLUMNS = {
    "arms": "check them",
    "contrasts": "check them: each result is taken as treatment against comparator",
}


def for_arms(path: Path, options: Mapping[str, Any]) -> list[Proposal]:
    """Propose the outcomes that a file gives by arm."""
    return [found for found in _proposals(path, options) if found["use"] == "arms"]


def for_contrasts(path: Path, options: Mapping[str, Any]) -> list[Proposal]:
    """Propose the outcomes that a file gives as comparisons."""
    return [found for found in _proposals(path, options) if found["use"] == "contrasts"]


def _proposals(path: Path, options: Mapping[str, Any]) -> list[Proposal]:
    source = Source.outside_a_run(path, options)
    sheet = Sheet.of_file(source, plain_names())
    sheet = without_percent_signs(sheet, filter(names_percent, sheet.header))
    if study := _column(sheet, "study"):
        sheet = filled_down(sheet, study, sheet.header)
    found = [match for match in matches(_own_columns(sheet.header)) if _is_in(match, sheet)]
    found = [match for match in found if not match.layout.get("last_resort")] or found
    if analysed := [match for match in found if "analyses" in match.layout]:
        results = {c for m in analysed for cs in (m.labels | m.values).values() for c in cs}
        return [
            _as_in_revman(
                _proposal(best, sheet, outcome.name, outcome.measure, outcome.options),
                best,
                outcome.settings,
            )
            for outcome in outcomes_in_analyses(source, sheet, analysed[0].layout, sorted(results))
            if (best := _most_complete(analysed, sheet.where(outcome.rows)))
        ]
    drafts = []
    for outcome in dict.fromkeys(match.outcome for match in found):
        drafts += _of_outcome([match for match in found if match.outcome == outcome], sheet)
    drafts = _with_other_outcomes(drafts, sheet)
    if not drafts:
        return [_skeleton(sheet)] if find(sheet.header, "{treatment}") else []
    drafts = [each for draft in drafts for each in settle(draft, sheet)]
    _name_unused_columns(drafts, sheet)
    return _as_outcomes(drafts)


def _column(sheet: Sheet, role: str) -> str:
    """Return the one column that has a usual name for a role, or ""."""
    title = find(sheet.header, f"{{{role}}}").get("", {}).get("", "")
    return title if title and len(sheet.matches(title)) == 1 else ""


def _of_outcome(found: Sequence[Match], sheet: Sheet) -> list[Proposal]:
    """Propose the most complete match and, for the rows that it lacks, one of the other reader."""
    if not (best := _most_complete(found, sheet)):
        return []
    first = _proposal(best, sheet, best.outcome, _stated_measure(best, sheet), {})
    others = [m for m in found if m.use != best.use and not m.layout.get("open")]
    rest = _most_complete(others, sheet)
    if not rest or (_complete_rows(best, sheet) & _complete_rows(rest, sheet)).any():
        return [first]
    measure = first["options"]["measure"] or _stated_measure(rest, sheet)
    both = [_proposal(match, sheet, match.use, measure, {}) for match in (best, rest)]
    return [draft | {"network": first["name"] or "outcome"} for draft in both]


def _with_other_outcomes(drafts: list[Proposal], sheet: Sheet) -> list[Proposal]:
    """In a table with one row per arm, add the outcomes and the columns that no layout has."""
    labels = {role: _column(sheet, role) for role in ("study", "treatment")}
    sure = [draft for draft in drafts if draft["certainty"] == 1]
    by_arm = (
        d["use"] == "arms" and d["options"]["columns"].get("treatment") == labels["treatment"]
        for d in sure
    )
    if not (all(labels.values()) and all(by_arm) and _has_arms(sheet, labels["study"])):
        return drafts
    size = sheet.position(name) if (name := _column(sheet, "n")) else None
    added = []
    for name, columns in outcomes_of(
        sheet, set(map(sheet.position, labels.values())), size
    ).items():
        values = {role: [sheet.name_at(at)] for role, at in columns.items()}
        own = {column for role, (column,) in values.items() if role != "n"}
        same = [d for d in sure if own & set(columns_in(d["options"]["columns"]))]
        known = {c for d in same for c in columns_in(d["options"]["columns"])}
        if not own <= known and any(arm_roles(measure, values) for measure in MEASURES):
            match = Match(_BY_ARM, "arms", name, [""], {r: [c] for r, c in labels.items()}, values)
            added.append(_proposal(match, sheet, name, "", {}))
            sure = [draft for draft in sure if draft not in same]
    return [*sure, *added] if added else drafts


def _name_unused_columns(drafts: list[Proposal], sheet: Sheet) -> None:
    named = [c for draft in drafts for c in columns_in(draft["options"]["columns"])]
    for options in (draft["options"] for draft in drafts):
        named += [
            *options.get("filter", ()),
            *(options[k]["column"] for k in ("pick", "composite") if k in options),
        ]
    used = {at for column in named for at in sheet.matches(column)}
    if unused := [title for at, title in enumerate(sheet.header) if title and at not in used]:
        drafts[0]["about"] += (
            f" These columns were not understood as results, and can serve as covariates: "
            f"{'; '.join(dict.fromkeys(unused))}."
        )


def _as_outcomes(drafts: list[Proposal]) -> list[Proposal]:
    """Write the outcomes of one reader as one step, which has all that they share."""
    if len(drafts) == 1 or len({(draft["use"], draft["certainty"]) for draft in drafts}) > 1:
        return drafts
    each = [draft["options"] for draft in drafts]
    shared = {
        key: value
        for key, value in each[0].items()
        if key not in ("measure", "better", "columns")
        and all(o.get(key, ...) == value for o in each)
    }
    stated = [options["missing"] for options in each if "missing" in options]
    if stated and all(stated):
        shared["missing"] = sorted({word for words in stated for word in words})
    columns = {
        role: pick
        for role, pick in each[0]["columns"].items()
        if all(options["columns"].get(role, ...) == pick for options in each)
    }
    outcomes: dict[str, dict[str, Any]] = {}
    comments = {}
    for draft, options in zip(drafts, each, strict=True):
        results = (pick for role, pick in options["columns"].items() if role not in columns)
        name = (
            re.sub(r"\W+", "_", draft["name"] or next(columns_in(list(results)), ""))
            .strip("_")
            .lower()
        )
        if not name[:1].isalpha() or name in outcomes:
            name = (
                f"outcome_{name}"
                if name and name not in outcomes
                else f"outcome_{len(outcomes) + 1}"
            )
        own = {role: pick for role, pick in options["columns"].items() if role not in columns}
        outcomes[name] = {key: value for key, value in options.items() if key not in shared}
        outcomes[name] |= {"columns": own}
        if not own:
            del outcomes[name]["columns"]
        for place, remark in draft["comments"].items():
            common = place.partition(".")[0] in (*shared, "columns")
            comments[place if common else f"outcomes.{name}.{place}"] = remark
    return [
        drafts[0]
        | {
            "name": "main",
            "options": {"columns": columns, **shared, "outcomes": outcomes},
            "comments": comments,
            "metrics": {"all_outcomes": {"use": "p_score", "correlation": "estimate"}},
        }
    ]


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
    pooled = ("OR", "RR", "RD") if len(options["arm_names"]) == 1 else ("OR",)
    if common and method == "mh" and options["measure"] in pooled:
        proposal["estimator"] = "mantel_haenszel"
        if options["measure"] == "RD":
            model["variance"] = "greenland_robins"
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


def _has_arms(sheet: Sheet, study: str) -> bool:
    """Say whether rows come several to a study, as arms would."""
    rows = Counter(filter(None, sheet.labels(study)))
    return sum(n == 1 for n in rows.values()) * 2 < len(rows)


def _is_in(match: Match, sheet: Sheet) -> bool:
    named = (c for columns in (match.labels | match.values).values() for c in columns)
    if any(len(sheet.matches(column)) > 1 for column in named):
        return False
    if (
        match.use == "arms"
        and match.arms == [""]
        and not _has_arms(sheet, match.labels["study"][0])
    ):
        return False
    return all(key in sheet for key in match.layout.get("analyses", {}).get("keys", ()))


def _most_complete(found: Sequence[Match], sheet: Sheet) -> Match | None:
    complete = [_complete_rows(match, sheet).sum() for match in found]
    return found[complete.index(max(complete))] if any(complete) else None


def _complete_rows(match: Match, sheet: Sheet) -> Bools:
    """Mark the rows that have a result. RevMan fills the columns that it does not use with 0."""
    filled = np.ones((len(match.arms), len(sheet)), dtype=bool)
    for role, columns in match.values.items():
        read = [sheet.try_numbers(column) for column in columns]
        values = np.array([numbers for numbers, _ in read])
        if role != "result" and not np.nan_to_num(values).any():
            return np.zeros(len(sheet), dtype=bool)
        for slot, (_, causes) in enumerate(read):
            values[slot, list(causes)] = 1  # The run will name these cells.
        filled &= values > 0 if role in _POSITIVE else ~np.isnan(values)
    alone = "difference" in match.values or match.use == "contrasts"
    return np.asarray(filled.sum(axis=0) >= (1 if alone else min(len(match.arms), 2)))


def _stated_measure(match: Match, sheet: Sheet) -> str:
    """Return the measure as a column of the file states it, or the name of the results' column."""
    pattern = match.layout.get("measure")
    if pattern and (column := find(sheet.header, pattern).get(match.outcome)):
        stated = set(sheet.labels(column[""])) - {""}
        return str(stated.pop()) if len(stated) == 1 else ""
    title = next(
        (match.values[r][0] for r in ("effect", "estimate", "result") if r in match.values), ""
    )
    return re.sub(r"[0-9]+$| *[(\[].*", "", title) if match.use == "contrasts" else title


def _proposal(
    match: Match, sheet: Sheet, outcome: str, measure: str, told: Mapping[str, Any]
) -> Proposal:
    columns = match.labels | match.values | _arm_sizes(match, sheet)
    if match.use == "contrasts" and len(match.arms) == 1 and "lower" in columns:
        columns |= _for_odd_intervals(sheet, columns["lower"][0])
    if rob := find(sheet.header, "{rob}"):
        columns["rob"] = [rob[""][""]]
    possible = [m for m in MEASURES if match.use == "contrasts" or arm_roles(m, match.values)]
    if match.use == "arms" and "result" in columns:
        counts = any(re.search("/|%|of", cell) for cell in sheet.labels(columns["result"][0]))
        counts &= not any("+/-" in cell for cell in sheet.labels(columns["result"][0]))
        possible = [m for m in possible if any(map(is_counts, arm_roles(m))) == counts]
    code = _MEASURE_NAMES.get(fold(measure))
    options = {
        "columns": {role: _picks(sheet, names) for role, names in columns.items()}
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
        "use": match.use,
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


def _picks(sheet: Sheet, names: Sequence[str]) -> Any:
    """Write columns as a spec does. A doubled title is picked by its letter if that is shorter."""
    picks = [
        {"letter": letter_of(sheet.position(name))}
        if lettered(name) is not None or (UNDER in name and len(name) > _LONGEST_PICK)
        else name
        for name in names
    ]
    return picks if len(picks) > 1 else picks[0]


def _for_odd_intervals(sheet: Sheet, lower: str) -> dict[str, list[str]]:
    """Return the columns of each interval's level, and of the p-values of rows without one."""
    roles = ["level"] if sheet.filled(lower).all() else ["level", "p_value"]
    found = {role: [column] for role in roles if (column := _column(sheet, role))}
    if "level" in found:
        levels = sheet.try_numbers(found["level"][0])[0]
        if not ((levels >= 50) | ((levels >= 0.5) & (levels < 1))).any():
            del found["level"]
    return found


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
    if match.use == "contrasts" and ratio and "effect" in columns:
        values = sheet.try_numbers(column := match.values["effect"][0])[0]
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
    if len(match.arms) > 1:
        sizes = {role: columns or {} for role, columns in found.items()}
        whole = all("" in own or set(match.arms) <= set(own) for own in sizes.values())
        return {role: in_order(own, match.arms) for role, own in sizes.items() if whole}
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
        "use": "arms",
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
