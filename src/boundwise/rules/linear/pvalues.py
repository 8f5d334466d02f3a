"""Likelihood-ratio tests of linear constraints."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise.constraints import cones
from boundwise.constraints.projection import ROUNDING, EmptyError
from boundwise.constraints.region import MOST_PARAMETERS, Region
from boundwise.rules.chi_square import tail
from boundwise.rules.linear.chi_bar import PValue, chi_bar_tail, least_conflict_pvalue
from boundwise.rules.linear.problem import Errors, LinearProblem

_WORST_FEW = 16
_AS_GOOD_AS_KNOWN = 1e15


def conflict_pvalue(problem: LinearProblem) -> PValue:
    """The test of "the constraint holds", at the least favourable truth.

    That is the apex of a cone. Any other region holds its recession cone about each of its points,
    so the p-value of that cone is an upper bound.
    """
    return _conflict_pvalue(_for_conflict(problem), rough=problem.errors.separate)


def _for_conflict(problem: LinearProblem) -> LinearProblem:
    separate = problem.errors.separate
    return _as_if_known(problem, lambda weighted: weighted.mle) if separate else problem


def _conflict_pvalue(problem: LinearProblem, rough: bool) -> PValue:
    statistic = problem.errors.squared_distance(problem.x, problem.mle)
    width = _slab_width(problem)
    if width is not None:
        df, distance = problem.errors.df[..., 0], np.sqrt(statistic)
        both_ends = tail(statistic, 1, df) + tail((distance + width) ** 2, 1, df)
        value = np.where(statistic > 0, both_ends / 2, 1 + statistic)[()]
        return PValue(value, 0 * value)
    cone = cones.recession_cone(problem.region)
    return _pvalue(statistic, np.arange(_rank(cone) + 1), cone, problem.errors, rough)


def null_pvalue(problem: LinearProblem) -> PValue:
    """The test of "every inequality is an equality". Two-sided bounds are left out of it."""
    present = ~np.isnan(problem.x[..., 0])
    if not present.all():  # their bounds may be missing, and then say nothing of the cone
        result = np.full((2, *problem.shape), np.nan)
        if present.any():
            result[:, present] = null_pvalue(problem.take(present))
        return PValue(*result)
    cone = cones.without_ranges(problem.region)
    _require_inequalities(cone)
    problem = LinearProblem(problem.x, problem.errors, cone, problem.sampling)
    if rough := problem.errors.separate:
        problem = _as_if_known(problem, _null_fit)
    statistic = problem.errors.squared_distance(problem.mle, _null_fit(problem))
    rounding = 1e-10 + ROUNDING * cone.size * np.abs(problem.x / problem.errors.se).max(axis=-1)
    statistic = np.where(np.sqrt(statistic) <= rounding, 0.0, statistic)
    cone = cones.recession_cone(cone)
    return _pvalue(statistic, np.arange(_rank(cone), -1, -1), cone, problem.errors, rough)


@np.errstate(over="ignore")
def screened_conflicts(problem: LinearProblem, threshold: float) -> Values:
    """For each row, a number on the same side of `threshold` as its conflict p-value.

    A p-value can cost far more than a fit, so bounds settle all rows but the close and the worst.
    """
    statistic = problem.errors.squared_distance(problem.x, problem.mle)
    found, farthest = np.ones(problem.shape), np.fmax.reduce(statistic, axis=None, initial=0.0)
    # No p-value is below that of a single inequality with known errors.
    least = NormalDist().inv_cdf(threshold) ** 2
    if farthest <= least:
        return found
    outside = np.asarray(statistic > least)
    own = _for_conflict(problem.take(outside))
    statistic, cone = own.errors.squared_distance(own.x, own.mle), cones.recession_cone(own.region)
    most = tail(statistic, _rank(cone), own.errors.df[..., 0])
    tested = most >= threshold
    if tested.any():
        errors = own.errors.take(tested.shape, tested)
        tested[tested.copy()] = least_conflict_pvalue(statistic[tested], cone, errors) < threshold
    worst = np.argpartition(most, min(_WORST_FEW, most.size - 1))[:_WORST_FEW]
    tested[worst] |= most[worst] < threshold
    if tested.any():
        most[tested] = _conflict_pvalue(own.take(tested), problem.errors.separate).value
    found[outside] = most
    return found


def _pvalue(statistic: Values, degrees: Any, cone: Region, errors: Errors, rough: bool) -> PValue:
    result = np.array([np.where(np.isnan(statistic), np.nan, value) for value in (1.0, 0.0)])
    positive = np.asarray(statistic > 0)
    if positive.any():
        own, statistic = errors.take(positive.shape, positive), np.asarray(statistic)[positive]
        result[:, positive] = chi_bar_tail(statistic, degrees, cone, own, rough)
    return PValue(*result)


def _as_if_known(problem: LinearProblem, fit: Callable[[LinearProblem], Any]) -> LinearProblem:
    """Data with known errors that are as surprising as these, which have separate variances.

    A group's t statistic about its true mean is independent of its variance about that mean. So its
    normal score, times that standard error, is exactly normal given the error. The true means are
    replaced by their `fit` under the hypothesis, which makes the tests approximate.
    """
    from scipy import special

    x, se, df = problem.x, problem.errors.se, np.minimum(problem.errors.df, _AS_GOOD_AS_KNOWN)
    # A small group can look precise by chance, so the fit weights each by the reach of its tail.
    reach = se * np.minimum(special.stdtrit(df, 0.999), 1e6)
    centre = fit(LinearProblem(x, Errors(reach), problem.region, problem.sampling))
    share = np.sqrt(np.maximum(cones.residual_shares(problem.region, centre, reach), 1e-16))
    t = (x - centre) / (se * share)
    score = np.copysign(special.ndtri(np.maximum(special.stdtr(df, -np.abs(t)), 1e-300)), t)
    wide = np.hypot(np.sqrt(df), t) / np.sqrt(df + 1) * se
    x = centre + share * np.where(df < _AS_GOOD_AS_KNOWN, score, t) * wide
    return LinearProblem(x, Errors(wide), problem.region, problem.sampling)


def _null_fit(problem: LinearProblem) -> Any:
    try:
        return cones.nearest_with_equalities(problem.region, problem.x, *problem.errors[:2])
    except EmptyError:
        raise UnsupportedError(
            "null_pvalue tests that every inequality is an equality, but those of this constraint "
            "cannot all be equalities at once. Fit only the part that you want to test."
        ) from None


def _require_inequalities(cone: Region) -> None:
    finite = np.isfinite(cone.floor) * 1.0 - np.isfinite(cone.ceiling)
    if np.any(np.diff(finite.reshape(-1, cone.size), axis=0)):
        raise UnsupportedError("null_pvalue needs the same bounds to be finite in every row.")
    ordered = cone.forest is not None and len(cone.forest.children)
    if not (ordered or finite.any() or any(row.lower < row.upper for row in cone.rows)):
        raise UnsupportedError(
            "null_pvalue needs a one-sided inequality, as in AtLeast or Increasing."
        )


def _rank(cone: Region) -> int:
    """The number of independent constraints."""
    if cone.forest is None:
        return int(np.linalg.matrix_rank(cone.dense[0]))
    return len(cone.forest.children) + len(np.unique(cone.forest.root[cone.bounded]))


def _slab_width(problem: LinearProblem) -> Values | None:
    """In standard errors, if the region bounds just one weighted sum."""
    region = problem.region
    joint = len(region.forest.children) if region.forest else len(region.rows)
    if joint + len(region.bounded) != 1 or region.size > MOST_PARAMETERS:
        return None
    matrix, lower, upper = region.dense
    return (upper - lower)[..., 0] / problem.errors.of(matrix[0])
