"""What this family's numbers mean."""

from evirank import Quantity

CHARACTERISTIC = "of study: "
"""Begins the name of each label of `study_characteristics`; a column's title follows."""
STAGES = {
    "file": "In the file",
    "excluded": "Excluded by name",
    "filtered": "Left out by the filter",
    "derived": "Left out for derived numbers",
    "other_step": "Read from other columns",
    "no_comparison": "No usable results for two treatments",
    "no_events": "No events at all, or only events",
    "analysed": "Analysed",
}

ARMS = {
    "arm_events": Quantity("events", style="typed"),
    "arm_n": Quantity("participants", style="typed"),
    "arm_actual_events": Quantity("events before the design effect", style="typed"),
    "arm_actual_n": Quantity("participants before the design effect", style="typed"),
    "arm_crossover": Quantity("period of a crossover trial", decimals=0, place="store"),
    "arm_mean": Quantity("mean", style="typed"),
    "arm_sd": Quantity("SD", style="typed"),
    "arm_time": Quantity("time at risk", style="typed"),
    "arm_follow_up": Quantity("follow-up", style="typed"),
    "arm_effect": Quantity("effect", style="typed"),
    "arm_se": Quantity("SE", style="typed"),
    "study_rating": Quantity("rating", note="1 is low concern, 2 some and 3 high."),
    "study_count": Quantity("studies", decimals=0, place="store"),
    "study_characteristics": Quantity("arms", decimals=0, place="store"),
    "study_left_out": Quantity("studies left out", decimals=0, place="store"),
    "result_left_out": Quantity("results left out", decimals=0, place="store"),
    "merged_arms": Quantity("arms merged", decimals=0, place="store"),
    "derived_value": Quantity("derived number", style="figures", place="store"),
}
