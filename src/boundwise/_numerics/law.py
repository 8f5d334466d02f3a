"""One interface to the standard normal law (`df` is None) and Student's.

Numba compiles only the branch that the type of `df` selects. Masses are measured outwards from a
point a ≥ 0, in units of the density there, so that none underflows however far out a lies.
"""

import math

from boundwise._numerics.compiler import inlined, jitable
from boundwise._numerics.elementary import exp, expm1, hypot, log, log1p
from boundwise._numerics.lanes import Lanes, any_of, maximum, minimum, sqrt, where
from boundwise._numerics.normal import LOG_ROOT_2PI, normal_tail
from boundwise._numerics.student import student_peak, student_tail

_MAX_HALLEY_STEPS = 30


@inlined
def tail(a: Lanes, df: Lanes | None) -> tuple[Lanes, Lanes, Lanes]:
    """Mills' ratio at a ≥ 0, then E[t] and E[t²]/E[t] for the excess t over a."""
    if df is None:
        return normal_tail(a)
    return student_tail(a, df)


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
    return ((df + 1.0) * (abs(a) / radius) + sqrt(df + 1.0)) / radius


@jitable
def log_sf(z: Lanes, df: Lanes | None) -> Lanes:
    beyond = where(abs(z) < math.inf, log_pdf(z, df) + log(tail(abs(z), df)[0]), -math.inf)
    return where(z < 0.0, log1p(-exp(beyond)), beyond)


@jitable
def sf(z: Lanes, df: Lanes | None) -> Lanes:
    return exp(log_sf(z, df))


@jitable
def isf(q: Lanes, df: Lanes | None) -> Lanes:
    size = offset_at_hazard(0.0 * q, -log(2.0 * minimum(q, 1.0 - q)), df)
    return where(q > 0.5, -size, size)


@inlined
def _chart(a: Lanes, step: Lanes, df: Lanes | None) -> tuple[Lanes, Lanes, Lanes]:
    """A variable in which the density is log-concave: z itself, or asinh(z/√df).

    After `step` from a, gives the offset in z, its derivative, and minus the log density's.
    """
    if df is None:
        return step, 1.0, a + step
    growth = expm1(step)
    sinh = 0.5 * growth * (1.0 + 1.0 / (1.0 + growth))
    offset = minimum(a * (growth - sinh) + hypot(sqrt(df), a) * sinh, 1e300)
    speed = hypot(sqrt(df), a + offset)
    return offset, speed, df * ((a + offset) / speed)


@jitable
def offset_at_hazard(a: Lanes, hazard: Lanes, df: Lanes | None) -> Lanes:
    """The t ≥ 0 at which sf(a + t) = exp(−hazard) · sf(a), by Halley's method."""
    finite = hazard < math.inf
    mills = tail(a, df)[0]
    _, speed, slope = _chart(a, 0.0 * a, df)
    reach = mills / speed
    step = 2.0 * hazard * reach / (1.0 + sqrt(1.0 + 2.0 * hazard * abs(1.0 - slope * reach)))
    active = finite
    for _ in range(_MAX_HALLEY_STEPS):
        offset, speed, slope = _chart(a, minimum(step, 700.0), df)
        here = tail(a + offset, df)[0]
        error = decay(a, offset, df) + log(mills / here) - hazard
        reach = here / speed
        damping = maximum(1.0 - 0.5 * error * (1.0 - slope * reach), 0.5)
        step = where(active, maximum(step - error * reach / damping, 0.0), step)
        active = active & (abs(error) > 2e-5) & (offset < 1e300)
        if not any_of(active):
            break
    offset = _chart(a, minimum(step, 700.0), df)[0]
    return where(finite & (offset < 1e300), offset, hazard + math.inf)
