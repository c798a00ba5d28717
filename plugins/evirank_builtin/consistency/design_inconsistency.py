"""The `design_inconsistency` check: do designs agree with each other?"""

from functools import partial

import numpy as np

from evirank import Context
from evirank.formatting import format_number
from evirank_builtin.consistency.maths.detaching import BetweenDesigns, between_designs
from evirank_builtin.engine.evidence import network_of
from evirank_builtin.engine.fitting import linear_of
from evirank_builtin.engine.heterogeneity import add_q
from evirank_builtin.engine.maths.cochran_q import chi2_p_value
from evirank_builtin.engine.maths.designs import designs_of, pool_designs
from evirank_builtin.engine.maths.tau2 import moment_tau2
from evirank_builtin.engine.refits import limit_work
from evirank_builtin.engine.significance import ALPHA, p_text
from evirank_builtin.engine.study_columns import design_labels


def compute(context: Context) -> None:
    """Store Q within each design, Q between designs after detaching each, and the global test."""
    evidence, nouns = linear_of(context.fit).evidence, context.fit.outcome.nouns
    network, tested = network_of(evidence), not evidence.rough_variances
    designs, size = designs_of(network), len(network.paths)
    limit_work(context, designs.df.size * size, 5e6, 5e7, f"detaching each {nouns.design}")
    labels = design_labels(context, (arms for _, arms, _, _ in designs.pooled))
    within = designs.df.sum()
    tau2 = moment_tau2(designs.q.sum(), within, designs.trace.sum()) if within else 0.0
    common = between_designs(designs, size)
    random = between_designs(pool_designs(network.blocks, tau2), size) if tau2 else common
    add_test = partial(add_q, context, tested=tested)
    add_test("q_inconsistency", random.q, random.df)
    context.add("tau2_within", estimate=tau2 if within else np.nan, df=within)
    add_test("q_design", designs.q, designs.df, design=labels)
    add_test("q_detached", common.detached_q, common.detached_df, design=labels)
    add_test("q_detached_random", random.detached_q, random.detached_df, design=labels)
    context.describe(
        "Inconsistency was tested in the design-by-treatment interaction model, with tau² "
        f"estimated by the method of moments within {nouns.designs}. Each {nouns.design} was "
        "then detached in turn."
    )
    if tested:
        _report(context, random, labels, within)
    else:
        message = f"The {nouns.studies} are too small for a chi-square test of inconsistency."
        context.note("inconsistency_not_assessable", message)


def _report(context: Context, test: BetweenDesigns, labels: list[str], within: int) -> None:
    nouns = context.fit.outcome.nouns
    if not test.df:
        message = f"Inconsistency is not assessable: the {nouns.designs} form no closed loop."
        context.note("inconsistency_not_assessable", message)
        return
    p = float(chi2_p_value(test.q, test.df))
    result = f"Q = {format_number(test.q, 1)} on {test.df:,} df, {p_text(p)}"
    if p >= ALPHA:
        context.note(
            "inconsistency_not_detected",
            f"The {nouns.designs} differ by no more than chance and heterogeneity explain "
            f"({result}). The test has little power, so this does not show that they agree."
            + _why_unlike_the_fit(context),
        )
        return
    drops = chi2_p_value(test.q - test.detached_q, test.df - test.detached_df)
    worst = np.flatnonzero(drops <= np.nanmin(drops) * (1 + 1e-6))
    message = f"The {nouns.designs} disagree ({result})."
    if worst.size == 1:
        at = worst[0]
        message += (
            f" Detaching {labels[at]} helps most, leaving Q = "
            f"{format_number(test.detached_q[at], 1)} on {test.detached_df[at]:,} df."
        )
    if not within:
        message += f" No {nouns.design} has two {nouns.studies}, so heterogeneity may be the cause."
    context.warn("inconsistency", message)


def _why_unlike_the_fit(context: Context) -> str:
    (record,) = context.records.values()
    rows = record.rows.get("q_between")
    if not rows or not rows["p_value"][0] < ALPHA:
        return ""
    return (
        f" The fit's own Q between {context.fit.outcome.nouns.designs} "
        f"({p_text(rows['p_value'][0])}) says otherwise because it ignores heterogeneity, which "
        "alone can make it large; go by this test."
    )
