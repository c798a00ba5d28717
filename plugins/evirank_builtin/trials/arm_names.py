"""Tables with no treatment columns, such as RevMan's, whose arms the spec names."""

from collections.abc import Sequence

import numpy as np

from evirank import Context, DataError, Fault
from evirank.arrays import Bools, label_array
from evirank.wording import count, listing
from evirank_builtin.tables.filters import rows_obeying
from evirank_builtin.tables.labels import clean, numbered
from evirank_builtin.tables.sheet import Sheet


def heading_rows(sheet: Sheet, keys: Sequence[str]) -> Bools:
    """Mark the first row of each block that these columns number."""
    block = numbered(list(zip(*map(sheet.labels, keys), strict=True)))[1]
    return np.isin(np.arange(len(sheet)), np.unique(block, return_index=True)[1])


def with_named_arms(context: Context, sheet: Sheet) -> tuple[Sheet, list[str]]:
    """Apply `heading_rows` and `arm_names`. Return the sheet and its new treatment columns."""
    entries, keys = context.options["arm_names"], context.options["heading_rows"]
    if not (entries or keys):
        return sheet, []
    keep = np.ones(len(sheet), dtype=bool)
    if keys:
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
