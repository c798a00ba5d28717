"""Which treatments a spec keeps, and what it calls them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from fnmatch import translate
from functools import lru_cache

import numpy as np

from evirank import Context
from evirank.arrays import Labels, label_array
from evirank.wording import listing, suggest
from evirank_builtin.tables.labels import clean, is_in, look_alikes, same_by
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.selection import names_in_option, refuse_alike_rows


def name_treatments(
    context: Context,
    sheet: Sheet,
    typed: Labels,
    everywhere: Collection[str],
    studies: Labels | None = None,
) -> dict[str, str]:
    """Apply `rename` and `exclude_treatments` to (columns, rows) labels.

    Returns the new name of each label that is kept. `everywhere` has the labels of the whole
    file, which the spec may name even if their rows were filtered out.
    """
    labels = set(everywhere)
    if rename := _new_names(context, labels - {""}):
        asked = context.options["rename"].items()
        changes = listing((f"{clean(old)} to {clean(new)}" for old, new in asked))
        context.note("treatments_renamed", f"Renamed as the spec asks: {changes}.")
    if excluded := names_in_option(context, "exclude_treatments", labels | set(rename.values())):
        message = f"Excluded as the spec asks: the arms of {listing(excluded, None)}."
        context.note("treatments_excluded", message)
        context.describe(f"The arms of {listing(excluded, None)} were excluded.")
    names = {
        label: name
        for label in dict.fromkeys(typed.T.ravel().tolist())
        if label not in excluded and (name := rename.get(label, label)) not in excluded
    }
    if any(look_alikes(names.values())):
        names = _in_one_case(context, sheet, typed, studies, names, Counter(everywhere))
        renamed = label_array(names.get(label, "") for label in typed.flat).reshape(typed.shape)
        refuse_alike_rows(sheet, renamed, "use one spelling, or 'rename' in the spec")
    return names


def _new_names(context: Context, labels: Collection[str]) -> dict[str, str]:
    """Apply `rename`, where * is any text. An exact name wins, and then the narrower pattern."""
    asked = {clean(old): clean(new) for old, new in context.options["rename"].items()}
    if "" in asked.values():
        raise context.spec_error("a new name must not be blank", "rename")
    fits = {old: _pattern(old).match for old in asked if "*" in old}
    fitted = {old: set(filter(fit, labels)) for old, fit in fits.items()}
    for old, new in asked.items():
        if old not in labels and not (old in fits and (fitted[old] or new in labels)):
            message = f"{old!r} is not in the data; {suggest(old, sorted(labels))}"
            raise context.spec_error(message, "rename")
    names = dict(asked)
    for label in sorted(set().union(*fitted.values()) - set(asked)):
        found = [old for old in fits if label in fitted[old]]
        fitting = [old for old in found if not any(o != old and fits[old](o) for o in found)]
        if len({asked[old] for old in fitting}) > 1:
            message = f"{label!r} fits {listing(map(repr, fitting))}; give it a key of its own"
            raise context.spec_error(message, "rename")
        if fitting:
            names[label] = asked[fitting[0]]
    return names


@lru_cache
def _pattern(key: str) -> re.Pattern[str]:
    return re.compile(translate(key.replace("[", "[[]").replace("?", "[?]")))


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
