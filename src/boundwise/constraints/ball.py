"""A bound on the length of a vector."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values, as_floats, non_negative
from boundwise.constraints.base import Constraint
from boundwise.constraints.uncertain import Uncertain, is_distribution, largest_size


class Ball(Constraint):
    """The vector on the last axis is no longer than `radius`.

    The radius is a number, one for each row, or a frozen SciPy distribution if it is uncertain.

    Examples
    --------
    >>> Ball(1).project([3.0, 4.0])
    array([0.6, 0.8])
    """

    _shown = ("radius",)
    radius: Values

    def __new__(cls, radius: Any = None) -> Any:
        if not is_distribution(radius):
            return super().__new__(cls)
        loosest = super().__new__(cls)
        loosest._set(radius=largest_size("radius", radius))
        return Uncertain(radius, loosest)

    def __init__(self, radius: Any) -> None:
        self._set(radius=non_negative("radius", radius))

    def contains(self, x: ArrayLike) -> Any:
        return length(as_floats("x", x)) <= self.radius

    def project(self, x: ArrayLike) -> Any:
        vector = as_floats("x", x)
        size = length(vector)
        with np.errstate(all="ignore"):
            return vector * np.where(size <= self.radius, 1.0, self.radius / size)[..., None]


def length(vectors: Values) -> Values:
    """The Euclidean length along the last axis, even if its square is out of range."""
    if not np.ndim(vectors):
        raise ValueError(f"A Ball is for vectors, but got the number {vectors}. Use Near.")
    result = np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))
    extreme = (result > 1e150) | (result < 1e-150)
    if extreme.any():
        result[extreme] = np.hypot.reduce(vectors[extreme], axis=-1, initial=0.0)
    return result[()]
