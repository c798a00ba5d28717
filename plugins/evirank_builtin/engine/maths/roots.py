"""A bracketing root finder. Importing SciPy's would add a third to the time of a small run."""

from collections.abc import Callable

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
