"""WinBUGS's rectangular data, as in NICE's technical support documents, as a plain table."""

import math
import re
from contextlib import suppress

_HEADER = re.compile(r"^[ \t]*(\w+\[(, ?\d+)?\][ \t]*)+(#.*)?\r?$", re.MULTILINE)
_START_BYTES = 4000


def as_table(text: str) -> str | None:
    """Return tab-separated text with a column `study`; None if this is no such file.

    The study is named by its row's comment, or else by its number. Where `y` is a difference from
    the first arm, that arm gets the columns `baseline[,1]`, which is empty, and `se[,1]`, from `V`.
    """
    if not (found := _HEADER.search(text[:_START_BYTES])):
        return None
    header = found[0].partition("#")[0].replace(", ", ",").split()
    above = text[: found.start()].count("\n")
    lines = [line.partition("#") for line in text[found.end() :].splitlines()[1:]]
    rows = [[] if cells.strip() == "END" else cells.split() for cells, _, _ in lines]
    names = [" ".join(name.split()) for (_, _, name), row in zip(lines, rows, strict=True) if row]
    if "" in names or len(set(names)) < len(names):
        names = [str(number) for number in range(1, len(names) + 1)]
    differences = "y[,2]" in header and "y[,1]" not in header
    for name, row in zip(names, filter(None, rows), strict=True):
        se = dict(zip(header, row, strict=False)).get("V[]", "")
        with suppress(ValueError):  # The reader will name a cell that is no variance.
            se = repr(math.sqrt(float(se)))
        row[:0] = [name, "", se] if differences else [name]
    added = ["study", "baseline[,1]", "se[,1]"] if differences else ["study"]
    return "\n" * above + "\n".join("\t".join(row) for row in [added + header, *rows])
