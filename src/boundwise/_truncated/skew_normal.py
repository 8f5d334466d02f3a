"""Closed forms for the commonest `Selection` laws, by way of the bivariate normal.

They cancel in the thin tails. Each watches its own error, and gives NaN where quadrature must take
over. A law arrives as a `Recipe`, so that its parameters are worked out on the fly, never stored.
"""

import math
from typing import Any, NamedTuple

from numpy.polynomial.laguerre import laggauss

from boundwise._numerics.bivariate import orthant
from boundwise._numerics.compiler import inlined, jitable
from boundwise._numerics.elementary import exp, log, log1p
from boundwise._numerics.lanes import (
    Kernel,
    Lanes,
    any_of,
    copysign,
    minimum,
    sqrt,
    where,
)
from boundwise._numerics.normal import (
    LOG_ROOT_2PI,
    ROOT_2PI,
    normal_cdf,
    normal_pdf,
    rough_normal_isf,
)
from boundwise._numerics.roots import solve
from boundwise._truncated.anchored import mass, moments
from boundwise._truncated.selection import (
    Selection,
    given,
    is_smooth,
    log_kernel,
    log_normaliser_at_power_one,
    truncated_part,
)

_TOLERANCE = 2e-12
_MAX_NODES = 120
_DECAYS, _DECAY_WEIGHTS = laggauss(14)


class Recipe(NamedTuple):
    """`build(ingredients)` is a `Selection`."""

    build: Kernel
    ingredients: Any


@inlined
def as_given(law: Selection) -> Selection:
    return law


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
    kernel = log_kernel((y - law.centre) / law.scale, law, mass(truncated_part(law)))
    return kernel - log_normaliser_at_power_one(law, law.df) - log(law.scale)


@jitable
def log_density_of_square(y: Lanes, recipe: Recipe) -> Lanes:
    """For power 2, whose normaliser is the chance that two correlated normals both lie inside."""
    law = recipe.build(recipe.ingredients)
    lower, upper, rho = _ends(law)
    variance = 1.0 - 0.5 * rho * rho
    unit = 1.0 / sqrt(variance)
    lower, upper = lower * unit, upper * unit
    correlation, rest = 0.5 * rho * rho / variance, law.rest / variance
    if not any_of(lower < 20.0):
        return y + math.nan
    both, error = orthant(-lower, -lower, correlation, rest)
    if any_of(upper < math.inf):
        one, one_error = orthant(-lower, -upper, correlation, rest)
        neither, neither_error = orthant(-upper, -upper, correlation, rest)
        both = where(upper < math.inf, both - 2.0 * one + neither, both)
        error = where(upper < math.inf, error + 2.0 * one_error + neither_error, error)
    # With this mass the kernel is (pdf(u)·P(inside | u))², whose integral is both/(2√π).
    kernel = log_kernel((y - law.centre) / law.scale, law, ROOT_2PI / normal_pdf(law.outside))
    normaliser = log(both * (0.5 / math.sqrt(math.pi))) + log(law.scale)
    return where((error < _TOLERANCE * both) & (both > 1e-200), kernel - normaliser, math.nan)


@jitable
def log_normaliser(law: Selection, cut_mass: Lanes) -> Lanes:
    """Of `log_kernel` for any power, by the trapezoid rule, which suits a smooth law best."""
    centre = law.rho * moments(truncated_part(law))[0]
    step = 0.55 * law.rest / sqrt(law.power)
    level = _log_kernel(centre, law, cut_mass)
    total, alternating = 1.0, 1.0
    unfinished = level != level
    for side in (-1.0, 1.0):
        active = is_smooth(law, cut_mass) & (law.power < 1e3)
        unfinished = unfinished | ~active
        for j in range(1, _MAX_NODES):
            if not any_of(active):
                break
            log_weight = _log_kernel(centre + side * j * step, law, cut_mass)
            weight = where(active, exp(log_weight - level), 0.0)
            total, alternating = total + weight, alternating + (1 - 2 * (j % 2)) * weight
            active = weight > 1e-13 * total
        unfinished = unfinished | active
    # The alternating sum is the error at twice the step, and halving the step at least squares it.
    accurate = ~unfinished & (abs(alternating) < 1e-6 * total)
    return where(accurate, level + log(total * step), math.nan)


@jitable
def _log_kernel(t: Lanes, law: Selection, cut_mass: Lanes) -> Lanes:
    """One copy in the machine code, for a kernel that calls it from several places."""
    return log_kernel(t, law, cut_mass)


@jitable
def _tail(t: Lanes, sign: Lanes, law: Selection, cut_mass: Lanes) -> Lanes:
    """P(sign·T ≤ sign·t) for power 1."""
    a, width = abs(law.outside), law.left + law.right
    swing = abs(law.rho) / (law.rest * a) * (1.5 + abs(t) / law.rest)
    far = (a > 3.5) & (swing < 0.6) & (width * a > 60.0) & (abs(t) < 30.0 * law.rest)
    result = 0.0 * t
    if any_of(~far):
        result = _tail_by_orthants(t, sign, law, cut_mass)
    if any_of(far):
        result = where(far, _tail_far_outside(t, sign, law) / cut_mass, result)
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
def _tail_by_orthants(t: Lanes, sign: Lanes, law: Selection, cut_mass: Lanes) -> Lanes:
    lower, upper, rho = _ends(law)
    u = sign * (t + law.rho * law.outside)
    joint, error = orthant(u, -lower, -sign * rho, law.rest)
    if any_of(upper < math.inf):
        past, past_error = orthant(u, -upper, -sign * rho, law.rest)
        joint = where(upper < math.inf, joint - past, joint)
        error = where(upper < math.inf, error + past_error, error)
    return where(error < _TOLERANCE * joint, joint / (cut_mass * normal_pdf(law.outside)), math.nan)


@jitable
def log_tail(y: Lanes, sign: Lanes, recipe: Recipe) -> Lanes:
    """log P(Y ≤ y) if `sign` is 1, and log P(Y > y) if it is −1, for power 1."""
    law = recipe.build(recipe.ingredients)
    cut = truncated_part(law)
    t = (y - law.centre) / law.scale
    side = where(t < law.rho * moments(cut)[0], 1.0, -1.0)
    smaller = _tail(t, side, law, mass(cut))
    return where(side == sign, log(smaller), log1p(-smaller))


@inlined
def _score(t: Lanes, law: Selection) -> Lanes:
    """The derivative of the log density, for power 1."""
    shape, top, _, _ = given(t, law)
    return (law.rho * (top + law.rest * moments(shape)[0]) - t) / (law.rest * law.rest)


@jitable
def propose(normal: Lanes, exponential: Lanes, recipe: Recipe) -> Lanes:
    """One round of rejection sampling for any power: a draw, or NaN if it is rejected.

    The log density curves down at least as fast as the uncut normal one, so that normal bounds it
    once they touch. About a share `rest` of the proposals, or more, is accepted.
    """
    law = recipe.build(recipe.ingredients)
    cut = truncated_part(law)
    cut_mass, touch = mass(cut), law.rho * moments(cut)[0]
    score = _score(touch, law)
    step = score + normal / sqrt(law.power)
    envelope = _log_kernel(touch, law, cut_mass) + law.power * step * (score - 0.5 * step)
    accepted = envelope - _log_kernel(touch + step, law, cut_mass) < exponential
    return where(accepted, law.centre + law.scale * (touch + step), math.nan)


@jitable
def _halley(t: Lanes, parameters: tuple[Selection, Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    """The error in the log tail, and a slope that turns Newton's step into Halley's."""
    law, sign, p, cut_mass = parameters
    tail = _tail(t, sign, law, cut_mass)
    error = sign * log(tail / p)
    shape, _, _, exponent = given(t, law)
    hazard = exp(-exponent - LOG_ROOT_2PI) * mass(shape) / (cut_mass * tail)
    return error, hazard - minimum(0.5 * error * (_score(t, law) - sign * hazard), 0.5 * hazard)


@jitable
def quantile(probability: Lanes, sign: Lanes, recipe: Recipe) -> Lanes:
    """The inverse of `log_tail`, from the normal law with the same mean and variance."""
    law = recipe.build(recipe.ingredients)
    sign = where(probability > 0.5, -sign, sign)
    p = minimum(probability, 1.0 - probability)
    cut = truncated_part(law)
    mean, length, variance = moments(cut)
    spread = sqrt(law.rest * law.rest + (law.rho * length) * (law.rho * length) * variance)
    guess = law.rho * mean - sign * spread * rough_normal_isf(log(p))
    t = solve(_halley, (law, sign, p, mass(cut)), guess, spread, -math.inf, math.inf, 3e-5)
    return law.centre + law.scale * t
