"""Posteriors under any prior, by brute-force integration in long doubles."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from tests.accuracy.long_double import Long, adaptive_rule, log_sum

_ANGLES, _ANGLE_WEIGHTS = special.roots_legendre(128)


def log_ndtr(z):
    """With the square in long doubles."""
    tail = np.log(special.erfcx(np.abs(z).astype(float) / math.sqrt(2)) / 2) - z * z / 2
    return np.where(z < 0, tail, np.log1p(-np.exp(tail)))


def rule(log_f, knots, lower, upper, finest=1e-13, tolerance=1e-13, furthest=1e9):
    """Points and log weights for exp(`log_f`). The first panels shrink towards each knot."""
    knots = np.array([k for k in (*knots, lower, upper) if np.isfinite(k)], Long)
    steps = 8.0 ** np.arange(math.log(finest, 8), math.log(furthest, 8))
    edges = np.add.outer(knots, np.r_[-steps, 0, steps])
    edges = np.unique(np.clip(edges, Long(lower), Long(upper)))
    points, logs = adaptive_rule(log_f, edges, tolerance)
    matters = logs > log_sum(logs) - 90
    return points[matters], logs[matters]


class Measure(NamedTuple):
    """exp(`log`) on [lower, upper]: a density, or a mass at each knot."""

    log: object
    knots: list
    lower: float = -math.inf
    upper: float = math.inf
    atomic: bool = False
    precision: tuple = ()
    """The last arguments of `rule`."""

    def times(self, log_factor, *knots):
        knots = self.knots if self.atomic else [*self.knots, *knots]
        return self._replace(log=lambda v: self.log(v) + log_factor(v), knots=knots)

    def within(self, lower, upper):
        return self._replace(lower=max(lower, self.lower), upper=min(upper, self.upper))

    def seen(self, x, se):
        """Times the likelihood, with a knot at the highest point."""
        found = self.times(lambda v: -(((v - x) / se) ** 2) / 2, x)
        points, logs = found.nodes()
        return found.times(np.zeros_like, points[logs.argmax()])

    def nodes(self):
        if not self.atomic and self.lower < self.upper:
            return rule(self.log, self.knots, self.lower, self.upper, *self.precision)
        points = np.array([k for k in self.knots if self.lower <= k <= self.upper], Long)
        points = points if self.atomic else points[:0]
        return points, self.log(points)

    def log_total(self):
        return log_sum(self.nodes()[1])

    def mean_and_std(self):
        points, logs = self.nodes()
        weights = np.exp(logs - logs.max())
        mean = np.average(points, weights=weights)
        return mean, np.sqrt(np.average((points - mean) ** 2, weights=weights))


class Blurred:
    """shift + slope·V + noise·Z, where V has a `Measure` and Z is standard normal."""

    def __init__(self, measure, shift=0.0, slope=1.0, noise=0.0):
        self.measure, self.shift, self.slope, self.noise = measure, shift, slope, noise
        self.total = measure.log_total()
        mean, std = measure.mean_and_std()
        self.mean, self.std = shift + slope * mean, np.hypot(slope * std, noise)

    def _log_mean(self, log_kernel, y):
        def log_factor(v):
            return log_kernel((y - self.shift - self.slope * v) / self.noise)

        return (
            self.measure.times(log_factor, (y - self.shift) / self.slope).log_total() - self.total
        )

    def logpdf(self, y):
        if not self.noise:
            return self.measure.log(np.array([Long(y) - self.shift]))[0] - self.total
        return self._log_mean(lambda z: -z * z / 2, y) - np.log(self.noise * math.tau**0.5)

    def tail(self, y, sign):
        """P(Y ≤ y) if `sign` is 1, and P(Y > y) if it is −1."""
        if self.noise:
            return np.exp(self._log_mean(lambda z: log_ndtr(sign * z), y))
        v = Long(y) - self.shift
        ends = (-np.inf, v) if sign > 0 else (np.nextafter(v, np.inf), np.inf)
        return np.exp(self.measure.within(*ends).log_total() - self.total)


def turns(t, dimension):
    """Values of 1 − cos over the unit sphere, and the logs of their areas times exp(−t·value)."""
    t = np.asarray(t, float)[:, None]
    if dimension == 1:
        return np.array([0.0, 2.0]), -t * [0.0, 2.0]
    bend = dimension - 2
    peak = 2 * np.arcsin(np.sqrt(bend / (2 * t + bend + np.hypot(2 * t, bend) + 1e-300)))
    reach = 15 / np.sqrt(t + bend + 1e-300)
    start, stop = np.maximum(peak - reach, 0), np.minimum(peak + reach, np.pi)
    angle = start + (stop - start) * (_ANGLES + 1) / 2
    turn, half = 2 * np.sin(angle / 2) ** 2, (dimension - 1) / 2
    area = half * math.log(math.pi) - math.lgamma(half) + np.log((stop - start) * _ANGLE_WEIGHTS)
    return turn, area + bend * np.log(np.sin(angle)) - t * turn


def log_sphere(t, dimension):
    """The log of the sum of those areas. SciPy's Bessel function is quicker, where it has range."""
    t, order = np.asarray(t, float), dimension / 2 - 1
    scaled = special.ive(order, t)
    result = np.log(scaled) - order * np.log(t) + dimension / 2 * math.log(math.tau)
    rest = ~((scaled > 1e-250) & (t > 1e-20) & (t < 1e8))
    result[rest] = log_sum(turns(t[rest], dimension)[1])
    return result


class Vector(NamedTuple):
    """Its density is `profile` along one axis, and falls by exp(−tilt·length·(1 − cos)) off it."""

    profile: Measure
    tilt: float
    dimension: int

    def lengths(self):
        p = self.dimension
        return self.profile.times(lambda r: (p - 1) * np.log(r) + log_sphere(self.tilt * r, p))

    def moments(self):
        """The mean and variance along the axis, and the variance across it."""
        r, logs = self.lengths().nodes()
        turn, areas = turns(self.tilt * r, self.dimension)
        weights = np.exp(logs - logs.max())[:, None] * special.softmax(areas, axis=1)
        weights, r = weights / weights.sum(), r[:, None]
        mean = (weights * r * (1 - turn)).sum()
        across = (weights * r * r * turn * (2 - turn)).sum() / max(self.dimension - 1, 1)
        return mean, (weights * (r - mean - r * turn) ** 2).sum(), across

    def log_marginal(self, w, cos, sin):
        """Of the coordinate at that angle to the axis, before it is normalised."""
        profile, tilt, p = self

        def log_slice(rest):
            r = np.hypot(w, rest)
            along, across = cos * w + sin * rest, cos * rest - sin * w
            turned = np.where(along > 0, across**2 / (r + along), r - along)
            ring = (p - 2) * np.log(rest) + log_sphere(tilt * sin * rest, p - 1) if p > 1 else 0
            return profile.log(r) - tilt * turned + ring

        if p == 1:
            return log_slice(np.zeros(1, Long))[0]
        rests = [np.sqrt(max((Long(k) - w) * (k + w), 0)) for k in (profile.upper, *profile.knots)]
        if profile.atomic:
            return log_slice(np.array(rests[1:]))[0] + np.log(profile.knots[0] / rests[1])
        knots = [*rests, *(k * sin for k in profile.knots)]
        return Measure(log_slice, knots, 0, rests[0], False, profile.precision).log_total()
