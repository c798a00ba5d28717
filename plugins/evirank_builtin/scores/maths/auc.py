"""The area under the ROC curve: P(a case scores above a control) + P(they tie) / 2."""

import numpy as np

from evirank.arrays import Bools, Floats, Ints
from evirank_builtin.scores.maths.bootstrap import Statistic, ratio


def levels_of(score: Floats) -> Ints:
    """Return whole numbers from 0 to below n that have the order and the ties of the scores."""
    low = score.min()
    if score.max() - low < score.size and score[0].is_integer() and (score == score.round()).all():
        return np.asarray((score - low).astype(np.intp))
    order = score.argsort()
    ordered, levels = score[order], np.zeros(score.size, dtype=np.intp)
    levels[order[1:]] = (ordered[1:] != ordered[:-1]).cumsum()
    return levels


def delong(score: Floats, case: Bools) -> tuple[float, Floats]:
    """Return the AUC and u, such that u · v is DeLong's covariance of two AUCs.

    Notes
    -----
    A patient's placement is the share of the other class with which it is concordant. Then
    u = (placement - AUC) / sqrt(m (m - 1)), with m the size of its own class [1]_.

    References
    ----------
    .. [1] DeLong ER, DeLong DM, Clarke-Pearson DL (1988). Biometrics 44, 837-845.
    """
    cells = 2 * levels_of(score) + case
    counts = np.bincount(cells, minlength=(cells.max() | 1) + 1)
    controls, cases = counts[::2], counts[1::2]
    m, n = float(cases.sum()), float(controls.sum())
    beaten = controls.cumsum() - controls / 2
    area = float(beaten @ cases) / (m * n)
    table = np.empty(counts.size)
    table[1::2] = (beaten / n - area) / np.sqrt(m * (m - 1))
    table[::2] = (1 - (cases.cumsum() - cases / 2) / m - area) / np.sqrt(n * (n - 1))
    return area, table[cells]


def weighted_auc(score: Floats, case: Bools, control: Bools) -> Statistic:
    """Return the AUC as a function of weights. The scores are sorted once for all draws."""
    from scipy import sparse

    if case.sum() > control.sum():  # The work grows with the smaller class's distinct scores.
        score, case, control = -score, control, case
    values, level = np.unique(score[case], return_inverse=True)
    cases, controls = np.flatnonzero(case), np.flatnonzero(control)
    # A control adds half its weight at the first level that equals or passes it, and the other
    # half at the first that passes it; a running sum then gives each level's credit.
    first, past = (values.searchsorted(score[controls], side) for side in ("left", "right"))
    size = values.size + 1
    shares = np.repeat([1.0, 0.5], [cases.size, 2 * controls.size])
    cells = np.concatenate([size + level, first, past]), np.concatenate([cases, controls, controls])
    grouping = sparse.csr_array((shares, cells), shape=(2 * size, score.size))

    def area(weights: Floats) -> Floats:
        grouped = grouping @ weights
        credit, held = grouped[:size].cumsum(axis=0), grouped[size:]
        return ratio(np.einsum("ld,ld->d", held, credit), held.sum(axis=0) * credit[-1])

    return area


def newcombe_variance(area: Floats, n: Floats, events: Floats) -> Floats:
    """Approximate an AUC's variance from counts (Newcombe 2006, Statistics in Medicine 25, 559)."""
    spread = 1 + (n / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
    return np.asarray(area * (1 - area) * spread / (events * (n - events)))
