"""The tables of a fit: effects against the reference, and the league table."""

from evirank.blocks import Cell, Table, cells, two_lines
from evirank.formatting import capitalised
from evirank.results.effects import Effects


def reference_table(fit: Effects) -> Table:
    """Tabulate each treatment against the reference, best estimate first."""
    names = [name for name in fit.names if name != fit.reference]
    columns = fit.columns(names)
    return Table(
        f"{capitalised(fit.measure)}, against {fit.reference} ({fit.step.name})",
        [capitalised(fit.nouns.treatment), *(capitalised(c) if c != "p" else c for c in columns)],
        [cells(*row) for row in zip(names, *columns.values(), strict=True)],
        " ".join([f"{capitalised(fit.direction)}.", *(m.note for m in fit.beside)]),
    )


def league_table(fit: Effects) -> Table:
    """Tabulate every row treatment against every column treatment."""
    words = "better (blue) or worse (orange)" if fit.outcome.better else "higher or lower"
    return Table(
        f"League table ({fit.step.name})",
        ["", *fit.names],
        [[Cell(row), *(_pair(fit, row, column) for column in fit.names)] for row in fit.names],
        f"Each cell is the {fit.measure} of the row's {fit.nouns.treatment} against the "
        f"column's, with its {fit.level} confidence interval; {fit.direction}. Bold marks an "
        f"interval wholly on one side of no difference: the row is {words}.",
        style="matrix",
        supplementary=True,
    )


def _pair(fit: Effects, row: str, column: str) -> Cell:
    if row == column:
        return Cell("", tone="blank")
    return two_lines(fit.text(row, column), fit.verdict(row, column))
