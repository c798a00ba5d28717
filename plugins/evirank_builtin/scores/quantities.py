"""What this family's numbers mean."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from evirank import Quantity
from evirank_builtin.engine.quantities import ANY_FIT

if TYPE_CHECKING:
    from evirank import StepRecord

_MSC = {
    **ANY_FIT,
    "group": Quantity(subject=True),
    "performance": Quantity("performance", place="data"),
    "performance_covariance": Quantity("covariance of performance", place="supplement"),
    "performance_tau2": Quantity(
        "tau²", note="Tau² is on the scale on which they were pooled.", style="figures"
    ),
    "pooled_performance": Quantity(
        "pooled performance",
        note="Each treatment is pooled over its own studies, so compare treatments by their "
        "differences, not by these values.",
        place="summary",
    ),
    "complete_case_effect": Quantity("MEASURE without imputation", place="supplement"),
    "paper_effect": Quantity("MEASURE by the paper's method", place="supplement"),
    "comparison_tau2": Quantity("comparison tau²", style="figures"),
    "comparison_studies": Quantity("studies"),
    "cohort_patients": Quantity("patients", place="supplement"),
    "cohort_events": Quantity("events", place="supplement"),
    "group_residual": Quantity("residual", place="supplement"),
    "group_standardised_residual": Quantity("standardised residual", place="supplement"),
    "group_leverage": Quantity("leverage", place="supplement"),
    "group_leverage_sum": Quantity("leverage", place="supplement"),
    "group_q_inconsistency": Quantity("share of Q for inconsistency", place="supplement"),
}


def of_msc(step: StepRecord) -> dict[str, Quantity]:
    """Put the measure's name for "performance"."""
    name = step.about.get("performance", "performance")
    return {key: replace(q, title=q.title.replace("performance", name)) for key, q in _MSC.items()}
