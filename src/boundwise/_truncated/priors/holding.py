"""The density of a mixture over a bound m: the sum over every m whose set holds the point."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.cumulative import THIN, Cumulative
from boundwise._numerics.panels import Layout
from boundwise._truncated.priors.components import HalfLine, Solid
from boundwise._truncated.priors.weights import Continuous, Given

LADDER = 4.0 ** np.arange(1, 25)  # panels that resolve a power of m


@np.errstate(all="ignore")
def log_density(weights: Given, family: HalfLine | Solid, m: Any) -> Any:
    """At the point that `m` just reaches."""
    shape, flat = weights.shape, np.ravel(m)
    family = type(family)(float(np.max(family[0], initial=-1.0)))  # the same in every row
    if shape.atomic:
        terms = shape(shape.landmarks) - family.log_volume(shape.landmarks)
        index = np.searchsorted(shape.landmarks, m, "right" if _is_rising(family) else "left")
        return np.where(np.isnan(m), math.nan, _running(terms, family)[index])
    result = _cells(shape, family).log_density(flat)
    if (gaps := np.isnan(result) & ~np.isnan(flat)).any():
        # A ball's density has a pole at the centre, and is far smoother in the log of the distance.
        m_and_log = (flat[gaps], None)
        if isinstance(family, Solid):
            m_and_log = (None, np.log(np.maximum(flat[gaps], 1e-300)))
        law = _Holding(Given(shape, *shape.support), family, *m_and_log)
        result[gaps] = panels.log_total(law, 1 + shape.noise / panels.TOLERANCE)
    return result.reshape(np.shape(m))


def _is_rising(family: HalfLine | Solid) -> bool:
    """Whether it is the smaller m that hold a point."""
    return isinstance(family, HalfLine) and family.sign > 0


def _running(terms: Any, family: HalfLine | Solid) -> Any:
    """At each gap between log terms, and at both ends, the total of those that hold it."""
    step = 1 if _is_rising(family) else -1
    return np.logaddexp.accumulate(np.append(-math.inf, terms[::step]))[::step]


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
            marks = [*marks, np.minimum(lower * LADDER, lower + layout.step)]
        return layout._replace(lower=lower, upper=upper, landmarks=marks)


class _Cells:
    """A table in which each range of m has its own scale."""

    def __init__(self, shape: Continuous, family: HalfLine | Solid) -> None:
        (lower, upper), (first, last) = shape.support, shape.landmarks[[0, -1]]
        steps, shares = shape.step * np.arange(-20, 100) / 2, 0.25 ** np.arange(30)
        edges = np.r_[shape.edges, first - steps, last + steps]
        edges = np.r_[edges, lower + shape.step * shares, upper - shape.step * shares]
        if isinstance(family, Solid):
            edges = np.r_[edges, last * np.exp(-min(1.0, 4 / family.dimension) * np.arange(200))]
            edges = edges[edges > 0]
        self._edges = edges = np.unique(
            edges[(edges >= lower) & (edges <= upper) & np.isfinite(edges)]
        )
        everywhere = math.inf if _is_rising(family) else -math.inf

        def between(start: Any, stop: Any) -> _Holding:
            return _Holding(Given(shape, start, stop), family, everywhere, None)

        self._table, self._family = Cumulative(between(edges[:-1], edges[1:])), family
        outer = between(lower, edges[0]) if _is_rising(family) else between(edges[-1], upper)
        self._totals = np.logaddexp(
            _running(self._table.log_total, family), panels.log_total(outer)
        )
        self._support = shape.support

    def log_density(self, m: Any) -> Any:
        """NaN where the table is not accurate enough."""
        m, rising = np.clip(m, *self._support), _is_rising(self._family)
        cell = np.clip(np.searchsorted(self._edges, m) - 1, 0, len(self._edges) - 2)
        whole, below = self._totals[cell + rising], self._table.rough_cdf(cell, m)
        lost = (1 - below if rising else below) * np.exp(self._table.log_total[cell] - whole)
        is_sound = (m >= self._edges[0]) & (m <= self._edges[-1]) & (lost < 1 - THIN)
        return np.where(is_sound, whole + np.log1p(-lost), math.nan)


_cells = lru_cache(maxsize=8, typed=True)(_Cells)
