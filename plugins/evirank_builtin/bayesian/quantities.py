"""What the numbers of a Bayesian fit mean."""

from evirank import Quantity
from evirank_builtin.engine.quantities import ANY_FIT

_MODEL_FIT = {
    "data_points": Quantity("data points", decimals=0),
    "residual_deviance": Quantity("residual deviance", decimals=1),
    "pd": Quantity("pD", decimals=1),
    "dic": Quantity("DIC", decimals=1),
}
BAYESIAN = {
    **ANY_FIT,
    **_MODEL_FIT,
    "tau": Quantity("tau", style="figures"),
    "effective_draws": Quantity("effective draws", decimals=0),
    "deviance": Quantity(
        "posterior mean deviance",
        note="A point that the model fits adds about 1.",
        decimals=2,
        place="supplement",
    ),
    "leverage": Quantity(decimals=2, place="supplement"),
    "deviance_residual": Quantity("deviance residual", place="store"),
}
PRIOR_SENSITIVITY = {
    "prior_tau": Quantity("tau", style="figures"),
    "prior_effect": Quantity("MEASURE"),
    "prior_width_change": Quantity("largest change in an interval's width", style="percent"),
    "factor": Quantity("factor on the prior's tau"),
}
UNRELATED = {
    **_MODEL_FIT,
    "model_tau": Quantity("tau", style="figures"),
    "model_deviance": Quantity("posterior mean deviance", place="store"),
}
