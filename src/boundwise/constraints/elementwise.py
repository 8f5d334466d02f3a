"""Bounds on a single number, so that every axis of the data is rows."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values, as_floats, common_shape, finite, refuse, within_range
from boundwise.constraints.base import Constraint
from boundwise.constraints.uncertain import Uncertain, is_distribution, largest_size, support_of


class Between(Constraint):
    """The quantity lies in [lower, upper]. An end may be infinite, and the ends may be equal.

    Examples
    --------
    >>> Between(0, 1).project([-0.5, 0.5, 1.5])
    array([0. , 0.5, 1. ])
    """

    _shown: ClassVar[tuple[str, ...]] = ("lower", "upper")
    lower: Values
    upper: Values

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        low = within_range("lower", lower, "below infinity", lambda x: x < math.inf)
        high = within_range("upper", upper, "above minus infinity", lambda x: x > -math.inf)
        common_shape(lower=low, upper=high)
        refuse(low > high, "The constraint is empty: lower must not exceed upper", low, high)
        self._set(lower=low, upper=high)

    def contains(self, x: ArrayLike) -> Any:
        values = as_floats("x", x)
        return (self.lower <= values) & (values <= self.upper)

    def project(self, x: ArrayLike) -> Any:
        return np.clip(as_floats("x", x), self.lower, self.upper)


class AtLeast(Between):
    """The quantity is `lower` or more. An uncertain bound is a frozen SciPy distribution."""

    _shown = ("lower",)

    def __new__(cls, lower: Any = None) -> Any:
        if is_distribution(lower):
            return Uncertain(lower, cls(support_of("lower", lower)[0]))
        return super().__new__(cls)

    def __init__(self, lower: Any) -> None:
        super().__init__(lower, math.inf)


class AtMost(Between):
    """The quantity is `upper` or less. An uncertain bound is a frozen SciPy distribution."""

    _shown = ("upper",)

    def __new__(cls, upper: Any = None) -> Any:
        if is_distribution(upper):
            return Uncertain(upper, cls(support_of("upper", upper)[1]))
        return super().__new__(cls)

    def __init__(self, upper: Any) -> None:
        super().__init__(-math.inf, upper)


class Near(Between):
    """The quantity is within `tolerance` of the value `of`.

    An uncertain tolerance is a frozen SciPy distribution.
    """

    _shown = ("tolerance", "of")
    tolerance: Values
    of: Values

    def __new__(cls, tolerance: Any = None, of: ArrayLike = 0.0) -> Any:
        if is_distribution(tolerance):
            return Uncertain(tolerance, cls(largest_size("tolerance", tolerance), of))
        return super().__new__(cls)

    def __init__(self, tolerance: Any, of: ArrayLike = 0.0) -> None:
        reach = within_range("tolerance", tolerance, "zero or more", lambda x: x >= 0)
        centre = finite("of", of)
        common_shape(tolerance=reach, of=centre)
        super().__init__(centre - reach, centre + reach)
        self._set(tolerance=reach, of=centre)
