"""The law of d, the raw estimate of the constrained quantity δ, and averages under it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, maximum, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.extremes import extremes
from boundwise._truncated import interval
from boundwise._truncated.interval import Cut
from boundwise.distributions.base import Shape
from boundwise.risk.averaging import lattice
from boundwise.risk.averaging.adaptive import Approx, Function, Table, approx
from boundwise.risk.averaging.line import REACH, average

_TRUTHS_PER_PANEL = 66
_FROM_A_BOUND = [sign * step for step in (0.0, 6.0, 16.0, 100.0, 1e3, 1e5, 1e8) for sign in (-1, 1)]


@jitable
def _log_mass(cut: Cut, spread: Lanes) -> Lanes:
    origin = where(cut.upper - cut.lower < math.inf, cut.lower, 0.0)
    lower = cut.lower - origin
    upper = maximum(cut.upper - origin, lower + 1e-9 * spread)
    return interval.log_mass(Cut(cut.centre - origin, cut.scale, lower, upper, cut.df))


@dataclass(frozen=True)
class Sampling:
    """d is normal about δ with standard deviation `spread`, and the model puts δ in [lower, upper].

    Given d, the error of x is normal about `slope`·(d − δ) with standard deviation `noise`. For
    one sample these are 1 and 0. `rows` is the shape of everything but the truths, and is empty if
    they all share one model.
    """

    se: Values
    spread: Values
    slope: Values
    noise: Values
    lower: Values
    upper: Values
    rows: Shape
    dimension: int = 1

    @classmethod
    def of(cls, se1: Values, se2: Values, corr: Values, *others: Any) -> Self:
        along, across = se1 - corr * se2, se2 * np.sqrt((1 - corr) * (1 + corr))
        spread = np.hypot(along, across)
        return cls(se1, spread, (se1 / spread) * (along / spread), se1 * (across / spread), *others)

    @cached_property
    def anchor(self) -> Values:
        """A finite bound, or 0 if there is none."""
        if not self.rows:
            return self.bounds[0] if self.bounds else 0.0
        other = np.where(np.isinf(self.upper), 0.0, self.upper)
        return np.where(np.isinf(self.lower), other, self.lower)[()]

    @property
    def bounds(self) -> list[Values]:
        """Those at which a rule may have a kink."""
        return [
            end
            for end in (self.lower, self.upper)
            if not isinstance(end, float) or abs(end) != math.inf
        ]

    def shape_with(self, at: Values) -> Shape:
        return np.broadcast_shapes(np.shape(at), self.rows) if self.rows else np.shape(at)

    def mean_error(self, estimate: Values, d: Values, at: Values) -> Values:
        """The mean error, given d, of a rule that gives `estimate` when x1 = d and x2 = 0."""
        if isinstance(self.slope, float) and self.slope == 1:
            return estimate - at
        return (estimate - at) - (1 - self.slope) * (d - at)

    def log_mass(self, centre: Values, scale: Values, df: Values | None = None) -> Values:
        """The log of the constraint's probability. A point counts as a very short interval."""
        return run(_log_mass, Cut(centre, scale, self.lower, self.upper, df), self.spread)

    def average(
        self,
        f: Function,
        centre: Values,
        scale: Values,
        kinks: Sequence[Values] = (),
        reach: Values = REACH,
        floor: Values = 0.0,
        sharp: bool = False,
    ) -> Approx:
        """E f(centre + scale·Z)."""
        return average(f, centre, scale, self.shape_with(centre), kinks, reach, floor, sharp)

    def smooth_average(
        self, f: Function, centre: Values, scale: Values, reach: float = REACH, floor: Values = 0.0
    ) -> Approx | None:
        """A quicker `average` for a smooth `f`, or None where that does not serve."""
        return None if self.rows else lattice.average(f, np.asarray(centre), scale, reach, floor)

    def window(self, low: Values, high: Values, reach: Values) -> tuple[Values, Values]:
        """The values of d that an average of that `reach` meets, for centres in [low, high]."""
        return low - reach, high + reach

    def with_turning(self, error: Values, d: Values, at: Values, variance: Values) -> Values:
        """The error that costs as much as this one does over all directions of a vector d."""
        return error

    def _mesh(self, low: float, high: float) -> Any:
        """Edges that crowd towards the bounds, where rules bend."""
        spread = float(self.spread)
        edges = {bound + step * spread for bound in self.bounds for step in _FROM_A_BOUND}
        low, high = float(low), float(high)
        return np.array([low, *sorted([edge for edge in edges if low < edge < high]), high])

    def tabulated(
        self, f: Function, at: Values, reach: Values, size: Values, origin: Values = 0.0
    ) -> Function:
        """A table of `f` within `reach` of each truth, if they all share one model.

        Its accuracy is relative to the distance of `f` from `origin`, or to a small part of `size`.
        It is built when it is first read.
        """
        if self.rows:
            return f

        def from_origin(d: Values) -> Approx:
            value, error = approx(f(d))
            return Approx(value - origin, error + 1e-15 * (abs(value) + abs(d) * (size / reach)))

        @cache
        def built() -> Function:
            low, high = extremes(at)
            if not low - reach < high + reach:
                return f
            table = Table(from_origin, self._mesh(*self.window(low, high, reach)), 1e-2 * size)
            return table if origin == 0 else lambda d: table(d) + origin

        return lambda d: built()(d)

    def curve(self, f: Function, at: Values) -> Approx:
        """`f(at)`. A risk is smooth, so a long curve of one model is read from a table."""
        if np.size(at) > 2 * _TRUTHS_PER_PANEL and not self.rows:
            low, high = extremes(at)
            if low == high:
                return Approx(*(part + 0.0 * at for part in approx(f(low))))
            if low < high and (edges := self._mesh(low, high)).size * _TRUTHS_PER_PANEL < at.size:
                return Table(f, edges, tolerance=1e-10).with_error(at)
        return approx(f(at))
