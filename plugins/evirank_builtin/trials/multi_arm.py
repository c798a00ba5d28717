"""From the comparisons within each study to its arms' effects and covariance."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from evirank import Block, Context
from evirank.arrays import Floats, Ints
from evirank.wording import count, listing
from evirank_builtin.tables.labels import encode
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.contrast_table import PairTable
from evirank_builtin.trials.maths.multi_arm import covariance_from_pairs, project
from evirank_builtin.trials.studies import batches, refuse_singular

_FLOAT_NOISE = 1e-12


class PairBlocks:
    """Checks that each study has every pair once, and that its pairs add up."""

    def __init__(
        self, sheet: Sheet, pairs: PairTable, rounding: Callable[[], Floats], tolerance: float
    ) -> None:
        self._sheet, self._pairs, self._rounding = sheet, pairs, cache(rounding)
        self._tolerance = tolerance
        self._rounded: list[str] = []
        self.studies, self._study = encode(pairs.study)
        both = np.concatenate([pairs.treatment, pairs.comparator])
        self.treatments, codes = encode(both, sort=True)
        self._ends = codes.reshape(2, -1)

    def build(self, context: Context) -> tuple[Block, ...]:
        """Return the blocks, or raise every fault of the sheet."""
        size = len(self.treatments)
        arms, arm_of = np.unique((self._study * size + self._ends).ravel(), return_inverse=True)
        (study, treatment), arm_of = np.divmod(arms, size), arm_of.reshape(2, -1)
        blocks = []
        for at in batches(study, treatment):
            place = np.full(len(arms), -1)
            place[at.ravel()] = np.arange(at.size)
            rows = np.flatnonzero(place[arm_of[0]] >= 0)
            (member, _), (a, b) = np.divmod(place[arm_of[:, rows]], at.shape[1])
            blocks.append(self._block(study[at[:, 0]], treatment[at], rows, (member, a, b)))
        self._sheet.raise_faults()
        if self._rounded:
            within = f"the tolerance of {self._tolerance:g}" if self._tolerance else "rounding"
            context.describe(
                f"Contrasts of a multi-arm study that added up only within {within} were "
                "reconciled by least squares."
            )
            context.note(
                "multi_arm_rounded",
                f"The contrasts of {count(len(self._rounded), 'study', 'studies')} "
                f"({listing(self._rounded)}) add up only within {within}; "
                "they were reconciled by least squares.",
            )
        return tuple(blocks)

    def _block(self, study: Ints, arms: Ints, rows: Ints, cells: tuple[Ints, Ints, Ints]) -> Block:
        member, a, b = cells
        index = np.full((*arms.shape, arms.shape[1]), -1)
        index[member, a, b] = index[member, b, a] = rows
        paired = ~np.eye(arms.shape[1], dtype=bool)
        whole = ((index >= 0) == paired).all(axis=(1, 2))
        whole &= np.bincount(member) == paired.sum() // 2
        if not whole.all():
            own = np.split(rows[member.argsort(kind="stable")], np.bincount(member).cumsum())
            for at in np.flatnonzero(~whole):
                self._refuse_pairs(own[at], arms[at])
        study, arms, index = study[whole], arms[whole], index[whole]
        sign = np.where(self._ends[0][index] == arms[:, :, None], 1, -1) * paired
        differences = sign * self._pairs.effect[index]
        covariance = covariance_from_pairs(paired * self._pairs.variance[index])
        block = Block(study, arms, differences[:, :, 0], covariance)
        refuse_singular(self._sheet, block, self._pairs.row[index[:, 0, 1]], self.treatments)
        self._check_sums(block, index, differences)
        if arms.shape[1] == 2 or self._sheet.faults:
            return block
        return block._replace(effects=project(differences, covariance))

    def _refuse_pairs(self, rows: Ints, arms: Ints) -> None:
        seen: dict[tuple[int, ...], int] = {}
        for at in rows:
            pair, row = tuple(sorted(self._ends[:, at])), self._pairs.row[at]
            if seen.setdefault(pair, row) != row:
                self._sheet.refuse(
                    row,
                    "",
                    f"{self._versus(self._ends[:, at])} occurs twice under this label (also in "
                    f"row {self._sheet.rows[seen[pair]]}). If they are other outcomes or "
                    "times, keep one with 'filter'; give different trials distinct labels",
                )
        missing = [self._versus(pair) for pair in combinations(arms, 2) if pair not in seen]
        if missing and len(seen) == len(rows):
            self._sheet.refuse(
                self._pairs.row[rows[0]],
                "",
                f"this {len(arms)}-arm study has no result for {listing(missing)}, and its "
                "contrasts are not independent; give every pair, or read its arms with use: arms. "
                "If it is given only against its control, name under 'columns' the control arm's "
                "standard error (comparator_se) or the arm sizes (n_treatment and n_comparator)",
            )

    def _check_sums(self, block: Block, index: Ints, differences: Floats) -> None:
        """Refuse the studies in which a triangle of contrasts misses by more than rounding."""
        if block.arms.shape[1] == 2:
            return
        a, b, c = np.array(list(combinations(range(block.arms.shape[1]), 3))).T
        implied = differences[:, a, c] - differences[:, b, c]
        gap = np.abs(differences[:, a, b] - implied)
        scale = np.abs(differences).max(axis=(1, 2)) + np.sqrt(block.covariance.max(axis=(1, 2)))
        gap -= _FLOAT_NOISE * scale[:, None]
        if not (gap > 0).any():
            return
        slack = self._rounding()[self._pairs.row][index]
        excess = gap - (slack[:, a, b] + slack[:, a, c] + slack[:, b, c]) - self._tolerance
        for at in np.flatnonzero((gap > 0).any(axis=1)):
            worst = excess[at].argmax()
            if excess[at, worst] <= 0:
                self._rounded.append(self.studies[block.study[at]])
                continue
            row = index[at, a[worst], b[worst]]
            sign = 1 if self._ends[0, row] == block.arms[at, a[worst]] else -1
            self._sheet.refuse(
                self._pairs.row[row],
                "",
                f"the contrasts do not add up: {self._versus(self._ends[:, row])} is "
                f"{self._pairs.effect[row]:.6g} on the analysis scale, but the rows against "
                f"{self.treatments[block.arms[at, c[worst]]]} imply "
                f"{sign * implied[at, worst]:.6g}; check the signs, and that ratios are on "
                "the scale of their role. If they come from separately adjusted models, state the "
                "'tolerance' to which they must add up",
            )

    def _versus(self, pair: Sequence[int] | Ints) -> str:
        return f"{self.treatments[pair[0]]} vs {self.treatments[pair[1]]}"
