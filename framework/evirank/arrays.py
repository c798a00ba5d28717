"""Names for the arrays that steps exchange."""

from collections.abc import Iterable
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
