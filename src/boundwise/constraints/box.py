"""Bounds on each coordinate of a vector."""

from typing import Any

from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise.constraints.base import Constraint
from boundwise.constraints.elementwise import Between


class Box(Constraint):
    """Each coordinate of a vector, on the last axis, lies between its own bounds.

    A bound is one number for all coordinates, or one for each, and may be infinite.

    Examples
    --------
    >>> Box([0, 0], [1, 2]).project([1.5, 1.5])
    array([1. , 1.5])
    """

    _shown = ("lower", "upper")
    lower: Values
    upper: Values
    _sides: Between

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        sides = Between(lower, upper)
        self._set(lower=sides.lower, upper=sides.upper, _sides=sides)

    def contains(self, x: ArrayLike) -> Any:
        return self._sides.contains(x).all(axis=-1)

    def project(self, x: ArrayLike) -> Any:
        return self._sides.project(x)
