"""What this family's numbers mean."""

from evirank import Quantity
from evirank_builtin.engine.quantities import ANY_FIT, TESTS

META_REGRESSION = {
    **ANY_FIT,
    **TESTS,
    "regression_line": Quantity("fitted MEASURE", place="supplement"),
    "at": Quantity("covariate value"),
    "omnibus": Quantity("test of all slopes", place="summary"),
    "covariate_test": Quantity("test of the covariate"),
    "r2": Quantity("share of tau² explained", place="summary", style="percent"),
    "effect_as_studied": Quantity(
        "MEASURE as studied",
        note="These hold at the covariate values of the treatment's own studies.",
    ),
}
