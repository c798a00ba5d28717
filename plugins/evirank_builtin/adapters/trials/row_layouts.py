"""Tables whose treatments are not in a column, or whose studies take several wide rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from evirank import Bools, Context, DataError, Fault, count, label_array, listing
from evirank_builtin.adapters.tables.filters import rows_obeying
from evirank_builtin.adapters.tables.labels import clean
from evirank_builtin.adapters.tables.sheet import Sheet
from evirank_builtin.adapters.trials.arm_table import ArmTable

_UNLINKED = (
    "another row has this label, but they share no identical arm; give different trials distinct "
    "labels, keep one outcome or time with 'filter' or, if one arm was split between the rows, "
    "set repeated_arms: merge"
)


def heading_rows(sheet: Sheet, keys: Sequence[str]) -> Bools:
    """Mark the first row of each block that these columns number."""
    groups = list(zip(*map(sheet.labels, keys), strict=True))
    first = {group: at for at, group in reversed(list(enumerate(groups)))}
    return np.isin(np.arange(len(sheet)), list(first.values()))


def with_named_arms(context: Context, sheet: Sheet) -> tuple[Sheet, list[str]]:
    """Apply `heading_rows` and `arm_names`. Return the sheet and its new treatment columns."""
    entries = context.options["arm_names"]
    keep = np.ones(len(sheet), dtype=bool)
    if keys := context.options["heading_rows"]:
        keep = ~heading_rows(sheet, keys)
        rows = listing(sheet.rows[~keep], None)
        context.note("heading_rows", f"These rows were taken as headings, not studies: {rows}.")
    if not entries:
        return sheet.where(keep), []
    entry = np.full(len(sheet), -1)
    for number, named in enumerate(entries):
        chosen = keep & rows_obeying(context, sheet, named["where"], "arm_names", number, "where")
        if (twice := sheet.rows[chosen & (entry >= 0)]).size:
            message = f"row {twice[0]} also fits an earlier entry; tell them apart with 'where'"
            raise context.spec_error(message, "arm_names", number)
        entry[chosen] = number
    if not (entry >= 0).any():
        raise DataError(Fault(sheet.source, "no row fits an entry of 'arm_names'"))
    if others := int((keep & (entry < 0)).sum()):
        message = f"Left out {count(others, 'row')} that no entry of 'arm_names' covers."
        context.note("rows_filtered", message)
    slots = zip(*(named["treatments"] for named in entries), strict=True)
    added = [label_array(map(clean, names))[entry] for names in slots]
    titles = [f"arm_names[{slot}]" for slot in range(len(added))]
    sheet = sheet.with_columns(dict(zip(titles, added, strict=True)))
    return sheet.where(entry >= 0), titles


def without_restated_arms(context: Context, sheet: Sheet, arms: ArmTable) -> ArmTable:
    """Count once an arm that a study's wide rows repeat, as when a row is a pair of arms.

    Rows of one label that share no arm may be different trials, and are refused.
    """
    rows: defaultdict[str, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, (study, row) in enumerate(zip(arms.study, arms.row.tolist(), strict=True)):
        rows[study][row].append(at)
    numbers = np.column_stack(list(arms.values.values()))
    keep = np.ones(len(arms.row), dtype=bool)
    merging = context.options["repeated_arms"] == "merge"
    for by_row in (by_row for by_row in rows.values() if len(by_row) > 1):
        members = [at for own in by_row.values() for at in own]
        key = {at: (arms.treatment[at], str(numbers[at].tolist())) for at in members}
        link = {at: arm[0] if merging else arm for at, arm in key.items()}
        times = Counter(arm for own in by_row.values() for arm in {link[at] for at in own})
        seen: dict[frozenset[tuple[str, str]], int] = {}
        stated: set[tuple[str, str]] = set()
        for row, own in by_row.items():
            content = frozenset(key[at] for at in own)
            if seen.setdefault(content, row) != row:
                message = f"it repeats row {sheet.rows[seen[content]]}; delete one of them"
                sheet.refuse(row, "", message)
            elif all(times[link[at]] == 1 for at in own):
                sheet.refuse(row, "", _UNLINKED)
                keep[own] = False
                continue
            keep[own] = [key[at] not in stated for at in own]
            stated |= content
    if not keep.all():
        studies = listing(dict.fromkeys(arms.study[~keep]), None)
        message = f"Arms that several rows repeat were counted once, in {studies}."
        context.note("arms_restated", message)
    return arms.where(keep)
