"""Closed forms for the commonest `Selection` laws, by way of bivariate orthants.

They cancel in the thin tails. Each watches its own error, and gives NaN where quadrature must take
over.
"""

import math

from numpy.polynomial.laguerre import laggauss

from boundwise._numerics.elementary import exp, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, copysign, minimum, sqrt, where
from boundwise._numerics.roots import solve
from boundwise._numerics.special.bivariate import orthant, student_orthant
from boundwise._numerics.special.law import log_pdf
from boundwise._numerics.special.normal import LOG_ROOT_2PI, normal_cdf, rough_normal_isf
from boundwise._truncated.anchored import mass, moments
from boundwise._truncated.selection import (
    Recipe,
    Selection,
    given,
    is_smooth,
    log_kernel,
    log_normaliser_at_power_one,
    truncated_part,
    within_reach,
)
from boundwise._truncated.skew_power import (
    FOR_MASS,
    LAST_STEP,
    log_beyond,
    summary,
    with_householder_slope,
)

_TOLERANCE = 2e-12
_HOPELESS = 12.0  # this far outside, orthants nearly always cancel
_DECAYS, _DECAY_WEIGHTS = laggauss(14)


@inlined
def _ends(law: Selection) -> tuple[Lanes, Lanes, Lanes]:
    """The standardised ends and the correlation, reflected so that the interval leans upwards."""
    lower, upper = law.outside - law.left, law.outside + law.right
    flip = -lower > upper
    return where(flip, -upper, lower), where(flip, -lower, upper), where(flip, -law.rho, law.rho)


@jitable
def log_density(y: Lanes, recipe: Recipe) -> Lanes:
    """For power 1, normal or Student."""
    law = recipe.build(recipe.ingredients)
    t, further = within_reach((y - law.centre) / law.scale, law, law.df)
    kernel = log_kernel(t, law, mass(truncated_part(law))) - further
    return kernel - log_normaliser_at_power_one(law, law.df) - log(law.scale)


@jitable
def log_density_of_square(y: Lanes, recipe: Recipe) -> Lanes:
    """For power 2, whose normaliser is the chance that two correlated normals both lie inside."""
    law = recipe.build(recipe.ingredients)
    lower, upper, rho = _ends(law)
    variance = 1.0 - 0.5 * rho * rho
    unit = 1.0 / sqrt(variance)
    lower, upper = lower * unit, upper * unit
    correlation, rest = 0.5 * rho * rho * (unit * unit), law.rest * (unit * unit)
    log_total = y + math.nan
    if any_of(lower < 20.0):
        both, error = orthant(-lower, -lower, correlation, rest)
        if any_of(upper < math.inf):
            one, one_error = orthant(-lower, -upper, correlation, rest)
            neither, neither_error = orthant(-upper, -upper, correlation, rest)
            both = where(upper < math.inf, both - 2.0 * one + neither, both)
            error = where(upper < math.inf, error + 2.0 * one_error + neither_error, error)
        # The integral of (pdf(u)·P(inside | u))² is both/(2√π).
        log_total = log(both * (2.0 * math.pi**1.5)) + law.outside * law.outside
        log_total = where((error < _TOLERANCE * both) & (lower < 20.0), log_total, math.nan)
    if any_of((log_total != log_total) & (y + law.centre == y + law.centre)):
        cut_mass = mass(truncated_part(law))
        summed = summary(law, cut_mass, FOR_MASS)[0] + 2.0 * log(cut_mass)
        log_total = where(log_total == log_total, log_total, summed)
    return log_kernel((y - law.centre) / law.scale, law, 1.0) - log_total - log(law.scale)


@jitable
def _log_side(t: Lanes, sign: Lanes, law: Selection, cut_mass: Lanes) -> Lanes:
    """log P(sign·T ≤ sign·t) for power 1."""
    a, width = abs(law.outside), law.left + law.right
    swing = abs(law.rho) / (law.rest * a) * (1.5 + abs(t) / law.rest)
    far = (a > 3.5) & (swing < 0.6) & (width * a > 60.0) & (abs(t) < 30.0 * law.rest)
    near, result = ~far & ~((a > _HOPELESS) & is_smooth(law, cut_mass)), t + math.nan
    if any_of(near):
        result = where(near, tail_by_orthants(t, sign, law, cut_mass), result)
    if any_of(far):
        result = where(far, _tail_far_outside(t, sign, law) / cut_mass, result)
    result = log(result)
    if any_of((result != result) & (t == t)):
        integrated = log_beyond(where(result == result, math.nan, t), sign, law, cut_mass)[0]
        result = where(result == result, result, integrated - LOG_ROOT_2PI)
    return result


@inlined
def _tail_far_outside(t: Lanes, sign: Lanes, law: Selection) -> Lanes:
    """W is then nearly exponential, and the noise's tail varies little over its range."""
    a = abs(law.outside)
    start, slope = sign * t / law.rest, sign * copysign(1.0, law.outside) * law.rho / law.rest
    total = 0.0
    for i in range(len(_DECAYS)):
        z = sqrt(a * a + 2.0 * _DECAYS[i])
        shared = 1.0 / (z * (a + z))
        tail = normal_cdf(start - slope * (2.0 * _DECAYS[i]) * (z * shared))
        total = total + _DECAY_WEIGHTS[i] * tail * ((a + z) * shared)
    return total


@inlined
def _orthant(h: Lanes, k: Lanes, rho: Lanes, rest: Lanes, df: Lanes | None) -> tuple[Lanes, Lanes]:
    if df is None:
        return orthant(h, k, rho, rest)
    return student_orthant(h, k, rho, rest, df)


@inlined
def tail_by_orthants(t: Lanes, sign: Lanes, law: Selection, cut_mass: Lanes) -> Lanes:
    """P(sign·T ≤ sign·t) for power 1, normal or Student."""
    lower, upper, rho = _ends(law)
    u = sign * (t + law.rho * law.outside)
    joint, error = _orthant(u, -lower, -sign * rho, law.rest, law.df)
    if any_of(upper < math.inf):
        past, past_error = _orthant(u, -upper, -sign * rho, law.rest, law.df)
        joint = where(upper < math.inf, joint - past, joint)
        error = where(upper < math.inf, error + past_error, error)
    chance = cut_mass * exp(log_pdf(law.outside, law.df))
    return where(error < _TOLERANCE * joint, joint / chance, math.nan)


@jitable
def log_tail(y: Lanes, sign: Lanes, recipe: Recipe) -> Lanes:
    """log P(Y ≤ y) if `sign` is 1, and log P(Y > y) if it is −1, for power 1."""
    law = recipe.build(recipe.ingredients)
    cut = truncated_part(law)
    t = (y - law.centre) / law.scale
    side = where(t < law.rho * moments(cut)[0], 1.0, -1.0)
    smaller = _log_side(t, side, law, mass(cut))
    return where(side == sign, smaller, log1p(-exp(smaller)))


@jitable
def _tail_error(t: Lanes, parameters: tuple[Selection, Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    law, sign, log_p, cut_mass = parameters
    log_part = _log_side(t, sign, law, cut_mass)
    shape, _, _, exponent = given(t, law)
    hazard = exp(-exponent - LOG_ROOT_2PI - log_part) * mass(shape) * (1.0 / cut_mass)
    return with_householder_slope(sign * (log_part - log_p), hazard, t, sign, law)


@jitable
def quantile(probability: Lanes, sign: Lanes, recipe: Recipe) -> Lanes:
    """The inverse of `log_tail`, from the normal law with the same mean and variance."""
    law = recipe.build(recipe.ingredients)
    sign = where(probability > 0.5, -sign, sign)
    log_p = log(minimum(probability, 1.0 - probability))
    cut = truncated_part(law)
    mean, length, variance = moments(cut)
    spread = sqrt(law.rest * law.rest + (law.rho * length) * (law.rho * length) * variance)
    guess = law.rho * mean - sign * spread * rough_normal_isf(log_p)
    t = solve(
        _tail_error, (law, sign, log_p, mass(cut)), guess, spread, -math.inf, math.inf, LAST_STEP
    )
    return law.centre + law.scale * t
