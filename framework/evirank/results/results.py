"""The results of one run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evirank.arrays import label_array
from evirank.errors import ResultsError
from evirank.figures.drawing import figures_for, pictures_of
from evirank.model.rows import Rows
from evirank.plugins.figures import Picture, Pictures
from evirank.plugins.registry import Registry
from evirank.results.records import Finding, RunRecord, StepRecord
from evirank.results.summary import as_html, as_text, summarise
from evirank.wording import count, suggest

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Every number and finding of a run, whether it has just ended or was loaded from a store."""

    run: RunRecord
    steps: Mapping[str, StepRecord]

    @property
    def failed(self) -> tuple[str, ...]:
        """The names of the steps that failed."""
        return tuple(name for name, step in self.steps.items() if step.status == "failed")

    @property
    def findings(self) -> pd.DataFrame:
        """Every note and warning: `step`, `level`, `code` and `message`."""
        import pandas as pd

        found = [finding for step in self.steps.values() for finding in step.findings]
        return pd.DataFrame(found, columns=list(Finding._fields))

    def table(self, step: str | None = None, quantity: str | None = None) -> pd.DataFrame:
        """Return result rows, with their labels as columns. None means every step or quantity."""
        import pandas as pd

        records = self.steps.values() if step is None else [self._finished(step)]
        keys = [(r.name, q) for r in records for q in r.rows if quantity in (None, q)]
        if quantity is not None and not keys:
            raise _no_quantity(step, quantity, {q for r in records for q in r.rows})
        parts = [self.steps[name].rows[q] for name, q in keys]
        sizes = np.array([len(part) for part in parts], dtype=np.intp)
        return pd.DataFrame(
            {
                "step": label_array(name for name, _ in keys).repeat(sizes),
                "quantity": label_array(q for _, q in keys).repeat(sizes),
                **Rows.stack(parts or [Rows.of({"estimate": []})]).columns,
            }
        )

    def rows(self, step: str, quantity: str) -> Rows:
        """Return one quantity of one step as NumPy columns, without loading pandas."""
        held = self._finished(step).rows
        if quantity not in held:
            raise _no_quantity(step, quantity, set(held))
        return held[quantity]

    def figures(self, step: str, *, plugins: Iterable[object] = ()) -> Pictures:
        """Draw every picture of a step, with the installed figure plugins and any in `plugins`."""
        record = self._finished(step)
        figures = figures_for(Registry(plugins), record)
        return Pictures(p for figure in figures for p in pictures_of(figure, self, record))

    def figure(
        self, step: str, name: str, index: int = 0, *, plugins: Iterable[object] = ()
    ) -> Picture:
        """Draw one figure of a step. Where it has several pictures, `index` chooses among them."""
        record = self._finished(step)
        figures = {figure.name: figure for figure in figures_for(Registry(plugins), record)}
        pictures = pictures_of(figures[name], self, record) if name in figures else []
        if not pictures:
            drawn = [key for key, figure in figures.items() if pictures_of(figure, self, record)]
            raise ResultsError(f"step {step!r} has no figure {name!r}; {suggest(name, drawn)}")
        if not -len(pictures) <= index < len(pictures):
            held = count(len(pictures), "picture")
            raise ResultsError(f"figure {name!r} of step {step!r} has {held}, and no index {index}")
        return pictures[index]

    def __repr__(self) -> str:
        return as_text(summarise(self.run, self.steps))

    def _repr_html_(self) -> str:
        return as_html(summarise(self.run, self.steps))

    def _finished(self, step: str) -> StepRecord:
        if step not in self.steps:
            raise ResultsError(f"there is no step {step!r}; {suggest(step, self.steps)}")
        record = self.steps[step]
        if record.status != "done":
            raise ResultsError(f"step {step!r} has no results ({record.status}): {record.message}")
        return record


def _no_quantity(step: str | None, quantity: str, held: set[str]) -> ResultsError:
    where = "this run" if step is None else f"step {step!r}"
    return ResultsError(f"{where} has no quantity {quantity!r}; {suggest(quantity, sorted(held))}")
