"""The law of the length of spherical errors, for any generator."""

import functools
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise.noise import Noise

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
