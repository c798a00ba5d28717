"""Which of several values a finding names, where only rounding tells them apart."""

import numpy as np

from evirank.arrays import Floats, Ints


def smallest_first(values: Floats) -> Ints:
    """Return the positions in rising order, with NaN last and equal values in their own order."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(fraction.round(9), exponent).argsort(kind="stable")


def largest(values: Floats) -> int:
    """Return the first position of the greatest value, passing over NaN."""
    return int(smallest_first(-values)[0])
