"""The `validation` estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evirank import Context, DataError
from evirank.arrays import Floats
from evirank.cohorts import CohortSummary, Performance
from evirank.wording import count, listing
from evirank_builtin.scores.case_mix import CaseMix
from evirank_builtin.scores.cohort_summaries import analyses_of, directions_of, gather, jobs_of
from evirank_builtin.scores.findings import (
    SERIOUS_LOSS,
    describe_imputation,
    report_remarks,
    why_excluded,
)
from evirank_builtin.scores.near_sets import NearSets, withholding
from evirank_builtin.scores.options.msc import imputation_of
from evirank_builtin.scores.pooling.one_score import Pooled, Values, pool_score, pool_values
from evirank_builtin.scores.pooling.own_performance import (
    add_by_cohort,
    add_pooled,
    add_quartiles,
    describe_pooling,
    model_of,
    warn_of_reversed_scores,
)
from evirank_builtin.scores.pooling.rubins_rules import merged_imputations
from evirank_builtin.scores.quantities import TREAT_ALL, TREAT_NONE
from evirank_builtin.scores.screening import is_withheld, part_of, performances, with_doubts
from evirank_builtin.scores.small_bands import Hidden, SmallBands, too_few_sent
from evirank_builtin.scores.subgroups import Split
from evirank_builtin.scores.tasks import Analysis
from evirank_builtin.scores.validation.calibration_curves import add_calibration, band_edges
from evirank_builtin.scores.validation.case_mix_regression import add_regressions
from evirank_builtin.scores.validation.patient_flow import add_flow, add_score_sizes, total_of
from evirank_builtin.scores.validation.ranking import add_p_scores


class _Part(NamedTuple):
    """One measure, at one threshold or in one subgroup, in all cohorts."""

    analysis: Analysis
    summaries: Sequence[CohortSummary]

    @property
    def title(self) -> str:
        return self.analysis.measure.title or self.analysis.measure.name

    @property
    def labels(self) -> dict[str, Any]:
        options, labels = self.analysis.options, {"measure": self.analysis.measure.name}
        if "subgroup" in options:
            return labels | {"subgroup": options["subgroup"]}
        return labels | {
            "threshold": float(options.get("cutoff", options.get("threshold", np.nan)))
        }

    @property
    def scores(self) -> list[str]:
        found = performances(self.summaries).values()
        return sorted({name for p in found for name in p.scores} - {TREAT_ALL})


def estimate(context: Context) -> None:
    """Find each measure in each cohort, and pool it for each score."""
    analyses, imputation = analyses_of(context), imputation_of(context.step)
    jobs = jobs_of(context, analyses)
    gathered, sets = gather(context, analyses, jobs), NearSets(context, jobs)
    if imputation and any(summary.imputed for own in gathered for summary in own):
        imputed = [
            [merged_imputations(s, imputation["imputations"]) for s in own] for own in gathered
        ]
    else:
        imputed, imputation = gathered, None
    parts = [_Part(a, _guarded(a, own)) for a, own in zip(analyses, imputed, strict=True)]
    _refuse_empty(context, parts)
    analysed, scores = [*_analysed(parts).values()], _scores_by_cohort(parts)
    measures = [analysis.measure for analysis in analyses]
    near = sets.withheld(analysed, scores, measures, joint=False)
    parts = [part._replace(summaries=withholding(part.summaries, near)) for part in parts]
    bands = SmallBands(context, sets.of(analysed))
    parts = _without_near_subgroups(context, sets, bands, parts)
    points = [part.summaries for part in parts]
    hidden = bands.hidden(points, band_edges(_curves(parts)))
    for gaps, lacking in zip(hidden, too_few_sent(context, points), strict=True):
        gaps.pooled.update(lacking)
    _hide_exposed(sets, parts, hidden)
    each = list(zip(parts, hidden, strict=True))
    whole = [part for part in parts if not part.analysis.is_detail] or parts[:1]
    first = max(whole, key=lambda part: len(performances(part.summaries)))
    report_remarks(context, first.summaries, {part.title: part.summaries for part in whole})
    _describe(context, parts, first)
    if imputation:
        draws = max(analysis.draws for analysis in analyses)
        describe_imputation(context, imputation, first.summaries, draws, whole=False)
    measure, used = first.analysis.measure, [s for s in first.summaries if s.performance]
    case_mix = CaseMix(context.inputs.values(), used, measure.endpoint, sets.columns)
    add_flow(context, measure, first.summaries, case_mix)
    add_score_sizes(context, analysed, scores)
    pooled = [(part, _add_part(context, part, gaps)) for part, gaps in each if part.scores]
    describe_pooling(
        context, {part.title: own for part, own in pooled if "subgroup" not in part.labels}
    )
    for part, gaps in (pair for pair in each if pair[0] in whole):
        shown = [name for name in part.scores if name not in gaps.pooled]
        add_regressions(context, part.analysis.measure, part.summaries, shown, case_mix)
        add_calibration(context, part.analysis.measure, part.summaries, bands)
    _note_subgroups(context, parts, first)
    _warn_of_curves_not_sent(context, parts, first)
    add_p_scores(context, [p for p, gaps in each if not ("subgroup" in p.labels or gaps.pooled)])


def _analysed(parts: Sequence[_Part], subgroup: str | None = None) -> dict[str, CohortSummary]:
    """Return a summary of each cohort that has some measure, of all its patients or a subgroup."""
    own = (part for part in parts if part.labels.get("subgroup") == subgroup)
    return {s.cohort: s for part in own for s in part.summaries if s.performance}


def _scores_by_cohort(parts: Sequence[_Part], subgroup: str | None = None) -> dict[str, set[str]]:
    """Return the scores that each cohort has on any measure, in all its patients or a subgroup."""
    found: dict[str, set[str]] = {}
    for part in (part for part in parts if part.labels.get("subgroup") == subgroup):
        for cohort, own in performances(part.summaries).items():
            found.setdefault(cohort, set()).update(own.scores)
    return found


def _hide_exposed(sets: NearSets, parts: Sequence[_Part], hidden: Sequence[Hidden]) -> None:
    """Hide the pooled values that, beside an earlier step's, would show a few patients."""
    exposed = set[str]()
    for (analysis, _), gaps in zip(parts, hidden, strict=True):
        gives_events = analysis.measure.count_ratio or analysis.is_point
        own = sets.exposed(analysis.measure, gives_events=gives_events)
        gaps.pooled.update(own)
        exposed |= own
    sets.warn_of_exposed(exposed - {TREAT_ALL})


def _curves(parts: Sequence[_Part]) -> list[CohortSummary]:
    return [s for part in parts for s in part.summaries if s.performance and s.calibration]


def _without_near_subgroups(
    context: Context, sets: NearSets, bands: SmallBands, parts: Sequence[_Part]
) -> list[_Part]:
    """Drop each subgroup that, or whose rest, rests on a few patients beyond what is stored."""
    labels = dict.fromkeys(part.labels["subgroup"] for part in parts if "subgroup" in part.labels)
    everyone, near = sets.of([*_analysed(parts).values()]), []
    for label in labels:
        own = [*_analysed(parts, label).values()]
        inside = sets.of(own)
        outside = {
            cohort: whole._replace(rows=np.setdiff1d(whole.rows, inside[cohort].rows))
            for cohort, whole in everyone.items()
            if cohort in inside
        }
        if _rests_on_one(context, parts, label) or not (
            bands.admits(own) and sets.admits(label, inside, outside)
        ):
            near.append(label)
    if near:
        context.note(
            "near_subgroups_withheld",
            f"Nothing is shown of {listing(near)}: the patients in or outside it hold a single "
            "event or non-event, or differ from others that are shown by fewer than ten.",
        )
    return [part for part in parts if part.labels.get("subgroup") not in near]


def _rests_on_one(context: Context, parts: Sequence[_Part], label: str) -> bool:
    """Say whether a subgroup, its rest, or those in no subgroup, hold one event or non-event."""
    split = next(s for s in Split.all_of(context.options["subgroups"]) if label in s.labels)
    own = _scores_by_cohort(parts, label)

    def counts(subgroup: str | None, score: str) -> Floats:
        found = _analysed(parts, subgroup)
        mixes = [found[c].case_mix for c in own.keys() & found.keys() if score in own[c]]
        events, n = (sum(mix[key] for mix in mixes) for key in ("events", "n"))
        return np.array([events, n - events])

    for score in set().union(*own.values()) - {TREAT_ALL}:
        whole, inside = counts(None, score), counts(label, score)
        rest = whole - sum(counts(other, score) for other in split.labels)
        if any(side.min() == 1 for side in (inside, whole - inside, rest)):
            return True
    return False


def _guarded(analysis: Analysis, summaries: Sequence[CohortSummary]) -> list[CohortSummary]:
    """Remark on doubts, and leave nothing where the pooled value would be a withheld cohort's."""
    measure = analysis.measure
    if all(is_withheld(measure, s) for s in summaries if s.performance):
        return [replace(summary, performance=None) for summary in summaries]
    return list(summaries) if analysis.is_detail else [with_doubts(measure, s) for s in summaries]


def _refuse_empty(context: Context, parts: Sequence[_Part]) -> None:
    found = {part.title for part in parts if part.scores}
    lacking = {part.title: part for part in reversed(parts) if part.title not in found}
    for title, part in lacking.items():
        message = f"no cohort has the {title}: {why_excluded(part.summaries)}"
        if context.options["measures"] or not found:
            raise DataError(message)
        context.warn("measure_not_estimable", f"N{message[1:]}.")


def _add_part(context: Context, part: _Part, hidden: Hidden) -> dict[str, Pooled]:
    measure, model, labels = part.analysis.measure, model_of(context), part.labels
    curve = "threshold" in part.analysis.options
    pooled = {n: pool_score(measure, part.summaries, n, model, curve=curve) for n in part.scores}
    for name in hidden.pooled & pooled.keys():
        pooled[name] = pooled[name].blank()
    if "subgroup" in labels:
        add_pooled(context, measure, pooled, "subgroup_", **labels)
        return pooled
    shown = {
        summary.cohort: _own(summary, summary.performance, hidden)
        for summary in part.summaries
        if summary.performance and not is_withheld(measure, summary)
    }
    if measure.name == "net_benefit":
        _add_strategies(context, part, shown, hidden)
        shown = {cohort: part_of(found, pooled) for cohort, found in shown.items()}
    add_by_cohort(context, "performance", measure, shown, p_value=None, **labels)
    add_pooled(context, measure, pooled, **labels)
    if measure.concordance:
        add_quartiles(context, shown, measure=measure.name)
        warn_of_reversed_scores(context, shown)
    return pooled


def _add_strategies(
    context: Context, part: _Part, shown: Mapping[str, Performance], hidden: Hidden
) -> None:
    """Store the net benefit of treating all and none, and each score's lead over treating all."""
    measure, model = part.analysis.measure, model_of(context)

    def limits(*scores: str) -> Floats:
        if hidden.pooled.intersection(scores):
            return np.full(3, np.nan)
        values = Values.of(part.summaries, measure, *scores)
        return pool_values(measure, values, model, curve=True).limits(context.level)[:3]

    def add(quantity: str, rows: Sequence[Floats], **columns: Any) -> None:
        value, lower, upper = np.array(rows).T
        context.add(quantity, estimate=value, lower=lower, upper=upper, **columns, **part.labels)

    gains = [limits(name, TREAT_ALL) for name in part.scores]
    add("gain_over_treat_all", gains, treatment=part.scores)
    add("pooled_strategy", [limits(TREAT_ALL), np.zeros(3)], strategy=[TREAT_ALL, TREAT_NONE])
    own = {name: part_of(p, [TREAT_ALL]) for name, p in shown.items() if TREAT_ALL in p.scores}
    columns = {"treatment": None, "p_value": None, "strategy": TREAT_ALL, **part.labels}
    add_by_cohort(context, "strategy_benefit", measure, own, **columns)


def _own(summary: CohortSummary, found: Performance, hidden: Hidden) -> Performance:
    """Return a cohort's values and variances as they are stored: empty if they show a few."""
    variances = found.covariance.diagonal()
    if summary.own_variances:
        variances = np.array([summary.own_variances[name] for name in found.scores])
    gone = [(summary.cohort, name) in hidden.own for name in found.scores]
    estimates, variances = np.where(gone, np.nan, [found.estimates, variances])
    return Performance(found.scores, estimates, np.diag(variances))


def _describe(context: Context, parts: Sequence[_Part], first: _Part) -> None:
    measures = {part.analysis.measure.name: part.analysis.measure for part in parts if part.scores}
    titles = listing((measure.title or name for name, measure in measures.items()), None)
    methods = sorted({s.method for part in parts for s in part.summaries if s.performance})
    horizon = context.options.get("horizon")
    when = f" by time {horizon:g}" if horizon else ""
    competing = horizon and any(source.competing for source in context.inputs.values())
    cohorts, scored = len(performances(first.summaries)), {n for p in parts for n in p.scores}
    in_all = all(
        len(performances(p.summaries)) == cohorts for p in parts if not p.analysis.is_detail
    )
    context.describe(
        f"Each score's {titles}{when} {'was' if len(measures) == 1 else 'were'} found in "
        f"{'each of' if in_all else 'up to'} "
        f"{count(cohorts, 'cohort')}, with standard errors by {' or by '.join(methods)}."
        + (" Patients with a competing event counted as non-events." if competing else ""),
        citation="\n".join(
            dict.fromkeys(line for m in measures.values() for line in m.citation.splitlines())
        ),
        scores=[
            name for name in context.options["scores"] or directions_of(context) if name in scored
        ],
        measures={
            name: {
                "title": m.title or name,
                "target": 0.5 if m.concordance else m.target,
                "concordance": m.concordance,
            }
            for name, m in measures.items()
        },
    )
    for caveat in sorted({measure.caveat for measure in measures.values() if measure.caveat}):
        context.warn("measure_caveat", caveat)
    if lost := [n for n in context.options["scores"] or directions_of(context) if n not in scored]:
        context.note("score_lost", f"No cohort has any of these measures of {listing(lost)}.")


def _warn_of_curves_not_sent(context: Context, parts: Sequence[_Part], first: _Part) -> None:
    sent = {summary.cohort for source in context.inputs.values() for summary in source.summaries}
    held, lacking = performances(s for s in first.summaries if s.cohort in sent), set[str]()
    for part in (part for part in parts if "threshold" in part.analysis.options):
        scores, absent = set(part.scores), held.keys() - performances(part.summaries).keys()
        absent -= {summary.cohort for summary in part.summaries}  # Their sites withheld it.
        lacking |= {cohort for cohort in absent if scores & set(held[cohort].scores)}
    for part in (p for p in parts if p.analysis.measure.count_ratio and not p.analysis.is_detail):
        from_rows = (s for s in part.summaries if s.performance and s.options is not None)
        lacking |= {summary.cohort for summary in from_rows if not summary.calibration}
    if lacking:
        message = f"Some points of the curves lack {listing(sorted(lacking))}"
        context.warn("curves_not_sent", f"{message}; ask for the same thresholds and imputation.")


def _note_subgroups(context: Context, parts: Sequence[_Part], first: _Part) -> None:
    own = [p for p in parts if "subgroup" in p.labels and p.title == first.title]
    for part in own:
        for key, quantity in (("n", "subgroup_patients"), ("events", "subgroup_events")):
            sizes = [total_of(part.summaries, key, score) for score in part.scores]
            labels = {"treatment": part.scores, "subgroup": part.labels["subgroup"]}
            context.add(quantity, estimate=sizes, **labels)
    for split in Split.all_of(context.options["subgroups"]):
        _report_lost(context, split, own, first)
    if own:
        context.describe(
            "Each subgroup was validated in each cohort that had ten such patients, unless that "
            "would have singled out a few others, and then pooled."
        )
    if empty := [part.labels["subgroup"] for part in own if not part.scores]:
        message = f"No cohort can show {listing(empty)}: the patients in or outside it are too few"
        context.warn("subgroup_empty", f"{message}, or the data spell that value differently.")


def _report_lost(context: Context, split: Split, parts: Sequence[_Part], first: _Part) -> None:
    """Count the patients who are in none of a column's subgroups."""
    own = [s for part in parts if part.labels["subgroup"] in split.labels for s in part.summaries]
    total = total_of(first.summaries, "n")
    if not (lost := total - total_of(own, "n")) > 0:
        return
    message = (
        f"The subgroups by {split.column} leave out {lost:,.0f} of {count(total, 'patient')}: "
        "those with no listed value, and those in or beside a subgroup too small in its cohort."
    )
    if sent := any(source.summaries for source in context.inputs.values()):
        message += " Sites send only subgroups with enough events, which can make O:E too high."
    serious = sent or lost > SERIOUS_LOSS * total
    (context.warn if serious else context.note)("subgroup_patients_lost", message)
