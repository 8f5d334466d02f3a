"""Tails and quantiles of a Student `Selection` law of power 1. NaN leaves a row to quadrature."""

import math

from boundwise._numerics.elementary import exp, hypot, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, minimum, sqrt, where
from boundwise._numerics.roots import solve
from boundwise._numerics.special.law import isf
from boundwise._truncated import interval
from boundwise._truncated.anchored import mass
from boundwise._truncated.selection import (
    Recipe,
    Selection,
    log_kernel,
    log_normaliser_at_power_one,
    offset_cut,
    truncated_part,
)
from boundwise._truncated.skew_normal import tail_by_orthants


@jitable
def _tail(t: Lanes, sign: Lanes, law: Selection, cut_mass: Lanes) -> Lanes:
    return tail_by_orthants(t, sign, law, cut_mass)


@inlined
def _median_offset(law: Selection) -> Lanes:
    return interval.quantile(0.5 + 0.0 * law.rho, 1.0, offset_cut(law))


@jitable
def log_tail(y: Lanes, sign: Lanes, recipe: Recipe) -> Lanes:
    """log P(Y ≤ y) if `sign` is 1, and log P(Y > y) if it is −1."""
    law = recipe.build(recipe.ingredients)
    t = (y - law.centre) / law.scale
    # Neither side of this point has less than a quarter of the mass.
    side = where(t < law.rho * _median_offset(law), 1.0, -1.0)
    smaller = _tail(t, side, law, mass(truncated_part(law)))
    return where(side == sign, log(smaller), log1p(-smaller))


@inlined
def _stretched(v: Lanes, centre: Lanes, spread: Lanes) -> tuple[Lanes, Lanes]:
    """t and dt/dv, for the variable in which a power-law tail has a straight log."""
    growth = exp(v)
    return centre + 0.5 * spread * (growth - 1.0 / growth), 0.5 * spread * (growth + 1.0 / growth)


@jitable
def _tail_error(v: Lanes, parameters: tuple[Lanes, ...]) -> tuple[Lanes, Lanes]:
    law, sign, p, cut_mass, centre, spread = parameters
    t, speed = _stretched(v, centre, spread)
    tail = _tail(t, sign, law, cut_mass)
    density = exp(log_kernel(t, law, cut_mass) - log_normaliser_at_power_one(law, law.df))
    return sign * log(tail / p), density * speed / tail


@jitable
def quantile(probability: Lanes, sign: Lanes, recipe: Recipe) -> Lanes:
    """The inverse of `log_tail`, from a Student law of about the same centre and spread."""
    law = recipe.build(recipe.ingredients)
    sign = where(probability > 0.5, -sign, sign)
    p = minimum(probability, 1.0 - probability)
    cut_mass, offset = mass(truncated_part(law)), _median_offset(law)
    noise = law.rest * hypot(sqrt(law.df), law.outside + offset) / sqrt(law.df + 1.0)
    centre, spread = law.rho * offset, hypot(noise, 0.4 * law.rho * cut_mass)
    deviate = isf(p, law.df + 1.0)
    guess = -sign * log(deviate + hypot(1.0, deviate))
    v = solve(
        _tail_error, (law, sign, p, cut_mass, centre, spread), guess, 1.0, -math.inf, math.inf, 2e-8
    )
    return law.centre + law.scale * _stretched(v, centre, spread)[0]
