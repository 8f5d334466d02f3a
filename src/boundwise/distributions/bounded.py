"""Laws on a range whose density may be finite, zero or infinite at its ends."""

import math

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.arguments import missing_rows
from boundwise.distributions.base import Interval
from boundwise.distributions.integrated import Integrated
from boundwise.distributions.shortest import shortest_by_newton

TINY = 1e-300
"""The offset from an end that stands for none, where the variable of integration is its log."""


class Bounded(Integrated):
    """The outcome is location + scale·exp(v), unless a subclass says otherwise."""

    def _to_variable(self, t: Values) -> tuple[Values, Values]:
        v = np.log(np.maximum(t, TINY))
        return v, -v

    def _from_variable(self, v: Values) -> Values:
        return np.exp(v)

    def _log_density(self, y: Values) -> Values:
        lower, upper = self.support()
        outside = (y < lower) | (y > upper) | (np.isinf(y) & (lower <= upper))
        y = np.where(outside, np.nan, y)
        result = super()._log_density(y)
        # At such an end the density is a whole or half power of `TINY`, so its limit is plain.
        limit = (np.abs(self._variable_at(y)[0]) > 690) & (np.abs(result) > 200)
        limit = limit & ((y == lower) | (y == upper))
        result = np.where(limit, np.copysign(math.inf, result), result)
        return np.where(outside, -math.inf, result)[()]

    def _log_tail(self, y: Values, sign: float) -> Values:
        lower, upper = self.support()
        none, every = (y <= lower, y >= upper)[:: int(sign)]
        inside = super()._log_tail(np.where(none | every, np.nan, y), sign)
        return np.where(none, -math.inf, np.where(every, 0.0, inside))[()]

    def _quantile(self, probability: Values, sign: float) -> Values:
        ends = self.support()
        first, last = ends[:: int(sign)]
        inside = np.clip(super()._quantile(probability, sign), *ends)
        return np.where(probability == 0, first, np.where(probability == 1, last, inside))[()]

    def _shortest(self, level: Values) -> Interval:
        ends = self.support()
        top, bottom = self._quantile(level, 1.0), self._quantile(level, -1.0)
        from_lower = self._log_density(ends.lower) >= self._log_density(top)
        to_upper = ~from_lower & (self._log_density(ends.upper) >= self._log_density(bottom))
        lower, upper = shortest_by_newton(self, np.where(from_lower | to_upper, np.nan, level))
        return Interval(
            np.where(from_lower, ends.lower, np.where(to_upper, bottom, lower))[()],
            np.where(from_lower, top, np.where(to_upper, ends.upper, upper))[()],
        )

    def _between(self, lower: Values, upper: Values) -> Interval:
        """A support, as one pair of ends for each row."""
        missing = missing_rows(self._parameters)
        return Interval(*(np.where(missing, np.nan, end)[()] for end in (lower, upper)))
