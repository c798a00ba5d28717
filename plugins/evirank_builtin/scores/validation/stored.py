"""Reading a validation's stored rows, for its tables and figures."""

import numpy as np

from evirank import Rows, StepRecord
from evirank.formatting import decimals_for, format_estimates
from evirank_builtin.scores.quantities import TREAT_ALL

_CURVES = ("net_benefit", "sensitivity", "specificity")


def select(step: StepRecord, quantity: str, **labels: object) -> Rows:
    """Return the rows of a quantity that have these labels; there may be none."""
    rows = step.rows.get(quantity) or Rows.of({"estimate": []})
    for name, value in labels.items():
        rows = rows.where(rows[name] == value) if rows else rows
    return rows


def known(rows: Rows) -> Rows:
    """Leave out the rows that have no estimate."""
    return rows.where(~np.isnan(rows["estimate"]))


def net_benefits(step: StepRecord, *, pooled: bool) -> Rows:
    """Return the scores' net benefits, and that of treating all as if it were one more score."""
    quantities = (
        ("pooled_performance", "pooled_strategy") if pooled else ("performance", "strategy_benefit")
    )
    own, everyone = (
        select(step, quantities[0], measure="net_benefit"),
        select(step, quantities[1], strategy=TREAT_ALL),
    )
    if not everyone:
        return own
    return Rows.stack([own, Rows({**everyone.columns, "treatment": everyone["strategy"]})])


def whole_measures(step: StepRecord) -> dict[str, str]:
    """Return the titles of the measures that need no threshold."""
    return {n: facts["title"] for n, facts in step.about["measures"].items() if n not in _CURVES}


def by_score(rows: Rows, decimals: int | None = None) -> dict[str, str]:
    """Print each score's estimate with its interval."""
    if not (rows := known(rows)):
        return {}
    texts = format_estimates(rows, decimals or decimals_for(rows))
    return dict(zip(rows["treatment"], texts, strict=True))


def by_cohort(step: StepRecord, quantity: str, **labels: object) -> dict[str, float]:
    """Return one known number for each cohort."""
    rows = known(select(step, quantity, **labels))
    return dict(zip(rows["study"], rows["estimate"].tolist(), strict=True))


def pools_unshown(step: StepRecord, **labels: object) -> bool:
    """Say whether some pooled values rest on cohorts that have no row of their own."""
    pooled = known(select(step, "performance_cohorts", **labels))["estimate"].sum()
    return bool(pooled > len(select(step, "performance", **labels)))


def median_caveat(step: StepRecord, **labels: object) -> str:
    """Return a sentence, after a space, if the medians rest on fewer cohorts than are pooled."""
    if select(step, "median_performance", **labels) and pools_unshown(step, **labels):
        return " Medians leave out the cohorts whose own values are withheld."
    return ""


def count_text(number: float | None) -> str:
    """Print a count, or nothing where it is unknown."""
    return "" if number is None or np.isnan(number) else f"{number:,.0f}"


def leading_score(step: StepRecord) -> str:
    """Return the risk, or else any score, that discriminates best; failing that, the first."""
    risks = set(select(step, "pooled_performance", measure="oe_ratio")["treatment"])
    for name in (n for n, facts in step.about["measures"].items() if facts["concordance"]):
        rows = select(step, "pooled_performance", measure=name)
        values = dict(zip(rows["treatment"], np.nan_to_num(rows["estimate"]), strict=True))
        return str(max(values, key=lambda score: (score in risks, values[score])))
    return str(step.about["scores"][0])
