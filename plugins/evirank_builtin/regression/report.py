"""What the report says of a meta-regression: what each covariate does to the effects."""

from collections.abc import Iterator

import numpy as np

from evirank import Effects, Passage, Results, Rows, StepRecord
from evirank.blocks import Paragraph
from evirank.formatting import decimals_for, format_estimates, format_p, format_percent
from evirank.wording import listing
from evirank_builtin.engine.report import heterogeneity

_MOST_SLOPES_NAMED = 4


def covariates(results: Results, step: StepRecord) -> Iterator[Passage]:
    """State each covariate's slopes with their test, and the heterogeneity that they explain."""
    fit, slopes = results.effects(step.name), step.rows["slope"]
    if slopes:
        names = dict.fromkeys(slopes["covariate"])
        found = [_covariate(fit, name, slopes.where(slopes["covariate"] == name)) for name in names]
        if np.isfinite(share := step.rows["r2"]["estimate"][0]):
            subject = listing(names)
            found.append(
                f"Allowing for {subject} explained {format_percent(share)} of the heterogeneity."
            )
        for place in ("summary", "results"):
            yield Passage(place, [Paragraph(" ".join(found))])
    yield from heterogeneity(results, step)


def _covariate(fit: Effects, name: str, slopes: Rows) -> str:
    tests = fit.step.rows["covariate_test"]
    (p_value,) = tests["p_value"][tests["covariate"] == name]
    known = slopes.where(np.isfinite(slopes["estimate"]))
    if not known:
        return f"The studies did not identify a slope on {name}."
    change = "was multiplied by" if fit.outcome.scale == "log" else "changed by"
    test = f"The test of {name} gave p {format_p(p_value)}."
    baseline = fit.step.about["baselines"].get(name)
    opening = f"For each unit of {name}" if baseline is None else f"Relative to {name} {baseline}"
    texts = [
        f"{text.replace(' (', f' ({fit.interval} ')}{_whose(fit, known, at)}"
        for at, text in enumerate(format_estimates(known, decimals_for(known)))
    ]
    stated = listing(texts)
    if len(texts) > _MOST_SLOPES_NAMED:
        stated = (
            f"between {texts[known['estimate'].argmin()]} and {texts[known['estimate'].argmax()]}"
        )
    return f"{opening}, the {fit.outcome.name} against {fit.reference} {change} {stated}. {test}"


def _whose(fit: Effects, slopes: Rows, at: int) -> str:
    treatment = slopes["treatment"][at] if len(fit.names) > 2 else None
    level = slopes["level"][at] if "level" in slopes.labels else None
    parts = [f" for {treatment}" if treatment else "", f" with {level}" if level else ""]
    return "".join(parts)
