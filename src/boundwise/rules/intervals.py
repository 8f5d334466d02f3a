"""Confidence and credible intervals."""

import math
from collections.abc import Callable

import numpy as np

from boundwise._checks import Values, refuse
from boundwise._errors import UnsupportedError
from boundwise._numerics.elementary import clip
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, maximum, minimum, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special import law
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._problem import (
    Other,
    Problem,
    geometry,
    of_difference,
    restricted_mle,
    sampling_cut,
)
from boundwise._truncated.interval import Cut, quantile, shortest
from boundwise.distributions.base import Distribution, Interval
from boundwise.distributions.truncated import Truncated
from boundwise.rules import calibration
from boundwise.rules.dual import require_known_scale
from boundwise.rules.estimates import raw_estimate
from boundwise.rules.unified import unified


def credible(posterior: Distribution, level: Values, kind: str, side: str) -> Interval:
    """The `"shortest"` or `"equal-tailed"` interval, or a limit on one `side`."""
    if side != "both" and isinstance(posterior, Truncated):
        sign = 1.0 if side == "upper" else -1.0
        return Interval(*run(_limit, level, sign, posterior._parameters, outputs=2))
    if side == "upper":
        return Interval(posterior._quantile(0 * level, 1.0), posterior._quantile(level, 1.0))
    if side == "lower":
        return Interval(posterior._quantile(level, -1.0), posterior._quantile(0 * level, -1.0))
    if kind == "equal-tailed":
        return posterior.interval(level)
    return posterior._shortest(level)


def critical_value(level: Values, side: str, df: Values | None) -> Values:
    """Student's t, or z if `df` is None."""
    return run(law.isf, (1 - level) / (2 if side == "both" else 1), df)


def confidence(
    problem: Problem, difference: Callable[[], Distribution], level: Values, side: str
) -> Interval:
    """The default interval for θ. `difference()` is the posterior of δ, if that is needed."""
    other = problem.other
    if other is None:
        posterior, t = difference(), critical_value(level, side, sampling_cut(problem).df)
        if side == "both" and isinstance(posterior, Truncated):  # the commonest case, in one pass
            ends = run(_hull_of_shortest, level, posterior._parameters, t, problem, outputs=2)
        else:
            ends = run(_hull, *credible(posterior, level, "shortest", side), t, problem, outputs=2)
        return Interval(*ends)
    exact = other.se == 0
    if not np.any(exact):
        return _about_mle(problem, other, level, side)
    ends = confidence(of_difference(problem), difference, level, side)
    smooth = ends if np.all(exact) else _about_mle(problem, other, level, side)
    return Interval(
        *(np.where(exact, a + other.x, b)[()] for a, b in zip(ends, smooth, strict=True))
    )


def feldman_cousins(problem: Problem, level: Values, side: str) -> Interval:
    if side != "both":
        raise UnsupportedError("A unified interval chooses its own sides, so side must be 'both'.")
    require_known_scale(problem, "A unified interval")
    if problem.estimated is not None:
        problem = problem._replace(x=raw_estimate(problem), estimated=None)
    if problem.other is not None and np.any(problem.other.se > 0):
        raise UnsupportedError(
            "A unified interval is for one sample. For two, use of('difference').interval(...)."
        )
    refuse(level <= 0.5, "level must be above 0.5 for a unified interval", level)
    ends = run(unified, level, sampling_cut(of_difference(problem)), outputs=2)
    return Interval(*(ends if problem.other is None else (end + problem.other.x for end in ends)))


@jitable
def _limit(level: Lanes, sign: Lanes, cut: Cut) -> tuple[Lanes, Lanes]:
    end = quantile(level, sign, cut)
    return where(sign > 0.0, cut.lower, end), where(sign > 0.0, end, cut.upper)


@jitable
def _hull(lower: Lanes, upper: Lanes, t: Lanes, problem: Problem) -> tuple[Lanes, Lanes]:
    low = clip(problem.x - t * problem.se, problem.lower, problem.upper)
    high = clip(problem.x + t * problem.se, problem.lower, problem.upper)
    return minimum(lower, low), maximum(upper, high)


@jitable
def _hull_of_shortest(level: Lanes, cut: Cut, t: Lanes, problem: Problem) -> tuple[Lanes, Lanes]:
    lower, upper = shortest(level, cut)
    return _hull(lower, upper, t, problem)


@jitable
def _around(half: Lanes, problem: Problem) -> tuple[Lanes, Lanes]:
    centre = restricted_mle(problem)
    return centre - half * problem.se, centre + half * problem.se


@jitable
def _setting(problem: Problem) -> tuple[Lanes, Lanes, Lanes]:
    _, spread, rho, rest = geometry(problem)
    return (problem.upper - problem.lower) / spread, rho, maximum(rest, 1e-100)


def _about_mle(problem: Problem, other: Other, level: Values, side: str) -> Interval:
    half = _half_width(problem._replace(x=0.0, other=other._replace(x=0.0)), level, side)
    lower, upper = run(_around, half, problem, outputs=2)
    open_end = math.inf + 0 * lower
    return Interval(-open_end if side == "upper" else lower, open_end if side == "lower" else upper)


def _half_width(model: Problem, level: Values, side: str) -> Values:
    """In units of se1. It depends on the model alone, so it is often found just once."""
    df = model.estimated.df if model.estimated else None
    # Clipping never lengthens the error, so the unconstrained two-sided width is always enough.
    enough = critical_value(level, "both", df)
    if side == "both" and np.all(np.isinf(model.upper - model.lower)):
        return enough
    width, rho, rest = run(_setting, model, outputs=3)
    known = True if df is None else df == LARGEST_DF
    half = enough
    if np.any(known):
        kernel = calibration.two_sided if side == "both" else calibration.one_sided
        half = np.where(known, run(kernel, 1 - level, width, rho, rest), enough)
    if side == "both":
        return half
    pushing_bound = np.where((rho > 0) == (side == "lower"), model.lower, model.upper)
    return np.where(np.isinf(pushing_bound), critical_value(level, side, df), half)
