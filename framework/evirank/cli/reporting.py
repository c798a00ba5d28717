"""The commands that turn stored runs into documents: `report`, `export` and `diff`."""

import sys
from pathlib import Path

import click

from evirank.cli.running import progress_bar
from evirank.errors import Fault, StoreError
from evirank.wording import count

_FOLDER = click.Path(path_type=Path)
_folder = click.argument("folder", default="results", type=_FOLDER)
_run = click.option("--run", type=int, help="The number of a run. The default is the latest.")


@click.command()
@_folder
@_run
def report(folder: Path, run: int | None) -> None:
    """Rebuild report.html from the store alone; with --run N, write report-N.html."""
    from evirank.plugins.registry import Registry
    from evirank.report.placing import REPORT_NAME, check_report_path, write_report
    from evirank.store.reading import load

    results, folder = load(folder, run), _folder_of(folder)
    name = REPORT_NAME if run is None else f"report-{run}.html"
    check_report_path(folder, name)
    click.echo(f"Wrote {write_report(results, folder, Registry(), name)}")


@click.command()
@_folder
@click.option(
    "--format",
    "-f",
    "formats",
    metavar="NAME",
    multiple=True,
    help="csv, json, xlsx, docx, svg, pdf, png, or an export that `evirank plugins` lists. "
    "Repeat it, or use commas. The default is every format that applies, with the "
    "appendix's figures only as svg and the longest tables only in csv and json.",
)
@click.option("--out", type=_FOLDER, help="Where to write. The default is FOLDER/export/run-N.")
@_run
def export(folder: Path, formats: tuple[str, ...], out: Path | None, run: int | None) -> None:
    """Write a stored run as tables, Word files and figures.

    Exit status: 0; 1 if a format or a figure could not be made; 2 for any other fault.
    """
    from evirank.exports.formats import export
    from evirank.store.reading import load

    results = load(folder, run)
    out = out or _folder_of(folder) / "export" / f"run-{results.run.number}"
    names = [name.strip() for given in formats for name in given.split(",")]
    files, failures = export(results, out, names, progress=progress_bar)
    figures = [path for path in files if path.parent == out / "figures"]
    for path in files:
        if path not in figures:
            click.echo(f"Wrote {path}")
    if figures:
        click.echo(f"Wrote {count(len(figures), 'file')} in {out / 'figures'}")
    for failure in failures:
        click.echo(failure, err=True)
    sys.exit(1 if failures else 0)


@click.command()
@_folder
@click.argument("newer", required=False, type=_FOLDER)
@click.option("--runs", type=int, nargs=2, metavar="OLD NEW", help="The numbers of the two runs.")
def diff(folder: Path, newer: Path | None, runs: tuple[int, int] | None) -> None:
    """Compare the last two runs in FOLDER, or its latest with the latest in NEWER."""
    from evirank.results.changes import changes
    from evirank.results.summary import Section, as_text
    from evirank.store.reading import load

    first, second = runs or (None, None)
    new = load(newer or folder, second)
    if not (runs or newer):
        first = (new.run.number or 0) - 1
        if not first:
            message = "there is only one run; run the spec again, or name a second folder"
            raise StoreError(Fault(str(folder), message))
    old = load(folder, first)
    lines = [
        f"{when}: {place}, run {results.run.number} of {results.run.started}"
        for when, place, results in (("before", folder, old), ("after", newer or folder, new))
    ]
    found = changes(old, new) or [Section("No input, option or result differs.")]
    click.echo(as_text([Section(new.run.title or new.run.source, lines=lines), *found]))


def _folder_of(path: Path) -> Path:
    """Accept the store's file in place of its folder, as `load` does."""
    return path.parent if path.is_file() else path


COMMANDS: tuple[click.Command, ...] = (report, export, diff)
