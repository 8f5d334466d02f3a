"""The simple priors that others are mixed from. One number m picks a member of each family.

A raw estimate `mu` with standard error `s` sees each member. In the families of vectors it is a
length, and so are `ends` and the mean. `seen` gives the posterior mean, after the log evidence: the
log density of the estimate, plus half its squared standardised distance from the member's `ends`.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boundwise._numerics.bessel import log_bessel, mean_cosine
from boundwise._numerics.compiler import jitable
from boundwise._numerics.elementary import log
from boundwise._numerics.lanes import Lanes, maximum, minimum, where
from boundwise._numerics.normal import LOG_ROOT_2PI
from boundwise._numerics.runner import run
from boundwise._truncated import anchored, ball, interval
from boundwise._truncated.interval import Cut

Pair: TypeAlias = tuple[Any, Any]

SMALLEST_RADIUS = 1e-100
"""In standard errors. It stands in for a single point."""


class Point(NamedTuple):
    """The value m itself."""

    def ends(self, m: Any) -> Pair:
        return m, m

    def reaching(self, v: Any) -> Any:
        """The m whose end is at v."""
        return v

    def seen(self, m: Any, mu: Any, s: Any) -> Pair:
        return -np.log(s) - LOG_ROOT_2PI, m


@jitable
def _see_interval(cut: Cut) -> tuple[Lanes, Lanes]:
    shape = interval.standardise(cut)
    width = shape.left + shape.right
    volume = where(width < math.inf, width * cut.scale, 1.0)
    return log(anchored.mass(shape) / volume) - LOG_ROOT_2PI, interval.mean(cut)


class HalfLine(NamedTuple):
    """Flat from m upwards if `sign` is 1, and from m downwards if it is −1."""

    sign: Any

    def ends(self, m: Any) -> Pair:
        return np.where(self.sign > 0, m, -math.inf), np.where(self.sign > 0, math.inf, m)

    def reaching(self, v: Any) -> Any:
        return v

    def holding(self, v: Any) -> Pair:
        """The range of m whose members hold v."""
        return HalfLine(-self.sign).ends(v)

    def log_volume(self, m: Any) -> Any:
        return 0.0

    def seen(self, m: Any, mu: Any, s: Any) -> Pair:
        return tuple(run(_see_interval, Cut(mu, s, *self.ends(m), None), outputs=2))


class Segment(NamedTuple):
    """Uniform within m of `centre`."""

    centre: Any

    def ends(self, m: Any) -> Pair:
        return self.centre - m, self.centre + m

    def reaching(self, v: Any) -> Any:
        return np.abs(v - self.centre)

    def seen(self, m: Any, mu: Any, s: Any) -> Pair:
        evidence, mean = run(_see_interval, Cut(mu - self.centre, s, -m, m, None), outputs=2)
        return evidence, self.centre + mean


@jitable
def _see_ball(m: Lanes, mu: Lanes, s: Lanes, dimension: Lanes) -> tuple[Lanes, Lanes]:
    radius = maximum(m / s, SMALLEST_RADIUS)
    log_mass, shrinkage = ball.mass_and_shrinkage(radius, mu / s, dimension)
    return log_mass - dimension * log(radius * s), shrinkage * mu


class Solid(NamedTuple):
    """Uniform on the ball of radius m. Its volume is taken as m^dimension."""

    dimension: Any

    def ends(self, m: Any) -> Pair:
        return 0.0, m

    def reaching(self, v: Any) -> Any:
        return v

    def holding(self, v: Any) -> Pair:
        return v, math.inf

    def log_volume(self, m: Any) -> Any:
        return self.dimension * np.log(m)

    def seen(self, m: Any, mu: Any, s: Any) -> Pair:
        return tuple(run(_see_ball, m, mu, s, self.dimension, outputs=2))


@jitable
def _see_sphere(m: Lanes, mu: Lanes, s: Lanes, dimension: Lanes) -> tuple[Lanes, Lanes]:
    t = minimum((m / s) * (mu / s), 1e300)
    return log_bessel(t, dimension) - dimension * log(s), m * (t * mean_cosine(t, dimension)[0])


class Sphere(NamedTuple):
    """Uniform on the surface of the ball of radius m, up to a factor that `dimension` fixes."""

    dimension: Any

    def ends(self, m: Any) -> Pair:
        return m, m

    def seen(self, m: Any, mu: Any, s: Any) -> Pair:
        return tuple(run(_see_sphere, m, mu, s, self.dimension, outputs=2))
