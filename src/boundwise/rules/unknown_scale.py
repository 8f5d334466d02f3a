"""Any loss under any spherical noise, when σ is estimated.

Write u for the posterior's standardised error and m for its degrees of freedom. Then σ̂/σ is
R/√(m + u²), where R has density ∝ R^m·f(R²) and is independent of u. So averaging the loss over R,
once for all rows, leaves an ordinary problem in one dimension.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline

from boundwise._checks import Values
from boundwise._numerics.batches import CHUNK
from boundwise._numerics.engine.arguments import shape_of, take_rows
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.engine.runner import interpret
from boundwise._numerics.expectation import Function, log_integral, log_mean
from boundwise._numerics.panels import Layout
from boundwise._numerics.quadrature import find_peak
from boundwise._truncated.selection import Selection
from boundwise.distributions.base import Interval
from boundwise.distributions.skewed import offset_law
from boundwise.losses import PointLoss
from boundwise.noise import Noise
from boundwise.rules.expected_loss import median_and_spread, minimise_cost, rounding_of

_MARKS = (-20.0, -6.0, 0.0, 6.0)
_LOG_SIZES = np.arange(-28.0, 28.0, 0.05)
_SPLINE_ROUGHNESS = 1e-11
_LARGEST_DF = 1e9  # R is then so nearly constant that its density would be lost to rounding


def _averaged(rho: Function, log_weight: Function, error: Callable[..., Values]) -> Function:
    """s ↦ the mean of rho(error(s, y)) over y, as a spline through logs on each side of zero."""
    sizes = np.multiply.outer([-1.0, 1.0], np.exp(_LOG_SIZES))

    peak, step = interpret(
        find_peak, lambda y, _: (log_weight(y), 0.0), None, 0.0, 1.0, -np.inf, np.inf, outputs=2
    )
    noise = rounding_of(rho, np.abs(error(sizes, peak)) + np.abs(error(0.0, peak + step)))
    layout = Layout(-np.inf, np.inf, [peak + step * mark for mark in _MARKS], step)
    log_total = log_integral(log_weight, layout)
    logs, (_, endless) = log_mean(
        lambda y: log_weight(y) - log_total,
        lambda y: rho(error(sizes, y)),
        layout._replace(noise=noise),
    )
    mean = np.exp(logs)
    finite = np.logical_and.accumulate(np.isfinite(mean) & ~endless, axis=1)
    # A loss that is flat at the bottom needs a floor under its log, which moves no minimum.
    floor = 0.0 if np.all(mean[finite] > 0) else 1e-9 * np.median(mean[finite & (mean > 0)])
    sides = [_spline(np.log(side[kept] + floor)) for side, kept in zip(mean, finite, strict=True)]

    def evaluate(s: Values) -> Values:
        logs = np.array(np.log(np.abs(s)))
        for spline, chosen in zip(sides, (s < 0, s >= 0), strict=True):
            logs[chosen] = spline(logs[chosen])
        return np.exp(logs)

    return evaluate


def _spline(values: Values) -> Function:
    """Through the first `_LOG_SIZES`: a power law before them, and infinite after."""
    if len(values) < 6:
        return lambda x: np.full(np.shape(x), np.inf)
    knots = _LOG_SIZES[: len(values)]
    spline = make_interp_spline(knots, values, k=5)
    power = (values[1] - values[0]) / (knots[1] - knots[0])

    def evaluate(x: Values) -> Values:
        inside = np.fmin(np.fmax(x, knots[0]), knots[-1])
        return np.where(x > knots[-1], np.inf, spline(inside) + power * np.fmax(x - inside, -700))

    return evaluate


def _mean_loss(loss: PointLoss, noise: Noise, df: float, m: float, rest: float) -> Function:
    """s ↦ E loss(s·R/√m − rest·N), less its value at the bottom of the bowl."""

    def rho(t: Values) -> Values:
        return loss(t) - loss(0.0)

    def log_radius(y: Values) -> Values:
        return (m + 1) * y + noise.log_generator(m * np.exp(2 * y), df)

    blurred = (
        rho if rest < 1e-12 else _averaged(rho, lambda y: -y * y / 2, lambda s, y: s - rest * y)
    )
    return _averaged(blurred, log_radius, lambda s, y: s * np.exp(y))


def _estimate(mean_loss: Function, law: Selection) -> Values:
    offset = offset_law(law)
    median, spread = median_and_spread(offset)
    exact = law.rest < 1e-12

    def cost(t: Values, w: Values) -> Values:
        return mean_loss((t - law.rho * w) / np.hypot(1, (law.outside + w) / np.sqrt(law.df)))

    noise = law.rest * np.hypot(1, law.outside / np.sqrt(law.df))
    allowed = Interval(np.where(exact, -law.left, -math.inf), np.where(exact, law.right, math.inf))
    spread = np.hypot(law.rho * spread, noise)
    return minimise_cost(offset, cost, _SPLINE_ROUGHNESS, law.rho * median, spread, allowed)


@np.errstate(all="ignore")
def bayes_offset(law: Selection, df: Values, loss: PointLoss, noise: Noise) -> Values:
    """The estimate of t. The loss is tabulated once for each distinct df, prior and `rest`."""
    shape = shape_of((law, df)) or (1,)
    columns = np.minimum(df, _LARGEST_DF), np.minimum(law.df, _LARGEST_DF), law.rest
    keys = np.stack([np.broadcast_to(column, shape) for column in columns], axis=-1)
    result: Any = np.full(shape, np.nan)
    for key in np.unique(keys[~np.isnan(keys).any(axis=-1)], axis=0):
        rows, estimate = (
            np.all(keys == key, axis=-1),
            partial(_estimate, _mean_loss(loss, noise, *key)),
        )
        result[rows] = in_blocks(estimate, take_rows(law, shape, rows), size=CHUNK)
    return result.reshape(shape_of((law, df)))
