"""A variable that is correlated with a truncated one, with its density raised to a power.

Let W be the offset from the mode of a standard law cut to an interval, as in `anchored`, and
t = rho·W + rest·noise. The law of t is the posterior of a mean under a constraint on a difference,
and its Kullback–Leibler prediction. Every other α-divergence predicts a power of such a density.
"""

import math
from typing import NamedTuple

from boundwise._numerics.compiler import inlined, jitable
from boundwise._numerics.elementary import clip, expm1, hypot, log, log1p
from boundwise._numerics.lanes import Lanes, Mask, copysign, maximum, minimum, sqrt, where
from boundwise._numerics.normal import LOG_ROOT_2PI
from boundwise._numerics.student import student_peak
from boundwise._truncated.anchored import Anchored, anchored, mass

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


@inlined
def truncated_part(law: Selection) -> Anchored:
    return anchored(law.outside, law.left, law.right, law.df)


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
    result = law.power * (log(spread * mass(shape) / cut_mass) - _drop(exponent, law, law.df))
    return where((abs(t) < math.inf) & (exponent < math.inf), result, -math.inf)


@inlined
def log_normaliser_at_power_one(law: Selection, df: Lanes | None) -> Lanes:
    if df is None:
        return LOG_ROOT_2PI
    return log(hypot(1.0, law.outside / sqrt(df)) * (2.0 * math.pi) * student_peak(df))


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
