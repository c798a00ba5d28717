"""A finding that lists hundreds of studies: its beginning as text, and the whole as a table."""

import itertools
import re
import textwrap

from evirank.blocks import Table, cells

_MOST_CHARACTERS = 1000
_OPENING_CHARACTERS = 240
_TITLE_CHARACTERS = 60
_LINE_CHARACTERS = 100
_MOST_COLUMNS = 4
_OUTSIDE_BRACKETS = r"(?![^()]*\))"


def shortened(text: str, most: int = _MOST_CHARACTERS) -> str:
    """Return a finding whole, or its beginning if it is too long to read."""
    if len(text) <= most:
        return text
    return textwrap.shorten(text, _OPENING_CHARACTERS, placeholder=" …")


def long_note_table(opening: str, text: str) -> Table:
    """Give each item of a finding's list a cell. Sentences around the list become the note."""
    sentences = re.split(r"(?<=[a-z\d)]{2}\.) (?=[A-Z])", text)
    longest = max(sentences, key=len)
    subject, colon, listed = longest.partition(": ")
    if not colon or len(subject) > _OPENING_CHARACTERS:
        subject, listed = textwrap.shorten(longest, _TITLE_CHARACTERS, placeholder=" …"), longest
    items = re.split(f"; {_OUTSIDE_BRACKETS}", listed)
    if len(listed) / len(items) > _OPENING_CHARACTERS:
        items = re.split(f"[,;] {_OUTSIDE_BRACKETS}", listed)
    across = min(max(_LINE_CHARACTERS // (max(map(len, items)) or 1), 1), _MOST_COLUMNS)
    lines = itertools.zip_longest(*[iter(items)] * across, fillvalue="")
    return Table(
        f"{opening} {subject}".strip(),
        [""] * across,
        [cells(*line) for line in lines],
        " ".join(sentence for sentence in sentences if sentence is not longest),
        names=across,
        style="prose",
        supplementary=True,
    )
