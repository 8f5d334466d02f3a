"""The posterior of a linear problem, and the Bayes estimates that follow from it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise.constraints.region import MOST_PARAMETERS, covariance
from boundwise.losses import PointLoss, Power, is_squared
from boundwise.rules.expected_loss import minimise
from boundwise.rules.linear.problem import LinearProblem

Posterior = Any
"""An `OrderedPosterior` or a `PolyhedralPosterior`."""

_MOST_AXES, _MOST_LAWS = 32, 4096  # worked out at once


def posterior(problem: LinearProblem) -> Posterior:
    """Under the flat prior on the region."""
    (se, corr, df), region = problem.errors, problem.region
    degrees: tuple[Any, Any] = (math.inf, df) if problem.errors.separate else (df[..., 0], None)
    if region.forest and corr is None and (region.chain or not _has_closed_form(problem)):
        from boundwise.distributions.ordered import OrderedPosterior

        return OrderedPosterior._in(region.forest, problem.x, se, *region.bounds, *degrees)
    from boundwise.distributions.polyhedral import PolyhedralPosterior

    rows, (seed, tolerance) = region.dense, problem.sampling
    return PolyhedralPosterior(problem.x, covariance(se, corr), *rows, *degrees, seed, tolerance)


def _has_closed_form(problem: LinearProblem) -> bool:
    """Whether the inequalities of a forest are separate scalar problems."""
    region, errors = problem.region, problem.errors
    assert region.forest is not None
    if errors.separate or region.size > MOST_PARAMETERS:
        return region.is_box and region.size <= MOST_PARAMETERS
    used = np.concatenate([*region.forest.pairs, region.bounded])
    alone = len(used) - len(region.forest.children) <= 1
    return (alone or errors.known) and len(np.unique(used)) == len(used)


def axes(problem: LinearProblem, row_axes: int = 0) -> Iterator[Any]:
    """The weights of single parameters, a few at a time so that they share any simulation.

    They are on a new first axis, before the problem's rows or `row_axes` axes if that is more.
    """
    size, rows = problem.region.size, (1,) * max(len(problem.shape), row_axes)
    step = min(1 + _MOST_LAWS // max(math.prod(problem.shape), 1), _MOST_AXES)
    for first in range(0, size, step):
        yield np.eye(min(step, size - first), size, first).reshape(-1, *rows, size)


def side_by_side(parts: Any) -> Any:
    """The results for each of `axes`, with the parameters on the last axis."""
    return np.moveaxis(np.concatenate(parts), 0, -1)


def estimate(problem: LinearProblem, law: Posterior, loss: PointLoss) -> Any:
    """The Bayes estimate of each parameter."""
    if is_squared(loss):
        return law.invariant_mean()
    return side_by_side([contrast_estimate(problem, law, some, loss) for some in axes(problem)])


def contrast_estimate(
    problem: LinearProblem, law: Posterior, weights: Any, loss: PointLoss
) -> Values:
    """The Bayes estimate of weights @ θ, with errors measured in its true standard error."""
    errors, used = problem.errors, weights != 0
    if not errors.known:
        several_scales = errors.separate and np.any(used.sum(axis=-1) > 1)
        if several_scales or not isinstance(loss, Power):
            return law.least_loss(weights, errors.of(weights), loss)
        # A power loss's factor 1/σ^p joins the prior of the one variance that it involves.
        law = law.with_extra_df(loss.p * used if errors.separate else loss.p)
    if is_squared(loss):
        return np.vecdot(weights, np.where(used, law.mean(), 0.0))
    marginal = law.marginal(weights)
    # Integrating a loss over a density from draws is slower than averaging it over the draws.
    is_drawn = errors.known and np.any(marginal.error > 0)
    if (is_drawn and not (isinstance(loss, Power) and loss.p == 1)) or not problem.x.size:
        return law.least_loss(weights, errors.of(weights), loss)
    return minimise(marginal, loss, errors.of(weights))
