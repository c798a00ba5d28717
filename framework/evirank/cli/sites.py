"""`evirank summarise`, for sites that cannot share their patients' rows."""

from pathlib import Path

import click

from evirank.cli.starting import DEFAULT_SPEC
from evirank.cli.workers import workers
from evirank.errors import Fault, StoreError


@click.command()
@click.argument("spec", default=DEFAULT_SPEC, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    default="summary.json",
    show_default=True,
    help="The file to write.",
)
@click.option(
    "--min-patients",
    "patients",
    type=click.IntRange(10),
    help="Leave out a cohort with fewer patients than this. The default is 30.",
)
@click.option(
    "--min-events",
    "events",
    type=click.IntRange(2),
    help="Leave out a cohort with fewer events, or non-events, than this. The default is 5.",
)
@click.option("--jobs", type=click.IntRange(1, 1024), default=1, help="Local worker processes.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def summarise(spec: Path, out: Path, jobs: int, force: bool, **least: int | None) -> None:
    """Write a site's aggregate summary, with no patient row, to send to the centre."""
    from evirank.cohorts import Limits
    from evirank.files import draft
    from evirank.running import summarising

    if out.exists() and not force:
        raise StoreError(Fault(str(out), "this file exists; choose another --out, or add --force"))
    limits = Limits(**{name: value for name, value in least.items() if value})
    with workers(jobs, None) as executor:
        summary = summarising.summarise(spec, limits=limits, executor=executor)
    with draft(out, summary.text.encode()) as ready:
        ready.replace(out)
    for finding in summary.findings:
        click.echo(f"{finding.level}: {finding.step}: {finding.message}")
    click.echo(f"Wrote {out}. It is plain text: read it before you send it.")


COMMANDS: tuple[click.Command, ...] = (summarise,)
