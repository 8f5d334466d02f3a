"""The posterior of one of two rates or proportions whose ratio or odds ratio is constrained."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.engine.runner import run
from boundwise._truncated import natural
from boundwise._truncated.natural import Natural
from boundwise.distributions.base import Interval, Shape
from boundwise.distributions.bounded import TINY, Bounded


class Marginal(Bounded):
    """What `Rate` and `Proportion` share. The variable of integration is the natural parameter."""

    _parameters: Natural

    def _make_density(self) -> Any:
        return natural.density(self._parameters)

    def _location_and_scale(self) -> tuple[Values, Values]:
        return 0.0, 1.0

    def _standard_mean(self) -> Values:
        return self._mean

    def _standard_spread(self) -> Values:
        return natural.spread_of(self._parameters, self._mean)

    @cached_property
    def _mean(self) -> Values:
        return self._density.moment(1.0)

    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._from_variable(natural.draw(self._parameters, size, rng))


class Rate(Marginal):
    """The posterior of the first of two Poisson rates."""

    def support(self) -> Interval:
        return self._between(0.0, math.inf)

    def _by_parts(self) -> tuple[Values, Values]:
        own, (_, *ends) = self._parameters[:2]
        first, ratio = natural.exposure_of(own), natural.ratio_of(self._parameters)
        mean, error, variance = run(natural.count_moments, *ends, ratio, 0.0, outputs=3)
        return np.where(error < 1e-11 * mean, mean, np.nan) / first, np.sqrt(variance) / first

    def mean(self) -> Values:
        return self._or_integrated(self._by_parts()[0], Bounded.mean)

    def std(self) -> Values:
        return self._or_integrated(self._by_parts()[1], Bounded.std)


class Proportion(Marginal):
    """The posterior of the first of two binomial proportions."""

    def support(self) -> Interval:
        return self._between(0.0, 1.0)

    def _to_variable(self, t: Values) -> tuple[Values, Values]:
        log_t, log_rest = np.log(np.maximum(t, TINY)), np.log(np.maximum(1 - t, TINY))
        return log_t - log_rest, -log_t - log_rest

    def _from_variable(self, v: Values) -> Values:
        return 1 / (1 + np.exp(-v))
