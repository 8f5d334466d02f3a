"""One interface to the standard normal law (`df` is None) and Student's.

Numba compiles only the branch that the type of `df` selects. Masses are measured outwards from a
point a ≥ 0, in units of the density there, so that none underflows however far out a lies.
"""

import math

from boundwise._numerics.elementary import exp, expm1, hypot, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, maximum, minimum, sqrt, where
from boundwise._numerics.special.normal import LOG_ROOT_2PI, ROOT_2PI, normal_deviate, normal_tail
from boundwise._numerics.special.student import student_peak, student_tail

_MAX_STEPS = 30


@inlined
def tail(a: Lanes, df: Lanes | None) -> tuple[Lanes, Lanes, Lanes]:
    """Mills' ratio at a ≥ 0, then E[t] and E[t²]/E[t] for the excess t over a."""
    if df is None:
        return normal_tail(a)
    return student_tail(a, df)


@inlined
def tail_at_zero(df: Lanes | None) -> tuple[Lanes, Lanes, Lanes]:
    if df is None:
        return 0.5 * ROOT_2PI, 2.0 / ROOT_2PI, 0.5 * ROOT_2PI
    mills = 0.5 / student_peak(df)
    return mills, df / ((df - 1.0) * mills), mills * (df - 1.0) / (df - 2.0)


@inlined
def decay(a: Lanes, t: Lanes, df: Lanes | None) -> Lanes:
    """log pdf(a) − log pdf(a + t). The step t must be short if it leads towards zero."""
    if df is None:
        return t * (a + 0.5 * t)
    return _student_decay(a, t, df)


@jitable
def _student_decay(a: Lanes, t: Lanes, df: Lanes) -> Lanes:
    radius = hypot(sqrt(df), a)
    u = t / radius
    huge = u > 1e100
    log_ratio = log1p(where(huge, u, u * (2.0 * a / radius + u)))
    return (df + 1.0) * where(huge, log_ratio, 0.5 * log_ratio)


@inlined
def log_pdf(z: Lanes, df: Lanes | None) -> Lanes:
    if df is None:
        return -0.5 * z * z - LOG_ROOT_2PI
    return log(student_peak(df)) - _student_decay(0.0 * df, abs(z), df)


@inlined
def steepness(a: Lanes, df: Lanes | None) -> Lanes:
    """The inverse of the distance over which the density changes noticeably near a."""
    if df is None:
        return abs(a) + 1.0
    radius = hypot(sqrt(df), a)
    # Student's tails carry more rounding error, so more counts as short unless the poles are near.
    leniency = 0.4 + 0.6 / (df + 1.0)
    return leniency * ((df + 1.0) * (abs(a) / radius) + sqrt(df + 1.0)) / radius


@jitable
def log_sf(z: Lanes, df: Lanes | None) -> Lanes:
    beyond = where(abs(z) < math.inf, log_pdf(z, df) + log(tail(abs(z), df)[0]), -math.inf)
    return where(z < 0.0, log1p(-exp(beyond)), beyond)


@jitable
def sf(z: Lanes, df: Lanes | None) -> Lanes:
    beyond = where(abs(z) < math.inf, exp(log_pdf(z, df)) * tail(abs(z), df)[0], 0.0)
    return where(z < 0.0, 1.0 - beyond, beyond)


@jitable
def isf(q: Lanes, df: Lanes | None) -> Lanes:
    beyond = 2.0 * minimum(q, 1.0 - q)
    mills = tail_at_zero(df)[0] + 0.0 * q
    size = offset_splitting(0.0 * q, mills, (1.0 - beyond) * mills, beyond * mills, df)
    return where(q > 0.5, -size, size)


@inlined
def _chart(a: Lanes, step: Lanes, df: Lanes | None) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A variable in which the density is log-concave: z itself, or asinh(z/√df).

    After `step` from a, gives the offset in z, its derivative, and the first two derivatives of
    minus the log density.
    """
    if df is None:
        return step, 1.0, a + step, 1.0
    growth = expm1(step)
    sinh = 0.5 * growth * (1.0 + 1.0 / (1.0 + growth))
    offset = minimum(a * (growth - sinh) + hypot(sqrt(df), a) * sinh, 1e300)
    speed = hypot(sqrt(df), a + offset)
    inverse = 1.0 / speed
    return offset, speed, df * ((a + offset) * inverse), (df * inverse) * (df * inverse)


@inlined
def offset_splitting(
    a: Lanes, mills: Lanes, before: Lanes, after: Lanes, df: Lanes | None
) -> Lanes:
    """The distance from a that splits its tail, `mills`, into the masses `before` and `after`."""
    offset = _direct_offset(a, after, df)
    open_ = (offset != offset) & (after == after)
    if any_of(open_):
        searched = _search(a, mills, where(open_, before, math.nan), after, df)
        offset = where(open_, searched, offset)
    return offset


@inlined
def _direct_offset(a: Lanes, after: Lanes, df: Lanes | None) -> Lanes:
    """By the normal quantile, or NaN where that does not apply or would cancel."""
    if df is None:
        z = normal_deviate(0.5 * a * a - log(after * (2.0 / ROOT_2PI)))
        return where(z - a > 0.003 * (z + 0.5), z - a, math.nan)
    return a + math.nan


@jitable
def _search(a: Lanes, mills: Lanes, before: Lanes, after: Lanes, df: Lanes | None) -> Lanes:
    """Householder's third-order steps from the quadratic guess. Two suffice for the normal law."""
    hazard = log1p(before / after)
    if any_of(hazard == math.inf):
        hazard = where(hazard == math.inf, log(before) - log(after), hazard)
    finite = hazard < math.inf
    _, speed, slope, _ = _chart(a, 0.0 * a, df)
    reach = mills / speed
    step = 2.0 * hazard * reach / (1.0 + sqrt(1.0 + 2.0 * hazard * abs(1.0 - slope * reach)))
    active, inverse = finite, 1.0 / mills
    for _ in range(_MAX_STEPS):
        offset, speed, slope, bend = _chart(a, minimum(step, 700.0), df)
        here = tail(a + offset, df)[0]
        error = decay(a, offset, df) - log(here * inverse) - hazard
        reach = here / speed
        growth = 1.0 - slope * reach
        third = (growth * (0.5 * growth - 1.0) + bend * reach * reach) * (1 / 6)
        damping = minimum(maximum(1.0 - error * (0.5 * growth + third * error), 0.5), 2.0)
        step = where(active, maximum(step - error * reach / damping, 0.0), step)
        active = active & (abs(error) * (1.0 + reach) > 2e-4) & (offset < 1e300)
        if not any_of(active):
            break
    offset = _chart(a, minimum(step, 700.0), df)[0]
    return where(finite & (offset < 1e300), offset, hazard + math.inf)
