"""P-scores."""

import numpy as np
from scipy import special

from evirank_builtin.kernels.arrays import Floats


def p_scores(z: Floats) -> Floats:
    """Return each row's mean of Phi(z) over its competitors, for (..., T, T) z-scores.

    References
    ----------
    Rücker G, Schwarzer G (2015). BMC Medical Research Methodology 15, 58.
    """
    size = z.shape[-1]
    certainty = np.where(np.eye(size, dtype=bool), 0, special.ndtr(z))
    return np.asarray(certainty.sum(axis=-1) / (size - 1))
