"""A standard normal vector whose mean lies `distance` from the centre of a ball.

Its length has the non-central chi law. Lengths are in standard deviations, and `dimension` is a
whole number from 1 up.
"""

import math
from functools import partial

from boundwise._checks import Values
from boundwise._numerics.elementary import exp, hypot, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, floor, maximum, minimum, sqrt, where
from boundwise._numerics.engine.runner import fill_gaps, run
from boundwise._numerics.quadrature import integrate
from boundwise._numerics.special.bessel import log_bessel, mean_cosine

_MOST_TERMS = 500.0
# A ball that reaches this far past the typical length misses under 1e-18, or under any double.
_SURE, _CERTAIN = 9.2, 40.0


@jitable
def log_shell(length: Lanes, distance: Lanes, dimension: Lanes) -> Lanes:
    """The log density of the length, without its term −(length − distance)²/2."""
    power = where(dimension > 1.0, (dimension - 1.0) * log(length), 0.0)
    return power + log_bessel(minimum(length * distance, 1e300), dimension)


@inlined
def _series(radius: Lanes, distance: Lanes, dimension: Lanes, terms: Lanes) -> tuple[Lanes, Lanes]:
    """The mass over radius times the length's density there, and the mean over `distance`.

    Sums Marcum's series of Bessel functions by Miller's backward recurrence. No term is negative.
    """
    t = radius * distance
    unit = 1.0 / (dimension + 2.0 * terms + t)
    growth, coupling = radius * radius * unit, (t * unit) * (t * unit)
    k = 0.0
    while any_of(terms > k):
        k = k + 4.0
    current, previous, total = 0.0, 0.0, 0.0
    while k > 0.0:
        current = where(terms == k, 1.0, current)
        total = growth * (current + total)
        current, previous = (dimension + 2.0 * k) * unit * current + coupling * previous, current
        k = k - 1.0
    first = dimension * unit * current + coupling * previous
    return unit * (current + total) / first, total / (current + total)


@jitable
def _weight(offset: Lanes, ball: tuple[Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    radius, distance, dimension = ball
    length = maximum(radius + offset, 0.0)
    drop = offset * (0.5 * offset + (radius - distance))
    along = length * length * mean_cosine(minimum(length * distance, 1e300), dimension)[0]
    return log_shell(length, distance, dimension) - drop, along


@jitable
def _smaller_side(radius: Lanes, distance: Lanes, dimension: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """By quadrature: how far the surface is past the typical length, then two results for the side
    away from that length: its log mass plus (radius − distance)²/2, and its mean over `distance`.
    """
    past = (radius - distance) - dimension / (distance + hypot(distance, sqrt(dimension)))
    end = where(past > 0.0, math.inf, -radius)
    step = 4.0 / (1.0 + abs(past) + where(past > 0.0, 0.0, (dimension - 1.0) / radius))
    ball = (radius, distance, dimension)
    log_side, along = integrate(_weight, ball, 0.0 * radius, end, step, 4e-15 * dimension)
    return past, log_side, along


@jitable
def mass_and_shrinkage(radius: Lanes, distance: Lanes, dimension: Lanes) -> tuple[Lanes, Lanes]:
    """The log mass plus max(distance − radius, 0)²/2, and the mean in the ball over `distance`.

    Leaving out the square keeps the first result moderate however far away the ball is.
    """
    inside = maximum(radius - distance, 0.0)
    t = minimum(radius * distance, 1e300)
    top = maximum(0.5 * inside * (radius + distance), 0.5 * dimension)
    terms = 4.0 * floor(0.25 * (top - 0.5 * dimension + 8.5 * sqrt(hypot(top, t))) + 4.0)
    whole = inside > _SURE + sqrt(dimension)
    slow = (terms > _MOST_TERMS) & ~whole & (radius > 0.0)
    log_surface = dimension * log(radius) + log_bessel(t, dimension)
    terms = where(whole | (terms > _MOST_TERMS), 4.0, terms)
    ratio, shrinkage = _series(radius, distance, dimension, terms)
    result = log_surface + log(ratio) - 0.5 * inside * inside
    if any_of(slow):
        past, log_side, along = _smaller_side(where(slow, radius, math.nan), distance, dimension)
        gap, outside = radius - distance, maximum(distance - radius, 0.0)
        most = log1p(-exp(log_side - 0.5 * gap * gap)) + 0.5 * outside * outside
        result = where(slow, where(past > 0.0, most, log_side - 0.5 * inside * inside), result)
        lost = exp(log_surface - 0.5 * inside * inside - result) * mean_cosine(t, dimension)[0]
        shrinkage = where(slow, where((past > 0.0) | (lost < 0.01), 1.0 - lost, along), shrinkage)
    return where(whole, 0.0, result), where(whole, 1.0, shrinkage)


@jitable
def log_mass(radius: Lanes, distance: Lanes, dimension: Lanes) -> Lanes:
    """The log of the ball's probability. Near 0 its accuracy is absolute, not relative."""
    outside = maximum(distance - radius, 0.0)
    scaled = mass_and_shrinkage(radius, distance, dimension)[0]
    return minimum(scaled - 0.5 * outside * outside, 0.0)


def mass_outside(radius: Values, distance: Values, dimension: float) -> Values:
    """The probability outside the ball, with relative accuracy however small it is."""
    ball = radius, distance, dimension
    return fill_gaps(run(_outside_by_series, *ball), partial(run, _outside_by_quadrature), *ball)


@jitable
def _outside_by_series(radius: Lanes, distance: Lanes, dimension: Lanes) -> Lanes:
    """NaN where the subtraction would cancel, or the series is long."""
    short = (radius < 8.0) & (distance < 8.0) & (dimension < 30.0)
    chance = 1.0 - exp(log_mass(where(short, radius, math.nan), distance, dimension))
    return where(short & (chance > 0.02), chance, math.nan)


@jitable
def _outside_by_quadrature(radius: Lanes, distance: Lanes, dimension: Lanes) -> Lanes:
    gap = radius - distance
    whole = gap > _CERTAIN + sqrt(dimension)
    past, log_side, _ = _smaller_side(where(whole, math.nan, radius), distance, dimension)
    side = exp(log_side - 0.5 * gap * gap)
    return where(whole, 0.0, where(radius > 0.0, where(past > 0.0, side, 1.0 - side), 1.0))
