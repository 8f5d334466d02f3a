"""Minimise any loss under any scalar distribution, with no help from closed forms."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._checks import Values, row_at
from boundwise._numerics.quadrature import integrate
from boundwise._numerics.roots import solve
from boundwise._numerics.runner import interpret
from boundwise.distributions.base import Distribution, Interval
from boundwise.losses import PointLoss, Power, is_squared
from boundwise.rules.power_loss import balance_point

# The slope of the expected loss is a central difference over this many spreads. That needs no
# derivative of the loss, which may have kinks and jumps, and finds the minimum to about 1e-8.
_DIFFERENCE = 1e-4
_FAR_TAIL = 100.0  # log of the distance, in spreads, by which a finite expectation has settled
_STEEP = 1e6

Cost = Callable[[Values, Values], Values]


def minimise(posterior: Distribution, loss: PointLoss, sigma: Values) -> Values:
    """The Bayes estimate under loss((estimate − truth)/sigma)."""
    if isinstance(loss, Power) and loss.p == 1:
        return weighted_median(posterior, loss)
    if is_squared(loss):
        return posterior.mean()
    median, spread = median_and_spread(posterior)
    guess = np.where(spread > 1e-11 * np.abs(median), median + 0 * sigma, np.nan)
    support = posterior.support()
    if isinstance(loss, Power):

        def log_density(y: Values, _: None) -> Values:
            return _log_density_inside(posterior, y)

        best = balance_point(log_density, None, support, guess, spread, loss, compiled=False)
    else:
        noise = rounding_of(loss, spread / sigma)
        best = minimise_cost(
            posterior, lambda d, y: loss((d - y) / sigma), noise, guess, spread, support
        )
    require_existence(best, guess, loss)
    # A posterior that is one point, as far as doubles can tell, is its own estimate.
    return np.where(np.isnan(guess), median + 0 * sigma, best)[()]


def weighted_median(posterior: Distribution, loss: Power) -> Values:
    """The Bayes estimate for p = 1."""
    smaller = min(loss.under, loss.over) / (loss.under + loss.over)
    return posterior._quantile(smaller, 1.0 if loss.under <= loss.over else -1.0)


def median_and_spread(law: Distribution) -> tuple[Values, Values]:
    """A centre and a scale that exist however heavy the tails are."""
    lower, upper = law.interval(0.5)
    return law.median(), 0.75 * (upper - lower)


@np.errstate(all="ignore")
def rounding_of(rho: Callable[[Values], Values], t: Values) -> Values:
    """The relative error to allow a loss near ±t, since forms such as 1 − exp(−t²) cancel there."""
    near, typical = (rho(size) + rho(-size) for size in (t, 1.0))
    is_flat = (near == 0) & (t > 1e-4)
    return np.where(is_flat, 0.0, np.fmin(1e-15 * np.abs(typical / near), 0.1))


def require_existence(estimate: Values, present: Values, loss: PointLoss) -> None:
    """Refuse an estimate that is NaN in a row where `present` is not."""
    absent = np.isnan(estimate) & ~np.isnan(present)
    if np.any(absent):
        row = row_at(int(np.argmax(absent)), absent.shape)
        raise ValueError(
            f"No estimate exists under {loss!r}{'' if row is None else f' in row {row}'}: the "
            "expected loss is infinite, as the loss grows faster than the tails fall."
        )


def _log_density_inside(law: Distribution, y: Values) -> Values:
    """A node that rounds onto a pole at the end of the support carries no mass."""
    log_density = law._log_density(y)
    return np.where(log_density == math.inf, -math.inf, log_density)


@np.errstate(all="ignore")
def minimise_cost(
    law: Distribution,
    cost: Cost,
    rounding: Values,
    guess: Values,
    spread: Values,
    allowed: Interval,
    kink: Callable[[Values], Values] = lambda d: d,
) -> Values:
    """The `allowed` d that minimises E cost(d, Y), or NaN if that is infinite.

    The cost may have a kink where Y is `kink(d)`. `guess` has the shape of the result.
    """
    lower, upper = allowed
    support, unit = law.support(), median_and_spread(law)[1]
    pair = np.multiply.outer([-1.0, 1.0], np.ones_like(guess))
    side = pair[:, None]
    end = np.where(side < 0, support.lower, support.upper)

    def slope(point: Values, _: None) -> tuple[Values, float]:
        step = np.minimum(_DIFFERENCE * spread, np.minimum(point - lower, upper - point))
        d = point + pair * np.maximum(step, 0.01 * _DIFFERENCE * spread)
        start = np.clip(kink(d), *support)
        room = np.abs(end - start)

        def integrand(v: Values, _: Any) -> tuple[Values, Values]:
            """The distance from `start` grows like exp(v), then closes in on a finite end."""
            free = unit * np.expm1(v)
            y = start + side * np.where(room < math.inf, -room * np.expm1(-free / room), free)
            y = np.where(free > room, end - side * room * np.exp(-free / room), y)
            return _log_density_inside(law, y) + v - free / room, cost(d, y)

        noise = rounding + 4e-15 * np.abs(start) / unit
        begin, width = np.where(room > 0, 0.0, np.nan), np.minimum(room / unit, 1.0)
        log_mass, mean = interpret(
            integrate, integrand, None, begin, _FAR_TAIL, width, noise, outputs=2
        )
        parts = np.where(room == 0, 0.0, np.exp(log_mass) * mean)
        log_weight, value = integrand(_FAR_TAIL + 0 * room, None)
        unsettled = (log_weight > -700) & (
            np.exp(log_weight) * np.abs(value) > 1e-10 * np.abs(parts)
        )
        too_high, too_low = np.any(unsettled | ~np.isfinite(parts), axis=1)
        before, after = parts.sum(axis=0)
        value = (after - before) / (np.abs(after) + np.abs(before)) * (spread / (d[1] - d[0]))
        value = np.where(too_high, _STEEP, np.where(too_low, -_STEEP, value))
        return np.where(too_high & too_low, math.nan, value), math.nan

    best = solve(slope, None, guess, 0.1 * spread, lower, upper, 3e-8)
    return np.where(np.abs(slope(best, None)[0]) < _STEEP, best, math.nan)
