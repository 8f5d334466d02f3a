"""Confidence intervals and bands that keep their level under linear constraints."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.special.student import LARGEST_DF
from boundwise.constraints.extent import contrast_range, parameter_ranges
from boundwise.constraints.forest import is_common
from boundwise.distributions.base import Interval
from boundwise.rules.intervals import critical_value
from boundwise.rules.linear.problem import Errors, LinearProblem


def confidence(problem: LinearProblem, level: Values, side: str) -> Interval:
    """The default interval of each parameter."""
    half = _half_widths(problem.errors, level, side)
    start = problem.mle if _mle_is_closer(problem, side) else problem.x
    allowed = parameter_ranges(problem.region, problem.units)
    return _cut(_hull(start, problem.mle, half), problem.mle, allowed, side)


def contrast_confidence(problem: LinearProblem, weights: Any, level: Values, side: str) -> Interval:
    """The default interval of weights @ θ."""
    errors = problem.errors
    # With separate variances this is Banerjee's interval, which unlike Welch's keeps its level.
    half = errors._replace(se=np.maximum(_half_widths(errors, level, side), 1e-300)).of(weights)
    raw, mle = np.vecdot(weights, problem.x), np.vecdot(weights, problem.mle)
    alone = np.count_nonzero(weights, axis=-1) == 1
    start = np.where(alone & _mle_is_closer(problem, side), mle, raw)
    allowed = contrast_range(problem.region, weights, problem.units)
    return _cut(_hull(start, mle, half), mle, allowed, side)


def simultaneous(problem: LinearProblem, level: Values, side: str) -> Interval:
    """A band that holds the whole vector."""
    size, mle = problem.region.size, problem.mle
    # Šidák's inequality fails on one side for estimates that are correlated negatively.
    bonferroni = side != "both" and problem.errors.corr is not None
    each = 1 - (1 - level) / size if bonferroni else level ** (1 / size)
    half = _half_widths(problem.errors, each, side)
    allowed, chain = parameter_ranges(problem.region, problem.units), problem.region.chain
    if chain is None:
        return _cut(_hull(problem.x, mle, half), mle, allowed, side)
    lower, upper = _opened(Interval(*chain.tighten(problem.x - half, problem.x + half)), side)
    # A band with no allowed curve in it has missed already, so moving it costs nothing.
    empty = np.any(np.maximum(lower, allowed[0]) > np.minimum(upper, allowed[1]), axis=-1)
    if empty.any():
        moved = chain.tighten(mle - half, mle + half)
        lower, upper = np.where(empty[..., None], moved, (lower, upper))
    return _cut(Interval(lower, upper), mle, allowed, side)


def _mle_is_closer(problem: LinearProblem, side: str) -> bool:
    """Hwang and Peddada's case: each |MLE − truth| is stochastically below |x − truth|."""
    plain = problem.is_simple_order and all(map(is_common, problem.region.bounds))
    return plain and side == "both" and not problem.errors.separate


def _half_widths(errors: Errors, level: Values, side: str) -> Any:
    df = None if errors.known else np.minimum(errors.df, LARGEST_DF)
    return critical_value(np.asarray(level)[..., None], side, df) * errors.se


def _hull(first: Values, second: Values, half: Values) -> Interval:
    return Interval(np.minimum(first, second) - half, np.maximum(first, second) + half)


def _opened(interval: Interval, side: str) -> Interval:
    """Without the end that was not asked for."""
    return Interval(
        np.full_like(interval.lower, -math.inf) if side == "upper" else interval.lower,
        np.full_like(interval.upper, math.inf) if side == "lower" else interval.upper,
    )


def _cut(interval: Interval, mle: Values, allowed: tuple[Any, Any], side: str) -> Interval:
    """The part in the allowed range, extended if need be to hold the MLE."""
    lower, upper = _opened(interval, side)
    return Interval(
        np.minimum(np.maximum(lower, allowed[0]), mle)[()],
        np.maximum(np.minimum(upper, allowed[1]), mle)[()],
    )
