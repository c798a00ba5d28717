"""`evirank summarise`, for sites that cannot share their patients' rows."""

from pathlib import Path
from typing import Any

import click

import evirank
from evirank.files import draft
from evirank.workers import workers


@click.command()
@click.argument("spec", default="spec.yaml", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    default="summary.json",
    show_default=True,
    help="The file to write.",
)
@click.option(
    "--min-patients",
    type=click.IntRange(10),
    help="Leave out a cohort with fewer patients than this. The default is 30.",
)
@click.option(
    "--min-events",
    type=click.IntRange(2),
    help="Leave out a cohort with fewer events, or non-events, than this. The default is 5.",
)
@click.option("--jobs", type=click.IntRange(1, 1024), default=1, help="Local worker processes.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def summarise(spec: Path, out: Path, jobs: int, force: bool, **least: int | None) -> None:
    """Write a site's aggregate summary, with no patient row, to send to the centre."""
    if out.exists() and not force:
        message = "this file exists; choose another --out, or add --force"
        raise evirank.StoreError(evirank.Fault(str(out), message))
    limits: dict[str, Any] = {name: value for name, value in least.items() if value}
    with workers(jobs, None) as executor:
        summary = evirank.summarise(spec, executor=executor, **limits)
    with draft(out, summary.text.encode()) as ready:
        ready.replace(out)
    for finding in summary.findings:
        click.echo(f"{finding.level}: {finding.step}: {finding.message}")
    click.echo(f"Wrote {out}. It is plain text: read it before you send it.")
