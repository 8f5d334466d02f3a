"""What is left of the exponential function after its tangent at zero."""

import math

from boundwise._numerics.compiler import inlined
from boundwise._numerics.elementary import expm1
from boundwise._numerics.lanes import Lanes, polynomial, where

_SERIES = tuple(1 / math.factorial(k) for k in range(11, 1, -1))


@inlined
def exp_remainder(x: Lanes) -> Lanes:
    """exp(x) − 1 − x, which keeps its digits near zero."""
    near = where(abs(x) < 0.1, x, 0.0)
    return where(abs(x) < 0.1, near * near * polynomial(near, _SERIES), expm1(x) - x)
