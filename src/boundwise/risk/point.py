"""The exact risk of a point estimate when the standard errors are known."""

import functools
import math
from typing import NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.runner import run
from boundwise._numerics.extremes import extremes
from boundwise.losses import Linex, PointLoss, Power, ReflectedNormal, is_squared
from boundwise.risk import clipped
from boundwise.risk.averaging.adaptive import Approx, Function, Table
from boundwise.risk.averaging.line import REACH, average, average_of_kinked
from boundwise.risk.averaging.sampling import Sampling
from boundwise.risk.turning_point import turning_point

# A rule's table, and the solver behind it, are good to about this.
_RULE_ERROR = 1e-11
# An exponential cost stops here, since sums of infinities are NaN. A risk near it is infinite.
_LOG_CEILING = 690.0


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
    weight: float | None = None
    """That of the square in a quadratic cost."""
    may_overflow: bool = False


def size_of(loss: PointLoss) -> float:
    """A typical value, beside which an absolute error can be judged."""
    return float(np.min(loss([-1.0, 1.0]))) or 1.0


def quadratic_cost(noise: Values, weight: float = 1.0) -> Cost:
    return Cost(lambda mean: weight * (mean * mean + noise * noise), weight=weight)


def reflected_cost(noise: Values, gamma: Values, dimension: int = 1) -> Cost:
    variance = gamma + noise * noise
    log_height = -0.5 * dimension * np.log1p(noise * noise / gamma)
    bends = bool(extremes(variance)[0] < 0.25)
    return Cost(
        lambda mean: -np.expm1(log_height - 0.5 * mean * mean / variance), bends, variance=variance
    )


def cost_of(loss: PointLoss, noise: Values) -> Cost:
    """The loss, averaged over normal noise of that standard deviation."""
    if isinstance(loss, Power) and is_squared(loss):
        return quadratic_cost(noise, loss.over)
    if isinstance(loss, ReflectedNormal):
        return reflected_cost(noise, loss.gamma)
    if isinstance(loss, Linex):
        a, shift = loss.a, 0.5 * (loss.a * noise) ** 2
        return Cost(
            lambda mean: np.expm1(np.minimum(a * mean + shift, _LOG_CEILING)) - a * mean,
            reach=REACH + abs(a),
            may_overflow=True,
        )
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
        furthest = np.clip(extremes(np.abs(mean))[1], 2.0, 1e100)
        return table(32.0 ** math.ceil(math.log(furthest, 32)))(mean)

    averaged = (lambda mean: blurred(mean).value) if np.ndim(noise) else tabulated
    return Cost(averaged, bool(np.any(noise < 0.3)), False, reach)


def of_clipping(cost: Cost, at: Values, sampling: Sampling) -> Approx | None:
    """The risk of the MLE on an interval, unless it has no closed form or that loses digits."""
    is_bell = cost.weight is None
    if is_bell and cost.variance is math.inf:
        return None
    gain, least = (sampling.slope * sampling.spread / sampling.se) ** 2, cost.of(0.0)
    where = sampling.lower, sampling.upper, sampling.spread
    mean = run(clipped.mean_cost, at, *where, gain / cost.variance, float(is_bell))
    size = 1.0 if is_bell else cost.weight * gain
    value = 1 + (least - 1) * mean if is_bell else least + size * mean
    smallest = extremes(value if is_bell else value / size)[0]
    return Approx(value, 1e-14 * size) if smallest > 1e-4 else None


def expected_cost(
    estimate: Function,
    cost: Cost,
    at: Values,
    sampling: Sampling,
    is_quick: bool = False,
    is_smooth: bool = False,
) -> Approx:
    """The risk of a rule that gives `estimate(d)` when x1 = d and x2 = 0.

    A rule `is_quick` if it has a closed form, so that a table of it would not pay. It `is_smooth`
    if it has no kinks at the bounds.
    """
    spread, reach, tabulated = sampling.spread, cost.reach * sampling.spread, estimate
    if cost.bends or not is_quick:
        tabulated = sampling.tabulated(estimate, at, reach, sampling.se, sampling.anchor)

    def risk(at: Values) -> Approx:
        def integrand(d: Values, estimate: Function = tabulated) -> Approx:
            error = sampling.mean_error(estimate(d), d, at) / sampling.se
            value = cost.of(sampling.with_turning(error, d, at, cost.variance))
            return Approx(value, value * (_RULE_ERROR + 1e-15 * abs(at) / spread))

        found, kinks = None, [] if is_smooth else sampling.bounds
        if cost.bends:
            low, high = sampling.window(at, at, reach)
            low, sign = np.broadcast_to(low, sampling.shape_with(at)), np.sign(sampling.slope)
            kinks.append(
                turning_point(
                    lambda d: sign * sampling.mean_error(tabulated(d), d, sampling.anchor),
                    abs(sampling.slope) * (at - sampling.anchor),
                    low,
                    high - low,
                    not sampling.rows,
                )
            )
        elif is_smooth:
            found = sampling.smooth_average(
                lambda d: integrand(d, estimate), at, spread, cost.reach
            )
        return found or sampling.average(integrand, at, spread, kinks, cost.reach, sharp=cost.sharp)

    if not cost.may_overflow:
        return sampling.curve(risk, at)

    def log_risk(at: Values) -> Approx:
        value, error = risk(at)
        value = np.maximum(value, 1e-300)
        return Approx(np.log(value), error / value)

    # A table of the risk itself would lose its small values beside the large ones.
    logs, error = sampling.curve(log_risk, at)
    value = np.where(logs > _LOG_CEILING - 35, np.inf, np.exp(logs))
    return Approx(value, error * value)
