"""Rows that repeat a few distributions, as counts do, so that each is worked out once."""

from typing import Any, Self

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.blocks import in_blocks
from boundwise.distributions.base import Distribution, Interval, Shape
from boundwise.distributions.counts import Discrete
from boundwise.distributions.rates import drawn_in_blocks


class Repeated(Distribution):
    """Row i is row `which[i]` of `distinct`."""

    _distinct: Distribution

    def __init__(self, distinct: Distribution, which: Any) -> None:
        self._set(_distinct=distinct, _parameters=which)

    def _take(self, shape: Shape, index: Any) -> Self:
        return type(self)(self._distinct, np.broadcast_to(self._parameters, shape)[index])

    def _shared(self, method: str, *arguments: Any) -> Any:
        law, which = self._distinct, self._parameters
        if any(map(np.ndim, arguments)) or np.size(which) < law.shape[0]:
            return in_blocks(lambda i, *x: getattr(law[i], method)(*x), which, *arguments)
        return repeat(getattr(law, method)(*arguments), which)

    def _log_density(self, y: Values) -> Values:
        return self._shared("_log_density", y)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return self._shared("_log_tail", y, sign)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return self._shared("_quantile", probability, sign)

    def _shortest(self, level: Values) -> Interval:
        return Interval(*self._shared("_shortest", level))

    @drawn_in_blocks
    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._distinct[self._parameters]._draw(size, rng)

    def mean(self) -> Values:
        return self._shared("mean")

    def std(self) -> Values:
        return self._shared("std")

    def support(self) -> Interval:
        return Interval(*self._shared("support"))


class RepeatedCounts(Repeated, Discrete):
    """The same, of future counts."""


def repeat(result: Any, which: Any) -> Any:
    """A distribution, or arrays, of distinct rows with `which` rows taken from it."""
    if isinstance(result, Distribution):
        return (RepeatedCounts if isinstance(result, Discrete) else Repeated)(result, which)
    if isinstance(result, tuple):
        return [repeat(part, which) for part in result]
    return in_blocks(result.take, which)
