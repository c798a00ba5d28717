"""Exporting a run in evirank's own formats and in those of plugins."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from evirank.blocks import Image
from evirank.errors import EvirankError, PluginError, StoreError
from evirank.exports.tidy import csv_files, json_file
from evirank.files import write_own
from evirank.plugins.descriptors import Export
from evirank.plugins.registry import Registry
from evirank.report.assembly import assemble
from evirank.report.gallery import Gallery
from evirank.results.results import Results
from evirank.wording import suggest

Files = Iterable[tuple[str, bytes]]
_IMAGES_OF = {"docx": "png", "svg": "svg", "pdf": "pdf", "png": "png"}
_LONGEST_FIGURE_NAME = 50
_log = logging.getLogger("evirank")


class Exported(NamedTuple):
    """What an export wrote, and what a faulty plugin kept it from writing."""

    files: list[Path]
    failures: list[str]


def export(
    results: Results,
    folder: str | os.PathLike[str],
    formats: Iterable[str] = (),
    *,
    plugins: Iterable[object] = (),
) -> Exported:
    """Write a run into a folder in the named formats, or else in every format that applies.

    Nothing is written if a file that evirank did not write is in the way. `plugins` are
    modules with figures or exports, besides the installed ones.
    """
    registry = Registry(plugins)
    named = list(dict.fromkeys(formats))
    suffixes = {_IMAGES_OF[name] for name in named or _IMAGES_OF if name in _IMAGES_OF}
    gallery = Gallery(results, registry, sorted(suffixes))
    makers = _makers(results, registry, gallery)
    for name in named:
        if name not in makers:
            raise EvirankError(f"there is no format {name!r}; {suggest(name, makers)}")
    files: dict[str, bytes] = {}
    failures = []
    for name in named or makers:
        try:
            made = dict(makers[name]())
            if clash := sorted(made.keys() & files.keys()):
                raise PluginError(f"the format {name!r} would replace another's file {clash[0]!r}")
        except OSError as error:
            raise StoreError(f"cannot make the {name} export: {error.strerror}") from None
        except PluginError as error:
            failures.append(str(error))
            continue
        if named and not made:
            failures.append(f"this run has nothing to export as {name!r}")
        files |= made
    return Exported(write_own(Path(folder), files), [*failures, *gallery.failures.values()])


def _makers(
    results: Results, registry: Registry, gallery: Gallery
) -> dict[str, Callable[[], Files]]:
    makers: dict[str, Callable[[], Files]] = {
        "csv": partial(csv_files, results),
        "json": partial(json_file, results),
        "xlsx": partial(_excel, results),
        "docx": partial(_word, results, gallery),
    }
    makers |= {s: partial(_figures, results, gallery, s) for s in ("svg", "pdf", "png")}
    for name, plugin in registry.all(Export).items():
        if name in makers:
            origin = registry.origin(plugin)
            raise PluginError(f"{origin} provides the export {name!r}, which is evirank's own name")
        makers[name] = partial(plugin_files, results, plugin, registry.origin(plugin))
    return makers


def _excel(results: Results) -> Files:
    from evirank.exports.excel import excel_file

    return excel_file(results)


def _word(results: Results, gallery: Gallery) -> Files:
    from evirank.exports.word import word_file

    return word_file(assemble(results, gallery, "png"))


def _figures(results: Results, gallery: Gallery, suffix: str) -> Iterator[tuple[str, bytes]]:
    """Yield the report's figures, under their numbers there."""
    body = assemble(results, gallery, suffix).body
    for number, image in enumerate((b for b in body.walk() if isinstance(b, Image)), 1):
        words = re.sub(r"\W+", "-", image.title.lower())[:_LONGEST_FIGURE_NAME].strip("-")
        yield f"figures/{number:02d}-{words}.{suffix}", image.content


def plugin_files(results: Results, plugin: Export, origin: str) -> Files:
    """Run an export plugin, and check its files."""
    try:
        files = dict(plugin.function(results) or ())
        for name, content in files.items():
            path = PureWindowsPath(name)  # It knows both kinds of separator.
            if path.anchor or not path.parts or any(part.startswith(".") for part in path.parts):
                raise ValueError(f"{name!r} is not the name of a file inside the folder")
            if not isinstance(content, bytes):
                raise TypeError(f"the content of {name!r} must be bytes")
    except Exception as error:
        _log.debug("export %r failed", plugin.name, exc_info=True)
        cause = error if isinstance(error, EvirankError) else f"{type(error).__name__}: {error}"
        raise PluginError(f"the export {plugin.name!r} of {origin} failed: {cause}") from error
    return files.items()
