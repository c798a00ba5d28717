"""Plain rows as SpreadsheetML. Writing them whole is many times faster than cell by cell."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from xml.sax.saxutils import escape
from zipfile import ZipFile

from xlsxwriter.utility import xl_col_to_name

from evirank.exports.archives import repacked

_LONGEST_TEXT = 32_767
# Excel writes a character that XML forbids as _x0007_, so text of that shape needs it as well.
_NEEDS_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


class Body(NamedTuple):
    """The rows that go under a sheet's header."""

    rows: Iterable[Sequence[object]]
    height: int
    width: int


def with_bodies(workbook: io.BytesIO, bodies: Mapping[int, Body]) -> bytes:
    """Add rows, in the order given, to sheets that have only a header. Sheets count from 1."""
    paths = {f"xl/worksheets/sheet{number}.xml": body for number, body in bodies.items()}
    with ZipFile(workbook) as archive:
        sheets = {path: _sheet(archive.read(path).decode(), body) for path, body in paths.items()}
        return repacked(archive, sheets)


def _sheet(xml: str, body: Body) -> Iterator[str]:
    letters = [xl_col_to_name(at) for at in range(body.width)]
    extent = f'<dimension ref="A1:{letters[-1]}{body.height + 1}"/>'
    opening, closing = re.sub("<dimension [^>]*>", extent, xml).split("</sheetData>")
    yield opening
    for line, row in enumerate(body.rows, 2):
        number = str(line)
        cells = [
            f'<c r="{letter}{number}"{_content(value)}</c>'
            for letter, value in zip(letters, row, strict=True)
            if value is not None and value == value
        ]
        yield f'<row r="{number}">{"".join(cells)}</row>'
    yield f"</sheetData>{closing}"


@lru_cache(maxsize=4096, typed=True)
def _content(value: object) -> str:
    """Return what follows a cell's place. Text stays text, and is never a formula or a link."""
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return f"><v>{value}</v>"
    text = _NEEDS_CODE.sub(lambda mark: f"_x{ord(mark[0]):04X}_", str(value)[:_LONGEST_TEXT])
    kept = ' xml:space="preserve"' if text != text.strip() else ""
    return f' t="inlineStr"><is><t{kept}>{escape(text)}</t></is>'
