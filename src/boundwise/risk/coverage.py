"""The exact coverage and expected length of an interval.

`ends(d)` is the interval when x1 = d and x2 = 0. Its target is θ1, or a future value whose standard
deviation is `sd`.
"""

from collections.abc import Callable, Iterable

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.normal import normal_cdf
from boundwise._numerics.runner import run
from boundwise.distributions.base import Interval
from boundwise.losses import Absolute
from boundwise.noise import Noise
from boundwise.risk.chebyshev import Approx, Function
from boundwise.risk.line import REACH, average_of_kinked, turning_point
from boundwise.risk.polar import Polar, Ray
from boundwise.risk.sampling import Sampling

Ends = Callable[[Values], Interval]
Covered = tuple[Approx, Callable[[], Approx]]
"""The coverage, and how to find the expected length, which a search has no use for."""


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


def with_known_scale(
    ends: Ends, at: Values, sampling: Sampling, sd: Values, monotone: bool
) -> Covered:
    """`monotone` promises that neither end falls as d rises."""
    spread, blur = sampling.spread, np.hypot(sampling.noise, sd)
    reach, sign = REACH * spread, np.where(sampling.slope < 0, -1.0, 1.0)

    def crossings(at: Values) -> Values:
        """The d at which the upper end reaches the target, and that where the lower passes it."""

        def is_past(d: Values) -> Values:
            lower, upper = ends(d)
            reached = sign * sampling.mean_error(upper[:, 0], d[:, 0], at) >= 0
            passed = sign * sampling.mean_error(lower[:, 1], d[:, 1], at) > 0
            return np.stack([reached, passed], axis=1)

        low = np.broadcast_to(at - reach, (2, *sampling.shape_with(at)))
        return turning_point(is_past, low, 2 * reach)

    def chance(at: Values) -> Approx:
        def given(d: Values) -> Values:
            return chance_between((sampling.mean_error(end, d, at) for end in ends(d)), blur)

        abrupt = crossings(at) if np.any(blur < 0.2 * sampling.se) else ()
        return sampling.average(given, at, spread, [*sampling.bounds, *abrupt], floor=1)

    def expected(length: Function) -> Approx:
        length = sampling.tabulated(length, at, reach, sampling.se)
        return sampling.curve(
            lambda at: average_of_kinked(length, at, spread, sampling.shape_with(at)), at
        )

    if np.all(blur > 0):
        covered = sampling.curve(chance, at)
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
