"""Tables as WordprocessingML, in the largest type that fits the page."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from evirank.blocks import TONE_COLOURS, Cell, Table
from evirank.exports.word_text import KEEP_WITH_NEXT, paragraph, run

_TWIPS_PER_INCH = 1440
_TWIPS_PER_CHARACTER_AND_POINT = 11.4
# Sizes of type in points, each with the cells' padding in twips. Only a matrix takes the last two.
_SETTINGS = ((8.5, 60), (7.5, 60), (6.5, 50), (6, 15), (5.5, 10))
_NAME_CHARACTERS, _WRAPPED_CHARACTERS = 24, 16
_MOST_ROWS_KEPT_TOGETHER = 25
_MOST_COLUMNS_UNWRAPPED = 12
_RULE = 'w:val="single" w:sz="{}" w:space="0" w:color="{}"'


class _Layout(NamedTuple):
    points: float
    padding: int
    widths: list[float]


def fits(table: Table, inches: float) -> bool:
    """Say whether a table can be set within a width, unsplit and in type of an ordinary size."""
    room = inches * _TWIPS_PER_INCH
    long_prose = table.style == "prose" and len(table.rows) > _MOST_ROWS_KEPT_TOGETHER
    return sum(_layout(table, room, _SETTINGS[: 2 if long_prose else 3]).widths) <= room


def table_parts(table: Table, inches: float, style: str) -> Iterator[str]:
    """Yield a table in the largest type that fits the width, split by columns if none does."""
    room = inches * _TWIPS_PER_INCH
    layout = _layout(table, room, _SETTINGS if table.style == "matrix" else _SETTINGS[:3])
    widths, names = layout.widths, list(range(table.names))
    parts: list[list[int]] = [[]]
    for at in range(table.names, len(widths)):
        if parts[-1] and sum(widths[column] for column in (*names, *parts[-1], at)) > room:
            parts.append([])
        parts[-1].append(at)
    for part in parts:
        columns = names + part
        stretch = min(1.5, room / sum(widths[at] for at in columns))
        yield _xml(table, {at: int(widths[at] * stretch) for at in columns}, layout, style)


def _layout(table: Table, room: float, settings: Sequence[tuple[float, int]]) -> _Layout:
    """Try each size of type with text on one line, and then with long text wrapped."""
    least, wanted = zip(*(_characters(table, at) for at in range(len(table.header))), strict=True)
    for points, padding in settings:
        unit = points * _TWIPS_PER_CHARACTER_AND_POINT
        widths = [size * unit + 2 * padding for size in least]
        if (spare := room - sum(widths) - 1) >= 0:
            more = [(want - need) * unit for need, want in zip(least, wanted, strict=True)]
            share = min(1, spare / sum(more)) if any(more) else 0
            widths = [width + share * extra for width, extra in zip(widths, more, strict=True)]
            break
    return _Layout(points, padding, widths)


def _characters(table: Table, at: int) -> tuple[float, float]:
    """Find a column's least and full widths. Words may wrap, but an estimate may not."""
    lines = {line for row in table.rows for line in (row[at].text, row[at].below)}
    longest = max(map(_length, lines), default=0)
    words = {word for text in (table.header[at], *lines) for word in text.split()}
    bold = 1 if table.style == "matrix" else 1.15
    word = min(bold * max(map(_length, words), default=0), _NAME_CHARACTERS)
    if table.style == "matrix" and len(table.header) > _MOST_COLUMNS_UNWRAPPED:
        least = word
    elif at < table.names or table.style == "prose" or longest > 2 * _NAME_CHARACTERS:
        least = max(min(longest, _WRAPPED_CHARACTERS), word)
    else:
        least = max(longest, word)
    return least, max(least, longest)


@lru_cache(maxsize=4096)
def _length(text: str) -> float:
    """Estimate a text's width, in digits."""
    return sum(
        0.55 if c in " .,()-itlfj" else 1.8 if c > "\u2e80" else 1.3 if c.isupper() else 1
        for c in text
    )


def _xml(table: Table, widths: dict[int, int], layout: _Layout, style: str) -> str:
    together = len(table.rows) <= _MOST_ROWS_KEPT_TOGETHER
    numbers = {"matrix": "center", "prose": "left"}.get(table.style, "right")
    size = f'<w:sz w:val="{round(2 * layout.points)}"/>'

    def row(cells: Sequence[Cell], heading: bool, keep: bool) -> str:
        xml = f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' if heading else ''}</w:trPr>"
        kept = KEEP_WITH_NEXT if keep else ""
        for at, width in widths.items():
            cell, side = cells[at], "left" if at < table.names else numbers
            runs = run(cell.text, f"<w:b/>{size}" if heading or cell.tone else size)
            if cell.below:
                runs += f"<w:r><w:rPr>{size}</w:rPr><w:br/></w:r>{run(cell.below, size)}"
            text = paragraph(style, runs, f'{kept}<w:jc w:val="{side}"/><w:rPr>{size}</w:rPr>')
            xml += f"<w:tc>{_box(width, heading, cell.tone)}{text}</w:tc>"
        return f"{xml}</w:tr>"

    header = [Cell(text) for text in table.header]
    heavy, light = _RULE.format(8, "000000"), _RULE.format(2, "D5DBE1")
    padding = f'w:w="{layout.padding}" w:type="dxa"'
    return "".join(
        [
            f'<w:tbl><w:tblPr><w:tblW w:w="{sum(widths.values())}" w:type="dxa"/>',
            f"<w:tblBorders><w:top {heavy}/><w:bottom {heavy}/><w:insideH {light}/></w:tblBorders>",
            '<w:tblLayout w:type="fixed"/>',
            f"<w:tblCellMar><w:left {padding}/><w:right {padding}/></w:tblCellMar></w:tblPr>",
            "<w:tblGrid>",
            *(f'<w:gridCol w:w="{width}"/>' for width in widths.values()),
            "</w:tblGrid>",
            row(header, heading=True, keep=True) if any(table.header) else "",
            *(row(cells, heading=False, keep=together) for cells in table.rows),
            "</w:tbl>",
        ]
    )


def _box(width: int, heading: bool, tone: str) -> str:
    box = f'<w:tcW w:w="{width}" w:type="dxa"/>'
    if heading:
        box += f"<w:tcBorders><w:bottom {_RULE.format(4, '000000')}/></w:tcBorders>"
    if tone:
        box += f'<w:shd w:val="clear" w:color="auto" w:fill="{TONE_COLOURS[tone]}"/>'
    return f'<w:tcPr>{box}<w:vAlign w:val="{"bottom" if heading else "center"}"/></w:tcPr>'
