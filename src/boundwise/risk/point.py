"""The exact risk of a point estimate when the standard errors are known."""

import functools
import math
from typing import NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise.losses import Linex, PointLoss, Power, ReflectedNormal
from boundwise.risk.chebyshev import Approx, Function, Table
from boundwise.risk.line import REACH, average, average_of_kinked, span, turning_point
from boundwise.risk.sampling import Sampling

# A rule's table, and the solver behind it, are good to about this.
_RULE_ERROR = 1e-11


class Cost(NamedTuple):
    """The expected loss as a function of the mean error given d, in true standard errors.

    `bends` says that it turns quickly at 0, and `sharp` that it may have a fractional power there.
    It draws the bulk of an average out to `reach` standard deviations.
    """

    of: Function
    bends: bool = False
    sharp: bool = False
    reach: float = REACH
    variance: Values = math.inf
    """That of the bell which a reflected normal cost turns over."""


def is_quadratic(loss: object) -> bool:
    return isinstance(loss, Power) and loss.p == 2 and loss.under == loss.over


def size_of(loss: PointLoss) -> float:
    """A typical value, beside which an absolute error can be judged."""
    return float(np.min(loss([-1.0, 1.0]))) or 1.0


def quadratic_cost(noise: Values, weight: float = 1.0) -> Cost:
    return Cost(lambda mean: weight * (mean * mean + noise * noise))


def reflected_cost(noise: Values, gamma: Values, dimension: int = 1) -> Cost:
    variance = gamma + noise * noise
    log_height = -0.5 * dimension * np.log1p(noise * noise / gamma)
    bends = bool(np.any(variance < 0.25))
    return Cost(
        lambda mean: -np.expm1(log_height - 0.5 * mean * mean / variance), bends, variance=variance
    )


def cost_of(loss: PointLoss, noise: Values) -> Cost:
    """The loss, averaged over normal noise of that standard deviation."""
    if isinstance(loss, Power) and is_quadratic(loss):
        return quadratic_cost(noise, loss.over)
    if isinstance(loss, ReflectedNormal):
        return reflected_cost(noise, loss.gamma)
    if isinstance(loss, Linex):
        a, shift = loss.a, 0.5 * (loss.a * noise) ** 2
        return Cost(lambda mean: np.expm1(a * mean + shift) - a * mean, reach=REACH + abs(a))
    sharp = not (isinstance(loss, Power) and loss.p.is_integer())
    reach = REACH + (math.sqrt(loss.p) if isinstance(loss, Power) else 6.0)
    if not np.any(noise > 0):
        return Cost(loss, True, sharp, reach)

    def blurred(mean: Values) -> Approx:
        shape = np.broadcast(mean, noise).shape
        if isinstance(loss, Power) or np.ndim(noise) or noise < 1e-4:
            return average(loss, mean, np.maximum(noise, 1e-300), shape, [0.0], reach, 0.0, sharp)
        return average_of_kinked(loss, mean, noise, shape, reach, 1e-3 * size_of(loss))

    @functools.cache
    def table(furthest: float) -> Table:
        steps = np.geomspace(min(noise, 0.5), furthest, 6)
        return Table(blurred, np.r_[-steps[::-1], 0.0, steps], 1e-3 * size_of(loss), 1e-10)

    def tabulated(mean: Values) -> Values:
        furthest = np.clip(span(np.abs(mean))[1], 2.0, 1e100)
        return table(32.0 ** math.ceil(math.log(furthest, 32)))(mean)

    averaged = (lambda mean: blurred(mean).value) if np.ndim(noise) else tabulated
    return Cost(averaged, bool(np.any(noise < 0.3)), False, reach)


def expected_cost(
    estimate: Function, cost: Cost, at: Values, sampling: Sampling, is_quick: bool = False
) -> Approx:
    """The risk of a rule that gives `estimate(d)` when x1 = d and x2 = 0.

    A rule `is_quick` if it has a closed form, so that a table of it would not pay.
    """
    spread, reach = sampling.spread, cost.reach * sampling.spread
    if cost.bends or not is_quick:
        estimate = sampling.tabulated(estimate, at, reach, sampling.se, sampling.anchor)

    def risk(at: Values) -> Approx:
        def error(d: Values) -> Values:
            return sampling.mean_error(estimate(d), d, at) / sampling.se

        def integrand(d: Values) -> Approx:
            value = cost.of(sampling.with_turning(error(d), d, at, cost.variance))
            return Approx(value, value * (_RULE_ERROR + 1e-15 * np.abs(at) / spread))

        kinks = sampling.bounds
        if cost.bends:
            low, high = sampling.window(at, at, reach)
            low = np.broadcast_to(low, sampling.shape_with(at))
            kinks.append(turning_point(lambda d: error(d) * sampling.slope > 0, low, high - low))
        return sampling.average(integrand, at, spread, kinks, cost.reach, sharp=cost.sharp)

    return sampling.curve(risk, at)
