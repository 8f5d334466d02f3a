"""Feldman and Cousins' unified interval for a normal mean with one or two bounds."""

import math

from boundwise._numerics.elementary import log
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, maximum, minimum, sqrt, where
from boundwise._numerics.roots import solve
from boundwise._numerics.special import law
from boundwise._numerics.special.normal import normal_cdf, normal_pdf
from boundwise._truncated import interval
from boundwise._truncated.interval import Cut


@inlined
def _rejection(t: Lanes, setting: tuple[Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    """log(miss/p-value) of the mean that lies t past the MLE, and its derivative."""
    miss, a, room = setting
    squared = t * (t + 2.0 * a)
    statistic, left = sqrt(squared), room - t
    # Data on the other side reach the same likelihood ratio later if they pass the other bound.
    is_free = statistic <= left
    reach = where(is_free, statistic, 0.5 * (squared / left + left))
    speed = where(is_free, (a + t) / statistic, (a + t + reach - left) / left)
    pvalue = normal_cdf(-a - t) + normal_cdf(-reach)
    return log(miss / pvalue), (normal_pdf(a + t) + normal_pdf(reach) * speed) / pvalue


@jitable
def _reach(miss: Lanes, a: Lanes, room: Lanes) -> Lanes:
    z = law.isf(where(a > 1.0, miss, 0.5 * miss), None)
    statistic_is_z = z * z / (a + sqrt(a * a + z * z))
    guess = minimum(statistic_is_z, room * z / (a + z + 1.0))
    whole = (room == 0.0) | (normal_cdf(-a - room) >= miss)
    start = where(whole, math.nan, guess)
    t = solve(_rejection, (miss, a, room), start, guess, 0.0 * a, room, 1e-8)
    return where(whole, math.inf, t)


@jitable
def unified(level: Lanes, cut: Cut) -> tuple[Lanes, Lanes]:
    """For a level above one half."""
    shape, top = interval.standardise(cut), interval.mode(cut)
    a = minimum(shape.a, 1e150)
    lower = top - cut.scale * _reach(1.0 - level, a, shape.left)
    upper = top + cut.scale * _reach(1.0 - level, a, shape.right)
    return maximum(lower, cut.lower), minimum(upper, cut.upper)
