"""Distributions of single numbers, gathered into an array of rows."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from boundwise._checks import Values
from boundwise.distributions.base import Distribution, Interval, Shape


class Stacked(Distribution):
    """Each row is one of `parts`, which have no rows of their own. `which` says which."""

    _parts: Sequence[Distribution]

    def __init__(self, parts: Sequence[Distribution], which: Any) -> None:
        self._set(_parts=parts, _parameters=which)

    def _take(self, shape: Shape, index: Any) -> Self:
        return type(self)(self._parts, np.broadcast_to(self._parameters, shape)[index])

    def _each(self, method: Callable[[Distribution, Any], Values], argument: Values = 0.0) -> Any:
        which, argument = np.broadcast_arrays(self._parameters, argument)
        order, result = np.argsort(which, axis=None), np.empty(which.size)
        used, starts = np.unique(which.flat[order], return_index=True)
        for part, places in zip(used, np.split(order, starts[1:]), strict=False):
            result[places] = method(self._parts[part], argument.flat[places])
        return result.reshape(which.shape)[()]

    def _log_density(self, y: Values) -> Values:
        return self._each(lambda part, own: part._log_density(own), y)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return self._each(lambda part, own: part._log_tail(own, sign), y)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return self._each(lambda part, own: part._quantile(own, sign), probability)

    def mean(self) -> Values:
        return self._each(lambda part, _: part.mean())

    def std(self) -> Values:
        return self._each(lambda part, _: part.std())

    def support(self) -> Interval:
        return Interval(
            self._each(lambda part, _: part.support().lower),
            self._each(lambda part, _: part.support().upper),
        )
