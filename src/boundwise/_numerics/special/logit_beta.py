"""The law of logit B for B ~ Beta(a, b), which is the posterior of a count's natural parameter.

The logarithm of a gamma variable is the case b = `ENDLESS`, so one set of kernels serves both.
"""

import math
from typing import NamedTuple

from boundwise._numerics.elementary import clip, exp, expm1, hypot, log, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import (
    Lanes,
    any_of,
    maximum,
    minimum,
    polynomial,
    sqrt,
    where,
)

ENDLESS = 1e100
"""So many trials that a binomial count is a Poisson one."""

_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_STIRLING_SHIFT = 12
_LARGEST_EXPONENT = 600.0


class Law(NamedTuple):
    """The density exp(log_peak) at `centre`, and in proportion to Bᵃ(1 − B)ᵇ elsewhere.

    B has the odds `odds`·exp(η − centre). The centre is the mode, unless a shape is 0: the law is
    then improper, and `odds` and `log_peak` are those for a shape of one half.
    """

    a: Lanes
    b: Lanes
    odds: Lanes
    centre: Lanes
    log_peak: Lanes


@jitable
def _stirling_error(z: Lanes) -> Lanes:
    """log Γ(z), less Stirling's formula."""
    small = z < _STIRLING_SHIFT
    shifted = where(small, z + _STIRLING_SHIFT, z)
    inverse = 1.0 / shifted
    series = polynomial(inverse * inverse, _STIRLING) * inverse
    if any_of(small):
        product = z * inverse
        for j in range(1, _STIRLING_SHIFT):
            product = product * ((z + j) * inverse)
        gap = (z - 0.5) * log(shifted / z) - log(product) - _STIRLING_SHIFT
        series = series + where(small, gap, 0.0)
    return series


@jitable
def law_of(a: Lanes, b: Lanes, unit: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The fields of the law of log(odds/unit), or of log(gamma variable/unit)."""
    first, second = maximum(a, 0.5), maximum(b, 0.5)
    total, odds = first + second, first / second
    errors = _stirling_error(total) - _stirling_error(first) - _stirling_error(second)
    log_peak = 0.5 * log(first * (second / total) / (2 * math.pi)) + errors
    return a, b, odds, log(where(b < ENDLESS, odds, first) / unit), log_peak


@jitable
def log_density(eta: Lanes, law: Law) -> Lanes:
    # Measured along the rarer outcome, the two terms are no larger than they must be.
    rare = law.odds <= 1.0
    v = clip(where(rare, eta - law.centre, law.centre - eta), -ENDLESS, ENDLESS)
    share = minimum(law.odds, 1.0) / (1.0 + law.odds)
    capped = minimum(v, _LARGEST_EXPONENT)
    growth = log1p(share * expm1(capped)) + (v - capped)
    return law.log_peak + where(rare, law.a, law.b) * v - (law.a + law.b) * growth


@inlined
def shares(eta: Lanes, law: Law) -> tuple[Lanes, Lanes]:
    """B and 1 − B."""
    odds = law.odds * exp(minimum(eta - law.centre, _LARGEST_EXPONENT))
    rest = 1.0 / (1.0 + odds)
    return odds * rest, rest


@jitable
def joint_mode(difference: Lanes, first: Law, second: Law) -> Lanes:
    """The most likely first variable, given how far it exceeds the second."""
    offset = log(first.odds) - first.centre
    half = clip(0.5 * (difference + offset - log(second.odds) + second.centre), -400.0, 400.0)
    successes, failures = first.a + second.a, first.b + second.b
    middle = (first.b - second.a) * exp(half) + (second.b - first.a) * exp(-half)
    root = hypot(middle, 2.0 * sqrt(successes * failures)) + abs(middle)
    log_odds = where(middle > 0.0, log(2.0 * successes) - log(root), log(0.5 * root / failures))
    return half + log_odds - offset
