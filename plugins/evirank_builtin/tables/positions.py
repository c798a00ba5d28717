"""The names by which a column is found: its title, the titles above it, or its letter."""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import combinations

from evirank_builtin.tables.labels import clean, fold

UNDER = " / "
"""Joins the titles that stand above one another in a header of several rows."""
_LETTER = re.compile(r"\{letter: ([A-Z]+)\}")


class Positions(dict[str, list[int]]):
    """The columns that go by each name. Case and spacing count only where they tell them apart."""

    def __init__(self, header: Sequence[str], paths: Sequence[tuple[str, ...]]) -> None:
        self.header, self._lettered = header, len(paths) or len(header)
        self._folded: dict[str, list[int]] = {}
        for at, title in enumerate(header):
            names = {title}
            if at < len(paths):
                *upper, own = paths[at]
                for size in range(len(upper) + 1):
                    names.update(UNDER.join((*some, own)) for some in combinations(upper, size))
            for name in names:
                self.setdefault(name, []).append(at)
            for name in set(map(fold, names)):
                self._folded.setdefault(name, []).append(at)

    def __missing__(self, name: str) -> list[int]:
        if (position := lettered(name)) is not None:
            return [position] if position < self._lettered else []
        return self._folded.get(fold(clean(name)), [])


def by_letter(letter: str) -> str:
    """Return the name by which a `Sheet` finds the column that has this letter."""
    return f"{{letter: {letter.upper()}}}"


def lettered(name: str) -> int | None:
    """Return the position in a name from `by_letter`; None for any other name."""
    if found := _LETTER.fullmatch(name):
        return reduce(lambda at, letter: 26 * at + ord(letter) - ord("A") + 1, found[1], 0) - 1
    return None


def letter_of(at: int) -> str:
    """Return a spreadsheet's letter for the column at a position."""
    return (letter_of(at // 26 - 1) if at >= 26 else "") + chr(ord("A") + at % 26)
