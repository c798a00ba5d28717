"""Which studies and treatments a spec keeps, and what it calls them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from evirank import Context, DataError, Fault
from evirank.arrays import Bools, Labels, label_array
from evirank.wording import count, listing, suggest
from evirank_builtin.tables.column_names import names_dose, names_occasion
from evirank_builtin.tables.filters import in_words, passing_rows, rows_obeying
from evirank_builtin.tables.labels import clean, encode, look_alikes, same_by
from evirank_builtin.tables.numbers import is_missing, is_number
from evirank_builtin.tables.roles import Roles
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.effect_measures import OF_DESIGN

_NO_RESULT = (
    *("study", "treatment", "comparator", "n", "n_treatment", "n_comparator", "time", "level"),
    *("baseline_mean", "baseline_sd", *OF_DESIGN),
)
_YEAR = re.compile(r"(?i)((study|pub|publication)[ ._]?)?year([ ._]?(published|of.publication))?")
_SUMMARY_ROW = re.compile(
    r"(?i)((sub|grand) ?)?(totals?|sum|overall|pooled|summary|combined)( (effect|estimate))?"
    r"( ?\(.*\))?:?|(common|fixed|random|fe|re)([ -]effects?)? model.*"
)


def select_rows(context: Context, sheet: Sheet, roles: Roles) -> Sheet:
    """Apply `exclude_studies` and `filter` and leave out footnotes, with a finding for each."""
    study = roles["study"][0]
    sheet = replace(sheet, owner=("study", study))
    studies = sheet.labels(study)
    if excluded := _known(context, "exclude_studies", studies):
        message = f"Excluded as the spec asks: {listing(excluded)}."
        context.note("studies_excluded", message)
        context.describe(f"We excluded {listing(excluded)}.")
        sheet = sheet.where(~is_in(studies, excluded))
    if context.options["filter"]:
        keep, studies = passing_rows(context, sheet), sheet.labels(study)
        if not context.options["split_studies"]:
            _refuse_split_studies(context, sheet, roles)
        context.note(
            "rows_filtered",
            f"The filter on {listing(context.options['filter'])} left out "
            f"{count((~keep).sum(), 'row')}"
            + ("." if keep.all() else f", of {listing(dict.fromkeys(studies[~keep]))}."),
        )
        context.describe(f"Results were included if {in_words(context.options['filter'])}.")
        sheet = sheet.where(keep)
    if not len(sheet):
        sheet.raise_faults()
        raise DataError(Fault(sheet.source, "'filter' and 'exclude_studies' leave no rows"))
    if "treatment" in roles:
        sheet = _without_footnotes(context, sheet, roles)
    studies = sheet.labels(study)
    for at in np.flatnonzero(studies == ""):
        sheet.refuse(at, study, "the study's label is missing; write it on every row")
    for at in np.flatnonzero(is_in(studies, filter(_SUMMARY_ROW.fullmatch, set(studies)))):
        fix = "delete it or use 'exclude_studies'; if it is a study, add the year to its label"
        sheet.refuse(at, study, f"this looks like a summary of other rows; {fix}")
    _refuse_look_alikes(sheet, studies, "give the study one spelling, or the studies clear labels")
    for label in sorted(filter(is_missing, set(studies) - {""})):
        message = f"{label!r} was taken as the label of one study. If it marks rows whose study is"
        context.warn("study_label_doubtful", f"{message} unknown, fill it in.")
    if (year := year_column(sheet)) and (fused := with_two_years(sheet, study, year)):
        context.warn(
            "study_has_two_years",
            f"The rows of {listing(fused)} differ in {year!r}, but were taken as one study. If "
            f"they are not, write study: {{join: [{study}, {year}]}} under 'columns'.",
        )
    if (studies == "").all():
        sheet.raise_faults()
    sheet = sheet.where(studies != "")
    return _at_one_time(context, sheet, roles) if "pick" in context.options else sheet


def _at_one_time(context: Context, sheet: Sheet, roles: Roles) -> Sheet:
    """Apply `pick`, among the times at which a study has a comparison. A tie goes to the later."""
    pick = context.options["pick"]
    time, study = sheet.numbers(pick["column"]), encode(sheet.labels(roles["study"][0]))[1]
    results = (c for role, columns in roles.items() if role not in _NO_RESULT for c in columns)
    usable = ~np.isnan(time) & np.any([sheet.filled(column) for column in results], axis=0)
    by_arm = context.step.plugin.name == "arms" and len(roles["treatment"]) == 1
    rows = Counter(zip(study[usable].tolist(), time[usable].tolist(), strict=True))
    times = [key for key, number in rows.items() if number > 1 or not by_arm]
    times.sort(key=lambda key: (-abs(key[1] - pick.get("nearest", key[1])), key[1]))
    chosen = np.full(len(sheet), np.nan)
    for own, when in times:
        chosen[own] = when
    keep = np.isnan(chosen[study]) | (time == chosen[study])
    which = f"nearest to {pick['nearest']:g}" if "nearest" in pick else "the last"
    context.describe(
        f"Of each study's times ({pick['column']}), the one that was {which} was used."
    )
    context.note("times_picked", f"Left out {count((~keep).sum(), 'row')} of other times.")
    return sheet.where(keep)


def name_treatments(
    context: Context,
    sheet: Sheet,
    typed: Labels,
    everywhere: Iterable[str],
    studies: Labels | None = None,
) -> dict[str, str]:
    """Apply `rename` and `exclude_treatments` to (columns, rows) labels.

    Returns the new name of each label that is kept. `everywhere` has the labels of the whole
    file, which the spec may name even if their rows were filtered out.
    """
    times = Counter(everywhere)
    everywhere = set(times)
    if rename := _new_names(context, everywhere - {""}):
        asked = context.options["rename"].items()
        changes = listing((f"{clean(old)} to {clean(new)}" for old, new in asked))
        context.note("treatments_renamed", f"Renamed as the spec asks: {changes}.")
    if excluded := _known(context, "exclude_treatments", everywhere | set(rename.values())):
        message = f"Excluded as the spec asks: the arms of {listing(excluded, None)}."
        context.note("treatments_excluded", message)
        context.describe(f"The arms of {listing(excluded, None)} were excluded.")
    names = {
        label: name
        for label in dict.fromkeys(typed.T.flat)
        if label not in excluded and (name := rename.get(label, label)) not in excluded
    }
    if any(look_alikes(names.values())):
        names = _in_one_case(context, sheet, typed, studies, names, times)
        renamed = label_array(names.get(label, "") for label in typed.flat).reshape(typed.shape)
        _refuse_look_alikes(sheet, renamed, "use one spelling, or 'rename' in the spec")
    return names


def _new_names(context: Context, labels: Collection[str]) -> dict[str, str]:
    """Apply `rename`, where * is any text. An exact name wins, and then the narrower pattern."""
    asked = {clean(old): clean(new) for old, new in context.options["rename"].items()}
    if "" in asked.values():
        raise context.spec_error("a new name must not be blank", "rename")
    for old, new in asked.items():
        spare = "*" in old and new in labels
        if old not in labels and not spare and not any(_fits(label, old) for label in labels):
            message = f"{old!r} is not in the data; {suggest(old, sorted(labels))}"
            raise context.spec_error(message, "rename")
    names = dict(asked)
    patterns = [old for old in asked if "*" in old]
    for label in sorted(set(labels) - set(asked)) if patterns else ():
        fitting = [old for old in patterns if _fits(label, old)]
        fitting = [old for old in fitting if not any(o != old and _fits(o, old) for o in fitting)]
        if len({asked[old] for old in fitting}) > 1:
            message = f"{label!r} fits {listing(map(repr, fitting))}; give it a key of its own"
            raise context.spec_error(message, "rename")
        if fitting:
            names[label] = asked[fitting[0]]
    return names


def _fits(label: str, pattern: str) -> bool:
    return fnmatchcase(label, re.sub(r"[?[]", r"[\g<0>]", pattern))


def is_in(labels: Labels, chosen: Iterable[str]) -> Bools:
    """Mark the labels that are among the chosen."""
    if not (wanted := set(chosen)):
        return np.zeros(labels.shape, dtype=bool)
    return np.fromiter(map(wanted.__contains__, labels.flat), bool).reshape(labels.shape)


def _known(context: Context, option: str, labels: Collection[str]) -> list[str]:
    """Return the names in an option, refusing one that the data lack: it is likely misspelt."""
    names = [clean(name) for name in context.options[option]]
    known = set(labels) - {""} if names else set()
    for name in names:
        if name not in known:
            message = f"{name!r} is not in the data; {suggest(name, sorted(known))}"
            raise context.spec_error(message, option)
    return names


def _without_footnotes(context: Context, sheet: Sheet, roles: Roles) -> Sheet:
    empty = sheet.empty_in(c for role, columns in roles.items() if role != "study" for c in columns)
    if empty.all():
        raise DataError(Fault(sheet.source, "no row has a treatment or a result"))
    if empty.any():
        found = zip(sheet.rows[empty], sheet.labels(roles["study"][0])[empty], strict=True)
        rows = listing((f"row {n} ({label})" if label else f"row {n}" for n, label in found), None)
        context.note("rows_without_data", f"Left out, having no treatment and no result: {rows}.")
    return sheet.where(~empty)


def _refuse_look_alikes(sheet: Sheet, labels: Labels, fix: str) -> None:
    by_row = np.atleast_2d(labels).T
    if not (groups := list(look_alikes(filter(None, by_row.flat)))):
        return
    first_row = {label: at for at in reversed(range(len(by_row))) for label in by_row[at]}
    for first, *others in groups:
        for other in others:
            message = f"{other!r} and {first!r} differ only by case, spacing or a small mark"
            sheet.refuse(first_row[other], "", f"{message}; {fix}")


def _in_one_case(
    context: Context,
    sheet: Sheet,
    typed: Labels,
    studies: Labels | None,
    names: dict[str, str],
    times: Mapping[str, int],
) -> dict[str, str]:
    """Give names that differ only in case their most frequent spelling, unless a study has both."""
    weights: Counter[str] = Counter()
    for label, name in names.items():
        weights[name] += times[label]
    spellings = sorted(weights, key=lambda name: (-weights[name], name))
    owners = np.broadcast_to(np.arange(len(sheet)) if studies is None else studies, typed.shape)
    for usual, *others in same_by(spellings, map(str.casefold, spellings)):
        labels = ([label for label in names if names[label] == name] for name in (usual, *others))
        holders = [set(owners[is_in(typed, own)]) for own in labels]
        if sum(map(len, holders)) == len(set().union(*holders)):
            names = {label: usual if name in others else name for label, name in names.items()}
            context.note("letter_case", f"Took {listing(map(repr, others))} as {usual!r}.")
    return names


def _refuse_split_studies(context: Context, sheet: Sheet, roles: Roles) -> None:
    """Refuse a rule that keeps only some of a study's arms, unless that is plainly its purpose."""
    rules, studies = context.options["filter"], sheet.labels(roles["study"][0])
    sides = [column for role in ("treatment", "comparator") for column in roles.get(role, ())]
    arms = list(zip(*map(sheet.labels, sides), strict=True)) or [()] * len(sheet)
    passes = {c: rows_obeying(context, sheet, {c: rule}, "filter") for c, rule in rules.items()}
    for column, own in passes.items():
        others = np.all([keep for c, keep in passes.items() if c != column], axis=0)
        split = sorted((set(studies[own & others]) & set(studies[~own & others])) - {""})
        if split and not _picks_rows(sheet, column, sides, studies, arms):
            raise context.spec_error(
                f"{column!r} differs between the arms of {listing(split)}, so this would keep only "
                "a part of each. Give all of a study's rows one value, or use 'exclude_studies'; "
                "to split them on purpose, write split_studies: true",
                "filter",
                column,
            )


def _picks_rows(
    sheet: Sheet, column: str, sides: Sequence[str], studies: Labels, arms: Sequence[object]
) -> bool:
    """Say whether a column tells apart outcomes, times, treatments or doses."""
    if names_occasion(column) or names_dose(column):
        return True
    if sheet.position(column) in map(sheet.position, sides):
        return True
    values = sheet.labels(column)
    # A class of treatments has words, and each treatment always has the same one.
    words = all(value and not is_number(value) for value in set(values))
    by_arm = len(set(zip(arms, values, strict=True))) == len(set(arms)) < len(arms)
    held: dict[tuple[str, str], set[object]] = {}
    for study, value, arm in zip(studies, values, arms, strict=True):
        held.setdefault((study, value), set()).add(arm)
    # The same comparison under two values of one study is another outcome or time.
    whole = (key for key, own in held.items() if len(own) > 1 or len(sides) != 1)
    again = Counter((study, frozenset(held[study, value])) for study, value in whole)
    return (words and by_arm) or max(again.values(), default=0) > 1


def year_column(sheet: Sheet) -> str:
    """Return the one column of the studies' years, or "" if there is none."""
    found = [title for title in sheet.header if _YEAR.fullmatch(title)]
    return found[0] if len(found) == 1 else ""


def with_two_years(sheet: Sheet, study: str, year: str) -> list[str]:
    """Return the labels that have several years, as when they are only authors' names."""
    studies = sheet.labels(study).tolist()
    dated = set(zip(studies, sheet.labels(year).tolist(), strict=True))
    if len(dated) == len(set(studies)):
        return []
    unknown = set(filter(sheet.is_missing, {when for _, when in dated}))
    years = Counter(label for label, when in dated if label and when not in unknown)
    return sorted(label for label, number in years.items() if number > 1)
