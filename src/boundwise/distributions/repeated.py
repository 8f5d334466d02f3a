"""Rows that repeat a few distributions, as counts do, so that each is worked out once."""

from functools import partial
from typing import Any, Self

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.engine.threads import in_slices
from boundwise.distributions.base import Distribution, Interval, Shape
from boundwise.distributions.counts import Discrete

SLICE = 2**15
"""Rows enough to be worth a call of NumPy."""


class Repeated(Distribution):
    """Row i is row `which[i]` of `distinct`."""

    _distinct: Distribution

    def __init__(self, distinct: Distribution, which: Any) -> None:
        self._set(_distinct=distinct, _parameters=which)

    def _take(self, shape: Shape, index: Any) -> Self:
        return type(self)(self._distinct, np.broadcast_to(self._parameters, shape)[index])

    def _of_rows(self, method: str, which: Any, *arguments: Any) -> Any:
        return getattr(self._distinct[which], method)(*arguments)

    def _shared(self, method: str, *arguments: Any) -> Any:
        which = self._parameters
        if any(map(np.ndim, arguments)) or np.size(which) < self._distinct.shape[0]:
            return in_blocks(partial(self._of_rows, method), which, *arguments)
        return repeat(getattr(self._distinct, method)(*arguments), which)

    def _log_density(self, y: Values) -> Values:
        return self._shared("_log_density", y)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return self._shared("_log_tail", y, sign)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return self._shared("_quantile", probability, sign)

    def _shortest(self, level: Values) -> Interval:
        return Interval(*self._shared("_shortest", level))

    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        if size != self.shape:
            return self._of_rows("_draw", self._parameters, size, rng)
        return in_blocks(lambda i: self._of_rows("_draw", i, np.shape(i), rng), self._parameters)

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
    if np.ndim(result) > 1:
        return [repeat(part, which) for part in result]
    rows, taken = np.ravel(which), np.empty(np.size(which), result.dtype)
    in_slices(lambda i, j: result.take(rows[i:j], out=taken[i:j], mode="clip"), rows.size, SLICE)
    return taken.reshape(np.shape(which))[()]
