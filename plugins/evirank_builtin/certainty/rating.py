"""The `certainty` check: six domains and an overall rating for every pair."""

import numpy as np

from evirank import Context
from evirank.arrays import Bools, Floats, label_array
from evirank.wording import capitalised, count, listing
from evirank_builtin.certainty.domains import Domains, Rated
from evirank_builtin.certainty.findings import add_findings, direct_counts
from evirank_builtin.certainty.judgements import reported_judgements, stated_judgements
from evirank_builtin.certainty.maths.cinema import proposed_certainty
from evirank_builtin.certainty.quantities import CONCERNS, DOMAINS, GRADES
from evirank_builtin.certainty.weights import analysed_size
from evirank_builtin.engine.pairs import Pairs
from evirank_builtin.engine.refits import limit_work
from evirank_builtin.ranking.stored_effects import stored_effects

_MARKS = ("", "VL", "L", "M", "H")


def compute(context: Context) -> None:
    """Store each level with its reason, and what a Summary of Findings needs beside them."""
    fit, record = context.fit, context.records[next(iter(context.inputs))]
    pairs = Pairs.every(fit.treatments, fit.reference)
    limit_work(context, len(pairs), 20_000, 200_000, f"rating {len(pairs):,} comparisons")
    effects = stored_effects(context)
    estimable = np.isfinite(effects[pairs.a, pairs.b, 0])
    if not estimable.all():
        message = f"Not rated, for lack of an estimate: {listing(pairs.at(~estimable).texts)}."
        context.note("not_estimable", message)
    pairs = pairs.at(estimable)
    typed = context.options.get("important", context.step.topic.important)
    important = None if typed is None else analysed_size(context, typed, fit.outcome, "important")
    rated = Domains(context, record, pairs, important).all()
    ruled = {domain: list(reasons) for domain, (_, reasons) in rated.items()}
    overall = _judged(context, pairs, rated)
    for domain, (levels, reasons) in rated.items():
        texts = label_array(CONCERNS)[np.nan_to_num(levels).astype(int)]
        judged = label_array(reasons) != label_array(ruled[domain])
        labels = {"domain": domain, "text": texts, "reason": reasons, "judged": judged}
        context.add("concern", **pairs.columns, estimate=levels, **labels)
    _add_certainty(context, pairs, rated, overall)
    _report_gaps(context, rated, np.isnan(overall.level))
    _describe(context, typed, proposed=bool(np.isnan(overall.level).any()))
    add_findings(context, effects)


def _judged(context: Context, pairs: Pairs, rated: dict[str, Rated]) -> Rated:
    """Put the reviewers' levels into the domains, and return their overall ratings."""
    counts = direct_counts(context.fit)
    studies = None if counts is None else counts[0][pairs.a, pairs.b].astype(np.intp)
    overall = Rated(np.full(len(pairs), np.nan), [""] * len(pairs))
    reported = reported_judgements(context, pairs, studies)
    for judgement in [*reported, *stated_judgements(context, pairs)]:
        levels, reasons = rated.get(judgement.domain, overall)
        for at in judgement.pairs:
            was = levels[at]
            levels[at], reasons[at] = judgement.level, judgement.reason
            if judgement.domain in DOMAINS and np.isfinite(was) and was != judgement.level:
                reasons[at] += f" (in place of {CONCERNS[int(was)]})"
    return overall


def _add_certainty(context: Context, pairs: Pairs, rated: dict[str, Rated], given: Rated) -> None:
    levels: Floats = np.column_stack([domain.level for domain in rated.values()])
    proposed: Bools = np.isnan(given.level)
    grades = np.where(proposed, proposed_certainty(levels), given.level).astype(int)
    provisional = proposed & np.isnan(levels).any(axis=1) & (grades > 1)
    texts, marks, reasons = [], [], []
    for at, grade in enumerate(grades):
        texts.append(f"at most {GRADES[grade]}" if provisional[at] else GRADES[grade])
        marks.append(f"≤{_MARKS[grade]}" if provisional[at] else _MARKS[grade])
        parts = [] if proposed[at] else [given.reason[at]]
        parts += [
            f"{CONCERNS[int(level[at])]} about {DOMAINS[domain]}: {reason[at]}"
            for domain, (level, reason) in rated.items()
            if level[at] > 1
        ]
        if lacking := [DOMAINS[name] for name in rated if np.isnan(rated[name].level[at])]:
            parts.append(f"not rated: {listing(lacking)}")
        start = f"For {pairs.names[pairs.a[at]]} against {pairs.names[pairs.b[at]]}"
        start += ", a proposal." if proposed[at] else "."
        reasons.append(" ".join([start, *(f"{capitalised(p)}." for p in parts or ["no concerns"])]))
    labels = {"text": texts, "mark": marks, "reason": reasons}
    context.add(
        "certainty",
        **pairs.columns,
        estimate=grades,
        proposed=proposed,
        provisional=provisional,
        judgement=given.reason,
        **labels,
    )


def _report_gaps(context: Context, rated: dict[str, Rated], proposed: Bools) -> None:
    gaps = []
    for domain, (level, reason) in rated.items():
        if (absent := np.flatnonzero(np.isnan(level))).size:
            where = "" if absent.size == len(level) else f" in {count(absent.size, 'comparison')}"
            causes = {reason[at] for at in absent}
            cause = causes.pop() if len(causes) == 1 else "too many studies have no rating"
            gaps.append(f"{DOMAINS[domain]}{where} ({cause})")
    if gaps:
        no_bias_rating = np.isnan(rated["within_study_bias"].level[proposed]).any()
        (context.warn if no_bias_rating else context.note)(
            "domains_not_rated",
            f"Not rated: {listing(gaps)}. A proposed certainty is then the most that it can be.",
        )


def _describe(context: Context, important: float | None, *, proposed: bool) -> None:
    outcome = context.fit.outcome
    context.describe("Every comparison was rated on CINeMA's six domains.", important=important)
    if important is not None:
        size = f"a factor of {important:g}" if outcome.scale == "log" else f"{important:g}"
        context.describe(f"The smallest important difference in the {outcome.name} was {size}.")
        context.describe(
            'Statements follow GRADE\'s wording, but it is our choice to say "slightly" of an '
            "estimate below that difference, if its interval shows an effect and reaches that size."
        )
    if "bias_share" in context.rows:
        context.describe(
            f"The ratings of {outcome.nouns.studies} were weighted by their shares in each "
            f"estimate, under the {context.options['bias_rule']} rule."
        )
    if proposed:
        context.describe(
            "CINeMA has no formula for overall certainty, so it is a proposal: high, less one "
            "level for some concerns and two for major ones, counting only the worse of "
            "imprecision and heterogeneity, and the worse of indirectness and incoherence."
        )
