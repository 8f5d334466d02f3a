"""Likelihood-ratio tests of a scalar constraint."""

import math

import numpy as np

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.engine.arguments import shape_of
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, maximum, where
from boundwise._numerics.engine.runner import largest, run
from boundwise._numerics.special import law
from boundwise._problem import Problem, sampling_cut
from boundwise._truncated.interval import standardise


@jitable
def _distance_outside(problem: Problem) -> Lanes:
    cut = sampling_cut(problem)
    return maximum(maximum(cut.lower - cut.centre, cut.centre - cut.upper), 0.0) / cut.scale


@jitable
def _conflict(problem: Problem) -> Lanes:
    """The chance of data as far outside, past either end, when the truth is at the nearer end."""
    shape = standardise(sampling_cut(problem))
    width = shape.left + shape.right
    chance = law.sf(shape.a, shape.df)
    if any_of(width < math.inf):
        chance = chance + law.sf(shape.a + width, shape.df)
    return where(shape.a > 0.0, chance, 1.0)


@jitable
def _null(problem: Problem) -> Lanes:
    shape = standardise(sampling_cut(problem))
    inside = where(shape.left < math.inf, shape.left, shape.right)
    return where(inside > 0.0, law.sf(inside, shape.df), 1.0)


def distance_outside(problem: Problem) -> Values:
    """In standard errors."""
    return run(_distance_outside, problem)


def conflict_pvalue(problem: Problem) -> Values:
    return run(_conflict, problem)


def may_conflict(problem: Problem, threshold: float) -> bool:
    """False if no conflict p-value is below `threshold`. Far cheaper than finding them all."""
    distance = largest(_distance_outside, problem)
    # Student's tails are heavier than the normal ones, and lighter the more df there are.
    if 0.5 * math.erfc(distance / math.sqrt(2)) >= threshold:
        return False
    if problem.estimated is None or not shape_of(problem):
        return True
    return bool(run(law.sf, distance, np.nanmax(problem.estimated.df)) < threshold)


def null_pvalue(problem: Problem) -> Values:
    require_half_line(problem, "null_pvalue")
    return run(_null, problem)


def require_half_line(problem: Problem, what: str) -> None:
    ends = np.isinf(problem.lower), np.isinf(problem.upper)
    if np.any((ends[0] == ends[1]) & ~np.isnan(problem.lower - problem.upper)):
        raise UnsupportedError(f"{what} needs exactly one finite bound, as in AtLeast or AtMost.")
