"""The base of distributions that have no closed forms."""

from abc import abstractmethod

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.density import Density
from boundwise.distributions.base import Distribution, Interval, blockwise


class Integrated(Distribution):
    """Every method by adaptive quadrature of a unimodal `Density`.

    The outcome is location + scale·t. A subclass whose variable of integration v is not t itself
    overrides `_to_variable` and `_from_variable`.
    """

    @abstractmethod
    def _make_density(self) -> Density: ...

    @abstractmethod
    def _location_and_scale(self) -> tuple[Values, Values]: ...

    def _to_variable(self, t: Values) -> tuple[Values, Values]:
        """v, and log(dv/dt)."""
        return t, 0.0

    def _from_variable(self, v: Values) -> Values:
        return v

    def _tail_index(self) -> Values:
        """The order of the first infinite moment."""
        return np.inf

    @cached_property
    def _density(self) -> Density:
        return self._make_density()

    def _variable_at(self, y: Values) -> tuple[Values, Values]:
        location, scale = self._location_and_scale()
        with np.errstate(all="ignore"):
            v, log_slope = self._to_variable((y - location) / scale)
            return v, log_slope - np.log(scale)

    @blockwise
    def _log_density(self, y: Values) -> Values:
        v, log_slope = self._variable_at(y)
        return self._density.log_density(v) + log_slope

    @blockwise
    def _log_tail(self, y: Values, sign: float) -> Values:
        return self._density.log_tail(self._variable_at(y)[0], sign)

    @blockwise
    def _quantile(self, probability: Values, sign: float) -> Values:
        location, scale = self._location_and_scale()
        with np.errstate(over="ignore"):
            return location + scale * self._from_variable(self._density.quantile(probability, sign))

    def _standard_mean(self) -> Values:
        """E[t], in the rows where it is finite."""
        return self._density.moment(1.0, np.where(self._tail_index() > 1, 0.0, np.nan))

    def _standard_spread(self) -> Values:
        """The standard deviation of t, in the rows where it is finite."""
        about = np.where(self._tail_index() > 2, self._standard_mean(), np.nan)
        return np.sqrt(self._density.moment(2.0, about))

    @blockwise
    def mean(self) -> Values:
        location, scale = self._location_and_scale()
        return location + scale * np.where(self._tail_index() <= 1, np.inf, self._standard_mean())

    @blockwise
    def std(self) -> Values:
        scale = self._location_and_scale()[1]
        return scale * np.where(self._tail_index() <= 2, np.inf, self._standard_spread())

    def support(self) -> Interval:
        return Interval(self._quantile(0.0, 1.0), self._quantile(0.0, -1.0))
