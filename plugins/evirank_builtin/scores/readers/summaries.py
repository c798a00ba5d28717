"""The `cohort_summaries` reader: site files, or a table of published results."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from evirank import Cohorts, Context, DataError, Fault, Measure
from evirank.arrays import Floats, Ints
from evirank.cohorts import CohortSummary, Performance
from evirank.wording import count, suggest
from evirank_builtin.scores.readers.cohorts import developed_in, directions, kept_cohorts
from evirank_builtin.scores.readers.variables import refuse_rows
from evirank_builtin.scores.sites.summary_file import read_file
from evirank_builtin.tables.labels import encode
from evirank_builtin.tables.printed_intervals import from_printed
from evirank_builtin.tables.roles import Roles, choose, offers, read_sheet, resolve
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.covariates import study_columns


def read(context: Context) -> Cohorts:
    """Read a site's file, a folder of them, or a table of published results."""
    name = context.options.get("file", "")
    path = context.step.document.folder / Path(name).expanduser()
    sent = context.frame is None and (path.is_dir() or path.suffix.lower() == ".json")
    if sent and "correlation" in context.options:
        raise context.spec_error("sites' files hold their own covariances", "correlation")
    if not sent and "correlation" not in context.options:
        raise context.spec_error(
            "the key 'correlation' is missing. Scores judged on the same patients are correlated, "
            "and published results do not say how much; state it, and try several values"
        )
    cohorts = _joined(context, name) if sent else read_published(context)
    names = list(dict.fromkeys(summary.cohort for summary in cohorts.summaries))
    kept = set(kept_cohorts(context, names))
    for score in (
        score for score in context.options["developed_in"] if score not in cohorts.scores
    ):
        message = f"there is no score {score!r}; {suggest(score, cohorts.scores)}"
        raise context.spec_error(message, "developed_in", score)
    kind = "summaries computed at their own sites" if sent else "published results"
    context.describe(f"The data hold {count(len(names), 'cohort')} as {kind}.")
    return replace(
        cohorts,
        summaries=[summary for summary in cohorts.summaries if summary.cohort in kept],
        developed_in=developed_in(context, names),
    )


def _joined(context: Context, name: str) -> Cohorts:
    parts = list(_analyses(context, name))
    if not any(part.summaries for part in parts):
        raise DataError(Fault(name, "there is no summary here; sites' files end in .json"))
    return Cohorts(
        scores=directions(parts),
        probabilities=frozenset().union(*(part.probabilities for part in parts)),
        summaries=[summary for part in parts for summary in part.summaries],
    )


def _analyses(context: Context, name: str) -> Iterator[Cohorts]:
    path, owners = context.data_file(name), dict[str, str]()
    files = [f for f in sorted(path.rglob("*")) if f.suffix.lower() == ".json" and f.is_file()]
    for file in (f for f in files if not f.name.startswith(".")) if path.is_dir() else [path]:
        source = (Path(name) / file.relative_to(path)).as_posix()
        for analysis in read_file(file, source):
            for cohort in (summary.cohort for summary in analysis.summaries):
                if (first := owners.setdefault(cohort, source)) != source:
                    message = f"the cohort {cohort!r} is also in {first}; keep one, or relabel it"
                    raise DataError(Fault(source, message))
            yield analysis


def read_published(context: Context) -> Cohorts:
    """Read a table of estimates with standard errors or intervals."""
    measure = context.step.registry.all(Measure)[context.options["measure"]]
    sheet = read_sheet(context)
    spread = choose(context, sheet, ["se"], ["lower", "upper"])
    counts = [role for role in ("n", "events") if offers(context, sheet, role)]
    roles = resolve(context, sheet, ["cohort", "score", "estimate", *spread, *counts])
    sheet = replace(sheet, owner=("cohort", roles["cohort"][0]))
    y, se = _estimates(context, sheet, roles, measure)
    scores, cohorts = sheet.labels(roles["score"][0]), _rows_by_cohort(sheet, roles)
    covariates = study_columns(sheet, roles["cohort"][0])["covariates"]
    counted = {role: sheet.numbers(roles[role][0], counts=True) for role in counts}
    for role, values in counted.items():
        refuse_rows(sheet, roles[role][0], values, (values < 0) | (values % 1 > 0), "is no count")
    if len(counted) == 2:
        n, events = counted["n"], counted["events"]
        refuse_rows(sheet, roles["events"][0], events, events > n, "is more than the cohort's n")
    sheet.raise_faults()
    sizes = {role: covariates[roles[role][0]] for role in counts}
    rho = context.options["correlation"]
    summaries = [
        CohortSummary(
            cohort=cohort,
            measure=measure.name,
            method=f"published standard errors and a stated correlation of {rho:g}",
            performance=Performance(
                tuple(scores[rows]),
                y[rows],
                np.outer(se[rows], se[rows]) * np.where(np.eye(rows.size), 1, rho),
            ),
            case_mix=_counts(sizes, cohort),
        )
        for cohort, rows in cohorts.items()
    ]
    context.note(
        "correlation_assumed",
        f"Within a cohort, the estimates of any two scores are taken to have a correlation of "
        f"{rho:g}, and to come from the same patients. The higher it is, the more precise the "
        "differences look, so try other values.",
    )
    return Cohorts(scores=dict.fromkeys(scores), summaries=summaries, covariates=covariates)


def _estimates(
    context: Context, sheet: Sheet, roles: Roles, measure: Measure
) -> tuple[Floats, Floats]:
    found = {
        r: sheet.numbers(roles[r][0]) for r in ("estimate", "se", "lower", "upper") if r in roles
    }
    sheet.raise_faults()
    for role, values in found.items():
        for at in np.flatnonzero(np.isnan(values)):
            sheet.refuse(at, roles[role][0], "the cell is empty; fill it in or remove the row")
    y, column = found["estimate"], roles["estimate"][0]
    low, high = (0, 1) if measure.concordance else measure.bounds
    outside = (y <= low) | (y >= high) if measure.concordance else (y < low) | (y > high)
    refuse_rows(sheet, column, y, outside, f"is not between {low} and {high}")
    if "se" not in found:
        printed, level = (y, found["lower"], found["upper"]), context.options["interval_level"]
        return from_printed(printed, measure.scale, level, lambda at, m: sheet.refuse(at, "", m))
    refuse_rows(sheet, roles["se"][0], found["se"], found["se"] <= 0, "is not above 0")
    wide = found["se"] > (high - low) / 2
    refuse_rows(sheet, roles["se"][0], found["se"], wide, "is too large; is it a percentage?")
    if measure.scale == "log":
        refuse_rows(sheet, column, y, y <= 0, "is not above 0; give the ratio, not its log")
        y = np.log(np.where(y > 0, y, np.nan))
    return y, found["se"]


def _rows_by_cohort(sheet: Sheet, roles: Roles) -> dict[str, Ints]:
    cohorts, scores = (sheet.labels(roles[role][0]) for role in ("cohort", "score"))
    seen = set()
    for at, pair in enumerate(zip(cohorts, scores, strict=True)):
        if not all(pair):
            sheet.refuse(at, "", "every row needs a cohort and a score")
        elif pair in seen:
            sheet.refuse(at, "", f"the score {pair[1]!r} occurs twice in this cohort")
        seen.add(pair)
    names, codes = encode(cohorts)
    parts = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return dict(zip(names, parts, strict=True))


def _counts(sizes: Mapping[str, Mapping[str, float | str]], cohort: str) -> dict[str, float]:
    known = {role: float(values[cohort]) for role, values in sizes.items() if cohort in values}
    if known.get("n") and "events" in known:
        known["event_rate"] = known["events"] / known["n"]
    return known
