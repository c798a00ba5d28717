"""The ranking metrics."""

from collections.abc import Iterator

from evirank import Figure, Metric, Outcome, Step, hookimpl, options_schema
from evirank.wording import listing
from evirank_builtin.options import Schema
from evirank_builtin.ranking.options.civ import CIV, plan_civs
from evirank_builtin.ranking.options.correlation import (
    CORRELATION,
    SWEPT_CORRELATION,
    plan_correlations,
    refuse_impossible,
)
from evirank_builtin.ranking.options.sweeps import MOST_POINTS
from evirank_builtin.ranking.options.weights import WEIGHTING, plan_weights
from evirank_builtin.ranking.quantities import RANKING

_MOST_OUTCOMES = 20

_DRAWS: Schema = {
    "description": "How many times all effects are drawn. A probability's Monte Carlo error is "
    "at most 0.5 / sqrt(draws).",
    "type": "integer",
    "minimum": 100,
    "maximum": 10_000_000,
    "default": 10_000,
}
_NAMES: Schema = {"type": "array", "items": {"type": "string"}, "minItems": 1, "uniqueItems": True}
_QUESTIONS: Schema = {
    "type": "array",
    "maxItems": 1000,
    "default": [],
    "if": {"contains": {"type": "array"}},
    "then": {"items": _NAMES},
    "else": {"items": {"type": "string"}, "uniqueItems": True},
}
_RISK: Schema = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
_RISK_MEASURES = ("OR", "RR", "RD", "HR")
MAVRIDIS = (
    "Mavridis D, Porcher R, Nikolakopoulou A, Salanti G, Ravaud P (2020). Extensions of the "
    "probabilistic ranking metrics of competing treatments in network meta-analysis to reflect "
    "clinically important relative differences on many outcomes. Biometrical Journal 62, 375-385."
)
_VERONIKI = (
    "Veroniki AA, Straus SE, Fyraridis A, Tricco AC (2016). The rank-heat plot is a novel way to "
    "present the results from a network meta-analysis including multiple outcomes. "
    "Journal of Clinical Epidemiology 76, 193-199."
)


@hookimpl
def evirank_metrics() -> Iterator[Metric]:
    yield Metric(
        name="p_score",
        summary="Mean certainty of being better than each competitor.",
        citation="Rücker G, Schwarzer G (2015). Ranking treatments in frequentist network "
        "meta-analysis works without resampling methods. BMC Medical Research "
        "Methodology 15, 58.\n"
        f"{MAVRIDIS}",
        compute="evirank_builtin.ranking.p_score:compute",
        quantities=RANKING,
        report="evirank_builtin.ranking.report:p_scores",
        order=10,
        standard=True,
        max_inputs=_MOST_OUTCOMES,
        plan=_plan_grid,
        options_schema=options_schema(civ=CIV, correlation=SWEPT_CORRELATION),
    )
    yield Metric(
        name="rank_probabilities",
        summary="The probability of each rank, with SUCRA and the mean and median rank.",
        citation="Salanti G, Ades AE, Ioannidis JPA (2011). Graphical methods and numerical "
        "summaries for presenting results from multiple-treatment meta-analysis: an overview and "
        "tutorial. Journal of Clinical Epidemiology 64, 163-171.",
        compute="evirank_builtin.ranking.rank_probabilities:compute",
        quantities=RANKING,
        order=20,
        standard=True,
        plan=_plan_grid,
        options_schema=options_schema(draws=_DRAWS, civ=CIV),
    )
    yield Metric(
        name="partial_order",
        summary="Which are better than which on every outcome.",
        citation="Rücker G, Schwarzer G (2017). Resolve conflicting rankings of outcomes in "
        "network meta-analysis: partial ordering of treatments. Research Synthesis Methods 8, "
        "526-536.",
        compute="evirank_builtin.ranking.partial_order:compute",
        quantities=RANKING,
        min_inputs=2,
        max_inputs=_MOST_OUTCOMES,
    )
    yield Metric(
        name="weighted_outcomes",
        summary="The probability of each rank when outcomes are weighted and added (SMAA).",
        citation="Tervonen T, van Valkenhoef G, Buskens E, Hillege HL, Postmus D (2011). A "
        "stochastic multicriteria model for evidence-based decision making in drug benefit-risk "
        "analysis. Statistics in Medicine 30, 1419-1428.",
        compute="evirank_builtin.ranking.weighted_outcomes:compute",
        quantities=RANKING,
        report="evirank_builtin.ranking.report:correlations",
        min_inputs=2,
        max_inputs=_MOST_OUTCOMES,
        plan=_plan_weighted,
        options_schema=options_schema(**WEIGHTING, correlation=CORRELATION, draws=_DRAWS),
    )
    yield Metric(
        name="hierarchy",
        summary="How certain the ranking is as a whole, and the probability of a stated order.",
        citation="Wigle A, Béliveau A, Salanti G, et al. (2025). Precision of treatment "
        "hierarchy: a metric for quantifying certainty in treatment hierarchies from "
        "network meta-analysis. Statistics in Medicine 44, e70176.\n"
        "Papakonstantinou T, Salanti G, Mavridis D, Rücker G, Schwarzer G, "
        "Nikolakopoulou A (2022). Answering complex hierarchy questions in network "
        "meta-analysis. BMC Medical Research Methodology 22, 47.",
        compute="evirank_builtin.ranking.hierarchy:compute",
        quantities=RANKING,
        plan=_plan_hierarchy,
        options_schema=options_schema(
            order={
                "description": "Names from better to worse, or several such lists: how probable "
                "is that order, wherever the others fall?",
                **_QUESTIONS,
            },
            top={
                "description": "Some names, or several such lists: how probable is it that they "
                "take the first places, in any order?",
                **_QUESTIONS,
            },
            draws=_DRAWS,
        ),
    )
    yield Metric(
        name="absolute_effects",
        summary="Risks per 1,000, risk differences and numbers needed to treat.",
        citation="Altman DG (1998). Confidence intervals for the number needed to treat. BMJ 317, "
        "1309-1312.",
        compute="evirank_builtin.ranking.absolute_effects:compute",
        quantities=RANKING,
        report="evirank_builtin.ranking.report:absolute_effects",
        requires={"direction"},
        plan=_plan_absolute,
        options_schema=options_schema(
            ["baseline_risk"],
            baseline_risk={
                "description": "The risk of the event with the reference, as a fraction; or a "
                "list of risks.",
                **_RISK,
                "type": ["number", "array"],
                "items": _RISK,
                "minItems": 1,
                "maxItems": 1000,
            },
            reference={
                "description": "The treatment that has the baseline risk. Left out, the "
                "reference that the spec gives for the fit.",
                "type": "string",
            },
        ),
    )


@hookimpl
def evirank_figures() -> Iterator[Figure]:
    yield Figure(
        name="league_two_outcomes",
        summary="A league table with a second outcome above the diagonal.",
        compute="evirank_builtin.nma.figures.league_table:two_outcomes",
        quantities={"outcome_p_score"},
        section="effects",
        order=34,
        reported=False,
        shared=True,
    )
    yield Figure(
        name="benefit_harm",
        summary="The effects on one outcome against those on another.",
        compute="evirank_builtin.ranking.figures.outcomes:benefit_harm",
        quantities={"outcome_p_score"},
        section="effects",
        order=35,
        shared=True,
        pairwise=False,
    )
    yield Figure(
        name="p_score",
        summary="P-scores as bars, beside the effects.",
        compute="evirank_builtin.ranking.figures.bars:p_scores",
        quantities={"p_score"},
        section="rankings",
        order=37,
        pairwise=False,
    )
    yield Figure(
        name="p_score_curves",
        summary="P-scores along a swept CIV or correlation, with their mean: the benefit-risk "
        "curves.",
        compute="evirank_builtin.ranking.figures.benefit_risk:curves",
        quantities={"mean_p_score", "p_score"},
        section="rankings",
        order=40,
        citation=MAVRIDIS,
    )
    yield Figure(
        name="leader_map",
        summary="Who leads over two sweeps.",
        compute="evirank_builtin.ranking.figures.benefit_risk:leader_maps",
        quantities={"leader", "p_score"},
        section="rankings",
        order=43,
    )
    yield Figure(
        name="ranks",
        summary="Median ranks with their intervals, beside SUCRA, P(best) and the mean rank.",
        compute="evirank_builtin.ranking.figures.rankograms:summary",
        quantities={"mean_rank", "median_rank", "p_best", "sucra"},
        section="rankings",
        order=46,
        pairwise=False,
    )
    yield Figure(
        name="rankogram",
        summary="The probability of each rank.",
        compute="evirank_builtin.ranking.figures.rankograms:rankograms",
        quantities={"rank_probability", "sucra"},
        section="rankings",
        order=49,
        pairwise=False,
    )
    yield Figure(
        name="cumulative_ranks",
        summary="The probability of each rank or a better one.",
        compute="evirank_builtin.ranking.figures.rankograms:cumulative",
        quantities={"cumulative_rank_probability", "sucra"},
        section="rankings",
        order=52,
        pairwise=False,
    )
    yield Figure(
        name="hasse",
        summary="Which treatments beat which on every outcome.",
        compute="evirank_builtin.ranking.figures.hasse:diagram",
        quantities={"hasse", "outcome_p_score"},
        section="rankings",
        order=55,
    )
    yield Figure(
        name="rank_heat",
        summary="P-scores with a ring for each outcome.",
        compute="evirank_builtin.ranking.figures.outcomes:rank_heat",
        quantities={"outcome_p_score"},
        section="rankings",
        order=58,
        citation=_VERONIKI,
        shared=True,
        pairwise=False,
    )
    yield Figure(
        name="outcome_scatter",
        summary="P-scores of one outcome against another's.",
        compute="evirank_builtin.ranking.figures.outcomes:scatters",
        quantities={"outcome_p_score"},
        section="rankings",
        order=61,
        citation=MAVRIDIS,
        shared=True,
        pairwise=False,
    )
    yield Figure(
        name="chart",
        summary="Any metric's value for each treatment, where no other figure draws it.",
        compute="evirank_builtin.ranking.figures.bars:any_quantity",
        quantities=set(),
        section="rankings",
        order=64,
        fallback=True,
    )


def questions(step: Step, option: str) -> list[list[str]]:
    """Return `order` or `top` as a list of lists."""
    given = step.options[option]
    return [given] if given and isinstance(given[0], str) else list(given)


def risk_fault(outcome: Outcome) -> str:
    """Say why a measure cannot be turned into risks, if it cannot."""
    if outcome.measure in _RISK_MEASURES:
        return ""
    return f"risks follow only from {listing(_RISK_MEASURES)}, not from the {outcome.name}"


def _plan_weighted(step: Step) -> None:
    plan_weights(step)
    _plan_grid(step)


def _plan_hierarchy(step: Step) -> None:
    if any(len(names) < 2 for names in questions(step, "order")):
        step.refuse("an order needs two or more names; for first place use 'top'", "order")


def _plan_absolute(step: Step) -> None:
    for name, source in step.inputs.items():
        if (outcome := source.outcome) and (fault := risk_fault(outcome)):
            step.refuse(fault, "of")
        elif "reference" not in step.options | source.options:
            step.refuse(f"say whose risk this is: give 'reference' here or in {name!r}")


def _plan_grid(step: Step) -> None:
    matrices = plan_correlations(step)
    points = matrices * (plan_civs(step) if "civ" in step.options else 1)
    if points > MOST_POINTS:
        step.refuse(
            f"the lists and ranges make {points:,} combinations, and the limit is "
            f"{MOST_POINTS:,}; take longer steps, or hold one of them fixed"
        )
    elif 0 < matrices <= MOST_POINTS:
        refuse_impossible(step)
