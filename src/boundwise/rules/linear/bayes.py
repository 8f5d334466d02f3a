"""The posterior of a linear problem, and the Bayes rules that follow from it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise.constraints.forest import is_common
from boundwise.constraints.region import covariance
from boundwise.distributions.base import Distribution
from boundwise.distributions.reordered import ReorderedPosterior
from boundwise.distributions.stacked import Stacked
from boundwise.losses import PointLoss, Power
from boundwise.rules.densities import normal_about
from boundwise.rules.expected_loss import minimise
from boundwise.rules.linear.problem import LinearProblem

Posterior = Any
"""An `OrderedPosterior`, perhaps reordered, or a `PolyhedralPosterior`."""

_MOST_NUMBERS = 2**22  # drawn at once


def posterior(problem: LinearProblem) -> Posterior:
    """Under the flat prior on the region: integrated for a simple order, or else simulated."""
    (se, corr, df), region = problem.errors, problem.region
    degrees = {"df_each": df} if problem.errors.separate else {"df": df[..., 0][()]}
    if region.chain is None or corr is not None:
        from boundwise.distributions.polyhedral import PolyhedralPosterior

        rows, (seed, tolerance) = region.dense, problem.sampling
        return PolyhedralPosterior(
            problem.x, covariance(se, corr), *rows, **degrees, rng=seed, tolerance=tolerance
        )
    from boundwise.distributions.ordered import OrderedPosterior

    index = region.chain.ranking
    if problem.errors.separate:
        degrees = {"df_each": df[..., index]}
    bounds = (b[0] if b.ndim == 1 and is_common(b) else b[..., index] for b in region.bounds)
    ordered = OrderedPosterior(problem.x[..., index], se[..., index], *bounds, **degrees)
    order = region.chain.downwards
    return ordered if np.all(np.diff(order) == 1) else ReorderedPosterior(ordered, order)


def marginal(law: Posterior, weights: Any) -> Distribution:
    """The posterior of weights @ θ."""
    return _by_contrast(law, weights, 0.0, lambda own, which, _: own.marginal(which))


def predictive(law: Posterior, weights: Any, sd: Values, power: float) -> Distribution:
    """The Bayes density of a future value about weights @ θ, with `power` = 2/(1 − α)."""
    return _by_contrast(law, weights, sd, lambda own, which, s: own.predictive(which, s, power))


def estimate(problem: LinearProblem, law: Posterior, loss: PointLoss) -> Any:
    """The Bayes estimate of each parameter."""
    if _is_squared(loss):
        return _seen_by(loss, problem, law).mean()
    size = problem.region.size
    return _estimates(problem, law, [np.eye(1, size, i)[0] for i in range(size)], loss)


def contrast_estimate(
    problem: LinearProblem, law: Posterior, weights: Any, loss: PointLoss
) -> Values:
    """The Bayes estimate of weights @ θ, with errors measured in its true standard error."""
    if _is_squared(loss):
        return np.vecdot(weights, estimate(problem, law, loss))
    return _estimates(problem, law, [weights], loss)[..., 0][()]


def _is_squared(loss: PointLoss) -> bool:
    return isinstance(loss, Power) and loss.p == 2 and loss.under == loss.over


def _seen_by(loss: PointLoss, problem: LinearProblem, law: Posterior) -> Posterior:
    """A power loss's factor 1/σ^p joins the prior."""
    return (
        law.with_extra_df(loss.p) if isinstance(loss, Power) and not problem.errors.known else law
    )


def _estimates(
    problem: LinearProblem, law: Posterior, contrasts: list[Any], loss: PointLoss
) -> Any:
    if problem.errors.known or isinstance(loss, Power):
        law = _seen_by(loss, problem, law)
        each = [minimise(marginal(law, w), loss, problem.errors.of(w)) for w in contrasts]
        return np.stack(each, axis=-1)
    shape = np.broadcast_shapes(problem.shape, contrasts[0].shape[:-1])
    result = np.full((*shape, len(contrasts)), np.nan)
    for row in np.ndindex(shape):
        own = _own_row(row, problem.shape)
        for column, weights in enumerate(contrasts):
            result[*row, column] = _from_draws(
                problem.take(own),
                law[own] if own else law,
                weights[_own_row(row, weights.shape[:-1])],
                loss,
            )
    return result


def _from_draws(problem: LinearProblem, law: Posterior, weights: Any, loss: PointLoss) -> float:
    """Any other loss depends on σ as well as θ, so its mean is taken over draws of both."""
    from scipy.optimize import minimize_scalar

    if np.isnan(weights @ problem.x):
        return math.nan
    rng, errors = np.random.default_rng(problem.sampling.seed), problem.errors
    count = math.ceil(problem.sampling.tolerance**-2)
    parts = math.ceil(count * len(weights) / _MOST_NUMBERS)
    truths, sigmas = [], []
    for _ in range(parts):
        theta, scale = law.draws_with_scale(math.ceil(count / parts), rng)
        truths.append(theta @ weights)
        if errors.separate:
            sigmas.append(errors._replace(se=errors.se * scale).of(weights))
        else:
            sigmas.append(errors.of(weights) * scale.ravel())
    truth, sigma = np.concatenate(truths), np.concatenate(sigmas)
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


def _by_contrast(
    law: Posterior, weights: Any, sd: Values, make: Callable[[Posterior, Any, Values], Distribution]
) -> Distribution:
    """A posterior takes one contrast at a time, so an array of them is taken row by row."""
    if weights.ndim == 1:
        return make(law, _simplest(weights), sd)
    shape = np.broadcast_shapes(law.shape, weights.shape[:-1], np.shape(sd))
    weights, sd = np.broadcast_to(weights, (*shape, weights.shape[-1])), np.broadcast_to(sd, shape)
    parts = [
        normal_about(math.nan, 1.0)
        if np.isnan(weights[row]).any()
        else make(
            law[_own_row(row, law.shape)] if law.shape else law, _simplest(weights[row]), sd[row]
        )
        for row in np.ndindex(shape)
    ]
    return Stacked(parts, np.arange(len(parts)).reshape(shape))


def _simplest(weights: Any) -> Any:
    """The position of a parameter, if the weights merely pick one."""
    used = np.flatnonzero(weights)
    return int(used[0]) if len(used) == 1 and weights[used[0]] == 1 else weights


def _own_row(row: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """The index into an array of that shape, from one into what it was broadcast to."""
    return tuple(i % size for i, size in zip(row[len(row) - len(shape) :], shape, strict=True))
