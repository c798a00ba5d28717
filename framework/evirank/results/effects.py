"""A fit's stored effects, arranged for reading."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from evirank.arrays import Floats
from evirank.formatting import (
    decimals_for,
    format_estimate,
    format_interval,
    format_label,
    format_level,
    format_number,
    format_p,
    format_percents,
)
from evirank.model.rows import Rows
from evirank.results.quantities import wording_of
from evirank.results.records import StepRecord
from evirank.wording import count, listing

_MOST_BETTER_NAMED = 5
_Q_NAMES = {
    "q_total": "Q",
    "q_within": "Q within {}",
    "q_between": "Q between {}, ignoring heterogeneity,",
    "q_inconsistency": "Q for inconsistency",
}


class Effects:
    """Every pair of one fit, by the names of its treatments."""

    def __init__(self, step: StepRecord, level: float) -> None:
        assert step.outcome is not None
        self.step, self.outcome = step, step.outcome
        self.nouns = self.outcome.nouns
        self.reference: str = step.about["reference"]
        self.level = format_level(level)
        rows = step.rows["effect"]
        names = sorted({self.reference, *rows["treatment"], *rows["comparator"]})
        self._index = {name: at for at, name in enumerate(names)}
        self._none = 1.0 if self.outcome.scale == "log" else 0.0
        self._effects = self._matrices(rows)
        self.decimals = decimals_for(rows.where(rows["comparator"] == self.reference))
        against = self._effects[:, self._index[self.reference], 0].copy()
        against[self._index[self.reference]] = self._none
        order = np.argsort(against * (1 if self.outcome.better == "lower" else -1), kind="stable")
        self.names: list[str] = [names[at] for at in order]
        """Best estimate first; highest first where neither direction is better."""

    def __contains__(self, name: str) -> bool:
        return name in self._index

    @property
    def heading(self) -> str:
        """Such as "OR (95% CI)"."""
        short = self.outcome.measure if self.outcome.measure.isupper() else self.outcome.name
        return f"{short} ({self.level} CI)"

    @property
    def measure(self) -> str:
        """Such as "odds ratio", with the covariate values at which the effects hold."""
        at = self.step.about.get("at")
        values = [f"{k} = {format_label(v)}" for k, v in at.items()] if isinstance(at, dict) else []
        return self.outcome.name + (f" at {listing(values)}" if values else "")

    @property
    def direction(self) -> str:
        """Such as "lower is better"."""
        return f"{self.outcome.better or 'neither direction'} is better"

    @property
    def size(self) -> str:
        """Such as "26 studies, 10 treatments"."""
        treatments = count(len(self.names), self.nouns.treatment, self.nouns.treatments)
        if "studies" not in self.step.about:
            return treatments
        studies = count(self.step.about["studies"], self.nouns.study, self.nouns.studies)
        return f"{studies}, {treatments}"

    def pair(self, name: str, comparator: str) -> list[float]:
        """Return the estimate, its lower and upper limits and its p-value."""
        values: list[float] = self._effects[self._index[name], self._index[comparator]].tolist()
        return values

    def text(self, name: str, comparator: str | None = None) -> str:
        """Print an effect with its interval, by default against the reference."""
        comparator = self.reference if comparator is None else comparator
        if name == comparator:
            return "reference"
        if name not in self or comparator not in self:
            return "no data"
        estimate, lower, upper, _ = self.pair(name, comparator)
        return format_estimate(estimate, lower, upper, self.decimals)

    def verdict(self, name: str, comparator: str) -> str:
        """Say "better" or "worse" if the interval lies to one side of no difference, else "".

        Where neither direction is better, the words are "higher" and "lower".
        """
        _, lower, upper, _ = self.pair(name, comparator)
        side = "higher" if lower > self._none else "lower" if upper < self._none else ""
        if not side or self.outcome.better is None:
            return side
        return "better" if side == self.outcome.better else "worse"

    def with_verdict(self, verdict: str) -> list[str]:
        """Return the treatments that have a verdict against the reference, the clearest first."""
        names = [name for name in self.names if self.verdict(name, self.reference) == verdict]
        return names[::-1] if verdict == "worse" else names

    def against_reference(self) -> str:
        """Say what is better than the reference, and name everything that is worse."""
        sentences = []
        for verdict, most in (("better", _MOST_BETTER_NAMED), ("worse", None)):
            if names := self.with_verdict(verdict):
                texts = [f"{name}, {self.text(name)}" for name in names]
                if most and len(texts) > most + 1:
                    texts[most:] = [f"and {len(texts) - most} more"]
                sentences.append(
                    f"{verdict.capitalize()} than {self.reference}: {'; '.join(texts)}."
                )
        nothing = f"No {self.level} interval shows a difference from {self.reference}."
        return " ".join(sentences) or nothing

    def columns(self, names: list[str]) -> dict[str, list[str]]:
        """Print the effects against the reference, with p-values and any prediction intervals."""
        p_values = [self.pair(name, self.reference)[3] for name in names]
        columns = {
            self.heading: [self.text(name) for name in names],
            "p": ["" if np.isnan(p) else format_p(p) for p in p_values],
        }
        if self._predictions is not None:
            places = [self._index[name] for name in names]
            limits = self._predictions[places, self._index[self.reference], 1:3].tolist()
            columns["prediction interval"] = [
                "" if name == self.reference else format_interval(lower, upper, self.decimals)
                for name, (lower, upper) in zip(names, limits, strict=True)
            ]
        return columns

    def may_not_hold(self, name: str) -> bool:
        """Say whether a clear effect against the reference has an unclear prediction interval."""
        if self._predictions is None or not self.verdict(name, self.reference):
            return False
        _, lower, upper, _ = self._predictions[self._index[name], self._index[self.reference]]
        return bool(lower <= self._none <= upper)

    @cached_property
    def headlines(self) -> dict[str, Rows]:
        """What the model found beside the effects, and a summary should show."""
        step = self.step
        return {q: rows for q, rows in step.rows.items() if rows and wording_of(q, step).headline}

    @property
    def heterogeneity_title(self) -> str:
        """What `heterogeneity` is of."""
        return "Residual heterogeneity" if self.step.rows.get("slope") else "Heterogeneity"

    def heterogeneity(self) -> str:
        """Print tau² and I², where the fit has them."""
        parts = []
        if rows := self.step.rows.get("tau2"):
            how = f" ({self.step.about['tau2']})" if "tau2" in self.step.about else ""
            parts.append(f"tau² {format_number(rows['estimate'][0])}{how}")
        if (rows := self.step.rows.get("i2")) and not np.isnan(rows["estimate"][0]):
            parts.append(f"I² {format_percents(rows)[0]}")
        return ", ".join(parts)

    def q_tests(self) -> Iterator[str]:
        """Print each Q that has a degree of freedom, and is not the whole of an earlier one."""
        whole = None
        for quantity, name in _Q_NAMES.items():
            if (rows := self.step.rows.get(quantity)) and not np.isnan(rows["p_value"][0]):
                q, df, p = (rows[column][0] for column in ("estimate", "df", "p_value"))
                if whole == df and quantity != "q_inconsistency":
                    continue
                whole = df if quantity == "q_total" else whole
                yield f"{name.format(self.nouns.designs)} {q:.1f} on {df:.0f} df (p {format_p(p)})"

    @cached_property
    def _predictions(self) -> Floats | None:
        rows = self.step.rows.get("prediction")
        return self._matrices(rows) if rows and not np.isnan(rows["lower"]).all() else None

    def _matrices(self, rows: Rows) -> Floats:
        matrices = np.full((len(self._index), len(self._index), 4), np.nan)
        a, b = ([self._index[name] for name in rows[c]] for c in ("treatment", "comparator"))
        columns = [rows[name] for name in ("estimate", "lower", "upper", "p_value")]
        matrices[a, b] = np.column_stack(columns)
        return matrices


def fits_of(steps: Mapping[str, StepRecord], level: float) -> dict[str, Effects]:
    """Return the finished fits of a run by name."""
    done = (step for step in steps.values() if step.status == "done")
    return {s.name: Effects(s, level) for s in done if s.about.get("product") == "fit"}
