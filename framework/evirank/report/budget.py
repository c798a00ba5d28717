"""Which tables and figures get one of the manuscript's few places."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evirank.blocks import Block, Image, Paragraph, Section, Table

Exhibit = Table | Image
_PLACES = {Table: ("tables", 6), Image: ("figures", 8)}
_ASKED_FOR = 1000


def chosen(appendix: Section, setting: Mapping[str, Any]) -> list[Exhibit]:
    """Return the strongest claims, after whatever the spec's `report` setting asks for."""

    def claim(exhibit: Exhibit) -> int:
        if _named(exhibit, setting.get("appendix", ())):
            return 0
        asked = _named(exhibit, setting.get("manuscript", ()))
        return exhibit.manuscript + (_ASKED_FOR if asked else 0)

    ranked = sorted(filter(claim, _exhibits(appendix)), key=claim, reverse=True)
    winners: list[Exhibit] = []
    for kind, (key, usual) in _PLACES.items():
        rivals = [exhibit for exhibit in ranked if isinstance(exhibit, kind)]
        asked = sum(claim(exhibit) >= _ASKED_FOR for exhibit in rivals)
        winners += rivals[: max(int(setting.get(key, usual)), asked)]
    return winners


def unmatched(appendix: Section, setting: Mapping[str, Any]) -> list[str]:
    """Return the words in the `report` setting that are in no title."""
    exhibits = _exhibits(appendix)
    asked = [*setting.get("manuscript", ()), *setting.get("appendix", ())]
    return [words for words in asked if not any(_named(each, [words]) for each in exhibits)]


def lifted(section: Section, winners: Sequence[Exhibit]) -> Iterator[Exhibit]:
    """Take the winners out of a section of the appendix, leaving a cross-reference to each."""
    block: Block
    for at, block in enumerate(section.blocks):
        if isinstance(block, Section):
            yield from lifted(block, winners)
        elif isinstance(block, Exhibit) and any(block is winner for winner in winners):
            section.blocks[at] = Paragraph(f"{block.title}.", "aside", see=block.title)
            if isinstance(block, Table):
                block.supplementary = False
            yield block


def _exhibits(section: Section) -> list[Exhibit]:
    return [block for block in section.walk() if isinstance(block, Exhibit) and block.title]


def _named(exhibit: Exhibit, asked: Sequence[str]) -> bool:
    return any(words.casefold() in exhibit.title.casefold() for words in asked)
