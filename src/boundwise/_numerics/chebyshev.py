"""Polynomials through the Chebyshev points of many panels at once."""

from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from boundwise._numerics.compiler import compiled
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


def unresolved(values: Floats) -> Floats:
    """The size of the last coefficients, which estimates the polynomial's error."""
    size: Floats = np.einsum("...i->...", np.abs(product(values, TO_SERIES[:, -3:])))
    return size


def evaluate(series: Floats, panel: Any, fraction: Floats) -> Floats:
    """Row `panel` of `series`, at that `fraction` of the way through the panel."""
    panel, fraction = np.broadcast_arrays(panel, fraction)
    result = np.empty(fraction.shape)
    _clenshaw(np.array(series, order="C"), panel.flatten(), fraction.flatten(), result.reshape(-1))
    return result


@compiled
def _clenshaw(series: Floats, panel: Any, fraction: Floats, result: Floats) -> None:
    for i in range(len(result)):
        x = 2.0 * fraction[i] - 1.0
        current, previous = 0.0, 0.0
        for k in range(series.shape[1] - 1, 0, -1):
            current, previous = 2.0 * x * current + (series[panel[i], k] - previous), current
        result[i] = x * current + (series[panel[i], 0] - previous)
