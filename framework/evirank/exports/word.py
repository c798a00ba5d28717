"""The report as a Word file: the main text, and then the supplementary tables."""

import io
import re
from collections.abc import Callable, Sequence

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

from evirank.blocks import (
    Block,
    Document,
    Image,
    Listing,
    Paragraph,
    Section,
    Table,
    Verbatim,
    is_supplementary,
)
from evirank.exports.word_tables import fits, table_parts

_A4 = (Mm(210), Mm(297))
_MARGIN = Mm(20)
_UPRIGHT_INCHES, _ACROSS_INCHES = ((side - 2 * _MARGIN) / Inches(1) for side in _A4)
_TALLEST_FIGURE_INCHES = 8.5
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_INK, _SOFT, _AMBER = "1C2530", "55616E", "8A4500"
# Style: size in points, colour, and the space before and after.
_STYLES = {
    "Normal": (10, _INK, 0, 6),
    "Title": (20, _INK, 0, 4),
    "Heading 1": (15, _INK, 18, 6),
    "Heading 2": (12, "0072B2", 12, 3),
    "Heading 3": (10.5, _INK, 10, 3),
    "Caption": (9, _INK, 8, 3),
    "Aside": (8.5, _SOFT, 3, 6),
    "Warning": (10, _AMBER, 0, 6),
    "Reference": (9, _INK, 0, 3),
    "Table Text": (8.5, _INK, 1, 1),
    "Verbatim": (8, _INK, 0, 0),
}
_PARAGRAPH_STYLES = {"plain": "Normal", "lead": "Normal", "aside": "Aside", "warning": "Warning"}


def word_files(document: Document) -> dict[str, Callable[[], bytes]]:
    """Return the names of the Word files, each with the function that makes it."""
    return {"report.docx": lambda: _word_file(document)}


def _word_file(document: Document) -> bytes:
    writer = _Writer(document)
    writer.blocks(document.body.blocks, 1)
    later = [block for block in document.body.walk() if is_supplementary(block)]
    writer.block(Section("Supplement"), 1)
    writer.file.paragraphs[-1].paragraph_format.page_break_before = True
    for block in later:
        writer.block(block, 2)
    content = io.BytesIO()
    writer.file.save(content)
    return content.getvalue()


class _Writer:
    def __init__(self, document: Document) -> None:
        self.file = docx.Document()
        properties = self.file.core_properties
        properties.title = _clean(document.body.title)[:255]
        properties.author, properties.comments = "", document.byline
        self._define_styles()
        self._style_ids = {style.name: style.style_id for style in self.file.styles}
        page = self.file.sections[0]
        page.page_width, page.page_height = _A4
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = _MARGIN
        self._across = False
        number = f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'
        page.footer.paragraphs[0]._p.append(parse_xml(number))
        self.text("Title", document.body.title)
        self.text("Aside", document.byline)

    def _turn(self, across: bool) -> None:
        """Begin a page that lies across, or upright, unless this one does."""
        if across != self._across:
            page, self._across = self.file.add_section(), across
            page.orientation = WD_ORIENT.LANDSCAPE if across else WD_ORIENT.PORTRAIT
            page.page_width, page.page_height = _A4[::-1] if across else _A4

    def blocks(self, blocks: Sequence[Block], depth: int) -> None:
        for block in blocks:
            if not is_supplementary(block):
                self.block(block, depth)
        if labels := [b.label for b in blocks if isinstance(b, Table) and b.supplementary]:
            span = f"{labels[0]} to {labels[-1]}" if labels[1:] else labels[0]
            self.text("Aside", f"See {span} in the supplement.")

    def block(self, block: Block, depth: int) -> None:
        self._turn(isinstance(block, Table) and not fits(block, _UPRIGHT_INCHES))
        match block:
            case Section():
                self.text(f"Heading {depth}", block.title)
                self.blocks(block.blocks, depth + 1)
            case Paragraph():
                text = f"{block.text} See “{block.see}”." if block.see else block.text
                paragraph = self.text(_PARAGRAPH_STYLES[block.style], text, block.opening)
                paragraph.paragraph_format.keep_with_next = block.style in ("aside", "lead")
            case Listing(style="numbered"):
                for number, (_, text) in enumerate(block.items, 1):
                    self.text("Reference", f"{number}. {text}")
            case Listing():
                for opening, text in block.items:
                    self.text(
                        "Warning" if block.style == "warning" else "List Bullet", text, opening
                    )
            case Verbatim():
                self.text("Caption", block.title).paragraph_format.keep_with_next = True
                self.text("Verbatim", block.text)
            case Table():
                self._table(block)
            case Image():
                self._image(block)

    def text(self, style: str, text: str, opening: str = "") -> WordParagraph:
        paragraph = self.file.add_paragraph()
        paragraph._p.style = self._style_ids[style]  # Naming it would search all styles each time.
        if opening:
            paragraph.add_run(f"{_clean(opening)} ").bold = True
        paragraph.add_run(_clean(text))
        return paragraph

    def _table(self, table: Table) -> None:
        inches = _ACROSS_INCHES if self._across else _UPRIGHT_INCHES
        for at, part in enumerate(table_parts(table, inches, self._style_ids["Table Text"])):
            if table.title:
                title = f"{table.title}, continued" if at else table.title
                self.text(
                    "Caption", title, f"{table.label}."
                ).paragraph_format.keep_with_next = True
            after = self.text("Aside", table.printed_note)
            after._p.addprevious(parse_xml(_clean(part)))

    def _image(self, image: Image) -> None:
        width, height = image.inches
        scale = min(1, _UPRIGHT_INCHES / width, _TALLEST_FIGURE_INCHES / height)
        holder = self.text("Normal", "")
        holder.paragraph_format.keep_with_next = True
        png = image.saved("png", 300 if image.manuscript else 150)
        shape = holder.add_run().add_picture(io.BytesIO(png), Inches(width * scale))
        shape._inline.docPr.set("descr", _clean(image.title))
        caption = self.text("Caption", f"{image.title}. {image.caption}", f"{image.label}.")
        caption.paragraph_format.space_after = Pt(12)

    def _define_styles(self) -> None:
        styles = self.file.styles
        for name, (size, colour, before, after) in _STYLES.items():
            if name not in styles:
                styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
            style = styles[name]
            style.font.size, style.font.color.rgb = Pt(size), RGBColor.from_string(colour)
            style.element.get_or_add_rPr()._remove_rFonts()  # The theme's font would win.
            style.font.name = "Arial"
            spacing = style.paragraph_format
            spacing.space_before, spacing.space_after = Pt(before), Pt(after)
            spacing.line_spacing = 1.0
        styles["Verbatim"].font.name = "Courier New"
        styles["Caption"].font.bold = False


def _clean(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
