"""Mass and moments of a standard law cut to an interval, measured from its mode.

The mode lies a ≥ 0 from the centre of the uncut law, and the interval reaches `left` below and
`right` above it; if a > 0, one of those is zero. Nothing here subtracts two standardised ends, so
far and narrow intervals keep their accuracy.
"""

import math
from typing import NamedTuple

from boundwise._numerics import law
from boundwise._numerics.compiler import inlined, jitable
from boundwise._numerics.elementary import exp
from boundwise._numerics.lanes import Lanes, Mask, any_of, maximum, minimum, where
from boundwise._numerics.quadrature import gauss_legendre

_NODES, _WEIGHTS = gauss_legendre(8)

NARROWEST = 1e-280
"""A single point is treated as an interval this wide."""


class Anchored(NamedTuple):
    a: Lanes
    left: Lanes
    right: Lanes
    df: Lanes | None


@inlined
def anchored(outside: Lanes, left: Lanes, right: Lanes, df: Lanes | None) -> Anchored:
    """From `outside`, the mode less the centre, keeping every part finite or well behaved."""
    point = left + right < NARROWEST
    left = where(point & (outside < 0.0), NARROWEST, left)
    right = where(point & (outside >= 0.0), NARROWEST, right)
    return Anchored(minimum(abs(outside), 1e280), left, right, df)


@inlined
def is_short(a: Lanes, width: Lanes, df: Lanes | None) -> Mask:
    """Whether the density changes so little over `width` that tails would cancel."""
    return width * law.steepness(a, df) < 0.5


@jitable
def short_moments(
    a: Lanes, start: Lanes, width: Lanes, df: Lanes | None
) -> tuple[Lanes, Lanes, Lanes]:
    """Over a short range from a + `start`: the mass, and mean and variance in units of `width`."""
    total, first, second = 0.0, 0.0, 0.0
    for i in range(len(_NODES)):
        weight = _WEIGHTS[i] * exp(-law.decay(a, start + _NODES[i] * width, df))
        offset = _NODES[i] - 0.5
        total, first = total + weight, first + offset * weight
        second = second + (offset * offset) * weight
    shift = first / total
    return total * width, 0.5 + shift, second / total - shift * shift


@inlined
def _short_range(cut: Anchored) -> tuple[Lanes, Lanes, Lanes]:
    """`short_moments` over the whole interval, reflected to run upwards from the mode if a > 0."""
    return short_moments(cut.a, -minimum(cut.left, cut.right), cut.left + cut.right, cut.df)


@inlined
def beyond(a: Lanes, width: Lanes, df: Lanes | None) -> tuple[Lanes, Lanes, Lanes]:
    """The mass past a + `width` in units of the density at a, and the moments of `law.tail`."""
    finite = (width < math.inf) & (width > 0.0)
    if not any_of(finite):
        return 0.0 * a, 0.0 * a, 0.0 * a
    mills, excess, second = law.tail(a + width, df)
    return where(finite, exp(-law.decay(a, width, df)) * mills, 0.0), excess, second


@inlined
def mass(cut: Anchored) -> Lanes:
    """The interval's mass in units of the density at the mode."""
    mills = law.tail(cut.a, cut.df)[0]
    total = where(cut.left > 0.0, mills - beyond(cut.a, cut.left, cut.df)[0], 0.0)
    total = total + where(cut.right > 0.0, mills - beyond(cut.a, cut.right, cut.df)[0], 0.0)
    short = is_short(cut.a, cut.left + cut.right, cut.df)
    if any_of(short):
        total = where(short, _short_range(cut)[0], total)
    return total


@jitable
def span(a: Lanes, width: Lanes, df: Lanes | None) -> Lanes:
    """The mass from a ≥ 0 to a + `width`, in units of the density at a."""
    return mass(Anchored(a, 0.0 * a, width, df))


@inlined
def _side(
    cut: Anchored, width: Lanes, unit: Lanes, excess: Lanes, second: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Moments 0, 1 and 2 of one side of the mode: those of its tail, less the part cut off."""
    lost, far_excess, far_second = beyond(cut.a, width, cut.df)
    lost, reach, far_excess = lost * unit, width * unit, far_excess * unit
    lost_first = where(lost > 0.0, lost * (reach + far_excess), 0.0)
    lost_second = reach * (reach + 2.0 * far_excess) + far_excess * (far_second * unit)
    lost_second = where(lost > 0.0, lost * lost_second, 0.0)
    present = width > 0.0
    return (
        where(present, 1.0 - lost, 0.0),
        where(present, excess - lost_first, 0.0),
        where(present, excess * second - lost_second, 0.0),
    )


@inlined
def moments(cut: Anchored) -> tuple[Lanes, Lanes, Lanes]:
    """The mean's offset from the mode, then a length and the variance in units of its square.

    Under Student's law a moment of order j is sound where df > j on a half-line, and where
    df ≥ j + 1/2 or the interval `is_short` otherwise.
    """
    length, excess, second = law.tail(cut.a, cut.df)
    unit = 1.0 / length
    excess, second = excess * unit, second * unit
    below = _side(cut, cut.left, unit, excess, second)
    above = _side(cut, cut.right, unit, excess, second)
    inverse = 1.0 / (below[0] + above[0])
    mean = (above[1] - below[1]) * inverse
    variance = (above[2] + below[2]) * inverse - mean * mean
    mean = mean * length
    width = cut.left + cut.right
    short = is_short(cut.a, width, cut.df)
    if any_of(short):
        _, fraction, short_variance = _short_range(cut)
        towards_far_end = fraction * width - minimum(cut.left, cut.right)
        mean = where(short, where(cut.left > cut.right, -towards_far_end, towards_far_end), mean)
        length, variance = where(short, width, length), where(short, short_variance, variance)
    return mean, length, maximum(variance, 0.0)
