"""Minimise any loss under any scalar distribution, with no help from closed forms."""

import math
from collections.abc import Callable

import numpy as np

from boundwise._checks import Values, row_at
from boundwise._errors import InvalidRowError
from boundwise._numerics.batches import CHUNK
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.expectation import Function, log_mean
from boundwise._numerics.panels import Layout
from boundwise._numerics.roots import solve
from boundwise.distributions.base import Distribution, Interval
from boundwise.losses import PointLoss, Power, is_squared
from boundwise.rules import power_loss

# The slope of the expected loss is a central difference over this many spreads. That needs no
# derivative of the loss, which may have kinks and jumps, and finds the minimum to about 1e-8.
_DIFFERENCE = 1e-4
_MARKS = (-4.5, -2.0, 0.0, 2.0, 4.5)


def minimise(posterior: Distribution, loss: PointLoss, sigma: Values) -> Values:
    """The Bayes estimate under loss((estimate − truth)/sigma)."""
    if isinstance(loss, Power) and loss.p == 1:
        return power_loss.weighted_median(posterior, loss)
    if is_squared(loss):
        return posterior.mean()
    best = search(posterior, loss, sigma)
    if np.isnan(best).any():
        require_existence(best, posterior.median() + 0 * sigma, loss)
    return best


@np.errstate(all="ignore")
def search(posterior: Distribution, loss: PointLoss, sigma: Values) -> Values:
    """As `minimise`, but always by quadrature, and NaN where the expected loss is infinite."""
    shape = np.broadcast_shapes(posterior.shape, np.shape(sigma))
    if math.prod(shape) <= CHUNK:
        return _search(posterior, loss, sigma)[()]

    def some(index: Values, unit: Values) -> Values:
        return _search(posterior._take(shape, index), loss, unit)

    return in_blocks(some, np.indices(shape, sparse=True), sigma, size=CHUNK)


def _search(law: Distribution, loss: PointLoss, sigma: Values) -> Values:
    median, spread = median_and_spread(law)
    guess = np.where(spread > 1e-11 * np.abs(median), median + 0 * sigma, np.nan)
    if isinstance(loss, Power):
        best = power_loss.of_distribution(law, loss, guess, spread)
    else:

        def cost(d: Values, y: Values) -> Values:
            return loss((d - y) / sigma) - loss(0.0)

        best = minimise_cost(
            law, cost, rounding_of(loss, spread / sigma), guess, spread, law.support()
        )
    # A posterior that is one point, as far as doubles can tell, is its own estimate.
    return np.where(np.isnan(guess), median + 0 * sigma, best)


def median_and_spread(law: Distribution) -> tuple[Values, Values]:
    """A centre and a scale that exist however heavy the tails are."""
    lower, upper = law.interval(0.5)
    return law.median(), 0.75 * (upper - lower)


@np.errstate(all="ignore")
def rounding_of(rho: Function, t: Values) -> Values:
    """The relative error to allow a loss near ±t, since forms such as 1 − exp(−t²) cancel there."""
    near, typical = (rho(size) + rho(-size) for size in (t, 1.0))
    is_flat = (near == 0) & (t > 1e-4)
    return np.where(is_flat, 0.0, np.fmin(1e-15 * np.abs(typical / near), 0.1))


def require_existence(estimate: Values, present: Values, loss: PointLoss) -> None:
    """Refuse an estimate that is NaN in a row where `present` is not."""
    absent = np.isnan(estimate) & ~np.isnan(present)
    if np.any(absent):
        row = row_at(int(np.argmax(absent)), absent.shape)
        rule = f"No estimate exists under {loss!r} unless the expected loss is finite"
        advice = "The loss grows faster than the tails fall."
        raise InvalidRowError(rule, "an infinite one", row, advice)


def minimise_cost(
    law: Distribution,
    cost: Callable[[Values, Values], Values],
    rounding: Values,
    guess: Values,
    spread: Values,
    allowed: Interval,
) -> Values:
    """The `allowed` d that minimises E cost(d, Y), or NaN if that is infinite.

    The cost is not negative, and may have a kink where Y is d. `guess` has the shape of the result.
    """
    median, unit = median_and_spread(law)
    ends = [np.arcsinh((end - median) / unit) for end in law.support()]
    noise = rounding + 4e-15 * np.abs(median) / unit

    def log_costs(d: Values) -> Values:
        marks = [np.arcsinh((d - median) / unit), *(mark + 0 * d for mark in _MARKS)]
        logs, endless = log_mean(
            lambda v: law._log_density(median + unit * np.sinh(v)) + np.log(np.cosh(v)),
            lambda v: cost(d, median + unit * np.sinh(v)),
            Layout(ends[0], ends[1], marks, 1.5, noise),
        )
        # A cost that the lower tail makes infinite calls for a lower d, and the other way round.
        return np.where(endless.any(axis=1)[::-1], math.inf, logs)

    best = downhill(log_costs, guess, spread, allowed)
    beside = np.stack([best - _DIFFERENCE * spread, best + _DIFFERENCE * spread])
    return np.where(np.all(log_costs(beside) < math.inf, axis=0), best, math.nan)


def downhill(
    log_costs: Function, guess: Values, spread: Values, allowed: Interval, atoms: Values = None
) -> Values:
    """The nearby minimum of an expected cost. `log_costs` takes two decisions on a first axis.

    The cost may have kinks at `atoms`, which run along a last axis.
    """
    costs: list[Values] = []

    def slope(point: Values, _: None) -> tuple[Values, float]:
        room = np.maximum(np.minimum(point - allowed.lower, allowed.upper - point), 1e-6 * spread)
        if atoms is not None:
            gap = np.abs(atoms - point[..., None]).min(axis=-1)
            room = np.where(gap > 0, gap, room)
        step = np.minimum(_DIFFERENCE * spread, room) + 1e-15 * np.abs(point)
        d = np.stack([point - step, point + step])
        before, after = log_costs(d)
        value = np.where(np.maximum(before, after) == -math.inf, 0.0, np.tanh((after - before) / 2))
        value = value * spread / (d[1] - d[0])
        # A bounded loss is level far from its minimum too, but higher there than at the guess.
        costs.append(np.maximum(before, after))
        is_level = (np.abs(value) < 1e-3) & (np.minimum(before, after) > costs[0] + 0.01)
        return np.where(is_level, np.sign(point - guess), value), math.nan

    return solve(slope, None, guess, 0.2 * spread, *allowed, 3e-8)
