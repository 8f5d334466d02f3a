"""A variable that is correlated with a truncated one, with its density raised to a power.

Let W be the offset from the mode of a standard law cut to an interval, as in `anchored`, and
t = rho·W + rest·noise. The law of t is the posterior of a mean under a constraint on a difference,
and its Kullback–Leibler prediction. Every other α-divergence predicts a power of such a density.
"""

import math
from typing import Any, NamedTuple

from boundwise._numerics.elementary import clip, expm1, hypot, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import (
    Kernel,
    Lanes,
    Mask,
    any_of,
    copysign,
    maximum,
    minimum,
    sqrt,
    where,
)
from boundwise._numerics.special.law import isf
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise._numerics.special.student import student_peak
from boundwise._truncated import interval
from boundwise._truncated.anchored import Anchored, anchored, mass, moments
from boundwise._truncated.interval import Cut

# Past this value of asinh(t/radius), a Student density is a pure power of t.
_POWER_LAW = 200.0


class Selection(NamedTuple):
    """The law of centre + scale·t. `outside` is the mode of the cut law less its centre."""

    centre: Lanes
    scale: Lanes
    rho: Lanes
    rest: Lanes
    outside: Lanes
    left: Lanes
    right: Lanes
    power: Lanes
    df: Lanes  # None for the normal law


class Recipe(NamedTuple):
    """`build(ingredients)` is a `Selection`, which is worked out on the fly and never stored."""

    build: Kernel
    ingredients: Any


@inlined
def as_given(law: Selection) -> Selection:
    return law


@inlined
def truncated_part(law: Selection) -> Anchored:
    return anchored(law.outside, law.left, law.right, law.df)


@inlined
def offset_cut(law: Selection) -> Cut:
    """The law of W."""
    return Cut(-law.outside, 1.0, -law.left, law.right, law.df)


@inlined
def _conditional(t: Lanes, law: Selection, df: Lanes | None) -> tuple[Lanes, Lanes]:
    """The scale, in units of `rest`, and the degrees of freedom of the uncut law of W given t."""
    if df is None:
        return 1.0, None
    more = df + 1.0 / law.power
    return hypot(sqrt(df), t + law.rho * law.outside) / sqrt(more), more


@inlined
def given(t: Lanes, law: Selection) -> tuple[Anchored, Lanes, Lanes, Lanes]:
    """The law of W given t, its mode and `_conditional` scale, and the joint exponent there.

    Measured from the mode of W, the exponent is a sum of positive terms. The huge ones that cancel
    when the data lie far outside the constraint never arise.
    """
    cut = truncated_part(law)
    free = law.rho * t - law.rest * law.rest * law.outside
    top = clip(free, -cut.left, cut.right)
    spread, df = _conditional(t, law, law.df)
    inverse = 1.0 / law.rest
    unit = inverse / spread
    noise = where(
        top == free, law.rest * (t + law.rho * law.outside), (t - law.rho * top) * inverse
    )
    exponent = top * (law.outside + 0.5 * top) + 0.5 * noise * noise
    shape = anchored((top - free) * unit, (top + cut.left) * unit, (cut.right - top) * unit, df)
    return shape, top, spread, exponent


@inlined
def _drop(exponent: Lanes, law: Selection, df: Lanes | None) -> Lanes:
    if df is None:
        return exponent
    inverse = 1.0 / hypot(sqrt(df), law.outside)
    return 0.5 * (df + 1.0 + 1.0 / law.power) * log1p(2.0 * exponent * inverse * inverse)


@inlined
def log_kernel(t: Lanes, law: Selection, cut_mass: Lanes) -> Lanes:
    """The log density of t, up to a constant. `cut_mass` is the `mass` of the truncated part."""
    shape, _, spread, exponent = given(t, law)
    result = law.power * (
        log(spread * mass(shape) * (1.0 / cut_mass)) - _drop(exponent, law, law.df)
    )
    return where((abs(t) < math.inf) & (exponent < math.inf), result, -math.inf)


@inlined
def slopes(t: Lanes, law: Selection) -> tuple[Lanes, Lanes]:
    """The first two derivatives of `log_kernel`, for the normal law."""
    shape, top, _, _ = given(t, law)
    mean, length, variance = moments(shape)
    unit, kept = law.power / (law.rest * law.rest), law.rho * length
    return (law.rho * (top + law.rest * mean) - t) * unit, (kept * kept * variance - 1.0) * unit


@inlined
def log_normaliser_at_power_one(law: Selection, df: Lanes | None) -> Lanes:
    if df is None:
        return LOG_ROOT_2PI
    return log(hypot(1.0, law.outside / sqrt(df)) * (2.0 * math.pi) * student_peak(df))


@jitable
def moment(order: Lanes, recipe: Recipe) -> Lanes:
    """For power 1: the mean if `order` is 1, and else the standard deviation."""
    law = recipe.build(recipe.ingredients)
    offset = interval.mean(offset_cut(law))
    result = law.centre + law.scale * (law.rho * offset)
    if any_of(order == 2.0):
        spread = interval.standard_deviation(offset_cut(law))
        noise = law.rest * _noise_spread(hypot(spread, law.outside + offset), law.df)
        result = where(order == 2.0, law.scale * hypot(law.rho * spread, noise), result)
    return where(tail_index(law, law.df) <= order, math.inf, result)


@inlined
def _noise_spread(distance: Lanes, df: Lanes | None) -> Lanes:
    if df is None:
        return 1.0
    return hypot(sqrt(df), distance) / sqrt(df - 1.0)


@jitable
def draw(first: Lanes, second: Lanes, recipe: Recipe) -> Lanes:
    """For power 1, from two uniform numbers."""
    law = recipe.build(recipe.ingredients)
    offset = interval.quantile(first, 1.0, offset_cut(law))
    noise = _noise(second, law.outside + offset, law.df)
    return law.centre + law.scale * (law.rho * offset + law.rest * noise)


@inlined
def _noise(uniform: Lanes, truncated: Lanes, df: Lanes | None) -> Lanes:
    if df is None:
        return isf(uniform, None)
    return hypot(sqrt(df), truncated) / sqrt(df + 1.0) * isf(uniform, df + 1.0)


@inlined
def is_smooth(law: Selection, cut_mass: Lanes) -> Mask:
    """Whether the noise blurs the edges of the truncated part, so that no cliff remains."""
    return abs(law.rho) * minimum(cut_mass, 1.0) < 4.0 * law.rest


@jitable
def tail_index(law: Selection, df: Lanes | None) -> Lanes:
    """The order of the first infinite moment."""
    if df is None:
        return math.inf
    return law.power * (df + where(law.left + law.right < math.inf, 1.0, 0.0))


@inlined
def within_reach(t: Lanes, law: Selection, df: Lanes | None) -> tuple[Lanes, Lanes]:
    """A t whose square does not overflow, and how much lower the log density is at the given t."""
    if df is None:
        return t, 0.0
    near = clip(t, -1e150, 1e150)
    return near, (tail_index(law, df) + 1.0) * log(where(t == near, 1.0, t / near))


@inlined
def weight(v: Lanes, order: Lanes, parameters: tuple[Selection, Lanes]) -> tuple[Lanes, Lanes]:
    """The log density of the variable of integration, and t there. See `density.Density`."""
    return _weight(v, order, parameters[0], parameters[1], parameters[0].df)


@inlined
def _weight(
    v: Lanes, order: Lanes, law: Selection, cut_mass: Lanes, df: Lanes | None
) -> tuple[Lanes, Lanes]:
    if df is None:
        return log_kernel(v, law, cut_mass), v
    # With t = radius·sinh(v), power-law tails become exponential, and can be followed for ever.
    radius = hypot(sqrt(df), law.outside)
    growth = expm1(minimum(abs(v), _POWER_LAW))
    sinh = 0.5 * growth * (1.0 + 1.0 / (1.0 + growth))
    t = copysign(radius * sinh, v)
    further = (tail_index(law, df) - order) * maximum(abs(v) - _POWER_LAW, 0.0)
    return log_kernel(t, law, cut_mass) + log(radius * (1.0 + growth - sinh)) - further, t
