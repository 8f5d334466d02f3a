"""The half-width about the restricted MLE of θ1 that keeps a level over a whole interval.

In units of se1 the MLE's error is rest·N + rho·clip(Z, −below, above), where N and Z are standard
normal and the truth lies `below` and `above` standard errors of d from the ends.
"""

import math

from boundwise._numerics.elementary import log
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, maximum, minimum, where
from boundwise._numerics.roots import solve
from boundwise._numerics.special import law
from boundwise._numerics.special.bivariate import orthant
from boundwise._numerics.special.normal import normal_cdf, normal_pdf

_OUT_OF_REACH = 40.0
_SCAN = 16
_BISECTIONS = 12


@jitable
def _clipping_effect(c: Lanes, room: Lanes, rho: Lanes, rest: Lanes) -> Lanes:
    """What clipping Z above at `room` adds to the chance of an error over c."""
    room = minimum(room, _OUT_OF_REACH)
    clipped = normal_cdf(-room) * normal_cdf((rho * room - c) / rest)
    return clipped - orthant(-room, -c, rho, rest)[0]


@jitable
def chance_above(c: Lanes, below: Lanes, above: Lanes, rho: Lanes, rest: Lanes) -> Lanes:
    """The chance that the MLE's error exceeds c."""
    effects = _clipping_effect(c, above, rho, rest) + _clipping_effect(c, below, -rho, rest)
    return normal_cdf(-c) + effects


@jitable
def _spare_on_both_sides(c: Lanes, setting: tuple[Lanes, ...]) -> tuple[Lanes, Lanes]:
    miss, width, rho, rest, inner = setting
    worst = 1e-6 * miss
    for below in (0.0 * c, inner):
        too_high = chance_above(c, below, width - below, rho, rest)
        worst = maximum(worst, too_high + chance_above(c, width - below, below, rho, rest))
    return log(miss / worst), math.nan


@jitable
def _gain_from_room(c: Lanes, room: Lanes, rho: Lanes, rest: Lanes) -> Lanes:
    """In proportion to how fast more room on one side raises the chance of a miss."""
    edges = normal_pdf((c - rho * room) / rest) - normal_pdf((c + rho * room) / rest)
    return edges * normal_cdf(-room)


@jitable
def _worst_inner_truth(c: Lanes, width: Lanes, rho: Lanes, rest: Lanes) -> Lanes:
    """The centre, unless the chance of a miss peaks just beside it, as it can at high levels."""
    centre = 0.5 * width
    rising, step = 0.0 * c, centre / _SCAN
    for j in range(1, _SCAN + _BISECTIONS):
        if j >= _SCAN:
            step = 0.5 * step
        at = j * step if j < _SCAN else rising + step
        rises = _gain_from_room(c, at, rho, rest) > _gain_from_room(c, width - at, rho, rest)
        rising = where(rises, at, rising)
    return where((rising > 0.0) & (centre - rising > 1.5 * step), rising, centre)


@jitable
def _spare_on_one_side(c: Lanes, setting: tuple[Lanes, ...]) -> tuple[Lanes, Lanes]:
    miss, width, rho, rest = setting
    return log(miss / maximum(chance_above(c, 0.0 * c, width, rho, rest), 1e-6 * miss)), math.nan


@jitable
def two_sided(miss: Lanes, width: Lanes, rho: Lanes, rest: Lanes) -> Lanes:
    """The worst truth is at an end or near the centre. Clipping only helps, so z is the most."""
    z, rho = law.isf(0.5 * miss, None), abs(rho)
    least, most = rest * z, minimum(z, rest * z + rho * width)
    c, inner, pending = most, 0.5 * width, width < 2.0 * _OUT_OF_REACH
    for _ in range(3):
        setting, guess = (miss, width, rho, rest, inner), where(pending, c, math.nan)
        root = solve(_spare_on_both_sides, setting, guess, 0.05 * most, least, most, 1e-10)
        c = where(pending, root, c)
        inner = _worst_inner_truth(c, width, rho, rest)
        pending = pending & (inner < 0.5 * width)
        if not any_of(pending):
            break
    return where(width < 2.0 * _OUT_OF_REACH, c, z)


@jitable
def one_sided(miss: Lanes, width: Lanes, rho: Lanes, rest: Lanes) -> Lanes:
    """For a limit that a bound pushes the MLE towards. The worst truth is on that bound."""
    z, rho = law.isf(miss, None), abs(rho)
    most = minimum(law.isf(0.5 * miss, None), rest * z + rho * width)
    setting = (miss, width, rho, rest)
    return solve(_spare_on_one_side, setting, most, 0.05 * abs(most), rest * z, most, 1e-10)
