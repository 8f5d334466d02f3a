"""The density of a mixture over a bound m: the sum over every m whose set holds the point."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.cumulative import THIN, Cumulative
from boundwise._numerics.panels import Layout
from boundwise._truncated.components import HalfLine, Solid
from boundwise._truncated.weights import Continuous, Given

_LADDER = 4.0 ** np.arange(1, 25)  # panels that resolve a power of m


@np.errstate(all="ignore")
def log_density(weights: Given, family: HalfLine | Solid, m: Any) -> Any:
    """At the point that `m` just reaches."""
    if isinstance(family, HalfLine) or not np.size(m):
        return panels.log_total(_Holding(weights, family, m, None))
    dimension = float(np.max(family.dimension))
    if not isinstance(weights.shape, Continuous):
        radii = weights.shape.landmarks
        terms = np.r_[weights.log(radii) - dimension * np.log(radii), -math.inf]
        beyond = np.logaddexp.accumulate(terms[::-1])[::-1]
        return np.where(np.isnan(m), math.nan, beyond[np.searchsorted(radii, m)])
    result = _shells(weights.shape, dimension).log_density(np.ravel(m))
    if (gaps := np.isnan(result) & ~np.isnan(np.ravel(m))).any():
        # The density has a pole at the centre, and is far smoother in the log of the distance.
        log_m = np.log(np.maximum(np.ravel(m)[gaps], 1e-300))
        whole = Given(weights.shape, *weights.shape.support)
        unit = 1 + weights.shape.noise / panels.TOLERANCE
        result[gaps] = panels.log_total(_Holding(whole, Solid(dimension), None, log_m), unit)
    return result.reshape(np.shape(m))


class _Holding(NamedTuple):
    """What each m adds to the prior's density at a point. `m` or `log_m` just reaches the point."""

    weights: Given
    family: HalfLine | Solid
    m: Any
    log_m: Any

    def log(self, m: Any) -> Any:
        return self.weights.log(m) - self.family.log_volume(m)

    def layout(self) -> Layout:
        layout = self.weights.layout()
        lower, upper = self.family.holding(np.exp(self.log_m) if self.m is None else self.m)
        lower, upper = np.maximum(layout.lower, lower), np.minimum(layout.upper, upper)
        marks = layout.landmarks
        if self.m is None:
            marks = [*marks, np.minimum(lower * _LADDER, lower + layout.step)]
        return layout._replace(lower=lower, upper=upper, landmarks=marks)


class _Shells:
    """A table for balls of one dimension. Each range of radii is tabulated on its own scale."""

    def __init__(self, shape: Continuous, dimension: float) -> None:
        lower, upper = shape.support
        last = shape.landmarks[-1]
        inwards = last * np.exp(-min(1.0, 4 / dimension) * np.arange(200))
        ends = upper - (upper - lower) * 0.25 ** np.arange(20)
        outwards = last + shape.step * np.arange(-20, 100) / 2
        edges = np.unique(np.r_[shape.landmarks, inwards, ends, outwards])
        self._edges = edges = edges[(edges >= lower) & (edges > 0) & (edges <= upper)]
        family = Solid(dimension)
        self._table = Cumulative(_Holding(Given(shape, edges[:-1], edges[1:]), family, 0.0, None))
        beyond = panels.log_total(_Holding(Given(shape, edges[-1], upper), family, 0.0, None))
        masses = np.r_[self._table.log_total, beyond]
        self._beyond = np.logaddexp.accumulate(masses[::-1])[::-1]
        self._least = lower

    def log_density(self, m: Any) -> Any:
        """NaN where the table is not accurate enough."""
        m = np.maximum(m, self._least)
        shell = np.clip(np.searchsorted(self._edges, m) - 1, 0, len(self._edges) - 2)
        whole = self._beyond[shell]
        lost = self._table.rough_cdf(shell, m) * np.exp(self._table.log_total[shell] - whole)
        is_sound = (m >= self._edges[0]) & (m <= self._edges[-1]) & (lost < 1 - THIN)
        return np.where(is_sound, whole + np.log1p(-lost), math.nan)


_shells = lru_cache(maxsize=8)(_Shells)
