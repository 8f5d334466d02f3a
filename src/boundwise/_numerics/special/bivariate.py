"""The bivariate normal and Student distribution functions, with bounds on their errors."""

import math

from boundwise._numerics.elementary import clip, exp, hypot, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, minimum, where
from boundwise._numerics.quadrature import gauss_legendre, integrate
from boundwise._numerics.special.law import sf
from boundwise._numerics.special.normal import normal_cdf

_NODES, _WEIGHTS = gauss_legendre(14)
_CERTAIN = 40.0  # the normal distribution function is 0 or 1 beyond it


@jitable
def orthant(h: Lanes, k: Lanes, rho: Lanes, rest: Lanes) -> tuple[Lanes, Lanes]:
    """P(X ≤ h, Y ≤ k) at correlation `rho`, and its absolute error. `rest` is √(1 − rho²).

    The error is never much above 1e-15, so it is small results that need checking against it.
    """
    h, k = clip(h, -_CERTAIN, _CERTAIN), clip(k, -_CERTAIN, _CERTAIN)
    # A strong correlation is swapped for the weak one between Y and its part independent of X.
    strong = abs(rho) > rest
    corner = 0.0 * h
    if any_of(strong):
        sign = where(rho < 0.0, -1.0, 1.0)
        e = clip((k - rho * h) / rest, -_CERTAIN, _CERTAIN)
        corner = where(strong, sign * normal_cdf(sign * h) * normal_cdf(e), 0.0)
        h = where(strong, -sign * e, h)
        rho, rest = where(strong, -sign * rest, rho), where(strong, abs(rho), rest)
    independent = normal_cdf(h) * normal_cdf(k)
    integral, quadrature_error = _plackett(h, k, rho, rest)
    rounding = 2e-16 * (3.0 + minimum(h, 0.0) * h + minimum(k, 0.0) * k)
    error = rounding * (abs(corner) + independent + abs(integral)) + quadrature_error
    return corner + (independent + integral), error + 1e-300


@inlined
def _plackett(h: Lanes, k: Lanes, rho: Lanes, rest: Lanes) -> tuple[Lanes, Lanes]:
    """The density at (h, k), integrated over correlations 2x/(1 + x²) from 0 to `rho`."""
    end = rho / (1.0 + rest)
    squares, product = 0.5 * (h * h + k * k), 2.0 * h * k
    total = 0.0
    for i in range(len(_NODES)):
        x = end * _NODES[i]
        plus, minus = 1.0 + x * x, 1.0 - x * x
        shared = 1.0 / (plus * minus * minus)
        exponent = (product * x - squares * plus) * (plus * plus * shared)
        total = total + _WEIGHTS[i] * exp(exponent) * (minus * minus * shared)
    integral = total * end * (1 / math.pi)
    # The rule's relative error grows as a high power of how far the exponent travels.
    travel = minimum((abs(0.5 * product * rho) + squares * rho * rho) / (100.0 * rest * rest), 1.0)
    for _ in range(4):
        travel = travel * travel
    return integral, abs(integral) * travel


@jitable
def student_orthant(h: Lanes, k: Lanes, rho: Lanes, rest: Lanes, df: Lanes) -> tuple[Lanes, Lanes]:
    """As `orthant`, for the bivariate Student law. Its error is relative in most of the tails.

    In spherical coordinates the region is a wedge. Each edge adds or removes the mass that it hides
    from the origin.
    """
    along = (rho * h - k) / rest
    radius = hypot(h, along)
    radius = where(radius < 1e120, radius, math.nan)  # its square must not overflow along an edge
    total, size = where((h > 0.0) & (k > 0.0), 1.0, 0.0), 0.0
    for _ in range(2):
        edge = radius, abs(along), df
        log_part = integrate(_hidden, edge, 0.0 * radius, math.inf, 2.5 / (1.0 + radius), 0.0)[0]
        part = exp(log_part) * (abs(h) / (2.0 * math.pi))
        whole = where(along < 0.0, sf(abs(h), df), 0.0)
        total = total + where(h > 0.0, -1.0, 1.0) * where(along < 0.0, whole - part, part)
        size = size + (part + 10.0 * whole)
        h, along = k, -rest * h - rho * along
    steepness = df / (1.0 + df / (radius * radius))
    return total, 3e-15 * ((5.0 + steepness) * size + abs(total)) + 1e-290


@inlined
def _hidden(w: Lanes, edge: tuple[Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    """The mass beyond the distance r, over r, as r grows hyperbolically along an edge."""
    radius, along, df = edge
    growth = exp(w)
    r = 0.5 * ((radius + along) * growth + (radius - along) / growth)
    return -0.5 * df * log1p(r * r * (1.0 / df)) - log(r), 0.0
