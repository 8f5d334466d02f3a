"""The posterior of an odds ratio."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.density import Density, Weight
from boundwise._numerics.elementary import exp, log_add
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, minimum, sqrt
from boundwise._numerics.quadrature import integrate
from boundwise._numerics.special import logit_beta
from boundwise._numerics.special.logit_beta import Law
from boundwise._truncated.natural import Evidence, Natural, Window, density, noise_at
from boundwise.distributions.base import Interval
from boundwise.distributions.bounded import Bounded


@inlined
def _product(eta: Lanes, setting: tuple[Lanes, Law, Law]) -> tuple[Lanes, Lanes]:
    difference, first, second = setting
    both = logit_beta.log_density(eta, first) + logit_beta.log_density(eta - difference, second)
    return both, 0.0


@jitable
def _weight(difference: Lanes, _: Lanes, setting: tuple[Law, Law, Lanes]) -> tuple[Lanes, Lanes]:
    first, second, noise = setting
    mode = logit_beta.joint_mode(difference, first, second)
    step = 3.0 / sqrt(minimum(first.a, first.b) + minimum(second.a, second.b) + 0.5)
    total = -math.inf + 0.0 * mode
    for side in (-math.inf, math.inf):
        part = integrate(_product, (difference, first, second), mode, side, step, noise)[0]
        total = log_add(part, total)
    return total, exp(minimum(difference, 300.0))


class _Convolution(Density):
    """Its moments need an integral within an integral, but its masses only one."""

    def _integrate(self, start: Any, end: Any, order: float = 0.0, about: Any = 0.0) -> Any:
        if order:
            return super()._integrate(start, end, order, about)
        first, second, _ = self._weight.parameters
        lower, upper = np.minimum(start, end), np.maximum(start, end)
        window = Window(second, np.where(lower < upper, lower, np.nan), upper)
        return np.where(lower == upper, -math.inf, density(Natural(first, window)).log_total), 0.0


class OddsRatio(Bounded):
    """The density of its logarithm is the convolution of those of the two log odds."""

    _parameters: Evidence

    def _make_density(self) -> Density:
        first, (second, lower, upper) = self._parameters.natural()[:2]
        guess = np.clip(first.centre - second.centre, lower, upper)
        sizes = [np.minimum(law.a, law.b) + 0.5 for law in (first, second)]
        noise = noise_at(guess, sum(sizes), upper - lower)
        step = 1.5 / np.sqrt(np.minimum(*sizes))
        weight = Weight(_weight, (first, second, noise), guess, step, lower, upper, noise)
        return _Convolution(weight)

    def _location_and_scale(self) -> tuple[Values, Values]:
        return 0.0, 1.0

    def _tail_index(self) -> Values:
        first, second, _, upper, pseudo, _ = self._parameters
        least = np.minimum(first.trials - first.count, second.count) + pseudo
        return np.where(upper < math.inf, math.inf, least)

    def support(self) -> Interval:
        return self._between(self._parameters.lower, self._parameters.upper)
