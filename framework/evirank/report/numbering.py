"""The labels of tables and figures, and the cross-references to them."""

import re
from collections import Counter

from evirank.blocks import Document, Image, Link, Paragraph, Section, Table

_LONGEST_ANCHOR = 32  # Word's bookmarks may have 40 characters.


def number(document: Document) -> None:
    """Give out labels and anchors, and turn each paragraph's `see` into links."""
    for level, prefix in ((document.body, ""), (document.appendix, "S")):
        used: Counter[str] = Counter()
        for block in level.walk():
            if isinstance(block, Image | Table) and block.title:
                series = "Figure" if isinstance(block, Image) else "Table"
                used[series] += 1
                block.label = f"{series} {prefix}{used[series]}"
    anchors = {"appendix", "explorer"}
    document.appendix.anchor = "appendix"
    targets: dict[str, Link] = {}
    # Where titles are alike, a link leads to a table or figure rather than to a heading.
    for block in sorted(document.walk(), key=lambda block: isinstance(block, Section)):
        if isinstance(block, Section | Image | Table) and block.title:
            text = block.title if isinstance(block, Section) else block.label
            block.anchor = _new_anchor(text, anchors)
            targets.setdefault(block.title, Link(text, block.anchor))
    for block in document.walk():
        if isinstance(block, Paragraph):
            block.links = [link for title, link in targets.items() if title in block.cited]


def _new_anchor(text: str, taken: set[str]) -> str:
    stem = re.sub("[^a-z0-9]+", "-", text.lower())[:_LONGEST_ANCHOR].strip("-") or "part"
    anchor, serial = stem, 1
    while anchor in taken:
        serial += 1
        anchor = f"{stem}-{serial}"
    taken.add(anchor)
    return anchor
