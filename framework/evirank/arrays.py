"""The arrays that steps exchange: their types, labels, and the pairs of a study's arms."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Labels = NDArray[Any]
"""An object array of str."""


def label_array(labels: Iterable[object]) -> Labels:
    """Return labels as an array that can be indexed by positions or a mask."""
    return np.fromiter(labels, dtype=object)


@cache
def pairs_of_arms(arms: int) -> tuple[Ints, Ints]:
    """Return the positions a < b of every pair of arms."""
    a, b = np.triu_indices(arms, 1)
    return a, b
