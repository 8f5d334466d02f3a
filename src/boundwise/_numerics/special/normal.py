"""The tail of the standard normal law, without cancellation or underflow."""

import math

from boundwise._numerics import coefficients
from boundwise._numerics.elementary import exp
from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.engine.lanes import Lanes, any_of, minimum, polynomial, sqrt, where

ROOT_2PI = math.sqrt(2 * math.pi)
LOG_ROOT_2PI = math.log(ROOT_2PI)

_FAR = 1e20  # beyond it the polynomials overflow, and each result is a constant over a


@inlined
def normal_tail(a: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Mills' ratio Q(a)/pdf(a), E[t] and E[t²]/E[t] for t = Z − a given Z > a ≥ 0.

    These are the first three levels of Laplace's continued fraction, whose terms are all positive.
    """
    near = minimum(a, _FAR)
    third = polynomial(near, coefficients.MILLS_ABOVE)
    second = polynomial(near, coefficients.MILLS_BELOW)
    first = near * second + third
    zeroth = near * first + second
    if any_of(a > _FAR):
        shrink = where(a > _FAR, _FAR / a, 1.0)
        return first / zeroth * shrink, second / first * shrink, third / second * shrink
    return first / zeroth, second / first, third / second


@inlined
def normal_pdf(z: Lanes) -> Lanes:
    return exp(-0.5 * z * z) * (1 / ROOT_2PI)


@inlined
def normal_cdf(z: Lanes) -> Lanes:
    beyond = normal_pdf(z) * normal_tail(abs(z))[0]
    return where(z > 0.0, 1.0 - beyond, beyond)


@inlined
def normal_deviate(hazard: Lanes) -> Lanes:
    """The z ≥ 0 at which 2·Q(z) = exp(−hazard), or NaN for a hazard above 48."""
    u = sqrt(hazard + 1.0) - 1.0
    ratio = polynomial(u, coefficients.DEVIATE_ABOVE) / polynomial(u, coefficients.DEVIATE_BELOW)
    return where(u < 6.0, hazard * ratio, math.nan)


@inlined
def rough_normal_isf(log_p: Lanes) -> Lanes:
    """Hastings' approximation for p ≤ 1/2, good to 5e-4."""
    root = sqrt(-2.0 * log_p)
    above = polynomial(root, (0.010328, 0.802853, 2.515517))
    return root - above / polynomial(root, (0.001308, 0.189269, 1.432788, 1.0))
