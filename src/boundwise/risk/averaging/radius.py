"""The law of the length of spherical errors, for any generator."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise.noise import Noise
from boundwise.risk.averaging.adaptive import Approx, Table
from boundwise.risk.averaging.line import REACH, over_pieces

_COARSE = np.linspace(-200.0, 200.0, 801)
_FINE = np.linspace(-1.0, 1.0, 4001)


class Radius(NamedTuple):
    """The density of log r, on a grid that crowds about its `peak`, where it is `width` wide."""

    log_r: Any
    log_density: Any
    cumulative: Any
    peak: float
    width: float
    log_total: float
    """log ∫ r^df·f(r²) dr."""


@functools.lru_cache(maxsize=32)
@np.errstate(all="ignore")
def radius_of(noise: Noise, df: float) -> Radius:
    """For `df` + 1 errors."""

    def log_weight(log_r: Any) -> Any:
        values = (df + 1) * log_r + noise.log_generator(np.exp(2 * log_r), df)
        return np.where(np.isnan(values), -np.inf, values)

    grid = _COARSE
    for _ in range(3):
        values = log_weight(grid)
        top, bulk = values.max(), np.flatnonzero(values > values.max() - 0.5)
        peak, step = grid[np.argmax(values)], grid[1] - grid[0]
        width = 0.5 * (grid[bulk[-1]] - grid[bulk[0]] + 2 * step)
        grid = peak + _COARSE * (width / 100)
    t = _FINE * np.arcsinh(200 / width)
    log_r = peak + width * np.sinh(t)
    values = log_weight(log_r)
    masses = np.exp(values - top) * width * np.cosh(t) * (t[1] - t[0])
    total = masses.sum()
    cumulative = (np.cumsum(masses) - 0.5 * masses) / total
    log_total = top + np.log(total)
    return Radius(log_r, values - log_total, cumulative, peak, width, log_total)


def by_df(function: Any, noise: Noise, df: Values) -> Any:
    """`function(radius)` for each row, worked out once for each distinct `df`."""
    distinct, rows = np.unique(np.nan_to_num(df, nan=1.0), return_inverse=True)
    results = np.array([function(radius_of(noise, float(one))) for one in distinct])
    return np.moveaxis(
        results[rows.reshape(np.shape(df))], range(np.ndim(df)), range(-np.ndim(df), 0)
    )


def quantiles(noise: Noise, df: Values, scores: Any) -> Any:
    """The length at each normal score on a first axis, against which `df` broadcasts."""
    from scipy.special import ndtr

    chances = ndtr(scores.ravel())
    log_r = by_df(lambda law: np.interp(chances, law.cumulative, law.log_r), noise, df)
    return np.exp(log_r).reshape(*scores.shape[: scores.ndim - np.ndim(df)], *np.shape(df))


def normal_ray_moments(df: float, furthest: float) -> Callable[[Values], tuple[Values, ...]]:
    """The log mass, mean and standard deviation of r^df·exp(−(r − c)²/2) on r > 0, given c.

    They are tabulated for |c| up to `furthest`, in units in which all are of order one.
    """

    def peak_of(c: Values) -> tuple[Values, Values, Values]:
        """The mode, its distance from c, and the width there."""
        larger = 0.5 * (np.abs(c) + np.hypot(c, 2 * np.sqrt(df)))
        peak = np.where(c > 0, larger, df / larger)
        return peak, df / peak, peak / np.hypot(peak, np.sqrt(df))

    def moment(order: int, u: Values) -> Approx:
        peak, gap, width = peak_of(np.sinh(u))

        def integrand(t: Values) -> Values:
            past = width * t
            log_weight = df * np.log1p(np.maximum(past / peak, -1.0)) - past * (gap + 0.5 * past)
            return t**order * np.exp(log_weight)

        cuts = [np.maximum(-peak / width, -REACH), 12 + 40 / np.sqrt(df), 0.0, 5.0, 12.0]
        return over_pieces(integrand, cuts, u.shape, 1.0)

    edges = np.arcsinh(furthest) * np.array([-1.0, 0.0, 1.0])
    tables = [Table(functools.partial(moment, j), edges, 1.0) for j in range(3)]

    def moments(c: Values) -> tuple[Values, ...]:
        peak, gap, width = peak_of(c)
        mass, first, second = (table(np.arcsinh(c)) for table in tables)
        log_mass = df * np.log(peak) - 0.5 * gap * gap + np.log(mass * width)
        mean = first / mass
        return log_mass, peak + width * mean, width * np.sqrt(second / mass - mean * mean)

    return moments
