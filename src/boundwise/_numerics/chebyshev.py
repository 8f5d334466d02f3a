"""Polynomials through the Chebyshev points of many panels at once."""

from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.quadrature import Floats

COUNT = 25
_POINTS = chebyshev.chebpts2(COUNT)

NODES = 0.5 * (_POINTS + 1)
"""On [0, 1], with both ends."""

TO_SERIES: Any = np.linalg.inv(chebyshev.chebvander(_POINTS, COUNT - 1)).T
"""Takes values at the nodes, on the last axis, to coefficients."""

TO_INTEGRAL = chebyshev.chebint(TO_SERIES, lbnd=-1, scl=0.5, axis=1)
"""Takes them to the coefficients of the integral from 0."""

WEIGHTS = TO_INTEGRAL.sum(axis=1)


def product(values: Floats, matrix: Floats) -> Floats:
    """`values @ matrix`, without the threads that BLAS would start inside ours."""
    result: Floats = np.einsum("...i,ji->...j", values, np.ascontiguousarray(matrix.T))
    return result


@inlined
def evaluate(series: Floats, line: int, fraction: Any) -> Any:
    """One line of `series`, at that `fraction` of the way through its panel."""
    x = 2.0 * fraction - 1.0
    current = previous = 0.0 * x
    for k in range(series.shape[1] - 1, 0, -1):
        current, previous = (x + x) * current + (series[line, k] - previous), current
    return x * current + (series[line, 0] - previous)
