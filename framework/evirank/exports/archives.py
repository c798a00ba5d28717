"""A Word file is a ZIP archive, whose long parts are quicker to write as plain text."""

import io
from collections.abc import Iterable, Mapping
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile


def repacked(archive: ZipFile, parts: Mapping[str, Iterable[str] | bytes]) -> bytes:
    """Return an archive with some parts replaced, in the order given. Bytes are not compressed."""
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as new:
        for path in archive.namelist():
            if path not in parts:
                new.writestr(path, archive.read(path))
        for path, part in parts.items():
            if isinstance(part, bytes):
                new.writestr(path, part, ZIP_STORED)
            else:
                with io.TextIOWrapper(new.open(path, "w"), "utf-8", newline="") as file:
                    file.writelines(part)
    return content.getvalue()
