"""Evenly spread uniforms, and the smooth density of the weighted points that they become."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from boundwise._truncated import pieces
from boundwise._truncated.scales import Mixture

_SHARP = 0.1  # noise below this many spreads leaves the gaps between points visible
_POINTS_BEYOND_LAST_KNOT = 30
_AT_A_STEP = 0.004  # the probability beyond the last knot there
_POINTS, _POINTS_AT_ONCE = 2**17, 2**15
_BATCHES = 16
_MULTIPLIER = 1267
_REVERSED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")

Smoothed = tuple[Callable[[Any], Any], float]
"""A log density, and the error of its probabilities."""


class Cloud(NamedTuple):
    """Weighted points, each with normal noise of standard deviation `blur` around it.

    `scale` is σ/σ̂ at each point, and `normal` a standard normal draw for each.
    """

    points: Any
    weights: Any
    blur: Any
    scale: Any
    normal: Any


def lattice(start: int, stop: int, shift: Any) -> Any:
    """Korobov's points, one a column, folded so that smooth integrands converge faster.

    They are listed by reversed bits, so that the first 2**n are a whole lattice for every n.
    """
    numbers = np.arange(start, stop, dtype=np.uint32).byteswap()
    steps = np.full(len(shift), _MULTIPLIER, np.uint32).cumprod(dtype=np.uint32)
    places = np.multiply.outer(steps, _REVERSED_BYTES[numbers.view(np.uint8)].view(np.uint32))
    places += (shift[:, None] * 2**32).astype(np.uint32)
    points = places.view(np.int32) * 2.0**-31
    points += 2.0**-32
    return np.abs(points, out=points)


def lattice_blocks(size: int) -> Iterator[Any]:
    """Enough points for a smooth density, a few at a time."""
    shift = np.random.default_rng(0).random(size)
    for start in range(0, _POINTS, _POINTS_AT_ONCE):
        yield lattice(start, start + _POINTS_AT_ONCE, shift)


def _standard_error(cloud: Cloud, sd: float, at: Any) -> float:
    """The largest one of the probabilities below `at`, from consecutive batches of the points."""
    values = cloud.points + np.hypot(cloud.blur, sd * cloud.scale) * cloud.normal
    below, starts = values <= at[:, None], np.arange(_BATCHES) * len(values) // _BATCHES
    misses = cloud.weights * (below - (below @ cloud.weights)[:, None])
    return float(np.add.reduceat(misses, starts, axis=1).std(axis=1, ddof=1).max() * _BATCHES**0.5)


def log_kernel(cloud: Cloud, sd: float, power: float, ends: Any, heavy: bool) -> Smoothed:
    """The log density of the points plus noise of sd·√power·σ/σ̂, tilted as that power asks.

    The points must be centred, with a spread of about 1 at most.
    """
    error = _standard_error(cloud, sd, np.array([-1.0, 0.0, 1.0]))
    weights = cloud.weights * cloud.scale ** (1 - 1 / power)
    keep = weights > 1e-100 * weights.max()
    points, weights = cloud.points[keep], weights[keep] / weights.sum()
    noise = np.hypot(cloud.blur, sd * math.sqrt(power) * cloud.scale)[keep]
    spread, typical = (
        centre_and_spread(points, weights)[1],
        np.exp(weights @ np.log(noise + 1e-300)),
    )
    if typical < _SHARP * spread:
        return _smoothed(points + noise * cloud.normal[keep], weights, ends, spread, heavy, error)
    atoms = pieces.from_points(points, weights, noise, max(spread, 1e-6 * typical), typical)
    return (lambda y: atoms.log_density(np.zeros(len(y), np.int64), y)), error


def quantile_function(points: Any, weights: Any) -> Callable[[Any], Any]:
    ranks = np.argsort(points)
    totals, ordered = np.cumsum(weights[ranks]), points[ranks]
    levels = (totals - 0.5 * weights[ranks]) / totals[-1]
    return lambda level: np.interp(level, levels, ordered)


def centre_and_spread(points: Any, weights: Any) -> tuple[float, float]:
    """Roughly, from the first of the draws."""
    low, middle, high = quantile_function(points[:8192], weights[:8192])([0.16, 0.5, 0.84])
    return middle, 0.5 * (high - low)


def _smoothed(
    points: Any, weights: Any, ends: Any, spread: float, heavy: bool, error: float
) -> Smoothed:
    """A spline through the log odds of some quantiles, in a chart that straightens both tails."""
    from scipy.interpolate import CubicHermiteSpline, CubicSpline, PchipInterpolator

    @np.errstate(all="ignore")
    def chart(y: Any) -> tuple[Any, Any]:
        z = y / spread
        v, slope = (np.arcsinh(z), 1 / np.hypot(1, z)) if heavy else (z, 1.0)
        for sign, end in zip((1, -1), ends, strict=True):
            room = np.maximum(sign * (y - end) / spread, 1e-300)
            v, slope = v - sign * np.log1p(1 / room), slope + 1 / (room * (1 + room))
        return v, slope

    furthest = math.log(max(1 / (weights @ weights) / _POINTS_BEYOND_LAST_KNOT, 50.0))
    # Where the density meets a bound level, knots any nearer to it would add only noise.
    quantile = quantile_function(points, weights)
    near = quantile(np.abs([[0], [1]] - _AT_A_STEP * np.array([1, 5])))
    rooms = np.abs(near - ends[:, None])
    is_step = (4 * rooms[:, 0] < rooms[:, 1]) & (rooms[:, 1] < 0.1 * spread)
    reach = np.arcsinh(np.where(is_step, min(-math.log(_AT_A_STEP), furthest), furthest) / 2)
    for fineness in 1, 2, 4:  # more knots follow a sharp bend, but also the noise
        odds = 2 * np.sinh(
            np.linspace(-reach[0], reach[1], fineness * (18 - 3 * is_step.sum()) + 1)
        )
        values = quantile(1 / (1 + np.exp(-odds)))
        knots, distinct = np.unique(chart(values)[0], return_index=True)
        odds = odds[distinct]
        slopes = np.diff(odds)[[0, -1]] / np.diff(knots)[[0, -1]]
        # Next to a face, the distribution function is a whole power of the distance.
        at_face = np.abs(values[[0, -1]] - ends) < 0.1 * spread
        slopes = np.where(at_face, np.maximum(np.round(slopes), 1), slopes)
        conditions = [(1, s) if face else (2, 0.0) for s, face in zip(slopes, at_face, strict=True)]
        spline = CubicSpline(knots, odds, bc_type=conditions)
        if len(spline.derivative().roots(extrapolate=False)):
            inner = PchipInterpolator(knots, odds)(knots[1:-1], 1)
            spline = CubicHermiteSpline(knots, odds, np.r_[slopes[0], inner, slopes[1]])
        levels = 1 / (1 + np.exp(-0.5 * (odds[1:] + odds[:-1])))
        misfit = np.abs(1 / (1 + np.exp(-spline(chart(quantile(levels))[0]))) - levels).max()
        if misfit <= max(2 * error, 3e-4):
            break

    @np.errstate(all="ignore")
    def log_density(y: Any) -> Any:
        v, stretch = chart(y)
        inside = np.clip(v, knots[0], knots[-1])
        slope = np.maximum(spline(inside, 1), 1e-3 * slopes.min())
        size = np.abs(spline(inside) + slope * (v - inside))
        return np.log(slope * stretch) - size - 2 * np.log1p(np.exp(-size))

    return log_density, max(error, 0.5 * misfit)


def node_shares(mixture: Mixture, tail_index: float) -> Any:
    """How to share one row's points among its nodes, so that rare large scales are not missed."""
    sigma = mixture.root[mixture.share.argmax()] / mixture.root
    shares = mixture.share * (1 + sigma ** (math.ceil(min(tail_index, 3)) - 1))
    return shares / shares.sum()
