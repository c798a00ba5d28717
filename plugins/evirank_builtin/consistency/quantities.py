"""What this family's numbers mean."""

from evirank import Quantity
from evirank_builtin.engine.quantities import TESTS

NODE_SPLIT = {
    "direct": Quantity("direct estimate", p_values="hidden", explains="estimate"),
    "indirect": Quantity(
        "indirect estimate",
        note="Here any tau² is the network's, so a direct estimate can differ from the "
        "comparison's own meta-analysis.",
        p_values="hidden",
    ),
    "network": Quantity("network estimate", p_values="hidden"),
    "difference": Quantity(
        "disagreement",
        note="Disagreement is the direct estimate minus the indirect one; for a ratio, over it.",
        p_values="leading",
    ),
}
DESIGN_INCONSISTENCY = {
    "design": Quantity(subject=True),
    "q_inconsistency": Quantity("Q for inconsistency"),
    "tau2_within": Quantity("tau² within designs", style="figures"),
    "q_design": Quantity("Q within the design", place="supplement"),
    "q_detached": Quantity(
        "Q when detached",
        note="“When detached” is the Q between designs that is left when that design has effects "
        "of its own.",
    ),
    "q_detached_random": Quantity("Q when detached (random effects)"),
}
TRANSITIVITY = {
    **TESTS,
    "design_covariate": Quantity("covariate mean or share", place="supplement"),
    "balance": Quantity("test of balance across designs"),
    "pair_slope": Quantity("slope in each direct comparison", place="supplement"),
    "pair_tau2": Quantity("residual tau²", place="supplement", style="figures"),
    "slope_test": Quantity("chi-square for all slopes"),
}
