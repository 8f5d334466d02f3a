"""The exact coverage and expected length of an interval.

`ends(d)` is the interval when x1 = d and x2 = 0. Its target is θ1, or a future value whose standard
deviation is `sd`.
"""

from collections.abc import Callable, Iterable

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special.normal import normal_cdf
from boundwise.distributions.base import Interval
from boundwise.losses import Absolute
from boundwise.noise import Noise
from boundwise.risk.averaging.adaptive import Approx, Function
from boundwise.risk.averaging.line import REACH, average_of_kinked
from boundwise.risk.averaging.polar import Polar, Ray
from boundwise.risk.averaging.sampling import Sampling
from boundwise.risk.turning_point import turning_point

Ends = Callable[[Values], Interval]
Covered = tuple[Approx, Callable[[], Approx]]
"""The coverage, and how to find the expected length, which a search has no use for."""

_LEAST_BLUR = 0.01  # in standard errors: below it, the error of a table of the ends would show


def chance_between(ends: Iterable[Values], blur: Values) -> Values:
    """Of normal noise with standard deviation `blur`, which may be 0."""
    below, above = ends
    held = (below <= 0) & (above >= 0)
    if not np.any(blur > 0):
        return held + 0.0 * blur
    smooth = run(normal_cdf, above / blur) - run(normal_cdf, below / blur)
    return np.where(blur == 0, held, smooth)


def _length(ends: Ends, sampling: Sampling, expected: Callable[[Function], Approx]) -> Approx:
    """An interval with an infinite end has it for all data."""
    lower, upper = ends(sampling.anchor)
    is_open = np.isinf(upper - lower)
    if np.all(is_open):
        return Approx(np.inf)
    value, error = expected(lambda d: np.where(is_open, 0.0, -np.subtract(*ends(d))))
    return Approx(np.where(is_open, np.inf, value), error)


def _tabulated(ends: Ends, at: Values, reach: Values, sampling: Sampling) -> Ends:
    """Each end is a table of its distance from d, unless it is infinite."""

    def table(index: int, end: Values) -> Function:
        if not np.isfinite(end):
            return lambda d: end + 0 * d
        offset = sampling.tabulated(lambda d: ends(d)[index] - d, at, reach, sampling.se)
        return lambda d: d + offset(d)

    lower, upper = (table(*item) for item in enumerate(ends(sampling.anchor)))
    return lambda d: Interval(lower(d), upper(d))


def _holding(rates: list[Values], offset: Values) -> tuple[Values, Values]:
    """The range of w > 0 in which w·rates[0] ≤ offset ≤ w·rates[1]."""
    first: Values = 0.0
    last: Values = np.inf
    for rate, limit in (rates[0], offset), (-rates[1], -offset):
        first = np.maximum(first, np.where(rate < 0, limit / rate, 0.0))
        otherwise = np.where((rate == 0) & (limit < 0), 0.0, np.inf)
        last = np.minimum(last, np.where(rate > 0, limit / rate, otherwise))
    return first, last


def with_known_scale(
    ends: Ends, at: Values, sampling: Sampling, sd: Values, monotone: bool
) -> Covered:
    """`monotone` promises that neither end falls as d rises."""
    spread, blur = sampling.spread, np.hypot(sampling.noise, sd)
    reach, sign = REACH * spread, np.where(sampling.slope < 0, -1.0, 1.0)
    table_error = 0.0
    if not sampling.rows and blur > _LEAST_BLUR * sampling.se:
        ends, table_error = _tabulated(ends, at, reach, sampling), 1e-11 * sampling.se / blur

    def crossings(at: Values) -> Values:
        """The d at which the upper end reaches the target, and that where the lower passes it."""
        low = np.broadcast_to(at - reach, sampling.shape_with(at))

        def passing(end: int, level: Values) -> Values:
            def moved(d: Values) -> Values:
                return sign * sampling.mean_error(ends(d)[end], d, 0.0)

            return turning_point(moved, level, low, 2 * reach, monotone and not sampling.rows)

        level = abs(sampling.slope) * at
        return np.stack([passing(1, np.nextafter(level, -np.inf)), passing(0, level)])

    def chance(at: Values) -> Approx:
        def given(d: Values) -> Values:
            return chance_between((sampling.mean_error(end, d, at) for end in ends(d)), blur)

        abrupt = crossings(at) if np.any(blur < 0.2 * sampling.se) else ()
        return sampling.average(given, at, spread, [*sampling.bounds, *abrupt], floor=1)

    def expected(length: Function) -> Approx:
        def mean(at: Values) -> Approx:
            shape = sampling.shape_with(at)
            return average_of_kinked(length, at, spread, shape, is_shared=not sampling.rows)

        return sampling.curve(mean, at)

    if np.all(blur > 0):
        value, error = sampling.curve(chance, at)
        covered = Approx(value, error + table_error)
    elif monotone and np.all(blur == 0):
        first, last = run(normal_cdf, (crossings(at) - at) / spread)
        covered = Approx(last - first, 1e-11 + 1e-15 * np.abs(at) / spread)
    else:
        covered = chance(at)
    return covered, lambda: _length(ends, sampling, expected)


def with_estimated_scale(
    ends: Ends, at: Values, sampling: Sampling, sd: Values, df: Values, noise: Noise
) -> Covered:
    """For an interval that scales about the bound."""
    anchor, blur = sampling.anchor, np.hypot(sampling.noise, sd)

    def chance(at: Values) -> Approx:
        offset = sampling.slope * (at - anchor)

        def along(d: Values) -> Ray:
            rates = [sampling.mean_error(end, d, anchor) for end in ends(d)]
            if not np.any(blur > 0):
                return Ray(lambda w: 1 + 0 * blur, support=_holding(rates, offset))
            kinks = [offset / rate for rate in rates]
            return Ray(lambda w: chance_between((w * r - offset for r in rates), blur), kinks)

        return Polar(sampling, df, noise).average(along, at)

    def expected(length: Function) -> Approx:
        def along(d: Values) -> Ray:
            rate = length(d) / sampling.se
            return Ray(lambda w: w * rate)

        polar = Polar(sampling, df, noise, Absolute())
        value, error = sampling.curve(lambda at: polar.average(along, at, is_quadratic=True), at)
        return Approx(value * sampling.se, error * sampling.se)

    return sampling.curve(chance, at), lambda: _length(ends, sampling, expected)
