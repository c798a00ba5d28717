"""A validation's sentences and tables, in the order of TRIPOD-Cluster."""

from collections.abc import Iterator

import numpy as np

from evirank import Passage, Results, Rows, StepRecord
from evirank.blocks import Cell, Grid, Paragraph, Slider, Table, cells, two_lines
from evirank.formatting import (
    decimals_for,
    format_estimates,
    format_interval,
    format_label,
    format_level,
    format_number,
    format_p,
)
from evirank.wording import capitalised, count, listing
from evirank_builtin.scores.quantities import TREAT_ALL
from evirank_builtin.scores.report import claim, cohort_notes
from evirank_builtin.scores.validation.stored import (
    by_cohort,
    by_score,
    count_text,
    known,
    leading_score,
    median_caveat,
    net_benefits,
    select,
    whole_measures,
)

_STAGES = {
    "read": "In the data",
    "no outcome": "Left out: no outcome",
    "lacking a score": "Left out: lacking a score",
    "in an excluded cohort": "Left out: in an excluded cohort",
    "analysed": "Analysed",
    "events": "Analysed, with the event",
    "imputed": "Analysed, with an imputed score",
}
_MOST_COHORTS_IN_A_PAPER, _MOST_COHORTS = 40, 500


def validation(results: Results, step: StepRecord) -> Iterator[Passage]:
    """Give the findings, who was analysed, and a table for each question."""
    level = format_level(results.run.level)
    yield Passage("summary", [Paragraph(" ".join(_findings(step, level)))], lines=[*_lines(step)])
    yield Passage("results", [Paragraph(" ".join(_results(step, level)))])
    tables = [
        *_flow(step),
        *_cohorts(step),
        *_scores_by_measures(step, level),
        *_net_benefit(step, level),
        *_ranking(step),
        *_cutoffs(step, level),
        *_subgroups(step, level),
        *_regressions(step, level),
        *_in_each_cohort(step, level),
    ]
    for table in tables:
        table.title += f" ({step.label})"
        table.manuscript = claim(results, step, table.manuscript)
    yield Passage("effects", [*tables, *cohort_notes(step)], set(step.rows))


def _size(step: StepRecord) -> str:
    flow = step.rows["patient_flow"]
    n, events = (flow["estimate"][flow["stage"] == stage][0] for stage in ("analysed", "events"))
    cohorts = count(step.about["cohorts"], "cohort")
    if np.isnan(n):
        return cohorts
    if np.isnan(events):
        return f"{cohorts} ({count(n, 'patient')})"
    when = f" by time {step.options['horizon']:g}" if "horizon" in step.options else ""
    return f"{cohorts} ({count(n, 'patient')}, {count(events, 'event')}{when})"


def _own_size(step: StepRecord, score: str) -> tuple[float, float]:
    """Return the cohorts and the patients of one score; NaN where they were not stored."""
    found = (select(step, q, treatment=score) for q in ("score_cohorts", "score_patients"))
    cohorts, patients = (rows["estimate"][0] if rows else np.nan for rows in found)
    return cohorts, patients


def _named(step: StepRecord, score: str) -> str:
    """Return a score's name and, if some cohorts lack it, what it rests on."""
    cohorts, patients = _own_size(step, score)
    if not cohorts < step.about["cohorts"]:
        return score
    sizes = [
        count(cohorts, "cohort"),
        *([] if np.isnan(patients) else [count(patients, "patient")]),
    ]
    return f"{score} ({', '.join(sizes)})"


def _value(step: StepRecord, score: str, measure: str, level: str = "") -> str:
    """Return "0.79 (0.78 to 0.81; in a new cohort 0.77 to 0.82)", or "" if there is none."""
    rows = select(step, "pooled_performance", measure=measure)
    text = by_score(rows).get(score, "").replace(" (", f" ({level} CI " if level else " (")
    reach = _predictions(step, measure).get(score)
    return f"{text[:-1]}; in a new cohort {reach})" if reach else text


def _predictions(step: StepRecord, measure: str) -> dict[str, str]:
    decimals = decimals_for(select(step, "pooled_performance", measure=measure))
    rows = select(step, "performance_prediction", measure=measure)
    each = zip(rows["treatment"], rows["lower"], rows["upper"], strict=True)
    return {
        name: format_interval(low, high, decimals) for name, low, high in each if not np.isnan(low)
    }


def _findings(step: StepRecord, level: str) -> Iterator[str]:
    score, measures = leading_score(step), whole_measures(step)
    yield f"{capitalised(count(len(step.about['scores']), 'score'))} " + (
        f"{'was' if len(step.about['scores']) == 1 else 'were'} validated in {_size(step)}."
    )
    values = {title: _value(step, score, name, level) for name, title in list(measures.items())[:3]}
    if stated := [f"the {title} was {text}" for title, text in values.items() if text]:
        ranked = any(facts["concordance"] for facts in step.about["measures"].values())
        kind = "predicted risk" if "oe_ratio" in measures else "score"
        best = (
            f", the {kind} that discriminated best," if ranked and step.about["scores"][1:] else ""
        )
        yield f"For {_named(step, score)}{best} {listing(stated)}."
    if gains := known(select(step, "gain_over_treat_all", treatment=score)):
        own = known(select(step, "pooled_performance", treatment=score, measure="net_benefit"))
        clear = (gains["lower"] > 0) & (own["lower"] > 0)
        where = _spans(gains["threshold"].tolist(), clear.tolist()) or "no threshold shown"
        yield f"Using {score} was clearly better than treating all or none at {where}."
    if empty := len(select(step, "gain_over_treat_all", treatment=score)) - len(gains):
        yield f"Its net benefit at {count(empty, 'threshold')} is withheld, to protect patients."


def _spans(thresholds: list[float], marked: list[bool]) -> str:
    edges = np.flatnonzero(np.diff([False, *marked, False])).reshape(-1, 2)
    spans = (dict.fromkeys([thresholds[a], thresholds[b - 1]]) for a, b in edges)
    text = listing(" to ".join(f"{100 * t:g}%" for t in span) for span in spans)
    return text and f"risk thresholds of {text}"


def _results(step: StepRecord, level: str) -> Iterator[str]:
    yield f"The validation rests on {_size(step)}."
    for name, title in list(whole_measures(step).items())[:3]:
        rows = select(step, "pooled_performance", measure=name)
        rows = rows.where(~np.isnan(rows["estimate"]))
        order = dict.fromkeys(
            rows["treatment"][rows["estimate"].argsort()[[0, -1]]] if rows else ()
        )
        ends = [f"{_value(step, score, name, level)} for {_named(step, score)}" for score in order]
        if ends:
            yield f"The {title} {'ran from' if ends[1:] else 'was'} {' to '.join(ends)}."


def _lines(step: StepRecord) -> Iterator[str]:
    yield f"{capitalised(_size(step))}."
    for name, title in whole_measures(step).items():
        yield f"{capitalised(title)}:"
        values = ((score, _value(step, score, name)) for score in step.about["scores"])
        yield from (f"- {_named(step, score)}: {text}" for score, text in values if text)


def _flow(step: StepRecord) -> Iterator[Table]:
    if "read" in (flow := step.rows["patient_flow"])["stage"]:
        each = zip(flow["stage"], flow["estimate"], strict=True)
        rows = [cells(_STAGES[stage], count_text(number)) for stage, number in each]
        yield Table("The flow of patients", ["", "Patients"], rows, manuscript=55)


def _cohorts(step: StepRecord) -> Iterator[Table]:
    names = step.rows["cohort_patients"]["study"]
    counts = {
        "Patients": by_cohort(step, "cohort_patients"),
        "Events": by_cohort(step, "cohort_events"),
        "Lacking a score": by_cohort(step, "cohort_lacking"),
    }
    columns = {head: [count_text(own.get(n)) for n in names] for head, own in counts.items() if own}
    for covariate in dict.fromkeys(select(step, "cohort_mean").columns.get("covariate", ())):
        means = by_cohort(step, "cohort_mean", covariate=covariate)
        columns[f"Mean {covariate}"] = [
            format_number(means[n]) if n in means else "" for n in names
        ]
    if columns and 0 < len(names) <= _MOST_COHORTS:
        yield Table(
            "The cohorts",
            ["Cohort", *columns],
            [cells(*row) for row in zip(names, *columns.values(), strict=True)],
            "Patients, events and means are of those analysed.",
            supplementary=len(names) > _MOST_COHORTS_IN_A_PAPER,
            manuscript=50 if len(names) <= _MOST_COHORTS_IN_A_PAPER else 0,
        )


def _scores_by_measures(step: StepRecord, level: str) -> Iterator[Table]:
    scores, columns = step.about["scores"], {}
    for name, title in whole_measures(step).items():
        values, reach = (
            by_score(select(step, "pooled_performance", measure=name)),
            _predictions(step, name),
        )
        columns[capitalised(title)] = [
            Cell(values.get(score, ""), f"PI {reach[score]}" if score in reach else "")
            for score in scores
        ]
        if medians := by_score(select(step, "median_performance", measure=name), 2):
            columns[f"Median {title} (quartiles)"] = [two_lines(medians.get(s, "")) for s in scores]
    if columns:
        sizes = zip(*(_own_size(step, score) for score in scores), strict=True)
        counts = zip(("Cohorts", "Patients"), sizes, strict=True)
        columns = {head: cells(*map(count_text, own)) for head, own in counts} | columns
        caveat = "".join({median_caveat(step, measure=name) for name in whole_measures(step)})
        yield Table(
            "Each score's performance across the cohorts",
            ["Score", *columns],
            [[Cell(score), *row] for score, *row in zip(scores, *columns.values(), strict=True)],
            f"In brackets, {level} confidence intervals; PI is the prediction interval for a "
            f"new cohort. An O:E ratio and a calibration slope are best at 1.{caveat}",
            manuscript=95,
        )


def _net_benefit(step: StepRecord, level: str) -> Iterator[Table]:
    if not (rows := net_benefits(step, pooled=True)):
        return
    names = [name for name in (*step.about["scores"], TREAT_ALL) if name in rows["treatment"]]
    lines = []
    for threshold in dict.fromkeys(rows["threshold"].tolist()):
        texts = by_score(rows.where(rows["threshold"] == threshold), 3)
        lines.append([Cell(f"{100 * threshold:g}%"), *(two_lines(texts.get(n, "")) for n in names)])
    yield Table(
        "Net benefit at each risk threshold",
        ["Threshold", *names[:-1], "Treat all"],
        lines,
        f"Pooled true positives per patient, less weighted false positives, with {level} "
        "confidence intervals. Treating none has a net benefit of 0. An empty cell would have "
        "shown the outcomes of under ten patients.",
    )


def _ranking(step: StepRecord) -> Iterator[Table]:
    if not (rows := select(step, "joint_p_score")):
        return
    thresholds = [f"{100 * t:g}%" for t in dict.fromkeys(rows["threshold"].tolist())]
    values = rows["estimate"].reshape(len(thresholds), -1)
    first = np.argsort(-values[0], kind="stable")
    values, names = values[:, first], rows["treatment"][first]
    own = {
        capitalised(whole_measures(step)[name]): by_score(
            select(step, "pooled_performance", measure=name)
        )
        for name in ("auc", "oe_ratio")
    }
    yield Table(
        "Joint P-score on discrimination, calibration and net benefit",
        ["Score", "Joint P-score", *own],
        [
            [
                Cell(name),
                Cell(format_number(value, 3), bar=float(np.nan_to_num(value))),
                *(Cell(texts.get(name, "")) for texts in own.values()),
            ]
            for name, value in zip(names, values[0], strict=True)
        ],
        "The mean certainty of beating another risk on all three at once.",
        grid=Grid(
            [Slider("Risk threshold", thresholds)],
            np.argsort(-values, axis=1, kind="stable").tolist(),
            [[None if np.isnan(v) else v for v in row] for row in values.round(3).tolist()],
        ),
    )


def _cutoffs(step: StepRecord, level: str) -> Iterator[Table]:
    found, spared = (
        select(step, "pooled_performance", measure=m) for m in ("sensitivity", "specificity")
    )
    if found:
        columns = [
            map(format_label, found["threshold"].tolist()),
            *(format_estimates(r, 2) for r in (found, spared)),
        ]
        yield Table(
            "Sensitivity and specificity",
            ["Score", "Cut-off", "Sensitivity", "Specificity"],
            [cells(*row) for row in zip(found["treatment"], *columns, strict=True)],
            f"With {level} confidence intervals. A patient at the cut-off counts as positive.",
            names=2,
            manuscript=45,
        )


def _subgroups(step: StepRecord, level: str) -> Iterator[Table]:
    if not (rows := select(step, "subgroup_pooled_performance")):
        return
    measures, lines = whole_measures(step), []
    for score in step.about["scores"]:
        for subgroup in dict.fromkeys(rows["subgroup"]):
            own = rows.where((rows["treatment"] == score) & (rows["subgroup"] == subgroup))
            if not own:
                continue
            texts = dict(zip(own["measure"], format_estimates(own, 2), strict=True))
            sizes = (
                select(step, q, subgroup=subgroup, treatment=score)["estimate"].sum()
                for q in ("subgroup_patients", "subgroup_events")
            )
            names = cells(score, subgroup, *map(count_text, sizes))
            lines.append([*names, *(two_lines(texts.get(name, "")) for name in measures)])
    yield Table(
        "Performance in subgroups of patients",
        ["Score", "Subgroup", "Patients", "Events", *map(capitalised, measures.values())],
        lines,
        f"Pooled over the cohorts, with {level} confidence intervals. Within a subgroup the "
        "patients are more alike, so discrimination is often lower.",
        names=2,
        manuscript=40,
    )


def _regressions(step: StepRecord, level: str) -> Iterator[Table]:
    if not (rows := select(step, "performance_slope")):
        return
    titles = whole_measures(step)
    measures = [
        titles.get(name, name) if scale == "identity" else f"{scale} {titles.get(name, name)}"
        for name, scale in zip(rows["measure"], rows["pooled_on"], strict=True)
    ]
    terms = [
        name if name == model else f"{name}, in {model}"
        for name, model in zip(rows["covariate"], rows["model"], strict=True)
    ]
    columns = (
        rows["treatment"],
        measures,
        terms,
        format_estimates(rows),
        map(format_p, rows["p_value"]),
    )
    yield Table(
        "Performance against case mix",
        ["Score", "Measure", "Covariate", f"Change per unit ({level} CI)", "p"],
        [cells(*row) for row in zip(*columns, strict=True)],
        "Each is a meta-regression over cohorts. sd_lp is the SD of the risk's logit.",
        names=3,
    )


def _in_each_cohort(step: StepRecord, level: str) -> Iterator[Table]:
    for name, title in whole_measures(step).items():
        rows = select(step, "performance", measure=name)
        if 0 < len(cohorts := dict.fromkeys(rows["study"])) <= _MOST_COHORTS:
            scores, texts = (
                [s for s in step.about["scores"] if s in rows["treatment"]],
                _texts(rows),
            )
            yield Table(
                f"{capitalised(title)} in each cohort",
                ["Cohort", *scores],
                [[Cell(c), *(two_lines(texts.get((c, s), "")) for s in scores)] for c in cohorts],
                f"In brackets, {level} confidence intervals.",
                supplementary=True,
            )


def _texts(rows: Rows) -> dict[tuple[str, str], str]:
    keys = zip(rows["study"], rows["treatment"], strict=True)
    return dict(zip(keys, format_estimates(rows, decimals_for(rows)), strict=True))
