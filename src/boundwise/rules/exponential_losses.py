"""Bayes estimates under LINEX and reflected normal loss, for normal errors.

Both losses are exponentials that merge with the normal density, which leaves no integral over θ.
"""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.density import Density, Weight
from boundwise._numerics.elementary import clip, exp, exp_remainder, expm1, log
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, Mask, any_of, maximum, minimum, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.quadrature import gauss_legendre
from boundwise._numerics.roots import solve
from boundwise._problem import Future, Problem, selection_of
from boundwise._truncated.anchored import Anchored, anchored, mass, moments
from boundwise._truncated.selection import Selection, given, truncated_part

_NODES, _WEIGHTS = gauss_legendre(4)


@inlined
def _tilted(outside: Lanes, left: Lanes, right: Lanes) -> tuple[Lanes, Anchored]:
    """The mode and shape of exp(−outside·w − w²/2) on [−left, right]."""
    top = clip(-outside, -left, right)
    return top, anchored(top + outside, top + left, right - top, None)


@jitable
def _log_mass(outside: Lanes, left: Lanes, right: Lanes) -> Lanes:
    top, shape = _tilted(outside, left, right)
    return log(mass(shape)) - top * (outside + 0.5 * top)


@jitable
def _mean_over_tilts(tilt: Lanes, outside: Lanes, left: Lanes, right: Lanes) -> Lanes:
    """−log E exp(−tilt·W)/tilt, as the mean of E W over the tilts up to this one."""
    total = 0.0
    for i in range(len(_NODES)):
        top, shape = _tilted(outside + _NODES[i] * tilt, left, right)
        total = total + _WEIGHTS[i] * (top + moments(shape)[0])
    return total


@inlined
def _is_gentle(tilt: Lanes, log_mass: Lanes) -> Mask:
    """Whether the tilt changes the mass so little that a ratio of masses would cancel."""
    return abs(tilt) * exp(log_mass) < 0.02


@jitable
def _linex_offset(a: Lanes, law: Selection) -> Lanes:
    """For known σ, in units of it, from the restricted MLE."""
    tilt = a * law.rho
    log_mass = _log_mass(law.outside, law.left, law.right)
    mean = (log_mass - _log_mass(law.outside + tilt, law.left, law.right)) / tilt
    gentle = _is_gentle(tilt, log_mass)
    if any_of(gentle):
        mean = where(gentle, _mean_over_tilts(tilt, law.outside, law.left, law.right), mean)
    return law.rho * mean - 0.5 * a * law.rest * law.rest


@inlined
def _over_precision(y: Lanes, order: Lanes, arguments: tuple[Any, ...]) -> tuple[Lanes, Lanes]:
    """The posterior of y = log(1/σ) times E exp(a·error/σ)/σ, and 1 less that mean's inverse."""
    a, t, law, df, gentle = arguments
    v = exp(y)
    outside, left, right, tilt = v * law.outside, v * law.left, v * law.right, a * law.rho
    gain = a * (v * t + 0.5 * a * law.rest * law.rest)
    log_weight = gain - 0.5 * (df + 1.0) * exp_remainder(2.0 * y)
    log_weight = log_weight + _log_mass(outside + tilt, left, right)
    value = 0.0 * y
    if any_of((order > 0.0) & (gentle > 0.0)):
        exponent = gain - tilt * _mean_over_tilts(tilt, outside, left, right)
        value = where(gentle > 0.0, -expm1(-exponent), 0.0)
    return log_weight, value


def linex_known(a: float, law: Selection) -> Values:
    """The estimate of t for known σ."""
    return run(_linex_offset, a, law)


@np.errstate(all="ignore")
def linex_estimated(a: float, law: Selection) -> Values:
    """The estimate of t when σ is estimated: the t at which E[(exp(a·error/σ) − 1)/σ] is zero."""
    # Lengths are taken in units of the likeliest σ, which grows with the distance outside.
    df = law.df
    unit = np.hypot(np.sqrt(df), law.outside) / np.sqrt(df + 1)
    law = law._replace(
        outside=law.outside / unit, left=law.left / unit, right=law.right / unit, df=None
    )
    length = np.exp(run(_log_mass, law.outside, law.left, law.right))
    spread = np.hypot(law.rho * np.minimum(length, 1.0), law.rest)
    gentle = np.where(abs(a) * spread < 0.002, 1.0, 0.0)

    def over_precision(a: float, t: Values) -> Density:
        return Density(Weight(_over_precision, (a, t, law, df, gentle), 0.0, 1 / np.sqrt(df + 1)))

    untilted = over_precision(0.0, 0.0).log_total

    def imbalance(t: Values, _: None) -> tuple[Values, float]:
        tilted = over_precision(a, t)
        log_ratio = tilted.log_total - untilted
        if np.any(gentle):
            # The value is all rounding near the root, so an offset lends it a scale to converge on.
            mean = tilted.moment(1.0, -a * spread) - a * spread
            log_ratio = np.where(gentle, -np.log1p(-mean), log_ratio)
        return log_ratio / (a * spread), math.nan

    guess = linex_known(a, law)
    return unit * solve(imbalance, None, guess, 0.05 * spread, -math.inf, math.inf, 1e-11)


@jitable
def _reflected_slope(t: Lanes, setting: tuple[Selection, Lanes]) -> tuple[Lanes, Lanes]:
    law, spread = setting
    shape, top, scale, _ = given(t, law)
    inside = shape.a == 0.0
    noise = where(inside, law.rest * (t + law.rho * law.outside), (t - law.rho * top) / law.rest)
    return (noise - law.rho * scale * moments(shape)[0]) / (law.rest * spread), math.nan


@jitable
def reflected_normal(root_gamma: Lanes, problem: Problem) -> Lanes:
    """The mode of a predictive density with variance gamma·σ².

    The loss lacks that density's factor 1/σ and its slope has a factor 1/σ², which together act
    like a power of one half.
    """
    law = selection_of(Future(problem, root_gamma * problem.se, 1.0))
    law = Selection(*law[:7], 0.5, law.df)
    cut = truncated_part(law)
    length = 0.4 * mass(cut)
    guess = law.rho * minimum(cut.right, length) - law.rho * minimum(cut.left, length)
    # The mode moves with rho, which a wide loss makes tiny.
    spread = maximum(abs(law.rho) * length, 1e-290)
    t = solve(
        _reflected_slope, (law, spread), 0.5 * guess, 0.3 * spread, -math.inf, math.inf, 1e-10
    )
    return law.centre + law.scale * t
