"""A normal or Student law cut to an interval, in the user's units."""

import math
from typing import NamedTuple

from boundwise._numerics.elementary import clip, exp, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, maximum, minimum, sqrt, where
from boundwise._numerics.special import law
from boundwise._truncated import anchored as standard
from boundwise._truncated.anchored import Anchored


class Cut(NamedTuple):
    """The law of centre + scale · T, given that it lies in [lower, upper].

    T is Student on `df` degrees, or normal if `df` is None.
    """

    centre: Lanes
    scale: Lanes
    lower: Lanes
    upper: Lanes
    df: Lanes


@inlined
def mode(cut: Cut) -> Lanes:
    return clip(cut.centre, cut.lower, cut.upper)


@inlined
def standardise(cut: Cut) -> Anchored:
    top, unit = mode(cut), 1.0 / cut.scale
    return standard.anchored(
        (top - cut.centre) * unit, (top - cut.lower) * unit, (cut.upper - top) * unit, cut.df
    )


@inlined
def _reflect(cut: Cut, sign: Lanes) -> Cut:
    lower, upper = (
        where(sign < 0.0, -cut.upper, cut.lower),
        where(sign < 0.0, -cut.lower, cut.upper),
    )
    return Cut(sign * cut.centre, cut.scale, lower, upper, cut.df)


@inlined
def _where_sound(moment: Lanes, order: float, shape: Anchored, df: Lanes | None) -> Lanes:
    """Infinity where Student's moment is, and NaN where it needs quadrature."""
    if df is None:
        return moment
    width = shape.left + shape.right
    sound = (df >= order + 0.5) | standard.is_short(shape.a, width, df)
    infinite = where((shape.right < math.inf) & (order == 1.0), -math.inf, math.inf)
    unbounded = where(df > order, moment, infinite)
    return where(width < math.inf, where(sound, moment, math.nan), unbounded)


@inlined
def mean(cut: Cut) -> Lanes:
    shape = standardise(cut)
    offset = _where_sound(standard.moments(shape)[0], 1.0, shape, cut.df)
    return clip(mode(cut) + cut.scale * offset, cut.lower, cut.upper)


@jitable
def standard_deviation(cut: Cut) -> Lanes:
    shape = standardise(cut)
    _, length, variance = standard.moments(shape)
    spread = _where_sound(cut.scale * length * sqrt(variance), 2.0, shape, cut.df)
    return where(cut.lower < cut.upper, spread, 0.0)


@jitable
def log_mass(cut: Cut) -> Lanes:
    """The log of the probability that the uncut law gives to the interval."""
    shape = standardise(cut)
    log_peak = law.log_pdf(shape.a, cut.df)
    _, near, far = standard.tails(shape)
    lost = (near.lost + far.lost) * exp(log_peak)
    nearly_all = (near.distance > 0.0) & (lost < 0.5)
    result = where(nearly_all, log1p(-lost), log_peak + log(standard.mass(shape)))
    return where(cut.lower < cut.upper, result, -math.inf)


@jitable
def log_density(y: Lanes, cut: Cut) -> Lanes:
    shape = standardise(cut)
    drop = law.decay(shape.a, abs(y - mode(cut)) / cut.scale, cut.df)
    result = -drop - log(standard.mass(shape) * cut.scale)
    result = where(cut.lower < cut.upper, result, math.inf)
    return where((y < cut.lower) | (y > cut.upper), -math.inf, result)


@jitable
def log_tail(y: Lanes, sign: Lanes, cut: Cut) -> Lanes:
    """log P(Y ≤ y) if `sign` is 1, and log P(Y > y) if it is −1."""
    shape, top = standardise(cut), mode(cut)
    above = y > top
    offset = abs(y - top) / cut.scale
    remaining = where(above, cut.upper - y, y - cut.lower) / cut.scale
    total = standard.mass(shape)
    away = log(standard.span(shape.a + offset, remaining, cut.df) / total)
    away = away - law.decay(shape.a, offset, cut.df)
    towards = log1p(-exp(minimum(away, 0.0)))
    # Each side is found from the other only while that other is the smaller.
    mostly_away = away > -0.1
    if any_of(mostly_away):
        behind = where(above, shape.left, shape.right)
        share = standard.mass(Anchored(shape.a, behind, offset, cut.df)) / total
        away = where(mostly_away, log1p(-share), away)
        towards = where(mostly_away, log(share), towards)
    result = where(above, where(sign > 0.0, towards, away), where(sign > 0.0, away, towards))
    result = where(y <= cut.lower, where(sign > 0.0, -math.inf, 0.0), result)
    return where(y >= cut.upper, where(sign > 0.0, 0.0, -math.inf), result)


@jitable
def _short_step(a: Lanes, mass: Lanes, df: Lanes | None) -> Lanes:
    """The very short distance from a that holds `mass`, in units of the density at a."""
    step = mass * (1.0 + 0.5 * law.decay(a, mass, df))
    held = standard.short_moments(a, 0.0 * a, step, df)[0]
    return step + (mass - held) * exp(law.decay(a, step, df))


@inlined
def _is_very_short(a: Lanes, mass: Lanes, df: Lanes | None) -> Lanes:
    return mass * law.steepness(a, df) < 1e-3


@inlined
def _offset(a: Lanes, mills: Lanes, before: Lanes, after: Lanes, df: Lanes | None) -> Lanes:
    """As `law.offset_splitting`, with relative accuracy however short the distance is."""
    offset = law.offset_splitting(a, mills, before, after, df)
    very_short = _is_very_short(a, before, df)
    if any_of(very_short):
        offset = where(very_short, _short_step(a, before, df), offset)
    return offset


@inlined
def _sides(shape: Anchored) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The mode's whole tail, the masses left and right of it, and those cut off past each end."""
    (mills, _, _), near, far = standard.tails(shape)
    past_left = where(shape.left < shape.right, near.lost, far.lost)
    past_right = where(shape.left < shape.right, far.lost, near.lost)
    left = where(shape.left > 0.0, mills - past_left, 0.0)
    right = where(shape.right > 0.0, mills - past_right, 0.0)
    short = standard.is_short(shape.a, shape.left + shape.right, shape.df)
    if any_of(short):
        left = where(short, standard.span(shape.a, shape.left, shape.df), left)
        right = where(short, standard.span(shape.a, shape.right, shape.df), right)
    return mills, left, right, past_left, past_right


@jitable
def quantile(probability: Lanes, sign: Lanes, cut: Cut) -> Lanes:
    """The inverse of P(Y ≤ y) if `sign` is 1, and of P(Y > y) if it is −1."""
    # Work from the nearer end, since 1 − p is exact only for p ≥ 1/2.
    sign = where(probability > 0.5, -sign, sign)
    p = minimum(probability, 1.0 - probability)
    cut = _reflect(cut, sign)
    shape = standardise(cut)
    mills, left, right, past_left, past_right = _sides(shape)
    total = left + right
    rightwards = (p * total > left) | (shape.left == 0.0)
    after = where(rightwards, (1.0 - p) * total + past_right, p * total + past_left)
    offset = _offset(shape.a, mills, abs(p * total - left), after, cut.df)
    y = mode(cut) + cut.scale * where(rightwards, offset, -offset)
    # A quantile that hugs an end far from the mode is measured from that end.
    may_hug = (shape.left > 0.0) & (p * total < 4e-3 * past_left)
    if any_of(may_hug):
        end = shape.a + shape.left
        from_end = p * total * exp(law.decay(shape.a, shape.left, cut.df))
        hugs = may_hug & _is_very_short(end, from_end, cut.df)
        if any_of(hugs):
            y = where(hugs, cut.lower + cut.scale * _short_step(-end, from_end, cut.df), y)
    y = where(p > 0.0, clip(y, cut.lower, cut.upper), cut.lower)
    return where(p < 0.0, math.nan, sign * y + 0.0)


@inlined
def shortest(level: Lanes, cut: Cut) -> tuple[Lanes, Lanes]:
    """The shortest interval of probability `level`: even about the mode until it meets an end."""
    shape = standardise(cut)
    mills, left, right, past_left, past_right = _sides(shape)
    total = left + right
    near = minimum(left, right)
    past_far = where(left < right, past_right, past_left)
    is_even = 0.5 * level * total < near
    before = where(is_even, 0.5 * level * total, level * total - near)
    after = where(is_even, 0.5 * ((1.0 - level) * total + past_left + past_right), 0.0)
    after = where(is_even, after, (1.0 - level) * total + past_far)
    reach = cut.scale * _offset(shape.a, mills, before, after, cut.df)
    top = mode(cut)
    return maximum(top - reach, cut.lower), minimum(top + reach, cut.upper)
