"""The characteristic limits of ISO 11929."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values, as_floats, refuse
from boundwise._numerics.roots import solve
from boundwise._problem import Problem
from boundwise.distributions.base import Distribution, Interval
from boundwise.rules.estimates import raw_estimate
from boundwise.rules.intervals import critical_value
from boundwise.rules.pvalues import require_half_line

# A detection limit this many standard uncertainties away is taken not to exist.
_UNREACHABLE = 1e12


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
    k_alpha = critical_value(1 - alpha, "upper", df)
    k_beta = critical_value(1 - beta, "upper", None)
    if df is None:
        return k_alpha, k_beta
    from scipy.special import nctdtr

    # With an estimated σ the limit is the non-centrality at which the t test has power 1 − beta.
    rows: Any
    degrees, rows = np.unique(np.minimum(df, 1e9), return_inverse=True)
    if np.ndim(alpha) or np.ndim(beta):
        degrees, rows = np.minimum(df, 1e9), ...
    t = critical_value(1 - alpha, "upper", degrees)

    def power_gap(shift: Values, _: None) -> tuple[Values, float]:
        return 1 - nctdtr(degrees, shift, t) / beta, math.nan

    with np.errstate(all="ignore"):
        shift = solve(power_gap, None, t + k_beta, 1.0, -math.inf, math.inf, 1e-10)
    return k_alpha, (shift - t)[rows]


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
