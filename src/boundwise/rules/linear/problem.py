"""The problem that every fit of `Estimates` becomes."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import Immutable, cached_property
from boundwise._numerics.engine.blocks import in_blocks
from boundwise.constraints.projection import cholesky
from boundwise.constraints.region import Parts, Region, typical
from boundwise.distributions.base import Shape


class Errors(NamedTuple):
    """What is known of the errors of the estimates. Leading axes are rows."""

    se: Any
    """(..., k)."""
    corr: Any = None
    """(..., k, k), or None if the estimates are independent."""
    df: Any = np.array([math.inf])
    """(..., 1) for one pooled variance, and (..., k) if each estimate has its own."""

    @property
    def separate(self) -> bool:
        return bool(self.df.shape[-1] > 1)

    @property
    def known(self) -> bool:
        return not np.any(self.df < math.inf)

    def take(self, shape: Shape, index: Any) -> "Errors":
        """Some rows of a batch of that shape. What all rows share stays shared."""
        corr = None if self.corr is None else take(self.corr, shape, index, axes=2)
        return Errors(take(self.se, shape, index), corr, take(self.df, shape, index))

    def squared_distance(self, first: Any, second: Any) -> Values:
        """In coordinates where the errors are standard normal."""
        if self.corr is None:
            vectors = first, second, self.se
            return in_blocks(lambda a, b, se: _squares((a - b) / se), *vectors, axes=1)
        step, inverse = (first - second) / self.se, np.linalg.inv(cholesky(self.corr))
        is_shared = inverse.ndim == 2
        return _squares(step @ inverse.T if is_shared else np.einsum("...ij,...j", inverse, step))

    def of(self, weights: Any) -> Values:
        """The standard error of weights @ x."""
        terms = weights * self.se
        length = np.hypot.reduce(terms, axis=-1, initial=0.0)
        if self.corr is None:
            return length
        unit = terms / length[..., None]
        return length * np.linalg.norm(np.einsum("...i,...ij", unit, cholesky(self.corr)), axis=-1)


def _squares(vectors: Any) -> Values:
    return np.einsum("...i,...i", vectors, vectors)


class Sampling(NamedTuple):
    """How a posterior is simulated, where it must be."""

    seed: int = 0
    tolerance: float = 0.001


class LinearProblem(Immutable):
    """x ~ N(θ, cov) with θ in `region`. `x` is (*shape, k), and all NaN in a missing row."""

    x: Any
    errors: Errors
    region: Region
    sampling: Sampling

    def __init__(self, x: Any, errors: Errors, region: Region, sampling: Sampling) -> None:
        self._set(x=x, errors=errors, region=region, sampling=sampling)

    @property
    def shape(self) -> Shape:
        shape: Shape = self.x.shape[:-1]
        return shape

    @property
    def is_simple_order(self) -> bool:
        """Whether independent estimates are ordered from smallest to largest."""
        return self.errors.corr is None and self.region.chain is not None

    @property
    def is_box(self) -> bool:
        """Whether independent estimates have bounds and nothing else."""
        return self.errors.corr is None and self.region.is_box

    @property
    def units(self) -> Any:
        return typical(self.errors.se, self.region.size)

    @cached_property
    def mle(self) -> Any:
        """The restricted maximum-likelihood estimate. It is shared, so it cannot be written to."""
        nearest = self.region.nearest(self.x, self.errors.se, self.errors.corr)
        nearest.flags.writeable = False
        return nearest

    def take(self, index: Any) -> Self:
        """Some of the rows."""
        region = self.region
        if region.floor.ndim > 1 or region.ceiling.ndim > 1:
            floor, ceiling = (take(b, self.shape, index) for b in (region.floor, region.ceiling))
            region = Region(region.size, Parts(floor, ceiling, rows=region.joint_rows()))
        return type(self)(self.x[index], self.errors.take(self.shape, index), region, self.sampling)


def take(array: Any, shape: Shape, index: Any, axes: int = 1) -> Any:
    """Index the rows of an array whose last `axes` are not rows, unless it has none."""
    if array.ndim == axes:
        return array
    return np.broadcast_to(array, shape + array.shape[-axes:])[index]
