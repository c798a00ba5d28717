"""A simulated review with ratings, which calls for every figure on certainty."""

from functools import cache

from tests.support.pictures import awkward_names
from tests.support.running import run_nma
from tests.support.simulated import simulated_arms


@cache
def rated_review(size):
    arms, names = simulated_arms(3 * size + 8, size, 0), awkward_names(size)
    arms = arms.assign(
        treatment=[names[int(name[1:])] for name in arms["treatment"]],
        rob=1 + arms["year"] % 3,
        indirectness=1 + arms["year"] % 2,
    )
    checks = {
        "rated": {"use": "certainty", "important": 0.2},
        "leader": {"use": "ranking_confidence"},
        "moved": {"use": "thresholds"},
    }
    return run_nma(arms, {"use": "arms"}, checks=checks)
