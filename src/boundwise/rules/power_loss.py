"""The point that minimises an expected power loss, under any unimodal density."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.elementary import exp, expm1, log, log_add
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Kernel, Lanes, any_of, minimum, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.expectation import log_integral
from boundwise._numerics.panels import Layout
from boundwise._numerics.quadrature import find_peak, integrate
from boundwise._numerics.roots import solve
from boundwise._numerics.special.law import decay
from boundwise._truncated.selection import Selection, log_kernel
from boundwise.distributions.base import Distribution, Interval
from boundwise.distributions.bounded import Bounded
from boundwise.distributions.skewed import offset_law
from boundwise.losses import Power


@inlined
def _pull(s: Lanes, arguments: tuple[Any, ...]) -> tuple[Lanes, Lanes]:
    """distance**(p − 1) times the density, in s = log(distance), where nothing is singular."""
    log_density, parameters, point, unit, p = arguments
    return p * s + log_density(point + unit * exp(s), parameters), 0.0


@jitable
def _log_pull(arguments: tuple[Any, ...], distance: Lanes, smooth: Lanes, rounding: Lanes) -> Lanes:
    """The log of `_pull`'s integral, out to `distance` units from the point.

    For a `smooth` density, which is a plain bell inside its support, the quadrature's true error is
    about the square of its estimate. That allows far wider panels. A blurred edge is not smooth.
    """
    log_density, parameters, point, unit, p = arguments
    end = log(distance)
    start = minimum(0.3 * log(p), end - 0.3 / (1.0 + p))
    if any_of(smooth == 0.0):
        peak = find_peak(_pull, arguments, start, 1.0, -math.inf, end)[0]
        start = where(smooth == 0.0, peak, start)
    # Closer in than this the density is constant, and what remains is a plain power.
    closest = start - where(smooth == 0.0, 40.0, 32.0 / (p + 1.0) + 1.0)
    # Beside a cliff, rounding the density's argument is the main error.
    at = point + unit * exp(start)
    jitter = abs(log_density(at * (1.0 + 1e-15), parameters) - log_density(at, parameters))
    noise = 4e-15 * (abs(point / (at - point)) + p) + where(jitter < math.inf, jitter, 0.0)
    noise = noise + rounding + 1e-7 * smooth
    inner = integrate(_pull, arguments, start, closest, 3.0, noise)[0]
    outer = integrate(_pull, arguments, start, end, 1.5, noise)[0]
    total = log_add(log_add(inner, outer), _pull(closest, arguments)[0] - log(p))
    return where(distance == 0.0, -1e3, total)


def weighted_median(posterior: Distribution, loss: Power) -> Values:
    """The Bayes estimate for p = 1."""
    smaller = min(loss.under, loss.over) / (loss.under + loss.over)
    return posterior._quantile(smaller, 1.0 if loss.under <= loss.over else -1.0)


@np.errstate(all="ignore")
def balance(
    log_pulls: Kernel, support: Interval, guess: Values, spread: Values, loss: Power
) -> Values:
    """Where the pulls from below and above are equal, which is at exactly one point for any p.

    `log_pulls(point, unit, distance)` gives both, each out to `distance` of its signed `unit`.
    """
    unit = np.multiply.outer([-1.0, 1.0], spread + 0 * guess)

    def imbalance(point: Values, _: None) -> tuple[Values, float]:
        distance = np.stack([point - support.lower, support.upper - point]) / spread
        below, above = log_pulls(point, unit, distance)
        return np.clip(below - above + math.log(loss.over / loss.under), -1e3, 1e3), math.nan

    return solve(imbalance, None, guess, 0.1 * spread, *support, 1e-8 * min(loss.p, 1.0))


def of_distribution(law: Distribution, loss: Power, guess: Values, spread: Values) -> Values:
    """From nothing but the law's density. `guess` has the shape of the result."""

    def log_pulls(point: Values, unit: Values, distance: Values) -> Values:
        end = np.log(distance)
        marks = [np.minimum(end, 2.0) - step for step in (0.0, 2.0, 5.0, 12.0)]
        return log_integral(
            lambda s: loss.p * s + law._log_density(point + unit * np.exp(s)),
            Layout(-math.inf, end, marks, 1.0, 4e-15 * np.abs(point / spread)),
        )

    return balance(log_pulls, law.support(), guess, spread, loss)


@inlined
def _log_cut_density(t: Lanes, law: tuple[Lanes, Lanes]) -> Lanes:
    return -decay(law[0], abs(t), law[1])


@inlined
def _log_skew_density(t: Lanes, law: tuple[Selection, Lanes]) -> Lanes:
    return log_kernel(t, law[0], law[1])


def of_selection(law: Selection, cut_mass: Values, loss: Power, one_sample: bool) -> Values:
    """The estimate of t, by compiled kernels."""
    offset = offset_law(law)
    lower, upper = offset.interval(0.5)
    # Higher powers lean less on the weights. This quantile is close for bell-shaped laws.
    lean = (loss.under / loss.over) ** (1 / (0.35 + 0.65 * loss.p))
    guess = law.rho * weighted_median(offset, Power(1, under=lean))
    density: tuple[Kernel, Any] = _log_cut_density, (np.abs(law.outside), law.df)
    spread, support = upper - lower, Interval(-law.left, law.right)
    if not one_sample:
        noise = law.rest * (1 if law.df is None else np.hypot(1, law.outside / np.sqrt(law.df)))
        spread, support = np.hypot(law.rho * spread, noise), Interval(-math.inf, math.inf)
        density = _log_skew_density, (law, cut_mass)

    def log_pulls(point: Values, unit: Values, distance: Values) -> Values:
        return run(_log_pull, (*density, point, unit, loss.p), distance, one_sample, 0.0)

    return balance(log_pulls, support, guess, spread, loss)


@jitable
def _log_stretched(v: Lanes, setting: tuple[Any, ...]) -> Lanes:
    """The weight of v, times what turns a power of its distance into that of the outcome."""
    function, parameters, point, p, logistic = setting
    gap = where(v == point, 1e-300, minimum(v - point, 700.0))
    stretch = log(expm1(gap) / gap) - logistic * log_add(0.0 * v, v)
    return function(v, 0.0 * v, parameters)[0] + (p - 1.0) * stretch


def of_rate(law: Bounded, loss: Power, is_proportion: bool) -> Values:
    """For p above 1 and light tails. The search runs in the law's log or log odds."""
    weight, (peak, step) = law._density._weight, law._density._peak

    def log_pulls(point: Values, unit: Values, distance: Values) -> Values:
        setting = (weight.function, weight.parameters, point, loss.p, is_proportion)
        arguments = (_log_stretched, setting, point, unit, loss.p)
        return run(_log_pull, arguments, distance, False, weight.noise)

    best = balance(log_pulls, Interval(weight.lower, weight.upper), peak, step, loss)
    location, scale = law._location_and_scale()
    return np.clip(location + scale * law._from_variable(best), *law.support())
