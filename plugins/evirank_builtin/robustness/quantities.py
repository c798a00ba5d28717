"""What this family's numbers mean."""

from evirank import Quantity

INFLUENCE = {
    "omitted_effect": Quantity("MEASURE without the study", place="supplement"),
    "omitted_tau2": Quantity("tau² without the study", place="supplement", style="figures"),
    "omitted_q": Quantity("Q without it", place="supplement"),
    "omitted_leader": Quantity("the leader's P-score without the study", place="supplement"),
    "effect_shift": Quantity(
        "largest shift without the study",
        note="Shifts are in standard errors of the full analysis.",
        place="supplement",
    ),
    "p_score_shift": Quantity("largest change in a P-score", place="supplement"),
    "rank_shift": Quantity("largest change in a rank", place="supplement"),
    "bridge": Quantity(
        "lost without the study",
        note="A 1 marks a treatment that only this study links to the rest.",
        place="supplement",
    ),
}
SMALL_STUDY_EFFECTS = {
    "funnel": Quantity("centred effect", place="supplement"),
    "egger": Quantity("Egger's test"),
}
SUBGROUPS = {
    "subgroup_effect": Quantity("MEASURE in each subgroup"),
    "subgroup_studies": Quantity("studies"),
    "subgroup_tau2": Quantity("tau²", style="figures"),
    "q_subgroups": Quantity("Q between subgroups", place="supplement"),
    "q_subgroups_overall": Quantity("Q between subgroups"),
}
SENSITIVITY = {
    "sensitivity_effect": Quantity("MEASURE in each analysis"),
    "sensitivity_p_score": Quantity("P-score", decimals=3),
    "sensitivity_rank": Quantity("rank"),
    "effect_change": Quantity("change from the main analysis", place="supplement"),
    "rank_change": Quantity("places fallen", place="supplement"),
}
MULTIVERSE = {
    "share_first": Quantity("share of analyses led", style="percent"),
    "rank_range": Quantity(
        "median rank (best to worst)",
        note="Ranges are over the analyses.",
        style="typed",
        limits=False,
    ),
    "effect_range": Quantity(
        "median MEASURE (least to greatest)",
        note="The range is that of the estimates over the analyses, not a confidence interval.",
        limits=False,
    ),
    "share_first_by_choice": Quantity(
        "share of analyses led under each choice", style="percent", place="supplement"
    ),
    "choice_effect_share": Quantity("share of the variation in effects", style="percent"),
    "choice_rank_share": Quantity("share of the variation in ranks", style="percent"),
    "n_analyses": Quantity("analyses", place="store"),
    "not_fitted": Quantity("analyses not fitted", decimals=0, place="data"),
    "choices": Quantity(subject=True),
}
