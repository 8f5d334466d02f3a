"""The posterior of a linear problem, and the Bayes estimates that follow from it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise.constraints.region import covariance
from boundwise.distributions.reordered import ReorderedPosterior
from boundwise.losses import PointLoss, Power, is_squared
from boundwise.rules.expected_loss import minimise
from boundwise.rules.linear.problem import LinearProblem

Posterior = Any
"""An `OrderedPosterior`, perhaps reordered, or a `PolyhedralPosterior`."""

_MOST_AXES, _MOST_LAWS = 32, 4096  # worked out at once


def posterior(problem: LinearProblem) -> Posterior:
    """Under the flat prior on the region: integrated for a simple order, or else simulated."""
    (se, corr, df), region = problem.errors, problem.region
    chain = region.chain if corr is None else None
    index = chain.ranking if chain else slice(None)
    degrees = {"df_each": df[..., index]} if problem.errors.separate else {"df": df[..., 0]}
    if chain is None:
        from boundwise.distributions.polyhedral import PolyhedralPosterior

        rows, (seed, tolerance) = region.dense, problem.sampling
        return PolyhedralPosterior(
            problem.x, covariance(se, corr), *rows, **degrees, rng=seed, tolerance=tolerance
        )
    from boundwise.distributions.ordered import OrderedPosterior

    given = (values[..., index] for values in (problem.x, se, *region.bounds))
    ordered, order = OrderedPosterior(*given, **degrees), chain.downwards
    return ordered if np.all(np.diff(order) == 1) else ReorderedPosterior(ordered, order)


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
    if isinstance(loss, Power) and not problem.errors.separate:
        law = law.with_extra_df(loss.p)
        return side_by_side([minimise(law.marginal(some), loss, 1.0) for some in axes(problem)])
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
    return minimise(law.marginal(weights), loss, errors.of(weights))
