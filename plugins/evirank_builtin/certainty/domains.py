"""Each domain's level for every pair, with its reason."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evirank import Context, NotApplicable, StepRecord
from evirank.arrays import Floats
from evirank.formatting import decimals_for, format_interval, format_percent
from evirank.wording import listing
from evirank_builtin.certainty.maths import cinema
from evirank_builtin.certainty.quantities import RISKS
from evirank_builtin.certainty.weights import rating_shares, ratings_of
from evirank_builtin.engine.pairs import Pairs
from evirank_builtin.engine.significance import p_text
from evirank_builtin.ranking.stored_effects import stored_limits

_RULES = {"average": "their average", "majority": "the largest share", "highest": "the worst"}


class Rated(NamedTuple):
    """One level for each pair, NaN if it is not rated, and why."""

    level: Floats
    reason: list[str]


@dataclass
class Domains:
    """Rates the pairs of a step's fit. `important` is on the analysis scale, if it is known."""

    context: Context
    fit_record: StepRecord
    pairs: Pairs
    important: float | None

    def all(self) -> dict[str, Rated]:
        """Return the six domains, in CINeMA's order."""
        return {
            "within_study_bias": self._by_studies("rob", "risk of bias"),
            "reporting_bias": self._unrated("it is a judgement, to be given as reporting_bias"),
            "indirectness": self._by_studies("indirectness", "indirectness"),
            "imprecision": self._imprecision(),
            "heterogeneity": self._heterogeneity(),
            "incoherence": self._incoherence(),
        }

    def _by_studies(self, column: str, title: str) -> Rated:
        context, pairs, rule = self.context, self.pairs, self.context.options["bias_rule"]
        studies = context.fit.outcome.nouns.studies
        if not ratings_of(context.fit.evidence, column).any():
            return self._unrated(f"no {studies} are rated for {title}")
        try:
            shares = rating_shares(context, self.fit_record.name, column)[pairs.a, pairs.b]
        except NotApplicable as error:
            return self._unrated(str(error))
        if column == "rob":
            for risk, share in zip(RISKS, shares.T, strict=True):
                context.add("bias_share", **pairs.columns, estimate=share, risk=risk)
        start = f"by the {title} of its {studies}, the evidence is"
        reasons = [f"{start} {_in_words(row)} (rated by {_RULES[rule]})" for row in shares.tolist()]
        return Rated(cinema.level_of_shares(shares, rule), reasons)

    def _imprecision(self) -> Rated:
        if self.important is None:
            return self._unrated("no important difference is given")
        levels = cinema.imprecision(self._effect, self.important)
        words = {
            2: "reaches from no difference to an important one in one direction",
            3: "includes important differences in both directions",
        }
        reasons = []
        for level, effect in zip(levels, self._effect, strict=True):
            precise = "includes no important difference"
            if effect[1] > 0 or effect[2] < 0:
                precise = "lies to one side of no difference"
            verdict = words.get(level, precise)
            reason = f"the interval, {self._text(effect)}, {verdict} ({self._bounds})"
            reasons.append("it has no interval" if np.isnan(level) else reason)
        return Rated(levels, reasons)

    def _heterogeneity(self) -> Rated:
        prediction = self._limits(self.fit_record, "prediction")[:, :3]
        if self.important is None:
            return self._unrated("no important difference is given")
        levels = cinema.heterogeneity(self._effect, prediction, self.important)
        words = {
            2: "allows a conclusion that the interval of the mean does not",
            3: "includes important differences in both directions, unlike the interval of the mean",
        }
        reasons = [
            "there is no prediction interval"
            if np.isnan(level)
            else f"the prediction interval, {self._text(limits)}, "
            f"{words.get(level, 'leads to the same conclusion as the interval of the mean')}"
            for level, limits in zip(levels, prediction, strict=True)
        ]
        return Rated(levels, reasons)

    def _incoherence(self) -> Rated:
        if "split" not in self.context.step.needs:
            return self._unrated("the studies behind the estimates are not known")
        if len(self.pairs) == 1:
            return self._unrated("two treatments give no indirect evidence")
        if self.important is None:
            return self._unrated("no important difference is given")
        if (split := self.context.needed("split")).status != "done":
            return self._unrated(f"there is no node split, as {split.message}")
        direct, indirect = (self._limits(split, side) for side in ("direct", "indirect"))
        p = self._limits(split, "difference")[:, 3]
        levels = cinema.split_incoherence(p, direct, indirect, self.important)
        level, test = self._design_test()
        reasons = [
            f"it cannot be split into direct and indirect evidence, and {test}"
            if np.isnan(value)
            else f"direct evidence gives {self._text(first)} and indirect evidence "
            f"{self._text(second)} ({p_text(value)} for their difference)"
            for value, first, second in zip(p, direct, indirect, strict=True)
        ]
        return Rated(np.where(np.isnan(p), level, levels), reasons)

    def _design_test(self) -> tuple[float, str]:
        rows = None
        if "designs" in self.context.step.needs:
            rows = self.context.needed("designs").rows.get("q_inconsistency")
        elif self.context.fit.tau2 is None:
            rows = self.fit_record.rows.get("q_between")
        if rows and not rows["df"][0]:
            return 3, "the network has no loop in which to test coherence"
        if not rows or np.isnan(p := rows["p_value"][0]):
            return np.nan, "this fit has no design-by-treatment test"
        return cinema.global_incoherence(p), f"the design-by-treatment test gives {p_text(p)}"

    def _unrated(self, reason: str) -> Rated:
        return Rated(np.full(len(self.pairs), np.nan), [reason] * len(self.pairs))

    def _limits(self, record: StepRecord, quantity: str) -> Floats:
        table = stored_limits(record.rows.get(quantity), self.pairs.names)
        return table[self.pairs.a, self.pairs.b]

    def _text(self, limits: Floats) -> str:
        ends = limits[1:3]
        if self.context.fit.outcome.scale == "log":
            ends = np.exp(np.minimum(ends, 700))
        return format_interval(ends[0], ends[1], self._decimals)

    @cached_property
    def _effect(self) -> Floats:
        return self._limits(self.fit_record, "effect")[:, :3]

    @cached_property
    def _decimals(self) -> int | None:
        return decimals_for(self.fit_record.rows["effect"])

    @cached_property
    def _bounds(self) -> str:
        return f"important: outside {self._text(np.array([0, -1, 1]) * (self.important or 0))}"


def _in_words(shares: list[float]) -> str:
    order = [at for at in (1, 2, 3, 0) if shares[at] > cinema.LEAST_SHARE]
    return listing(f"{format_percent(round(shares[at], 9))} {RISKS[at]}" for at in order)
