"""A vector of independent coordinates, and how users name the parts of any vector."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values, as_floats, finite
from boundwise._errors import UnsupportedError
from boundwise.distributions.base import Distribution, Seed, Shape
from boundwise.distributions.joint import JointDistribution


def as_vectors(name: str, value: ArrayLike, dimension: int) -> Values:
    vectors = as_floats(name, value)
    if np.shape(vectors)[-1:] != (dimension,):
        raise ValueError(
            f"{name} must have {dimension} coordinates on its last axis, "
            f"but has shape {np.shape(vectors)}."
        )
    return vectors


def total(vectors: Values) -> Values:
    """The sum along the last axis. `sum` is several times slower on a short one."""
    return np.einsum("...i->...", vectors)


def is_index(which: Any) -> bool:
    return isinstance(which, int | np.integer) and not isinstance(which, bool)


def checked_index(which: int, dimension: int) -> int:
    if not -dimension <= which < dimension:
        raise ValueError(f"There is no coordinate {which}: the vector has {dimension}.")
    return int(which) % dimension


def weights_of(which: Any, dimension: int) -> Values:
    """The weights of contrasts, on the last axis, from themselves or from a coordinate's index."""
    if is_index(which):
        return (np.arange(dimension) == checked_index(which, dimension)).astype(float)
    weights = finite("weights", which)
    if np.shape(weights)[-1:] != (dimension,):
        raise ValueError(f"A contrast needs {dimension} weights, not shape {np.shape(weights)}.")
    return weights


def one_contrast(which: Any, dimension: int) -> Values:
    """As `weights_of`, where all rows must share the contrast."""
    weights = weights_of(which, dimension)
    if weights.ndim > 1 or np.isnan(weights).any() or not weights.any():
        raise ValueError(
            f"A contrast needs {dimension} weights, not all zero and none missing, but got {which}."
        )
    return weights


class Independent(JointDistribution):
    """The last axis of a scalar distribution's rows, read as one vector."""

    _parts: Distribution

    def __init__(self, parts: Distribution) -> None:
        self._set(_parts=parts)

    @property
    def shape(self) -> Shape:
        return self._parts.shape[:-1]

    def __repr__(self) -> str:
        return f"<Independent coordinates, each {self._parts!r}>"

    def mean(self) -> Values:
        return self._parts.mean()

    def std(self) -> Values:
        return self._parts.std()

    def cov(self) -> Values:
        return self._parts.var()[..., None] * np.eye(self._parts.shape[-1])

    def logpdf(self, x: ArrayLike) -> Values:
        return total(self._parts.logpdf(as_vectors("x", x, self._parts.shape[-1])))

    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        rows = self.shape if size is None else tuple(np.atleast_1d(size).tolist())
        return self._parts.rvs((*rows, self._parts.shape[-1]), rng=rng)

    def marginal(self, which: Any) -> Distribution:
        if not is_index(which):
            raise UnsupportedError(
                "A contrast of independent coordinates is not supported: give an index, use "
                "mean() and cov(), or fit the Box with Estimates."
            )
        return self._parts[..., checked_index(which, self._parts.shape[-1])]
