"""Roots of increasing functions, one for each row."""

import math

from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Kernel, Lanes, any_of, copysign, maximum, where

_MAX_STEPS = 300


@jitable
def solve(
    f: Kernel,
    parameters: Lanes,
    guess: Lanes,
    stride: Lanes,
    lower: Lanes,
    upper: Lanes,
    tolerance: float,
) -> Lanes:
    """Where `f(x, parameters) -> (value, slope)` rises through zero, between `lower` and `upper`.

    Takes Newton steps, or secant steps if the slope is NaN, and falls back on a growing `stride`
    or on bisection, whichever is shorter. The step from a value below `tolerance` is the last,
    so the result is far better than that. A NaN value gives NaN. Finished rows are passed as NaN.
    """
    x = guess
    previous, previous_value, two_back = math.nan, math.nan, math.inf
    active = x == x
    for _ in range(_MAX_STEPS):
        value, slope = f(where(active, x, math.nan), parameters)
        lower, upper = where(value < 0.0, x, lower), where(value > 0.0, x, upper)
        slope = where(slope == slope, slope, (value - previous_value) / (x - previous))
        proposal = x - value / slope
        # A step too small to take ends the search, unless the value shows the slope to be absurd.
        stuck = (proposal == x) & (slope < math.inf) & (abs(value) < 1.0)
        inside = (proposal > lower) & (proposal < upper)
        # Where the function is flat, even a tiny value asks for a leap, which must be checked.
        leaps = abs(proposal - x) > maximum(1e-3 * stride, abs(x - previous))
        # A good guess has no secant yet, and so no last step that would improve it.
        enough = where((slope == slope) | (previous == previous), tolerance, 1e-5 * tolerance)
        converged = (abs(value) <= enough) & ~(leaps & inside)
        bracketed = upper - lower < math.inf
        trusted = inside & where(
            bracketed, abs(value) < 0.7 * two_back, abs(proposal - x) < 8.0 * stride
        )
        halfway = 0.5 * x + 0.5 * where(value > 0.0, lower, upper)
        strides = (stride > 0.0) & (stride < abs(halfway - x))
        fallback = where(strides, x - copysign(stride, value), halfway)
        following = where(
            trusted | (converged & inside), proposal, where(converged | stuck, x, fallback)
        )
        stride = where(trusted, stride + abs(following - x), 4.0 * stride)
        two_back = where(previous == previous, abs(previous_value), math.inf)
        previous, previous_value = x, value
        x = where(active, where(value == value, following, math.nan), x)
        active = active & ~converged & (abs(x - previous) > 0.0) & (abs(x) < math.inf)
        if not any_of(active):
            break
    return x
