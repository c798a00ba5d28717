"""Roots within brackets: of one equation, in plain floats for speed, or of many at once.

Importing SciPy's would add a third to the time of a small run.
"""

from collections.abc import Callable

import numpy as np

from evirank.arrays import Floats, Ints

_MOST_STEPS = 200
_TOLERANCE = 1e-12


def find_root(
    function: Callable[[float], float], ends: tuple[float, float], values: tuple[float, float]
) -> float:
    """Return a root between two `ends` at which the function has `values` of opposite sign.

    This is regula falsi with the scaling of Anderson and Björck (1973), BIT 13, 253-264, and
    a bisection wherever that stalls. It raises ArithmeticError if it does not converge.
    """
    (a, b), (at_a, at_b) = ends, values
    if at_a == 0:
        return a
    for step in range(_MOST_STEPS):
        if at_b == 0 or abs(b - a) <= _TOLERANCE * abs(b):
            return b
        c = (a + b) / 2 if step > 10 and step % 2 else (a * at_b - b * at_a) / (at_b - at_a)
        # A step no shorter than the tolerance closes the bracket once b is at the root.
        if abs(c - b) < (least := _TOLERANCE * abs(b) / 2):
            c = b + least if a > b else b - least
        at_c = function(c)
        if (at_c > 0) == (at_b > 0):
            shrink = 1 - at_c / at_b
            at_a *= shrink if shrink > 0 else 0.5
        else:
            a, at_a = b, at_b
        b, at_b = c, at_c
    raise ArithmeticError(f"the root finder did not converge in {_MOST_STEPS} steps")


def find_roots(
    function: Callable[[Ints, Floats], Floats],
    ends: Floats,
    values: Floats,
    x: Floats,
    last_step: float,
) -> Floats:
    """Solve N bracketed equations from the guesses `x`, evaluating only the unsolved.

    One is solved when a step is shorter than the share `last_step` of its first bracket.
    This is inverse quadratic interpolation wherever that is monotone, and else bisection:
    Chandrupatla TR (1997). Advances in Engineering Software 28, 145-149.
    """
    (a, b), (at_a, at_b) = ends, values
    roots, width, unsolved = np.empty(len(a)), np.abs(b - a), np.arange(len(a))
    for _ in range(_MOST_STEPS):
        if not len(unsolved):
            break
        at_x = function(unsolved, x)
        same = (at_x > 0) == (at_a > 0)
        c, at_c = np.where(same, a, b), np.where(same, at_a, at_b)
        b, at_b = np.where(same, b, a), np.where(same, at_b, at_a)
        a, at_a = x, at_x
        with np.errstate(divide="ignore", invalid="ignore"):
            place, height = (a - b) / (c - b), (at_a - at_b) / (at_c - at_b)
            smooth = (height**2 < place) & ((1 - height) ** 2 < 1 - place)
            step = (b - a) * at_a / (at_b - at_a) * at_c / (at_b - at_c)
            step += (c - a) * at_a / (at_c - at_a) * at_b / (at_c - at_b)
        step = np.where(smooth, step, (b - a) / 2)
        roots[unsolved] = x = a + step
        going = np.abs(step) > np.where(smooth, last_step, 10 * _TOLERANCE) * width[unsolved]
        unsolved = unsolved[going]
        x, a, b, at_a, at_b = (column[going] for column in (x, a, b, at_a, at_b))
    return roots
