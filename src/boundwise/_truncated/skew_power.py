"""A normal `Selection` law of any power, by rules with few nodes.

Its log density curves down by between n and n/rest², so the spacing that a rule needs is known in
advance. Where that asks for too many nodes a kernel gives NaN, and adaptive quadrature takes over.
"""

import math

from boundwise._numerics.elementary import clip, exp, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, minimum, sqrt, where
from boundwise._numerics.quadrature import gauss_legendre
from boundwise._numerics.roots import solve
from boundwise._numerics.special.normal import rough_normal_isf
from boundwise._truncated.anchored import mass, moments
from boundwise._truncated.selection import (
    Recipe,
    Selection,
    is_smooth,
    log_kernel,
    slopes,
    truncated_part,
)

# Lengths are in units of rest/√n, the narrowest that the law can be.
FOR_MASS, _FOR_MOMENTS = (0.76, 5e-14), (0.6, 1e-18)
"""The step of the trapezoid rule, and the share of the total that it may leave out."""

_PANEL = 12.0
_NODES, _WEIGHTS = gauss_legendre(24)
_MOST_STEPS, _MOST_PANELS = 300, 8
_NEGLIGIBLE = 34.0  # as a fall in the log density

LAST_STEP = 4e-4
"""A step of the fourth order from this error in a log tail leaves none."""


@jitable
def summary(
    law: Selection, cut_mass: Lanes, rule: tuple[float, float]
) -> tuple[Lanes, Lanes, Lanes]:
    """The log integral of `log_kernel`, and the mean and standard deviation of t.

    The trapezoid rule walks down from near the peak until nothing is left, and then up.
    """
    centre = law.rho * moments(truncated_part(law))[0]
    # A fractional power has branch points, which come near as rho and the power approach 1.
    step = rule[0] * law.rest * minimum(1.0 / sqrt(law.power), 0.8 / abs(law.rho))
    is_suited = is_smooth(law, cut_mass) & (law.power < 1e3)
    active, level, j, direction, last = is_suited, 0.0, 0.0, -1.0, 1.0
    total, first, second = 0.0, 0.0, 0.0
    for count in range(_MOST_STEPS):
        if not any_of(active):
            break
        log_weight = log_kernel(centre + j * step, law, cut_mass)
        level = level if count else log_weight
        weight = where(active, exp(log_weight - level), 0.0)
        total, first, second = total + weight, first + j * weight, second + (j * j) * weight
        # The next weight falls by at least as much as this one did.
        goes_on = weight * weight > rule[1] * total * last
        last = where(goes_on, weight, 1.0)
        active = active & (goes_on | (direction < 0.0))
        j, direction = where(goes_on, j + direction, 1.0), where(goes_on, direction, 1.0)
    total = where(is_suited & ~active, total, math.nan)
    mean = first / total
    return (
        level + log(total * step),
        centre + step * mean,
        step * sqrt(second / total - mean * mean),
    )


@jitable
def log_beyond(t: Lanes, side: Lanes, law: Selection, cut_mass: Lanes) -> tuple[Lanes, Lanes]:
    """The log integral below t if `side` is 1, or else above it, and the log kernel at t."""
    level, fall = log_kernel(t, law, cut_mass), side * slopes(t, law)[0]
    reach = 2.0 * _NEGLIGIBLE / (fall + sqrt(fall * fall + 2.0 * _NEGLIGIBLE * law.power))
    width = minimum(reach, _PANEL * law.rest / sqrt(law.power))
    active, total = (reach > 0.0) & is_smooth(law, cut_mass), 0.0
    for panel in range(_MOST_PANELS):
        if not any_of(active):
            break
        part, drop = 0.0, 0.0
        for i in range(len(_NODES)):
            drop = log_kernel(t - side * width * (panel + _NODES[i]), law, cut_mass) - level
            part = part + _WEIGHTS[i] * exp(drop)
        total = where(active, total + part, total)
        active = active & ((panel + 1) * width < reach) & (drop > -_NEGLIGIBLE)
    return where(active | ~(total > 0.0), math.nan, level + log(total * width)), level


@inlined
def _prepared(
    recipe: Recipe, rule: tuple[float, float]
) -> tuple[Selection, Lanes, tuple[Lanes, Lanes, Lanes]]:
    law = recipe.build(recipe.ingredients)
    cut_mass = mass(truncated_part(law))
    return law, cut_mass, summary(law, cut_mass, rule)


@jitable
def log_density(y: Lanes, recipe: Recipe) -> Lanes:
    law, cut_mass, (log_total, _, _) = _prepared(recipe, FOR_MASS)
    return log_kernel((y - law.centre) / law.scale, law, cut_mass) - log_total - log(law.scale)


@jitable
def moment(order: Lanes, recipe: Recipe) -> Lanes:
    """The mean if `order` is 1, and else the standard deviation."""
    law, _, (_, mean, spread) = _prepared(recipe, _FOR_MOMENTS)
    return where(order == 1.0, law.centre + law.scale * mean, law.scale * spread)


@jitable
def log_tail(y: Lanes, sign: Lanes, recipe: Recipe) -> Lanes:
    """log P(Y ≤ y) if `sign` is 1, and log P(Y > y) if it is −1."""
    law, cut_mass, (log_total, mean, _) = _prepared(recipe, FOR_MASS)
    t = where(mean == mean, (y - law.centre) / law.scale, math.nan)
    side = where(t < mean, 1.0, -1.0)
    smaller = log_beyond(t, side, law, cut_mass)[0] - log_total
    return where(side == sign, smaller, log1p(-exp(smaller)))


@jitable
def _tail_error(t: Lanes, parameters: tuple[Selection, Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    law, sign, wanted, cut_mass = parameters
    log_part, level = log_beyond(t, sign, law, cut_mass)
    return with_householder_slope(sign * (log_part - wanted), exp(level - log_part), t, sign, law)


@inlined
def with_householder_slope(
    error: Lanes, hazard: Lanes, t: Lanes, sign: Lanes, law: Selection
) -> tuple[Lanes, Lanes]:
    """The `error` in a log tail, and a slope that raises Newton's step to the fourth order."""
    slope, bend = slopes(t, law)
    second, step = slope - sign * hazard, error / hazard
    third = second * (second - sign * hazard) + bend
    factor = 1.0 - step * (0.5 * second + step * (0.25 * second * second - third * (1 / 6)))
    return error, hazard * clip(factor, 0.5, 2.0)


@jitable
def quantile(probability: Lanes, sign: Lanes, recipe: Recipe) -> Lanes:
    """The inverse of `log_tail`, from the normal law with the same mean and variance."""
    law, cut_mass, (log_total, mean, spread) = _prepared(recipe, FOR_MASS)
    sign = where(probability > 0.5, -sign, sign)
    log_p = log(minimum(probability, 1.0 - probability))
    guess = mean - sign * spread * rough_normal_isf(log_p)
    parameters = law, sign, log_p + log_total, cut_mass
    t = solve(_tail_error, parameters, guess, spread, -math.inf, math.inf, LAST_STEP)
    return law.centre + law.scale * t


@jitable
def propose(normal: Lanes, exponential: Lanes, recipe: Recipe) -> Lanes:
    """One round of rejection sampling for any power: a draw, or NaN if it is rejected.

    The log density curves down at least as fast as the uncut normal one, so that normal bounds it
    once they touch. About a share `rest` of the proposals, or more, is accepted.
    """
    law = recipe.build(recipe.ingredients)
    cut = truncated_part(law)
    cut_mass, touch = mass(cut), law.rho * moments(cut)[0]
    slope = slopes(touch, law)[0] / law.power
    step = slope + normal / sqrt(law.power)
    envelope = log_kernel(touch, law, cut_mass) + law.power * step * (slope - 0.5 * step)
    accepted = envelope - log_kernel(touch + step, law, cut_mass) < exponential
    return where(accepted, law.centre + law.scale * (touch + step), math.nan)
