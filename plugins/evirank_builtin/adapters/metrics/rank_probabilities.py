"""The `rank_probabilities` metric."""

import numpy as np

from evirank import Context, NotApplicable
from evirank_builtin.adapters.metrics.comparable import comparable_fits
from evirank_builtin.adapters.metrics.drawing import add_rank_rows, describe_draws, drawn_benefits
from evirank_builtin.adapters.metrics.grid import Grid
from evirank_builtin.adapters.metrics.margins import margins_of
from evirank_builtin.kernels.ranking.draws import best_first, margin_counts, rank_counts, share

_MOST_UNASKED = 300


def compute(context: Context) -> None:
    """Draw all effects together, and store how the ranks fall."""
    ((name, fit),) = comparable_fits(context).items()
    size, draws = len(fit.treatments), context.options["draws"]
    if context.step.automatic and size > _MOST_UNASKED:
        raise NotApplicable(
            f"with over {_MOST_UNASKED} {fit.outcome.nouns.treatments} it runs only if named"
        )
    describe_draws(context)
    grid = Grid([name], margins_of(context), [])
    grid.refuse_excess(context, fit)
    margins = grid.thresholds()[:, 0]
    counts, wins = np.zeros((size, size), np.intp), np.zeros((len(margins), size), np.intp)
    for values in drawn_benefits(context, name, fit):
        order = best_first(values)
        counts += rank_counts(order)
        if grid.margins:
            wins += margin_counts(values, order, margins)
    add_rank_rows(context, fit.treatments, counts)
    if not grid.margins:
        context.add("p_best", treatment=fit.treatments, **share(counts[:, 0], draws))
        return
    label = {label: values.repeat(size) for label, values in grid.labels().items()}
    context.add("p_best", treatment=fit.treatments * len(margins), **share(wins, draws), **label)
    context.describe(
        "The probability of being best is that of beating all others by this rule "
        "(Brignardello-Petersen 2018); the ranks use no margin."
    )
