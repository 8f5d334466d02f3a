"""Mass and moments of a standard law cut to an interval, measured from its mode.

The mode lies a ≥ 0 from the centre of the uncut law, and the interval reaches `left` below and
`right` above it; if a > 0, one of those is zero. Nothing here subtracts two standardised ends, so
far and narrow intervals keep their accuracy.
"""

import math
from typing import NamedTuple

from boundwise._numerics.elementary import exp
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, Mask, any_of, maximum, minimum, where
from boundwise._numerics.quadrature import gauss_legendre
from boundwise._numerics.special import law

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


class End(NamedTuple):
    """One end of the interval: its distance from the mode, and the tail that it cuts off.

    `lost` is that tail's mass in units of the density at the mode. The rest is as in `law.tail`.
    """

    distance: Lanes
    lost: Lanes
    excess: Lanes
    second: Lanes


@inlined
def tails(cut: Anchored) -> tuple[tuple[Lanes, Lanes, Lanes], End, End]:
    """`law.tail` at the mode, and the nearer and the farther end.

    The mode is at the centre or on the nearer end, so a half-line needs only one tail worked out.
    """
    near, far = minimum(cut.left, cut.right), maximum(cut.left, cut.right)
    reach = minimum(near, 1e300)
    mills, excess, second = law.tail(cut.a + reach, cut.df)
    lost = where(near < math.inf, exp(-law.decay(cut.a, reach, cut.df)) * mills, 0.0)
    near_end = End(near, lost, excess, second)
    far_end = End(far, 0.0 * cut.a, 0.0 * cut.a, 0.0 * cut.a)
    if any_of(far < math.inf):
        past = law.tail(cut.a + far, cut.df)
        lost = where(far < math.inf, exp(-law.decay(cut.a, far, cut.df)) * past[0], 0.0)
        far_end = End(far, lost, past[1], past[2])
    centre, inside = law.tail_at_zero(cut.df), near > 0.0
    mills, excess = where(inside, centre[0], mills), where(inside, centre[1], excess)
    return (mills, excess, where(inside, centre[2], second)), near_end, far_end


@inlined
def mass(cut: Anchored) -> Lanes:
    """The interval's mass in units of the density at the mode."""
    at_mode, near, far = tails(cut)
    total = where(near.distance > 0.0, at_mode[0] - near.lost, 0.0) + (at_mode[0] - far.lost)
    short = is_short(cut.a, cut.left + cut.right, cut.df)
    if any_of(short):
        total = where(short, _short_range(cut)[0], total)
    return total


@jitable
def span(a: Lanes, width: Lanes, df: Lanes | None) -> Lanes:
    """The mass from a ≥ 0 to a + `width`, in units of the density at a."""
    return mass(Anchored(a, 0.0 * a, width, df))


@inlined
def _side(end: End, unit: Lanes, excess: Lanes, second: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Moments 0, 1 and 2 of one side of the mode: those of its tail, less the part cut off."""
    lost, reach, far_excess = end.lost * unit, end.distance * unit, end.excess * unit
    lost_first = where(lost > 0.0, lost * (reach + far_excess), 0.0)
    lost_second = reach * (reach + 2.0 * far_excess) + far_excess * (end.second * unit)
    lost_second = where(lost > 0.0, lost * lost_second, 0.0)
    present = end.distance > 0.0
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
    (length, excess, second), near, far = tails(cut)
    unit = 1.0 / length
    excess, second = excess * unit, second * unit
    behind, ahead = _side(near, unit, excess, second), _side(far, unit, excess, second)
    inverse = 1.0 / (behind[0] + ahead[0])
    mean = (ahead[1] - behind[1]) * inverse
    variance = (ahead[2] + behind[2]) * inverse - mean * mean
    mean = mean * length
    width = cut.left + cut.right
    short = is_short(cut.a, width, cut.df)
    if any_of(short):
        _, fraction, short_variance = _short_range(cut)
        mean = where(short, fraction * width - near.distance, mean)
        length, variance = where(short, width, length), where(short, short_variance, variance)
    return where(cut.left > cut.right, -mean, mean), length, maximum(variance, 0.0)
