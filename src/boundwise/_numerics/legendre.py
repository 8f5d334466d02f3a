"""Polynomials on a panel, held as their values at Gauss–Legendre nodes."""

from typing import Any

import numpy as np
from numpy.polynomial import legendre

from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.quadrature import gauss_legendre

ORDER = 16
NODES, WEIGHTS = gauss_legendre(ORDER)

FROM_LEGENDRE = np.ascontiguousarray(legendre.legvander(2 * NODES - 1, ORDER - 1).T)
TO_LEGENDRE = np.ascontiguousarray(np.linalg.inv(FROM_LEGENDRE))
"""`values @ TO_LEGENDRE` are coefficients on [−1, 1], and `FROM_LEGENDRE` turns them back."""

LEGENDRE_TO_POWERS = np.array(
    [np.pad(legendre.leg2poly(np.eye(n + 1)[n]), (0, ORDER - 1 - n)) for n in range(ORDER)]
)
"""Apply it after `TO_LEGENDRE`: the product of the two would cancel badly."""


def to_powers(values: Any) -> Any:
    """Coefficients for `horner`, on [−1, 1], from lines of values at the nodes."""
    return (values @ TO_LEGENDRE) @ LEGENDRE_TO_POWERS


@inlined
def horner(powers: Any, row: int, z: Any) -> tuple[Any, Any]:
    """The value and the slope at z of the polynomial in one row of `powers`, lowest power first."""
    value, slope = 0.0 * z + powers[row, ORDER - 1], 0.0 * z
    for n in range(ORDER - 2, -1, -1):
        value, slope = value * z + powers[row, n], slope * z + value
    return value, slope


@inlined
def panel_of(edges: Any, first: int, last: int, t: float) -> int:
    """The last index from `first` to `last` whose edge is at most t, or else `first`."""
    while first < last:
        middle = (first + last + 1) // 2
        if edges[middle] <= t:
            first = middle
        else:
            last = middle - 1
    return first
