"""The simple priors that others are mixed from. One number m picks a member of each family.

A raw estimate `mu` with standard error `s` sees each member. In the families of vectors it is a
length, and so are `ends` and the mean. The kernel `see` gives the log evidence, the posterior mean
and the member's nearest point. The evidence is the density of the estimate, without the normal
factor for its distance from that point.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boundwise._numerics.elementary import log
from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.engine.lanes import Kernel, Lanes, maximum, minimum, where
from boundwise._numerics.special.bessel import log_bessel, mean_cosine
from boundwise._numerics.special.normal import LOG_ROOT_2PI, ROOT_2PI, normal_pdf, normal_tail
from boundwise._truncated import anchored, ball, interval
from boundwise._truncated.interval import Cut

Pair: TypeAlias = tuple[Any, Any]
Seen: TypeAlias = tuple[Lanes, Lanes, Lanes]

SMALLEST_RADIUS = 1e-100
"""In standard errors. It stands in for a single point."""


@inlined
def seen(m: Lanes, mu: Lanes, s: Lanes, nearest: Lanes, parameter: Lanes, see: Kernel) -> Pair:
    """The log evidence without the normal factor for the distance from `nearest`, and the mean."""
    evidence, mean, own = see(m, mu, s, parameter)
    unit = 1.0 / s
    further = ((own - nearest) * unit) * ((0.5 * (own - mu) + 0.5 * (nearest - mu)) * unit)
    return evidence - further, mean


@inlined
def _see_point(m: Lanes, mu: Lanes, s: Lanes, _: Lanes) -> Seen:
    return -log(s) - LOG_ROOT_2PI, m, m


class Point(NamedTuple):
    """The value m itself."""

    unused: Any = 0.0  # every family has one parameter
    see: Kernel = _see_point

    def ends(self, m: Any) -> Pair:
        return m, m

    def reaching(self, v: Any) -> Any:
        """The m whose end is at v."""
        return v


@inlined
def _see_half_line(m: Lanes, mu: Lanes, s: Lanes, sign: Lanes) -> Seen:
    outside = (m - mu) * (sign / s)
    mills, excess, _ = normal_tail(abs(outside))
    height = normal_pdf(outside)
    mass = where(outside > 0.0, mills * (1 / ROOT_2PI), 1.0 - height * mills)
    own = where(outside > 0.0, m, mu)
    return log(mass), own + (sign * s) * where(outside > 0.0, excess, height / mass), own


class HalfLine(NamedTuple):
    """Flat from m upwards if `sign` is 1, and from m downwards if it is −1."""

    sign: Any
    see: Kernel = _see_half_line

    def ends(self, m: Any) -> Pair:
        return np.where(self.sign > 0, m, -math.inf), np.where(self.sign > 0, math.inf, m)

    def reaching(self, v: Any) -> Any:
        return v

    def holding(self, v: Any) -> Pair:
        """The range of m whose members hold v."""
        return HalfLine(-self.sign).ends(v)

    def log_volume(self, m: Any) -> Any:
        return 0.0


@inlined
def _see_segment(m: Lanes, mu: Lanes, s: Lanes, centre: Lanes) -> Seen:
    cut = Cut(mu - centre, s, -m, m, None)
    shape = interval.standardise(cut)
    evidence = log(anchored.mass(shape) / (shape.left + shape.right)) - log(s) - LOG_ROOT_2PI
    own = where(abs(cut.centre) > m, centre + interval.mode(cut), mu)
    return evidence, centre + interval.mean(cut), own


class Segment(NamedTuple):
    """Uniform within m of `centre`."""

    centre: Any
    see: Kernel = _see_segment

    def ends(self, m: Any) -> Pair:
        return self.centre - m, self.centre + m

    def reaching(self, v: Any) -> Any:
        return np.abs(v - self.centre)


@inlined
def _see_ball(m: Lanes, mu: Lanes, s: Lanes, dimension: Lanes) -> Seen:
    radius = maximum(m / s, SMALLEST_RADIUS)
    log_mass, shrinkage = ball.mass_and_shrinkage(radius, mu / s, dimension)
    return log_mass - dimension * log(radius * s), shrinkage * mu, minimum(mu, m)


class Solid(NamedTuple):
    """Uniform on the ball of radius m. Its volume is taken as m^dimension."""

    dimension: Any
    see: Kernel = _see_ball

    def ends(self, m: Any) -> Pair:
        return 0.0, m

    def reaching(self, v: Any) -> Any:
        return v

    def holding(self, v: Any) -> Pair:
        return v, math.inf

    def log_volume(self, m: Any) -> Any:
        return self.dimension * np.log(m)


@inlined
def _see_sphere(m: Lanes, mu: Lanes, s: Lanes, dimension: Lanes) -> Seen:
    t = minimum((m / s) * (mu / s), 1e300)
    return log_bessel(t, dimension) - dimension * log(s), m * (t * mean_cosine(t, dimension)[0]), m


class Sphere(NamedTuple):
    """Uniform on the surface of the ball of radius m, up to a factor that `dimension` fixes."""

    dimension: Any
    see: Kernel = _see_sphere

    def ends(self, m: Any) -> Pair:
        return m, m
