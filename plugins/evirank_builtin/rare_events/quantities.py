"""What this family's numbers mean."""

from evirank import Quantity
from evirank_builtin.engine.quantities import ANY_FIT

RARE_EVENTS = {
    **ANY_FIT,
    "phi": Quantity("dispersion factor", place="summary"),
    "pearson": Quantity("Pearson's chi-square"),
}
