"""Elementary functions that vectorise. Each is good to a few units in the last place."""

import math
from collections.abc import Callable

import numpy as np
from numba.extending import overload

from boundwise._numerics import coefficients
from boundwise._numerics.engine.compiler import OPTIONS, inlined
from boundwise._numerics.engine.exponents import binary_exponent, times_power_of_two
from boundwise._numerics.engine.lanes import (
    Kernel,
    Lanes,
    floor,
    maximum,
    minimum,
    polynomial,
    sqrt,
    where,
)

_LOG_2_HIGH = 0.693147180369123816490  # ends in zeros, so that k times it is exact
_LOG_2_LOW = 1.90821492927058770002e-10
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(11, 1, -1))


def _uncompiled_is(ufunc: Kernel) -> Callable[[Kernel], Kernel]:
    """Compile the decorated function, but leave NumPy's faster one to uncompiled callers."""

    def decorate(implementation: Kernel) -> Kernel:
        def function(x: Lanes) -> Lanes:
            return ufunc(x)

        function.__name__ = function.__qualname__ = implementation.__name__
        options = {"forceinline": True, **OPTIONS}
        overload(function, jit_options=options, strict=False)(lambda x: implementation)
        return function

    return decorate


@_uncompiled_is(np.exp)
def exp(x: Lanes) -> Lanes:
    x = minimum(maximum(x, -746.0), 710.0)
    k = floor(x * (1 / math.log(2.0)) + 0.5)
    r = (x - k * _LOG_2_HIGH) - k * _LOG_2_LOW
    return times_power_of_two(1.0 + r * polynomial(r, coefficients.EXPM1), k)


@_uncompiled_is(np.expm1)
def expm1(x: Lanes) -> Lanes:
    return where(abs(x) < 0.34, x * polynomial(x, coefficients.EXPM1), exp(x) - 1.0)


@_uncompiled_is(np.log)
def log(x: Lanes) -> Lanes:
    k = binary_exponent(x * math.sqrt(0.5)) + 1.0
    m = times_power_of_two(x, -k)
    s = (m - 1.0) / (m + 1.0)
    result = k * _LOG_2_HIGH + (s * polynomial(s * s, coefficients.LOG) + k * _LOG_2_LOW)
    return where(x > 0.0, where(x < math.inf, result, x), where(x == 0.0, -math.inf, math.nan))


@_uncompiled_is(np.log1p)
def log1p(x: Lanes) -> Lanes:
    rounded = 1.0 + x
    return log(rounded) + where(abs(x) < 1.0, (x - (rounded - 1.0)) / rounded, 0.0)


@inlined
def exp_remainder(x: Lanes) -> Lanes:
    """exp(x) − 1 − x, which keeps its digits near zero."""
    near = where(abs(x) < 0.1, x, 0.0)
    return where(abs(x) < 0.1, near * near * polynomial(near, _EXP_SERIES), expm1(x) - x)


@inlined
def hypot(a: Lanes, b: Lanes) -> Lanes:
    # Without a branch, the compiler can merge repeated calls.
    size = abs(a) + abs(b)
    huge, tiny = size > 1e150, size < 1e-150
    shrink = where(huge, 2.0**-600, where(tiny, 2.0**600, 1.0))
    a, b = a * shrink, b * shrink
    return sqrt(a * a + b * b) * where(huge, 2.0**600, where(tiny, 2.0**-600, 1.0))


@inlined
def log_add(a: Lanes, b: Lanes) -> Lanes:
    """log(exp(a) + exp(b))."""
    return maximum(a, b) + log1p(exp(where(a == b, 0.0, -abs(a - b))))


@inlined
def clip(x: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    return minimum(maximum(x, lower), upper)
