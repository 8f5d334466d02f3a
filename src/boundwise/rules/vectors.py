"""Shrinkage, intervals and tests for problems whose last axis is a vector."""

import math

import numpy as np

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special.normal import normal_cdf
from boundwise._problem import Problem, theta_at
from boundwise.constraints.ball import length
from boundwise.distributions.base import Interval
from boundwise.rules import intervals
from boundwise.rules.any_prior import errors_of


@np.errstate(all="ignore")
def stein_correction(problem: Problem, dimension: int) -> Values:
    """What positive-part James–Stein shrinkage adds to x − k·d, which is independent of d."""
    if problem.other is None or dimension < 3:
        raise UnsupportedError("Stein needs two samples in three or more dimensions.")
    errors, free = errors_of(problem), run(theta_at, 0.0, problem)
    noise = errors.se * errors.rest
    share = np.minimum((dimension - 2) * (noise / length(free)[..., None]) ** 2, 1.0)
    return -np.where(noise > 0, share, 0.0) * free


def chi_bar_pvalue(statistic: Values, chances: Values) -> Values:
    """The chance that a sum of squared normals reaches `statistic`, or 1 if that is 0.

    Each square is present, independently, with its chance on the last axis of `chances`.
    """
    from scipy.special import chdtrc

    shape, count = np.broadcast_shapes(np.shape(statistic), chances.shape[:-1]), chances.shape[-1]
    statistic = np.broadcast_to(statistic, shape)
    result, wanted = np.where(statistic == 0, 1.0, np.nan), statistic > 0
    if chances.ndim > 1:
        chances = np.broadcast_to(chances, (*shape, count))[wanted]
    weights = np.zeros((count + 1, *chances.shape[:-1]))
    weights[0] = 1.0
    for index, chance in enumerate(np.moveaxis(chances, -1, 0), start=1):
        moved = chance * weights[:index]
        weights[:index] -= moved
        weights[1 : index + 1] += moved
    result[wanted] = sum(weights[df] * chdtrc(df, statistic[wanted]) for df in range(1, count + 1))
    return result[()]


def chance_outside(lower: Values, upper: Values, spread: Values) -> Values:
    """The most that an estimate's chance of missing [lower, upper] can be, for a truth within."""
    at_end = 0.5 + run(normal_cdf, (lower - upper) / spread)
    return np.where(np.isinf(lower) & np.isinf(upper), 0.0, at_end)


def about_raw_and_mle(problem: Problem, mle: Values, level: Values, side: str) -> Interval:
    """The unconstrained interval and the same moved to the MLE, cut to what θ can be."""
    half = intervals.critical_value(level, side, None) * problem.se
    lower, upper = np.minimum(problem.x, mle) - half, np.maximum(problem.x, mle) + half
    lower = lower - (math.inf if side == "upper" else 0.0)
    upper = upper + (math.inf if side == "lower" else 0.0)
    least, most = problem.lower, problem.upper
    if (other := problem.other) is not None:
        least = np.where(other.se == 0, other.x + least, -math.inf)
        most = np.where(other.se == 0, other.x + most, math.inf)
    return Interval(np.clip(lower, least, most), np.clip(upper, least, most))
