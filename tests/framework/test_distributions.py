"""The distributions of a fit, against tables."""

import numpy as np
import pytest

from evirank import StudentT


def test_a_value_of_t_becomes_the_normal_quantile_with_its_tail():
    # The 97.5th centiles of t on 5 df and of the normal.
    found = StudentT.as_normal(np.array([2.570582, -2.570582]), np.array([5.0, 5.0]))
    assert found == pytest.approx([1.959964, -1.959964], abs=1e-6)
