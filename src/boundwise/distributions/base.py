"""The methods that every scalar distribution has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values, as_floats, within_range
from boundwise._immutable import Immutable, brief, cached_property
from boundwise._numerics.engine.arguments import shape_of, take_rows
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.engine.lanes import Kernel
from boundwise._numerics.extremes import extremes
from boundwise._numerics.roots import solve

Shape: TypeAlias = tuple[int, ...]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

# Tails that differ by more than this log ratio put the shortest interval on a bound.
_LOPSIDED = 50.0
_BLOCK = 2**15


class Interval(NamedTuple):
    """The two ends of an interval, for each row."""

    lower: Values
    upper: Values


class Distribution(Immutable, ABC):
    """A distribution for each row. Arguments broadcast against `shape`, and indexing picks rows.

    Both tails keep their relative accuracy: use `sf` and `isf` for the upper one.
    """

    _parameters: Any
    """A kernel's argument that holds every array, so that indexing needs nothing else."""

    @classmethod
    def _unchecked(cls, parameters: Any) -> Self:
        distribution = cls.__new__(cls)
        distribution._set(_parameters=parameters)
        return distribution

    @abstractmethod
    def _log_density(self, y: Values) -> Values: ...

    @abstractmethod
    def _log_tail(self, y: Values, sign: float) -> Values:
        """log P(Y ≤ y) if `sign` is 1, and log P(Y > y) if it is −1."""

    @abstractmethod
    def _quantile(self, probability: Values, sign: float) -> Values:
        """The inverse of P(Y ≤ y) if `sign` is 1, and of P(Y > y) if it is −1."""

    @abstractmethod
    def mean(self) -> Values:
        """The mean, or infinity if the tails are too heavy for one."""

    @abstractmethod
    def std(self) -> Values:
        """The standard deviation, or infinity if the tails are too heavy for one."""

    @abstractmethod
    def support(self) -> Interval:
        """The smallest and largest possible values."""

    @cached_property
    def shape(self) -> Shape:
        """The shape of the array of rows."""
        return shape_of(self._parameters)

    def _take(self, shape: Shape, index: Any) -> Self:
        return self._unchecked(take_rows(self._parameters, shape, index))

    def _on_rows(self, method: Kernel) -> Kernel:
        """`method` as a function of some rows of the parameters, and then of its own arguments."""

        def on_rows(parameters: Any, *arguments: Values) -> Any:
            is_same = parameters is self._parameters or not self.shape
            return method(self if is_same else self._unchecked(parameters), *arguments)

        return on_rows

    def __getitem__(self, index: Any) -> Self:
        return self._take(self.shape, index)

    def __repr__(self) -> str:
        if math.prod(self.shape) > 1000:
            return f"<{type(self).__name__} of shape {self.shape}>"
        return f"<{type(self).__name__} with mean {brief(self.mean())}, sd {brief(self.std())}>"

    def var(self) -> Values:
        """The variance, or infinity if the tails are too heavy for one."""
        with np.errstate(over="ignore"):
            return np.square(self.std())

    def logpdf(self, x: ArrayLike) -> Values:
        """The log of the density."""
        return self._log_density(as_floats("x", x))

    def pdf(self, x: ArrayLike) -> Values:
        """The density."""
        return _exp_in_place(self.logpdf(x))

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(Y ≤ x)."""
        return self._log_tail(as_floats("x", x), 1.0)

    def cdf(self, x: ArrayLike) -> Values:
        """P(Y ≤ x)."""
        return _exp_in_place(self.logcdf(x))

    def logsf(self, x: ArrayLike) -> Values:
        """log P(Y > x)."""
        return self._log_tail(as_floats("x", x), -1.0)

    def sf(self, x: ArrayLike) -> Values:
        """P(Y > x)."""
        return _exp_in_place(self.logsf(x))

    def ppf(self, q: ArrayLike) -> Values:
        """The value that has probability `q` below it."""
        return self._quantile(_probability("q", q), 1.0)

    def isf(self, q: ArrayLike) -> Values:
        """The value that has probability `q` above it."""
        return self._quantile(_probability("q", q), -1.0)

    def median(self) -> Values:
        """The value that has half of the probability on each side."""
        return self._quantile(0.5, 1.0)

    def interval(self, confidence: ArrayLike = 0.95) -> Interval:
        """The interval of that probability with equal tails."""
        tail = 0.5 * (1 - _probability("confidence", confidence))
        return Interval(self._quantile(tail, 1.0), self._quantile(tail, -1.0))

    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        """Exact independent draws. As in SciPy, `size` is the whole shape, ending in `shape`."""
        return self._draw(draw_shape(size, self.shape), np.random.default_rng(rng))

    def to_scipy(self) -> Any:
        """The same distribution as a frozen `scipy.stats` one."""
        from boundwise.distributions._scipy import frozen

        return frozen(self)

    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._quantile(open_uniform(size, rng), 1.0)

    @np.errstate(all="ignore")
    def _shortest(self, level: Values) -> Interval:
        """The shortest interval of a unimodal law: equal densities at its ends, or the bound."""

        def ends(log_odds: Values) -> Interval:
            odds = np.where(np.abs(log_odds) > _LOPSIDED, log_odds * math.inf, log_odds)
            below, above = ((1 - level) / (1 + np.exp(sign * odds)) for sign in (-1, 1))
            return Interval(self._quantile(below, 1.0), self._quantile(above, -1.0))

        def imbalance(log_odds: Values, _: None) -> tuple[Values, float]:
            lower, upper = ends(log_odds)
            heights = self._log_density(lower), self._log_density(upper)
            gap = heights[0] - heights[1]
            on_bound = (np.abs(log_odds) > _LOPSIDED) & (gap * log_odds < 0)
            # Rounding the ends moves the heights, most of all on a cliff.
            steepness = np.exp(heights[0] + np.logaddexp(0, np.abs(log_odds))) / (1 - level)
            blur = np.fmin(2e-15 * np.maximum(np.abs(lower), np.abs(upper)) * steepness, 0.1)
            settled = (lower == upper) | on_bound | (np.abs(gap) < blur)
            return np.where(settled, 0.0, np.clip(gap, -1e3, 1e3)), math.nan

        start = np.zeros(np.broadcast_shapes(self.shape, np.shape(level)))
        return ends(solve(imbalance, None, start, 1.0, -math.inf, math.inf, 1e-9))


def blockwise(method: Callable[..., Values]) -> Callable[..., Values]:
    """Quadrature holds many temporary arrays, so it gets a few rows at a time."""

    @wraps(method)
    def blocked(self: Distribution, *arguments: Values) -> Values:
        return in_blocks(self._on_rows(method), self._parameters, *arguments, size=_BLOCK)

    return blocked


def open_uniform(size: Shape, rng: np.random.Generator) -> Values:
    """Strictly between 0 and 1."""
    uniform = rng.random(size)
    return uniform if extremes(uniform)[0] > 0 else np.maximum(uniform, 2.0**-54)


def draw_shape(size: int | Shape | None, shape: Shape) -> Shape:
    """The `size` of `rvs`, checked against the shape of the rows."""
    full = shape if size is None else tuple(np.atleast_1d(size).tolist())
    pairs = zip(reversed(shape), reversed(full), strict=False)
    if len(full) < len(shape) or any(own not in (1, asked) for own, asked in pairs):
        raise ValueError(
            f"size must end in the distribution's shape {shape}, but got {full}. "
            f"For that many draws of every row, use size={(*full, *shape)}."
        )
    return full


def _probability(name: str, value: ArrayLike) -> Values:
    return within_range(name, value, "between 0 and 1", lambda x: (x >= 0) & (x <= 1))


def _exp_in_place(values: Values) -> Values:
    with np.errstate(over="ignore"):
        return np.exp(values, out=values if np.ndim(values) else None)
