"""The report as two Word files: the manuscript, and its appendix with a table of contents."""

import io
import itertools
import re
from collections.abc import Callable, Sequence

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_BREAK, WD_TAB_ALIGNMENT, WD_TAB_LEADER
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.oxml.shape import CT_Inline
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.section import Section as WordSection
from docx.shared import Inches, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

from evirank.blocks import (
    Block,
    Document,
    Image,
    Link,
    Listing,
    Paragraph,
    Section,
    Table,
    Verbatim,
)
from evirank.exports.word_tables import fits, table_parts

_A4 = (Mm(210), Mm(297))
_MARGIN = Mm(20)
_MARGIN_ACROSS = Mm(12)
_UPRIGHT_INCHES = (_A4[0] - 2 * _MARGIN) / Inches(1)
_ACROSS_INCHES = (_A4[1] - 2 * _MARGIN_ACROSS) / Inches(1)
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
    "TOC Heading": (15, _INK, 18, 6),
    "TOC 1": (10, _INK, 6, 1),
    "TOC 2": (9, _INK, 0, 1),
    "Caption": (9, _INK, 8, 3),
    "Aside": (8.5, _SOFT, 3, 6),
    "Warning": (10, _AMBER, 0, 6),
    "Reference": (9, _INK, 0, 3),
    "Table Text": (8.5, _INK, 1, 1),
    "Verbatim": (8, _INK, 0, 0),
}
_PARAGRAPH_STYLES = {"aside": "Aside", "warning": "Warning", "reference": "Reference"}


def word_files(document: Document) -> dict[str, Callable[[], bytes]]:
    """Return the names of the Word files, each with the function that makes it."""
    return {
        "report.docx": lambda: _Writer(document, appendix=False).content(),
        "appendix.docx": lambda: _Writer(document, appendix=True).content(),
    }


class _Writer:
    def __init__(self, document: Document, appendix: bool) -> None:
        level, byline = document.appendix if appendix else document.body, document.byline
        title = f"Appendix: {document.body.title}" if appendix else level.title
        self._dots_per_inch = 125 if appendix else 300
        self.file = docx.Document()
        properties = self.file.core_properties
        properties.title = _clean(title)[:255]
        properties.author, properties.comments = "", byline
        self._define_styles()
        self._style_ids = {style.name: style.style_id for style in self.file.styles}
        page = self.file.sections[0]
        self._across, self._serial = False, itertools.count(1)
        self._lay_out(page)
        page.footer.paragraphs[0]._p.append(_field("PAGE"))
        self._level, self._end = level, self.file.add_paragraph()
        self._anchors = {b.anchor for b in level.walk() if isinstance(b, Section | Table | Image)}
        self.text("Title", title)
        self.text("Aside", byline)
        if appendix:
            self._contents()

    def content(self) -> bytes:
        """Write every block, and return the file."""
        self.blocks(self._level.blocks, 1)
        self.file.element.body.remove(self._end._p)
        content = io.BytesIO()
        self.file.save(content)
        return content.getvalue()

    def _contents(self) -> None:
        """List the headings, two deep. Word fills in the pages when it prints or updates fields."""
        self.text("TOC Heading", "Contents")
        for part in (block for block in self._level.blocks if isinstance(block, Section)):
            for section in (part, *(b for b in part.blocks if isinstance(b, Section))):
                line = self.text("TOC 1" if section is part else "TOC 2", "")
                self._link(line, Link(section.title, section.anchor))
                line.add_run("\t")
                line._p.append(_field(f"PAGEREF {_bookmark(section.anchor)}"))
        self.text("Normal", "").add_run().add_break(WD_BREAK.PAGE)

    def _lay_out(self, page: WordSection) -> None:
        page.orientation = WD_ORIENT.LANDSCAPE if self._across else WD_ORIENT.PORTRAIT
        page.page_width, page.page_height = _A4[::-1] if self._across else _A4
        page.top_margin = page.bottom_margin = _MARGIN
        page.left_margin = page.right_margin = _MARGIN_ACROSS if self._across else _MARGIN

    def _turn(self, across: bool) -> None:
        """Begin a page that lies across, or upright, unless this one does."""
        if across != self._across:
            self._across = across
            self._lay_out(self.file.add_section())
            self._end._p.getnext().addnext(self._end._p)

    def blocks(self, blocks: Sequence[Block], depth: int) -> None:
        for block in blocks:
            self.block(block, depth)

    def block(self, block: Block, depth: int) -> None:
        first = block
        while isinstance(first, Section) and first.blocks:  # A heading stays with its table.
            first = first.blocks[0]
        self._turn(isinstance(first, Table) and not fits(first, _UPRIGHT_INCHES))
        match block:
            case Section():
                self._mark(self.text(f"Heading {min(depth, 3)}", block.title), block.anchor)
                self.blocks(block.blocks, depth + 1)
            case Paragraph():
                self._paragraph(block)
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
        # Adding at the end would search the whole file for it each time.
        paragraph = self._end.insert_paragraph_before()
        paragraph._p.style = self._style_ids[style]  # Naming it would search all styles each time.
        if opening:
            paragraph.add_run(f"{_clean(opening)} ").bold = True
        paragraph.add_run(_clean(text))
        return paragraph

    def _paragraph(self, block: Paragraph) -> None:
        paragraph = self.text(
            _PARAGRAPH_STYLES.get(block.style, "Normal"), block.text, block.opening
        )
        for at, link in enumerate(block.links):
            paragraph.add_run(" See " if not at else ", " if block.links[at + 1 :] else " and ")
            self._link(paragraph, link)
        if block.links:
            paragraph.add_run(".")

    def _link(self, paragraph: WordParagraph, link: Link) -> None:
        """Add a cross-reference, which can be followed if it leads into this file."""
        run = paragraph.add_run(_clean(link.text))
        if link.anchor in self._anchors:
            holder = OxmlElement("w:hyperlink", {qn("w:anchor"): _bookmark(link.anchor)})
            paragraph._p.append(holder)
            holder.append(run._r)

    def _mark(self, paragraph: WordParagraph, anchor: str) -> None:
        serial = {qn("w:id"): str(next(self._serial))}
        paragraph._p.append(
            OxmlElement("w:bookmarkStart", serial | {qn("w:name"): _bookmark(anchor)})
        )
        paragraph._p.append(OxmlElement("w:bookmarkEnd", serial))

    def _table(self, table: Table) -> None:
        inches = _ACROSS_INCHES if self._across else _UPRIGHT_INCHES
        for at, part in enumerate(table_parts(table, inches, self._style_ids["Table Text"])):
            if table.title:
                title = f"{table.title}, continued" if at else table.title
                caption = self.text("Caption", title, f"{table.label}.")
                caption.paragraph_format.keep_with_next = True
                if not at:
                    self._mark(caption, table.anchor)
            after = self.text("Aside", table.printed_note)
            after._p.addprevious(parse_xml(_clean(part)))

    def _image(self, image: Image) -> None:
        width, height = image.inches
        scale = min(1, _UPRIGHT_INCHES / width, _TALLEST_FIGURE_INCHES / height)
        holder = self.text("Normal", "")
        holder.paragraph_format.keep_with_next = True
        png = image.saved("png", self._dots_per_inch)
        # `add_picture` would search the whole file for a free number each time.
        relation, _ = self.file.part.get_or_add_image(io.BytesIO(png))
        size = Inches(width * scale), Inches(height * scale)
        shape = CT_Inline.new_pic_inline(next(self._serial), relation, "figure.png", *size)
        shape.docPr.set("descr", _clean(image.title))
        holder.add_run()._r.add_drawing(shape)
        caption = self.text("Caption", f"{image.title}. {image.caption}", f"{image.label}.")
        caption.paragraph_format.space_after = Pt(12)
        self._mark(caption, image.anchor)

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
        styles["TOC 2"].paragraph_format.left_indent = Mm(6)
        for name in ("TOC 1", "TOC 2"):
            stops = styles[name].paragraph_format.tab_stops
            stops.add_tab_stop(Inches(_UPRIGHT_INCHES), WD_TAB_ALIGNMENT.RIGHT, WD_TAB_LEADER.DOTS)


def _field(instruction: str) -> BaseOxmlElement:
    """Return a field that the word processor fills in."""
    return parse_xml(
        f'<w:fldSimple {nsdecls("w")} w:instr="{instruction}"><w:r><w:t/></w:r></w:fldSimple>'
    )


def _bookmark(anchor: str) -> str:
    return "_" + anchor.replace("-", "_")


def _clean(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
