"""What this family's numbers mean."""

from evirank import Quantity

RANKING = {
    "p_score": Quantity("P-score", decimals=3, better="higher", fraction=True, place="summary"),
    "sucra": Quantity("SUCRA", decimals=3, better="higher", fraction=True),
    "mean_rank": Quantity(better="lower", decimals=1, limits=False),
    "p_best": Quantity(
        "P(best)",
        decimals=3,
        better="higher",
        fraction=True,
        place="summary",
        of_leader="Its probability of being the best is {}.",
    ),
    "median_rank": Quantity(
        note="Rank 1 is the best. The interval is that of the rank.", better="lower"
    ),
    "outcome_p_score": Quantity(
        "P-score",
        decimals=3,
        note="A P-score on one outcome is for that outcome alone, with no clinically important "
        "value.",
    ),
    "mean_p_score": Quantity("mean P-score", place="store"),
    "leader": Quantity(place="store"),
    "rank_probability": Quantity("probability of each rank"),
    "cumulative_rank_probability": Quantity("probability of each rank or better"),
    "tipping_point": Quantity(
        note="At this value of what is swept, the treatment overtakes the comparator.",
        place="supplement",
    ),
    "dominance": Quantity(
        "least lead",
        note="The treatment's P-score is at least as high as the comparator's on every outcome, by"
        " this much or more.",
        place="supplement",
    ),
    "hasse": Quantity(
        "least lead over the next in order",
        note="These are the lines of the Hasse diagram.",
        place="supplement",
    ),
    "outcome_correlation": Quantity(
        "correlation between benefits",
        note="Of a multivariate fit it is the median over the comparisons.",
        decimals=2,
    ),
    "pair_correlation": Quantity("each comparison's correlation between benefits", place="store"),
    "other_outcome": Quantity("with"),
    "p_score_at_limit": Quantity("P-score at a limit of the correlation", place="store"),
    "p_best_at_limit": Quantity("P(best) at a limit of the correlation", place="store"),
    "poth": Quantity("precision of the hierarchy (POTH)"),
    "poth_residual": Quantity(
        "POTH residual",
        note="A residual is POTH minus what it is without the treatment.",
        place="supplement",
    ),
    "cumulative_poth": Quantity("POTH among the top k", place="supplement"),
    "order_probability": Quantity("probability of the order", decimals=3),
    "top_probability": Quantity("probability of being the top k", decimals=3),
    "group": Quantity(subject=True),
    "outcome_range": Quantity("swing to which the weight applies"),
    "central_weight": Quantity(
        note="These are the mean weights under which a treatment comes first.", place="supplement"
    ),
    "confidence_factor": Quantity(
        note="This is the probability of being first at the treatment's own central weights.",
        place="supplement",
    ),
    "risk_per_1000": Quantity("risk per 1,000", decimals=0),
    "risk_difference_per_1000": Quantity("risk difference per 1,000", decimals=0),
    "nnt": Quantity(
        "number needed to treat",
        note="A negative number needed to treat is for one more bad outcome.",
        decimals=1,
    ),
}
