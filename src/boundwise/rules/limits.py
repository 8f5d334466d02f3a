"""The characteristic limits of ISO 11929."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values, as_floats, refuse
from boundwise._numerics.elementary import exp, exp_remainder, expm1, hypot, log, log_add
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, sqrt
from boundwise._numerics.engine.runner import run
from boundwise._numerics.quadrature import find_peak, integrate
from boundwise._numerics.roots import solve
from boundwise._numerics.special import law
from boundwise._problem import Problem
from boundwise.distributions.base import Distribution, Interval
from boundwise.rules.estimates import raw_estimate
from boundwise.rules.pvalues import require_half_line

# A detection limit this many standard uncertainties away is taken not to exist.
_UNREACHABLE = 1e12
_LARGEST_DF = 1e18  # σ is then as good as known


class Limits(NamedTuple):
    """What a laboratory reports about a result near its bound.

    Attributes
    ----------
    best_estimate, uncertainty
        The posterior mean and standard deviation.
    symmetric, shortest
        The two coverage intervals, which are credible intervals.
    decision_threshold
        A raw value past it would arise from a true blank with probability alpha.
    detection_limit
        The true value that stays short of the threshold with probability beta, or infinity if the
        uncertainty grows too fast for there to be one.
    detected
        Whether the raw value, not the best estimate, is past the threshold. False if it is missing.
    """

    best_estimate: Values
    uncertainty: Values
    symmetric: Interval
    shortest: Interval
    decision_threshold: Values
    detection_limit: Values
    detected: Any


def characteristic_limits(
    problem: Problem,
    posterior: Distribution,
    level: Values,
    alpha: Values,
    beta: Values,
    uncertainty: Callable[[Any], Any] | None,
) -> Limits:
    require_half_line(problem, "limits()")
    x = raw_estimate(problem)
    inwards = np.where(np.isinf(problem.upper), 1.0, -1.0)
    bound = np.where(inwards > 0, problem.lower, problem.upper) + 0 * x

    def uncertainty_at(distance: Values) -> Values:
        if uncertainty is None:
            return problem.se + 0 * distance
        truth = (bound + inwards * distance)[()]
        value = as_floats("uncertainty", uncertainty(truth))
        wrong = ~(np.asarray(value) >= 0) & np.isfinite(truth)
        refuse(wrong, "uncertainty must give zero or more at every true value", value)
        return value + 0 * distance

    k_alpha, k_beta = _factors(alpha, beta, problem.estimated.df if problem.estimated else None)
    threshold = k_alpha * uncertainty_at(0 * x)
    limit = threshold + k_beta * problem.se
    if uncertainty is not None:
        limit = _detection_limit(threshold, k_beta, uncertainty_at, limit)
    return Limits(
        posterior.mean(),
        posterior.std(),
        posterior.interval(level),
        posterior._shortest(level),
        (bound + inwards * threshold)[()],
        (bound + inwards * limit)[()],
        (inwards * (x - bound) > threshold)[()],
    )


def _factors(alpha: Values, beta: Values, df: Values | None) -> tuple[Values, Values]:
    """The standard uncertainties from the bound to the threshold, and from there to the limit."""
    if df is None:
        return run(law.isf, alpha, None), run(law.isf, beta, None)
    rows: Any = ...
    if not (np.ndim(alpha) or np.ndim(beta)):
        df, rows = np.unique(df, return_inverse=True)
    t = run(law.isf, alpha, df)
    return t[rows], (run(_non_centrality, t, beta, np.minimum(df, _LARGEST_DF)) - t)[rows]


@inlined
def _undetected(y: Lanes, test: tuple[Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    """The weight of y = log(estimated σ/true σ), times the chance of then staying below t."""
    t, shift, df = test
    growth = expm1(y)
    log_scale = -df * (exp_remainder(y) + 0.5 * growth * growth)
    return log_scale + law.log_sf(shift - t * exp(y), None), 0.0


@jitable
def _log_undetected(t: Lanes, shift: Lanes, df: Lanes) -> Lanes:
    test, far, total = (t, shift, df), math.inf + 0.0 * df, -math.inf + 0.0 * df
    peak, step = find_peak(_undetected, test, 0.0 * df, 1.0 / sqrt(df), -far, far)
    for end in (-far, far):
        total = log_add(integrate(_undetected, test, peak, end, step, 1e-12 + 0.0 * df)[0], total)
    return total


@inlined
def _spare_power(shift: Lanes, test: tuple[Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    return test[1] - _log_undetected(test[0], shift, test[2]), math.nan


@jitable
def _non_centrality(t: Lanes, beta: Lanes, df: Lanes) -> Lanes:
    """The true value, in true standard errors, at which the t test has power 1 − beta."""
    wanted = log(beta) + _log_undetected(0.0 * t, -math.inf + 0.0 * t, df)
    spread, far = hypot(1.0, t / sqrt(2.0 * df)), math.inf + 0.0 * t
    guess = t + law.isf(beta, None) * spread
    return solve(_spare_power, (t, wanted, df), guess, 0.1 * spread, -far, far, 1e-10)


@np.errstate(all="ignore")
def _detection_limit(
    threshold: Values, k_beta: Values, uncertainty_at: Callable[[Any], Any], guess: Values
) -> Values:
    furthest = _UNREACHABLE * guess

    def margin(limit: Values, _: None) -> tuple[Values, float]:
        gap = 1 - (threshold + k_beta * uncertainty_at(limit)) / limit
        return np.where(limit > furthest, 0.0, gap), math.nan

    limit = solve(margin, None, guess, guess, threshold, math.inf, 1e-11)
    return np.where(limit > furthest, math.inf, limit)
