"""The `weighted_outcomes` metric."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import special

from evirank import Context, Fit, draw_together
from evirank.arrays import Floats, label_array
from evirank.formatting import format_number
from evirank.wording import listing
from evirank_builtin.ranking.comparable import comparable_fits, joint_fits
from evirank_builtin.ranking.margins import assumed_correlations
from evirank_builtin.ranking.maths.ranks import (
    batch_sizes,
    best_first,
    random_weights,
    rank_counts,
    share,
)
from evirank_builtin.ranking.options.correlation import matrix_of
from evirank_builtin.ranking.options.weights import range_fault
from evirank_builtin.ranking.rank_probabilities import (
    add_rank_rows,
    describe_draws,
    report_approximation,
)

# Fixed, so that the level of the reported intervals does not change the ranking.
_RANGE_LEVEL = 0.95


def compute(context: Context) -> None:
    """Store rank acceptabilities, and the weights under which each treatment comes first."""
    fits = dict(sorted(joint_fits(context, comparable_fits(context)).items()))
    outcomes, treatments = list(fits), next(iter(fits.values())).treatments
    size, draws = len(treatments), context.options["draws"]
    describe_draws(context)
    ranges = np.array([_range_of(context, name, fit) for name, fit in fits.items()])
    stated = assumed_correlations(context)
    correlation = np.array(matrix_of(outcomes, stated, [c.values[0] for c in stated]))
    weights_for = _weighting(context, outcomes)
    (start,) = context.rng.spawn(1)

    def batches() -> Iterator[Floats]:
        rng = copy.deepcopy(start)
        for part in batch_sizes(draws, size * len(fits)):
            yield draw_together([*fits.values()], rng, part, correlation) / ranges[:, None, None]

    counts, totals = np.zeros((size, size), np.intp), np.zeros((size, len(outcomes)))
    for benefits in batches():
        weights = weights_for(benefits.shape[1])
        order = best_first(np.einsum("nk,knt->nt", weights, benefits))
        counts += rank_counts(order)
        np.add.at(totals, order[:, 0], weights)
    context.add("p_best", treatment=treatments, **share(counts[:, 0], draws))
    add_rank_rows(context, treatments, counts)
    if not isinstance(context.options.get("weights"), dict):
        central = totals / np.where(counts[:, :1] > 0, counts[:, :1], np.nan)
        _add_central_weights(context, outcomes, treatments, central, batches())
    context.describe(outcomes=list(context.inputs))


def _range_of(context: Context, name: str, fit: Fit) -> float:
    """Return and store the range in units of which an outcome's benefits are weighted."""
    report_approximation(context, name, fit)
    effects, outcome = fit.moments, fit.outcome
    logged = outcome.scale == "log"
    if ends := context.options["ranges"].get(name):
        if fault := range_fault(ends, outcome):
            raise context.spec_error(fault, "ranges", name)
        width = np.ptp(np.log([*ends.values()]) if logged else [*ends.values()])
    else:
        # Each against the average of all, so that the reference does not matter.
        half = special.ndtri((1 + _RANGE_LEVEL) / 2) * np.linalg.norm(effects.root, axis=1)
        width = (effects.mean + half).max() - (effects.mean - half).min()
    swing = np.exp(min(width, 700)) if logged else width
    context.add("outcome_range", estimate=swing, scale=outcome.scale, outcome=name)
    words = (
        f"The weight of {name} is for a swing of {'a factor of ' * logged}{format_number(swing)} "
        f"in the {outcome.name}"
    )
    if not ends:
        words += f", the span of the {_RANGE_LEVEL:.0%} intervals against the average of all"
        context.note("range_derived", f"{words}. State another under 'ranges'.")
    context.describe(f"{words}.")
    return float(width)


def _weighting(context: Context, outcomes: list[str]) -> Callable[[int], Floats]:
    """Return the function that gives (n, K) weights."""
    given = context.options.get("weights", [])
    if isinstance(given, dict):
        weights = np.array([given[name] for name in outcomes]) / sum(given.values())
        context.add("weight", estimate=weights, outcome=outcomes)
        words = (f"{name} {weight:.3g}" for name, weight in zip(outcomes, weights, strict=True))
        context.describe(f"Benefits were added with the weights {listing(words, None)}.")
        return lambda count: np.tile(weights, (count, 1))
    rule = f", with {' ≥ '.join(given)}" if given else ""
    context.describe(f"Benefits were added with uniformly drawn weights that sum to 1{rule}.")
    order = [outcomes.index(name) for name in given]
    return partial(random_weights, context.rng, outcomes=len(outcomes), order=order)


def _add_central_weights(
    context: Context,
    outcomes: list[str],
    treatments: tuple[str, ...],
    central: Floats,
    batches: Iterator[Floats],
) -> None:
    """Store the mean weights that favour each treatment, and how sure its lead is under them."""
    names, wins = label_array(treatments), np.zeros(len(treatments))
    never = np.isnan(central[:, 0])
    for benefits in batches:
        for at in np.flatnonzero(~never):
            wins[at] += (np.tensordot(central[at], benefits, 1).argmax(axis=1) == at).sum()
    wins[never] = np.nan
    context.add(
        "central_weight",
        treatment=names.repeat(len(outcomes)),
        estimate=central.ravel(),
        outcome=outcomes * len(names),
    )
    context.add("confidence_factor", treatment=names, **share(wins, context.options["draws"]))
    if never.any():
        message = f"First in no draw, and so without central weights: {listing(names[never])}."
        context.note("never_first", message)
