"""What this family's numbers mean."""

from evirank import Quantity

ARMS = {
    "arm_events": Quantity("events", style="typed"),
    "arm_n": Quantity("participants", style="typed"),
    "arm_mean": Quantity("mean", style="typed"),
    "arm_sd": Quantity("SD", style="typed"),
    "arm_time": Quantity("time at risk", style="typed"),
    "arm_effect": Quantity("effect", style="typed"),
    "arm_se": Quantity("SE", style="typed"),
    "study_rating": Quantity("rating", note="1 is low concern, 2 some and 3 high."),
}
