"""Confidence intervals and bands that keep their level under linear constraints."""

import math
from functools import partial
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.special.student import LARGEST_DF
from boundwise.constraints.extent import contrast_range, parameter_ranges
from boundwise.constraints.forest import Forest, is_common
from boundwise.distributions.base import Interval
from boundwise.rules.intervals import critical_value
from boundwise.rules.linear.problem import Errors, LinearProblem
from boundwise.rules.vectors import spanning


def confidence(problem: LinearProblem, level: Values, side: str) -> Interval:
    """The default interval of each parameter."""
    half = _half_widths(problem.errors, level, side)
    start = problem.mle if _mle_is_closer(problem, side) else problem.x
    allowed = parameter_ranges(problem.region, problem.units)
    return spanning(start, problem.mle, half, problem.mle, allowed, side)


def contrast_confidence(problem: LinearProblem, weights: Any, level: Values, side: str) -> Interval:
    """The default interval of weights @ θ."""
    errors = problem.errors
    # With separate variances this is Banerjee's interval, which unlike Welch's keeps its level.
    half = errors._replace(se=np.maximum(_half_widths(errors, level, side), 1e-300)).of(weights)
    raw, mle = np.vecdot(weights, problem.x), np.vecdot(weights, problem.mle)
    alone = np.count_nonzero(weights, axis=-1) == 1
    start = np.where(alone & _mle_is_closer(problem, side), mle, raw)
    allowed = contrast_range(problem.region, weights, problem.units)
    return spanning(start, mle, half, mle, allowed, side)


def simultaneous(problem: LinearProblem, level: Values, side: str) -> Interval:
    """A band that holds the whole vector."""
    size, mle = problem.region.size, problem.mle
    # Šidák's inequality fails on one side for estimates that are correlated negatively.
    bonferroni = side != "both" and problem.errors.corr is not None
    each = 1 - (1 - level) / size if bonferroni else level ** (1 / size)
    half = _half_widths(problem.errors, each, side)
    allowed, chain = parameter_ranges(problem.region, problem.units), problem.region.chain
    if chain is None:
        return spanning(problem.x, mle, half, mle, allowed, side)
    band = in_blocks(partial(_monotone_band, chain, side), problem.x, mle, half, allowed, axes=1)
    return Interval._make(band)


def _monotone_band(chain: Forest, side: str, x: Any, mle: Any, half: Any, allowed: Any) -> Interval:
    def tightened(centre: Any) -> tuple[Any, Any]:
        below = half + (math.inf if side == "upper" else 0.0)
        above = half + (math.inf if side == "lower" else 0.0)
        lower, upper = chain.tighten(centre - below, centre + above)
        return np.maximum(lower, allowed[0]), np.minimum(upper, allowed[1])

    lower, upper = tightened(x)
    # A band with no allowed curve in it has missed already, so moving it costs nothing.
    if (empty := np.any(lower > upper, axis=-1, keepdims=True)).any():
        ends = zip(tightened(mle), (lower, upper), strict=True)
        lower, upper = (np.where(empty, *options) for options in ends)
    return Interval(np.minimum(lower, mle), np.maximum(upper, mle))


def _mle_is_closer(problem: LinearProblem, side: str) -> bool:
    """Hwang and Peddada's case: each |MLE − truth| is stochastically below |x − truth|."""
    plain = problem.is_simple_order and all(map(is_common, problem.region.bounds))
    return plain and side == "both" and not problem.errors.separate


def _half_widths(errors: Errors, level: Values, side: str) -> Any:
    df = None if errors.known else np.minimum(errors.df, LARGEST_DF)
    return critical_value(np.asarray(level)[..., None], side, df) * errors.se
