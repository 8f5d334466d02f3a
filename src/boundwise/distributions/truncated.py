"""Normal and Student laws, cut to an interval or whole."""

import math

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values, common_shape, degrees_of_freedom, finite, positive
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes
from boundwise._numerics.engine.runner import fill_gaps, run
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._truncated import heavy_moments, interval
from boundwise._truncated.interval import Cut
from boundwise.constraints.elementwise import Between
from boundwise.distributions.base import Distribution, Interval


@jitable
def _ends(cut: Cut) -> tuple[Lanes, Lanes]:
    return cut.lower, cut.upper


class Truncated(Distribution):
    """What the four families below share."""

    _parameters: Cut

    def _check(
        self, loc: ArrayLike, scale: ArrayLike, within: Between, df: ArrayLike | None
    ) -> None:
        degrees = None if df is None else np.minimum(degrees_of_freedom("df", df), LARGEST_DF)
        cut = Cut(finite("loc", loc), positive("scale", scale), within.lower, within.upper, degrees)
        common_shape(**cut._asdict())
        self._set(_parameters=cut)

    def _log_density(self, y: Values) -> Values:
        return run(interval.log_density, y, self._parameters)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return run(interval.log_tail, y, sign, self._parameters)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return run(interval.quantile, probability, sign, self._parameters)

    def _shortest(self, level: Values) -> Interval:
        return Interval(*run(interval.shortest, level, self._parameters, outputs=2))

    def mean(self) -> Values:
        cut = self._parameters
        mean = run(interval.mean, cut)
        return mean if cut.df is None else fill_gaps(mean, heavy_moments.mean, cut)

    def std(self) -> Values:
        cut = self._parameters
        spread = run(interval.standard_deviation, cut)
        return (
            spread if cut.df is None else fill_gaps(spread, heavy_moments.standard_deviation, cut)
        )

    def support(self) -> Interval:
        return Interval(*run(_ends, self._parameters, outputs=2))


class TruncatedNormal(Truncated):
    """The normal law with mean `loc` and standard deviation `scale`, cut to [lower, upper].

    Unlike in `scipy.stats.truncnorm`, the bounds are in the units of the data.

    Examples
    --------
    >>> print(f"{TruncatedNormal(loc=-1e6, scale=1, lower=0).std():.6e}")
    1.000000e-06
    """

    def __init__(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
    ) -> None:
        self._check(loc, scale, Between(lower, upper), None)


class TruncatedStudent(Truncated):
    """The law of loc + scale·t on `df` degrees of freedom, cut to [lower, upper]."""

    def __init__(
        self,
        df: ArrayLike,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
    ) -> None:
        self._check(loc, scale, Between(lower, upper), df)


class Normal(TruncatedNormal):
    """The normal law with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        super().__init__(loc, scale)


class Student(TruncatedStudent):
    """The law of loc + scale·t on `df` degrees of freedom."""

    def __init__(self, df: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        super().__init__(df, loc, scale)


def truncated(cut: Cut) -> Truncated:
    """The distribution of a `Cut` that is known to be valid."""
    return (TruncatedNormal if cut.df is None else TruncatedStudent)._unchecked(cut)


def normal_about(centre: Values, sd: Values) -> Distribution:
    """`Normal`, for arguments that are known to be valid."""
    return Normal._unchecked(Cut(centre, sd, -math.inf, math.inf, None))


def student_about(centre: Values, scale: Values, df: Values) -> Distribution:
    """`Student`, for arguments that are known to be valid."""
    return Student._unchecked(Cut(centre, scale, -math.inf, math.inf, df))
