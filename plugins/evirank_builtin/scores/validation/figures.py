"""A validation's cohort forests, calibration curves and decision curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from evirank import Picture, Results, Rows, StepRecord
from evirank.formatting import decimals_for, format_estimates, format_interval
from evirank.wording import capitalised
from evirank_builtin.plotting.axes import Axis, panels
from evirank_builtin.plotting.canvas import Canvas
from evirank_builtin.plotting.captions import descending, percent
from evirank_builtin.plotting.colours import BLUE, GREY, INK, ORANGE, PALE, SERIES, tint
from evirank_builtin.plotting.forest import Line, axis_for, forest
from evirank_builtin.plotting.legend import Entry, add_legend
from evirank_builtin.scores.quantities import TREAT_ALL
from evirank_builtin.scores.report import claim
from evirank_builtin.scores.validation.stored import (
    by_cohort,
    count_text,
    known,
    leading_score,
    net_benefits,
    pools_unshown,
    select,
    whole_measures,
)

_MOST_SCORES, _MOST_MEASURES, _MOST_COHORTS, _MOST_PANELS = 3, 2, 40, 12


def cohort_forests(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw the first measures of the leading score and of the first others, cohort by cohort."""
    best = leading_score(step)
    for at, (name, title) in enumerate(list(whole_measures(step).items())[:_MOST_MEASURES]):
        rows = select(step, "performance", measure=name)
        scores = [s for s in dict.fromkeys([best, *step.about["scores"]]) if s in rows["treatment"]]
        for score in scores[:_MOST_SCORES]:
            own = rows.where(rows["treatment"] == score)
            shown = own.where(np.isin(own["study"], _largest(step, own, _MOST_COHORTS)))
            target = step.about["measures"][name]["target"]
            lines, header = _forest_lines(step, shown, name, percent(results))
            axis = axis_for(lines, log := own["scale"][0] == "log", target)
            label = f"{capitalised(title)} (log scale)" if log else capitalised(title)
            yield forest(lines, header, axis, label, target).picture(
                f"{capitalised(title)} of {score} in each cohort: {step.label}",
                f"Squares are the cohorts and the diamond their mean, with {percent(results)} "
                "confidence intervals. The band is the prediction interval for a new cohort.",
                "" if target is None else f"The line marks {target:g}.",
                f"Of {len(own):,} cohorts, the {len(shown)} largest are shown."
                if len(shown) < len(own)
                else "",
                "The mean also rests on cohorts whose own values are not shown."
                if pools_unshown(step, measure=name, treatment=score)
                else "",
                manuscript=claim(results, step, 88 - at) if score == best else 0,
            )


def _largest(step: StepRecord, rows: Rows, most: int) -> list[str]:
    sizes = by_cohort(step, "cohort_patients")
    return descending({name: sizes.get(name, 0) for name in rows["study"]})[:most]


def _forest_lines(
    step: StepRecord, rows: Rows, measure: str, level: str
) -> tuple[list[Line], list[str]]:
    counts = {
        "Patients": by_cohort(step, "cohort_patients"),
        "Events": by_cohort(step, "cohort_events"),
    }
    counts, decimals = {head: own for head, own in counts.items() if own}, decimals_for(rows)
    lines = [
        Line(name, limits, [*(count_text(own.get(name)) for own in counts.values()), text])
        for name, limits, text in zip(
            rows["study"], rows.limits, format_estimates(rows, decimals), strict=True
        )
    ]
    pooled, new = (
        select(step, quantity, measure=measure, treatment=rows["treatment"][0])
        for quantity in ("pooled_performance", "performance_prediction")
    )
    blank, reach = [""] * len(counts), new.limits[0, 1:].tolist()
    texts = [*blank, *format_estimates(pooled, decimals)]
    lines.append(Line("Pooled", pooled.limits[0], texts, "diamond", ORANGE, reach))
    lines.append(
        Line("In a new cohort", cells=[*blank, format_interval(reach[0], reach[1], decimals)])
    )
    return lines, ["Cohort", *counts, f"Estimate ({level}\N{NO-BREAK SPACE}CI)"]


def calibration(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw a panel for each risk, with its pooled curve over those of the largest cohorts."""
    pooled, own = step.rows["pooled_calibration"], step.rows["calibration"]
    if not pooled:
        return
    scores = [name for name in step.about["scores"] if name in pooled["treatment"]][:_MOST_PANELS]
    top = min(1.0, 1.05 * max(pooled["predicted"].max(), pooled["estimate"].max()))
    side, canvas = 190 if len(scores) in (1, 2, 4) else 135, Canvas()
    labels, cohorts = ("Predicted risk", "Observed risk"), _largest(step, own, _MOST_PANELS)
    areas = panels(
        canvas, scores, 2 if side > 135 else 3, Axis(0, top, 0, side), Axis(0, top, side, 0), labels
    )
    for (x, y, labelled), score in zip(areas, scores, strict=True):
        _frame(canvas, x, y, labelled)
        for cohort in cohorts:
            rows = own.where((own["treatment"] == score) & (own["study"] == cohort))
            canvas.line(x(rows["predicted"]), y(rows["estimate"]), PALE, 0.5)
        canvas.line(x([0, top]), y([0, top]), INK, 0.6, 3)
        rows = pooled.where(pooled["treatment"] == score)
        canvas.line(x(rows["predicted"])[:, None], y(rows.limits[:, 1:]), BLUE, 0.8)
        canvas.line(x(rows["predicted"]), y(rows["estimate"]), BLUE, 1.2)
        canvas.dots(x(rows["predicted"]), y(rows["estimate"]), BLUE, 3.5)
    key = [Entry("Pooled", BLUE, "line"), Entry("One cohort", PALE, "line", 0.6)]
    add_legend(canvas, [*key, Entry("Perfect calibration", INK, "line", 0.6, 3)])
    yield canvas.picture(
        f"Calibration curves: {step.label}",
        f"Each dot is a band of predicted risk, with its {percent(results)} confidence interval. "
        "Below the dashed line the risks are too high.",
        f"Grey lines are the {len(cohorts)} largest cohorts that can be shown."
        if len(cohorts) == _MOST_PANELS
        else "",
        *(note.message for note in step.findings if note.code == "calibration_without_withheld"),
        manuscript=claim(results, step, 92),
    )


def decision_curves(results: Results, step: StepRecord) -> Iterator[Picture]:
    """Draw net benefit against the threshold, pooled and then in the largest cohorts."""
    pooled, own = known(net_benefits(step, pooled=True)), known(net_benefits(step, pooled=False))
    scores = [name for name in step.about["scores"] if (pooled["treatment"] == name).sum() > 1]
    if not (scores := scores[: len(SERIES)]):
        return
    reading = (
        "A risk is useful at the thresholds where it lies above treating all and treating none."
    )
    if len(own) < len(net_benefits(step, pooled=False)):
        reading += " Lines pass over any points that are withheld to protect patients."
    canvas, (x, y) = Canvas(), _decision_axes(pooled, 300, 190)
    best = pooled.where(pooled["treatment"] == leading_score(step))
    if band := leading_score(step) in scores:
        colour = tint(SERIES[scores.index(leading_score(step))], 0.18)
        across, limits = (
            np.r_[best["threshold"], best["threshold"][::-1]],
            np.r_[best["lower"], best["upper"][::-1]],
        )
        canvas.polygon(x(across), y(limits), colour)
    x.draw_below(canvas, y.start, "Risk threshold")
    y.draw_beside(canvas, x.start, "Net benefit")
    _draw_curves(canvas, x, y, pooled, scores)
    add_legend(canvas, _key(scores))
    yield canvas.picture(
        f"Decision curves: {step.label}",
        f"Net benefit is pooled over the cohorts. {reading}",
        f"The band is the {percent(results)} confidence interval of {leading_score(step)}."
        if band
        else "",
        manuscript=claim(results, step, 90),
    )
    if len(cohorts := _largest(step, own, _MOST_PANELS)) > 1:
        canvas, own = Canvas(), own.where(np.isin(own["study"], cohorts))
        areas = panels(
            canvas, cohorts, 4, *_decision_axes(own, 100, 80), ("Risk threshold", "Net benefit")
        )
        for (x, y, labelled), cohort in zip(areas, cohorts, strict=True):
            _frame(canvas, x, y, labelled)
            _draw_curves(canvas, x, y, own.where(own["study"] == cohort), scores)
        add_legend(canvas, _key(scores))
        yield canvas.picture(
            f"Decision curves in the {len(cohorts)} largest cohorts: {step.label}",
            reading,
            "Cohorts whose own values are withheld have no panel."
            if pools_unshown(step, measure="net_benefit")
            else "",
        )


def _decision_axes(rows: Rows, width: float, height: float) -> tuple[Axis, Axis]:
    top = max(rows["estimate"].max(), 0.01)
    return Axis.around(rows["threshold"], 0, width), Axis(-top / 4, 1.2 * top, height, 0)


def _draw_curves(canvas: Canvas, x: Axis, y: Axis, rows: Rows, scores: Sequence[str]) -> None:
    canvas.line([x.start, x.end], y.at(0), INK, 0.6, 3)
    for name, colour in [(TREAT_ALL, GREY), *zip(scores, SERIES, strict=False)]:
        if own := rows.where(rows["treatment"] == name):
            # On a fine grid, a curve ends where it leaves the plot.
            across = np.union1d(
                own["threshold"], np.linspace(own["threshold"][0], own["threshold"][-1], 200)
            )
            values = np.interp(across, own["threshold"], own["estimate"])
            values[values < y.low] = np.nan
            canvas.line(x(across), y(values), colour, 2.4 if name == TREAT_ALL else 1.2)


def _key(scores: Sequence[str]) -> list[Entry]:
    own = [Entry(name, colour, "line") for name, colour in zip(scores, SERIES, strict=False)]
    return [*own, Entry("Treat all", GREY, "line", 2.4), Entry("Treat none", INK, "line", 0.6, 3)]


def _frame(canvas: Canvas, x: Axis, y: Axis, labelled: tuple[bool, bool]) -> None:
    x.draw_below(canvas, y.start, labelled=labelled[0])
    y.draw_beside(canvas, x.start, labelled=labelled[1])
