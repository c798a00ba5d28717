"""Tables as WordprocessingML. Writing it whole is many times faster than cell by cell."""

from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from docx.oxml.ns import nsdecls

from evirank.blocks import TONE_COLOURS, Cell, Table

_TWIPS_PER_INCH = 1440
_PADDING_TWIPS = 60
_TWIPS_PER_CHARACTER_AND_POINT = 11.8
_FONT_POINTS = (8.5, 7.5, 6.5)
_NAME_CHARACTERS = 24
_MOST_ROWS_KEPT_TOGETHER = 25
_RULE = 'w:val="single" w:sz="{}" w:space="0" w:color="{}"'


def fits(table: Table, inches: float) -> bool:
    """Say whether a table can be set within a width without being split."""
    room = inches * _TWIPS_PER_INCH
    return sum(_type_and_widths(table, room)[1]) <= room


def table_parts(table: Table, inches: float, style: str) -> Iterator[str]:
    """Yield a table in the largest type that fits the width, split by columns if none does."""
    room = inches * _TWIPS_PER_INCH
    points, widths = _type_and_widths(table, room)
    names = list(range(table.names))
    parts: list[list[int]] = [[]]
    for at in range(table.names, len(widths)):
        if parts[-1] and sum(widths[column] for column in (*names, *parts[-1], at)) > room:
            parts.append([])
        parts[-1].append(at)
    for part in parts:
        columns = names + part
        stretch = min(1.5, room / sum(widths[at] for at in columns))
        yield _xml(table, {at: int(widths[at] * stretch) for at in columns}, points, style)


def _type_and_widths(table: Table, room: float) -> tuple[float, list[float]]:
    characters = [_characters(table, at) for at in range(len(table.header))]
    for points in _FONT_POINTS:
        unit = points * _TWIPS_PER_CHARACTER_AND_POINT
        widths = [size * unit + 2 * _PADDING_TWIPS for size in characters]
        if sum(widths) <= room:
            break
    return points, widths


def _characters(table: Table, at: int) -> float:
    """Find a column's least width: names and headings may wrap between words, numbers may not."""
    lines = [line for row in table.rows for line in (row[at].text, row[at].below)]
    longest = max(map(_length, lines), default=0)
    words = [word for text in (table.header[at], *lines) for word in text.split()]
    word = 1.15 * max(map(_length, words), default=0)  # It may be bold.
    if table.style == "prose":
        return longest
    if at < table.names:
        return min(max(longest, word), _NAME_CHARACTERS)
    return max(longest, min(word, _NAME_CHARACTERS))


def _length(text: str) -> float:
    """Estimate a text's width, in digits."""
    return sum(
        0.55 if c in " .,()-itlfj" else 1.8 if c > "\u2e80" else 1.3 if c.isupper() else 1
        for c in text
    )


def _xml(table: Table, widths: dict[int, int], points: float, style: str) -> str:
    together = len(table.rows) <= _MOST_ROWS_KEPT_TOGETHER
    numbers = "center" if table.style == "matrix" else "right"

    def row(cells: Sequence[Cell], heading: bool, keep: bool) -> str:
        xml = f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' if heading else ''}</w:trPr>"
        for at, width in widths.items():
            paragraph = f'<w:pStyle w:val="{style}"/>{"<w:keepNext/>" if keep else ""}'
            paragraph += f'<w:jc w:val="{"left" if at < table.names else numbers}"/>'
            xml += _cell(cells[at], width, paragraph, points, heading)
        return f"{xml}</w:tr>"

    heavy, light = _RULE.format(8, "000000"), _RULE.format(2, "D5DBE1")
    padding = f'w:w="{_PADDING_TWIPS}" w:type="dxa"'
    return "".join(
        [
            f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="{sum(widths.values())}" w:type="dxa"/>',
            f"<w:tblBorders><w:top {heavy}/><w:bottom {heavy}/><w:insideH {light}/></w:tblBorders>",
            '<w:tblLayout w:type="fixed"/>',
            f"<w:tblCellMar><w:left {padding}/><w:right {padding}/></w:tblCellMar></w:tblPr>",
            "<w:tblGrid>",
            *(f'<w:gridCol w:w="{width}"/>' for width in widths.values()),
            "</w:tblGrid>",
            row([Cell(text) for text in table.header], heading=True, keep=True),
            *(row(cells, heading=False, keep=together) for cells in table.rows),
            "</w:tbl>",
        ]
    )


def _cell(cell: Cell, width: int, paragraph: str, points: float, heading: bool) -> str:
    box = f'<w:tcW w:w="{width}" w:type="dxa"/>'
    if heading:
        box += f"<w:tcBorders><w:bottom {_RULE.format(4, '000000')}/></w:tcBorders>"
    if cell.tone:
        box += f'<w:shd w:val="clear" w:color="auto" w:fill="{TONE_COLOURS[cell.tone]}"/>'
    box += f'<w:vAlign w:val="{"bottom" if heading else "center"}"/>'
    size = f'<w:sz w:val="{round(2 * points)}"/>'
    bold = "<w:b/>" if heading or cell.tone else ""
    runs = (
        f'<w:r><w:rPr>{bold}{size}</w:rPr><w:t xml:space="preserve">{escape(cell.text)}</w:t></w:r>'
    )
    if cell.below:
        runs += f"<w:r><w:rPr>{size}</w:rPr><w:br/><w:t>{escape(cell.below)}</w:t></w:r>"
    return f"<w:tc><w:tcPr>{box}</w:tcPr><w:p><w:pPr>{paragraph}</w:pPr>{runs}</w:p></w:tc>"
