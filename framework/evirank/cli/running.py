"""`evirank run`."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evirank.cli.starting import DEFAULT_SPEC
from evirank.errors import EvirankError
from evirank.workers import workers

if TYPE_CHECKING:
    from evirank.results.results import Results


@click.command()
@click.argument("specs", metavar="[SPEC]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="results",
    show_default=True,
    help="The results folder. Several specs get a folder each inside it.",
)
@click.option("--no-report", is_flag=True, help="Store the results without writing report.html.")
@click.option("--strict", is_flag=True, help="Exit with status 1 if a warning arises.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    default=1,
    metavar="N",
    help="Share specs, cohorts and imputations among N local processes.",
)
@click.option("--dask", metavar="ADDRESS", help="Share them among a Dask cluster's workers.")
@click.option("--debug", is_flag=True, help="Print the traceback of a step that fails.")
def run(
    specs: tuple[Path, ...],
    out: Path,
    no_report: bool,
    strict: bool,
    jobs: int,
    dask: str | None,
    debug: bool,
) -> None:
    """Run specs (by default spec.yaml), store the results and print a summary.

    Exit status: 0; 1 if a step failed; 2 for a fault in a spec or its data.
    """
    from evirank.running.runner import Job, Runner

    specs = specs or (DEFAULT_SPEC,)
    if len({spec.stem.casefold() for spec in specs}) < len(specs):
        raise click.UsageError("specs that run together need different file names")
    if dask and jobs > 1:
        raise click.UsageError("give --jobs or --dask, not both")
    if debug:
        logging.getLogger("evirank").setLevel(logging.DEBUG)
    with workers(jobs, dask) as executor:
        runner = Runner(executor=executor, progress=progress_bar)
        if len(specs) > 1:
            folders = [out / spec.stem for spec in specs]
            batch = (
                Job(s, out=f, report=not no_report) for s, f in zip(specs, folders, strict=True)
            )
            outcomes = zip(runner.run_many(batch), folders, strict=True)
            sys.exit(max(_print(outcome, folder, strict) for outcome, folder in outcomes))
        try:
            sys.exit(_print(runner.run(specs[0], out=out, report=not no_report), out, strict))
        except EvirankError as error:
            sys.exit(_print(error, out, strict))


def _print(outcome: Results | EvirankError, out: Path, strict: bool) -> int:
    """Print what came of one spec, and return its exit status."""
    if isinstance(outcome, EvirankError):
        if outcome.results and outcome.results.run.number:
            click.echo(f"{outcome.results}\n\nThe steps that ran are stored in {out}\n")
        click.echo(str(outcome), err=True)
        return 2
    click.echo(f"{outcome}\n\nStored in {out}")
    warned = any(f.level == "warning" for step in outcome.steps.values() for f in step.findings)
    return int(bool(outcome.failed) or (strict and warned))


def progress_bar(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    """Show how far a long loop is, on a terminal."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=0.5, leave=False)
