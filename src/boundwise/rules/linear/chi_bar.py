"""Chi-bar-squared and F-bar: the laws of a squared distance from a cone.

Each is a mixture over the number of independent constraints that bind when pure noise is projected
on the cone. The weights are exact where a formula is known, and simulated otherwise.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.engine.blocks import join_blocks
from boundwise.constraints.cones import standard_normals
from boundwise.constraints.projection import shortest_steps
from boundwise.constraints.region import MOST_PARAMETERS, Region, precisions, relative
from boundwise.distributions.coordinates import total
from boundwise.rules.chi_square import tail, tails
from boundwise.rules.linear.level_probabilities import MOST_GROUPS, level_probabilities
from boundwise.rules.linear.orthants import binding_probabilities, in_own_span
from boundwise.rules.linear.problem import Errors

_ERROR, _ROUGH_SHARE, _MOST_FINE = 0.0004, 0.01, 20
_FIRST_NUMBERS, _MOST_NUMBERS = 2**13, 2**20  # random numbers drawn at once
_ROWS_AT_ONCE = 2**13


class PValue(NamedTuple):
    """With its standard error, which is 0 unless it is simulated."""

    value: Any
    error: Any


def chi_bar_tail(statistic: Any, degrees: Any, cone: Region, errors: Errors, rough: bool) -> PValue:
    """P(T ≥ statistic) for each row, if T has `degrees[j]` degrees when j constraints bind.

    If it is simulated, its standard error is at most 0.0004. That is relaxed to 1% of itself if
    `rough` will do, or if the cone has more than 20 dimensions.
    """

    def tails_of(index: Any) -> Any:
        df = errors.take(statistic.shape, index).df[..., 0]
        return tails(statistic[index], int(degrees.max()), df)[degrees].T

    formula, found = _weight_formula(cone, errors, 5 if rough else 7), np.zeros((2, len(statistic)))
    if formula is None:
        rough |= len(degrees) > _MOST_FINE + 1
        for rows, shared in _alike(errors, len(statistic)):
            found[:, rows] = _simulated_mean(tails_of(rows), cone, shared, rough)
        return PValue(*found)

    def mixed(index: Any) -> Any:
        weights = formula(errors.take(statistic.shape, index))
        return np.minimum(total(weights * tails_of(index)[:, : weights.shape[-1]]), 1.0)

    return PValue(join_blocks(mixed, statistic.shape, _ROWS_AT_ONCE), found[1])


def least_conflict_pvalue(statistic: Any, cone: Region, errors: Errors) -> Any:
    """A quick lower bound on each row's p-value, which fails with a probability of 1e-8.

    Only then do under 1% of all draws bind as many constraints as the least of four did.
    """
    binding = _binding(cone, errors, 4, np.random.default_rng(0)).min(axis=0)
    return 0.01 * tail(statistic, binding, errors.df[..., 0])


def _weight_formula(cone: Region, errors: Errors, most: int) -> Callable[[Errors], Any] | None:
    """None where they must be simulated. Kudô's formula is quicker up to `most` inequalities."""
    forest = cone.forest if errors.corr is None else None
    if forest and not len(forest.children):
        fixed = int(np.sum(cone.floor == cone.ceiling))
        weights = np.ones(1)
        for _ in range(len(cone.bounded) - fixed):
            weights = np.convolve(weights, [0.5, 0.5])
        return lambda _: np.pad(weights, (fixed, 0))
    if forest and forest.is_chain and cone.size <= MOST_GROUPS:
        if not len(cone.bounded) and cone.size > 4:
            return partial(_chain_weights, forest.ranking, 0)
        for (bound, other), step in (cone.bounds, 1), (cone.bounds[::-1], -1):
            if not bound.any() and np.isinf(other).all():
                return partial(_chain_weights, forest.ranking, step)
    if forest and (len(forest.children) > most or cone.size > MOST_PARAMETERS):
        return None
    matrix, lower, upper = cone.dense
    signs = np.isfinite(lower) * 1.0 - np.isfinite(upper)
    if np.count_nonzero(signs) > most or np.linalg.matrix_rank(matrix) < len(matrix):
        return None
    rows = np.vstack([matrix[signs == 0], (signs[:, None] * matrix)[signs != 0]])
    equalities = int(np.sum(signs == 0))
    return lambda own: binding_probabilities(standard_normals(rows, *own[:2]), equalities)


def _chain_weights(ranking: Any, bound: int, errors: Errors) -> Any:
    """`bound` is 1 for a lower bound, −1 for an upper one and 0 for none."""
    ranked = np.atleast_2d(np.minimum(precisions(relative(errors.se)), 1e60)[..., ranking])
    if bound:  # it acts as one more group, which is known exactly
        ranked = np.hstack([1e18 * ranked.max(axis=1, keepdims=True), ranked[:, ::bound]])
    return level_probabilities(ranked)[:, ::-1]


def _alike(errors: Errors, count: int) -> list[tuple[Any, Errors]]:
    """The rows whose covariances are proportional, which have the same weights."""
    if errors.se.ndim == 1 and np.ndim(errors.corr) < 3:
        return [(slice(None), errors)]
    size = errors.se.shape[-1]
    keys = np.broadcast_to(np.log(relative(errors.se)), (count, size))
    if np.ndim(errors.corr) == 3:
        keys = np.hstack([keys, errors.corr.reshape(count, -1)])
    _, kinds, sizes = np.unique(keys.round(10), axis=0, return_inverse=True, return_counts=True)
    groups = np.split(np.argsort(kinds.ravel(), kind="stable"), np.cumsum(sizes)[:-1])
    return [(rows, errors.take((count,), rows[0])) for rows in groups]


def _simulated_mean(chances: Any, cone: Region, errors: Errors, rough: bool) -> Any:
    """Each row stops when it is accurate enough, so that it does not depend on the others."""
    rng, counts = np.random.default_rng(0), np.zeros(chances.shape[1])
    result, pending = np.empty((2, len(chances))), np.arange(len(chances))
    while len(pending):
        numbers = np.clip(counts.sum() * cone.size / 2, _FIRST_NUMBERS, _MOST_NUMBERS)
        binding = _binding(cone, errors, max(int(numbers) // cone.size, 64), rng)
        counts += np.bincount(binding, minlength=len(counts))
        weights, own = counts / counts.sum(), chances[pending]
        mean = (own * weights).sum(axis=1)
        variance = ((own - mean[:, None]) ** 2 * weights).sum(axis=1) / counts.sum()
        result[:, pending] = mean, np.sqrt(variance)
        pending = pending[variance > np.maximum(_ERROR, rough * _ROUGH_SHARE * mean) ** 2]
    return result


def _binding(cone: Region, errors: Errors, draws: int, rng: np.random.Generator) -> Any:
    """How many independent constraints bind, for each draw of noise and any rows of `errors`."""
    rows = (1,) * max(errors.se.ndim - 1, np.ndim(errors.corr) - 2)
    if cone.forest and errors.corr is None:
        noise = rng.standard_normal((draws, *rows, cone.size)) * relative(errors.se)
        fit, parent = cone.nearest(noise, errors.se), cone.forest.parent
        tied = (fit == fit[..., parent]) & (parent != np.arange(cone.size))
        return np.count_nonzero(tied | (fit == 0), axis=-1)
    matrix, lower, upper = cone.dense
    normals = in_own_span(standard_normals(matrix, errors.se, errors.corr))
    values = np.moveaxis(rng.standard_normal((draws, normals.shape[-1])) @ normals.mT, -2, 0)
    sides = shortest_steps(normals, lower - values, upper - values, 1.0)[1]
    return np.count_nonzero(sides, axis=-1)
