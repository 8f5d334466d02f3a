"""Distributions made of others."""

from typing import Any, Self

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.engine.arguments import take_rows
from boundwise.distributions.base import Distribution, Interval, Shape


class Shifted(Distribution):
    """A distribution plus a constant, which is kept apart so that it costs no accuracy."""

    _base: Distribution

    def __init__(self, base: Distribution, shift: Values) -> None:
        self._set(_base=base, _parameters=shift)

    @cached_property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self._base.shape, np.shape(self._parameters))

    def _take(self, shape: Shape, index: Any) -> Self:
        return type(self)(self._base._take(shape, index), take_rows(self._parameters, shape, index))

    def _log_density(self, y: Values) -> Values:
        return self._base._log_density(y - self._parameters)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return self._base._log_tail(y - self._parameters, sign)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return self._base._quantile(probability, sign) + self._parameters

    def _shortest(self, level: Values) -> Interval:
        return Interval(*(end + self._parameters for end in self._base._shortest(level)))

    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._base._draw(size, rng) + self._parameters

    def mean(self) -> Values:
        return self._base.mean() + self._parameters

    def std(self) -> Values:
        return self._base.std() + 0 * self._parameters

    def support(self) -> Interval:
        return Interval(*(end + self._parameters for end in self._base.support()))


class Either(Distribution):
    """The `first` distribution in the rows where `condition` holds, and the `second` elsewhere."""

    _options: tuple[Distribution, Distribution]

    def __init__(self, condition: Values, first: Distribution, second: Distribution) -> None:
        self._set(_parameters=condition, _options=(first, second))

    @cached_property
    def shape(self) -> Shape:
        shapes = [option.shape for option in self._options]
        return np.broadcast_shapes(np.shape(self._parameters), *shapes)

    def _take(self, shape: Shape, index: Any) -> Self:
        options = [option._take(shape, index) for option in self._options]
        return type(self)(take_rows(self._parameters, shape, index), *options)

    def _choose(self, method: str, *arguments: Any) -> Any:
        results = [getattr(option, method)(*arguments) for option in self._options]
        if isinstance(results[0], Interval):
            pairs = zip(*results, strict=True)
            return Interval(*(np.where(self._parameters, *ends)[()] for ends in pairs))
        return np.where(self._parameters, *results)[()]

    def _log_density(self, y: Values) -> Values:
        return self._choose("_log_density", y)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return self._choose("_log_tail", y, sign)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return self._choose("_quantile", probability, sign)

    def _shortest(self, level: Values) -> Interval:
        return Interval(*self._choose("_shortest", level))

    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._choose("_draw", size, rng)

    def mean(self) -> Values:
        return self._choose("mean")

    def std(self) -> Values:
        return self._choose("std")

    def support(self) -> Interval:
        return Interval(*self._choose("support"))
