"""The posterior of a linear problem, and the Bayes estimates that follow from it."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise.constraints.region import covariance
from boundwise.distributions.reordered import ReorderedPosterior
from boundwise.losses import PointLoss, Power
from boundwise.rules.expected_loss import minimise
from boundwise.rules.linear.problem import LinearProblem

Posterior = Any
"""An `OrderedPosterior`, perhaps reordered, or a `PolyhedralPosterior`."""

_MOST_NUMBERS = 2**22  # drawn at once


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


def estimate(problem: LinearProblem, law: Posterior, loss: PointLoss) -> Any:
    """The Bayes estimate of each parameter."""
    if isinstance(loss, Power) and not problem.errors.separate:
        if _is_squared(loss):
            return law.with_extra_df(2.0).mean()
        law = law.with_extra_df(loss.p)
        each = [minimise(law.marginal(i), loss, 1.0) for i in range(problem.region.size)]
    else:
        units = (np.eye(1, problem.region.size, i)[0] for i in range(problem.region.size))
        each = [contrast_estimate(problem, law, unit, loss) for unit in units]
    return np.stack(each, axis=-1)


def contrast_estimate(
    problem: LinearProblem, law: Posterior, weights: Any, loss: PointLoss
) -> Values:
    """The Bayes estimate of weights @ θ, with errors measured in its true standard error."""
    errors, used = problem.errors, weights != 0
    if not errors.known:
        several_scales = errors.separate and np.any(used.sum(axis=-1) > 1)
        if several_scales or not isinstance(loss, Power):
            return _from_draws(problem, law, weights, loss)
        # A power loss's factor 1/σ^p joins the prior of the one variance that it involves.
        law = _tilted(problem, loss.p * used) if errors.separate else law.with_extra_df(loss.p)
    if _is_squared(loss):
        return np.vecdot(weights, np.where(used, law.mean(), 0.0))
    return minimise(law.marginal(weights), loss, errors.of(weights))


def _is_squared(loss: PointLoss) -> bool:
    return isinstance(loss, Power) and loss.p == 2 and loss.under == loss.over


def _tilted(problem: LinearProblem, extra_df: Any) -> Posterior:
    se, _, df = problem.errors
    errors = problem.errors._replace(se=se / np.sqrt(1 + extra_df / df), df=df + extra_df)
    return posterior(LinearProblem(problem.x, errors, problem.region, problem.sampling))


def _from_draws(problem: LinearProblem, law: Posterior, weights: Any, loss: PointLoss) -> Values:
    """Where the loss depends on σ as well as θ, its mean is taken over draws of both."""
    shape = np.broadcast_shapes(problem.shape, weights.shape[:-1])
    rows = np.broadcast_to(np.arange(math.prod(problem.shape)).reshape(problem.shape), shape)
    weights, result = np.broadcast_to(weights, (*shape, weights.shape[-1])), np.full(shape, np.nan)
    for place in np.ndindex(shape):
        row = np.unravel_index(rows[place], problem.shape)
        if not np.isnan(weights[place] @ problem.x[row]):
            result[place] = _least_loss(*_draws(problem.take(row), law[row], weights[place]), loss)
    return result[()]


def _draws(problem: LinearProblem, law: Posterior, weights: Any) -> tuple[Any, Any]:
    """Of the contrast and of its true standard error."""
    rng, errors = np.random.default_rng(problem.sampling.seed), problem.errors
    count = math.ceil(problem.sampling.tolerance**-2)
    parts = math.ceil(count * len(weights) / _MOST_NUMBERS)
    sigma, truths, scales = errors.of(weights), [], []
    for _ in range(parts):
        theta, scale = law.draws_with_scale(math.ceil(count / parts), rng)
        truths.append(theta @ weights)
        own = scale.ndim == theta.ndim
        scales.append(np.sqrt(scale**2 @ (weights * errors.se / sigma) ** 2) if own else scale)
    return np.concatenate(truths), sigma * np.concatenate(scales)


def _least_loss(truth: Any, sigma: Any, loss: PointLoss) -> float:
    from scipy.optimize import minimize_scalar

    low, median, high = np.quantile(truth, [0.25, 0.5, 0.75])
    if low == high:
        return float(median)
    offsets, slopes = (truth - median) / (high - low), (high - low) / sigma
    with np.errstate(over="ignore", invalid="ignore"):
        found = minimize_scalar(
            lambda d: np.mean(loss((d - offsets) * slopes)),
            bracket=(-0.2, 0.2),
            options={"xtol": 1e-4},
        )
    return float(np.clip(median + (high - low) * found.x, truth.min(), truth.max()))
