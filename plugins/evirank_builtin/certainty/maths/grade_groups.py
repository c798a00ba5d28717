"""GRADE's minimally contextualised groups.

References
----------
Brignardello-Petersen R et al. (2020). BMJ 371, m3900.
"""

import numpy as np

from evirank.arrays import Bools, Ints


def grade_groups(beats: Bools, reference: int) -> Ints:
    """Return each treatment's category, from (T, T) marks where a row clearly beats a column.

    Category 1 beats the reference, and category c + 1 beats some member of category c. Those that
    are beaten by the reference go down from -1 in the same way.
    """
    category = np.zeros(len(beats), dtype=np.intp)
    for step, ahead in ((1, beats), (-1, beats.T)):
        members = ahead[:, reference].copy()
        for _ in range(len(beats)):
            category[members] += step
            members &= ahead[:, members].any(axis=1)
    return category
