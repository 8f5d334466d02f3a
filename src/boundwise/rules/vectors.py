"""Shrinkage, intervals and tests for problems whose last axis is a vector."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, maximum, minimum
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special.normal import normal_cdf
from boundwise._problem import Problem, theta_at
from boundwise.constraints.ball import length
from boundwise.distributions.base import Interval
from boundwise.rules import chi_square, intervals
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


def box_pvalue(
    size: int, statistic: Values, lower: Values, upper: Values, spread: Values
) -> Values:
    """The chance that a sum of `size` squared normals reaches `statistic`, or 1 if that is 0.

    Each is present only if its estimate misses its bounds, at the allowed truth that makes that
    likeliest. The last axis of every array is the vector's.
    """
    at_end = 0.5 + run(normal_cdf, (lower - upper) / spread)
    chances = np.where(np.isinf(lower) & np.isinf(upper), 0.0, at_end) + np.zeros(size)
    weights = np.zeros((size + 1, *chances.shape[:-1]))
    weights[0] = 1.0
    for index, chance in enumerate(np.moveaxis(chances, -1, 0), start=1):
        moved = chance * weights[:index]
        weights[:index] -= moved
        weights[1 : index + 1] += moved
    statistic = statistic[..., 0] if np.ndim(statistic) else statistic
    mixed = np.einsum("i...,i...", weights, chi_square.tails(statistic, size, math.inf))
    return np.where(statistic == 0, 1.0, np.minimum(mixed, 1.0))[()]


def about_raw_and_mle(problem: Problem, mle: Values, level: Values, side: str) -> Interval:
    """The unconstrained interval and the same moved to the MLE, cut to what θ can be."""
    least, most = problem.lower, problem.upper
    if (other := problem.other) is not None:
        least = np.where(other.se == 0, other.x + least, -math.inf)
        most = np.where(other.se == 0, other.x + most, math.inf)
    half = intervals.critical_value(level, side, None) * problem.se
    return spanning(problem.x, mle, half, mle, (least, most), side)


def spanning(
    first: Values, second: Values, half: Values, mle: Values, allowed: Any, side: str
) -> Interval:
    """Both points ± `half`, cut to the `allowed` range, and extended if need be to hold the MLE."""
    opened = [math.inf if side == other else 0.0 for other in ("upper", "lower")]
    return Interval(*run(_spanning, first, second, half, mle, *allowed, *opened, outputs=2))


@jitable
def _spanning(
    first: Lanes,
    second: Lanes,
    half: Lanes,
    mle: Lanes,
    least: Lanes,
    most: Lanes,
    below: Lanes,
    above: Lanes,
) -> tuple[Lanes, Lanes]:
    lower, upper = minimum(first, second) - half - below, maximum(first, second) + half + above
    return minimum(maximum(lower, least), mle), maximum(minimum(upper, most), mle)
