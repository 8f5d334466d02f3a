"""The point of a polyhedron that is nearest in the metric of a covariance: the restricted MLE."""

from typing import Any

import daqp
import numpy as np

_EQUALITY = 5  # DAQP's code for such a row
_TOLERANCE = 1e-12
_ROUNDING = 16 * np.finfo(float).eps


def project(x: Any, cov: Any, matrix: Any, lower: Any, upper: Any) -> Any:
    """Minimise (θ − x)ᵀ cov⁻¹ (θ − x) subject to lower ≤ matrix @ θ ≤ upper.

    `x` is (..., k), `cov` (..., k, k), `matrix` (m, k), and the bounds (..., m). Rows of the matrix
    may be redundant, or equalities. A row of the batch with any NaN is NaN throughout.
    """
    x, cov, matrix = (np.asarray(a, np.float64) for a in (x, cov, matrix))
    missing = np.isnan(cov).any(axis=(-2, -1))
    root = np.linalg.cholesky(np.where(missing[..., None, None], np.eye(x.shape[-1]), cov))
    normals = matrix @ root
    lengths = np.linalg.norm(normals, axis=-1)
    lengths[lengths == 0] = 1.0
    values = x @ matrix.T
    low, high = np.broadcast_arrays((lower - values) / lengths, (upper - values) / lengths)
    rounding = _ROUNDING * (np.abs(x) @ np.abs(matrix).T / lengths).max(axis=-1, initial=0.0)
    steps = _shortest_steps(normals / lengths[..., None], low, high, rounding)
    missing = missing | np.isnan(low + 0 * np.sign(high)).any(axis=-1) | np.isnan(x).any(axis=-1)
    return np.where(missing[..., None], np.nan, x + (root @ steps[..., None])[..., 0])


def _shortest_steps(normals: Any, low: Any, high: Any, rounding: Any) -> Any:
    """The shortest z with low ≤ normals @ z ≤ high, for each row."""
    shape, size = low.shape[:-1], normals.shape[-1]
    normals = np.broadcast_to(normals, (*shape, *normals.shape[-2:]))
    rounding = np.broadcast_to(rounding, shape)
    violation = np.maximum(low, -high).max(axis=-1, initial=0.0)
    steps, identity, origin = np.zeros((*shape, size)), np.eye(size), np.zeros(size)
    for row in map(tuple, np.argwhere(violation > 0)):
        # In units of the worst violation, one tolerance serves data near the set and far from it.
        unit = violation[row]
        senses = np.where(low[row] == high[row], _EQUALITY, 0).astype(np.intc)
        problem = identity, origin, normals[row].copy(), high[row] / unit, low[row] / unit, senses
        # Rounding in the bounds can leave no room between rows that together make an equality.
        for tolerance in _TOLERANCE, 1e-9 + rounding[row] / unit:
            step, _, status, _ = daqp.solve(*problem, primal_tol=tolerance)
            if status > 0:
                break
        else:
            raise ValueError("The constraint is empty: no point satisfies all of its parts.")
        steps[row] = unit * step
    return steps
