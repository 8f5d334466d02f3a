"""The point of a polyhedron that is nearest in the metric of a covariance: the restricted MLE."""

import math
from typing import Any

import numpy as np

from boundwise._numerics.engine.threads import in_slices
from boundwise.constraints import active_set

ROUNDING = active_set.ROUNDING
_NUMBERS_AT_ONCE = 2**18


class EmptyError(ValueError):
    def __init__(
        self, message: str = "The constraint is empty: no point satisfies all of its parts."
    ) -> None:
        super().__init__(message)


def project(x: Any, cov: Any, matrix: Any, lower: Any, upper: Any) -> Any:
    """Minimise (θ − x)ᵀ cov⁻¹ (θ − x) subject to lower ≤ matrix @ θ ≤ upper.

    `x` is (..., k), `cov` (..., k, k), `matrix` (m, k), and the bounds (..., m). Rows of the matrix
    may be redundant, or equalities. A row of the batch with any NaN is NaN throughout.
    """
    x, cov, matrix = (np.asarray(a, np.float64) for a in (x, cov, matrix))
    given = (x, 1), (cov, 2), (np.atleast_1d(lower), 1), (np.atleast_1d(upper), 1)
    shape = np.broadcast_shapes(*(part.shape[:-axes] for part, axes in given))
    count, size = math.prod(shape), x.shape[-1]
    lines = [as_lines(part, shape, axes) for part, axes in given]
    nearest = np.empty((count, size))
    step = 1 + _NUMBERS_AT_ONCE // ((size + len(matrix)) * (size if cov.ndim > 2 else 1))
    for start in range(0, count, step):
        own_x, own_cov, *ends = (part[start : start + step] for part in lines)
        nearest[start : start + step] = _project(
            own_x, own_cov if cov.ndim > 2 else cov, matrix, *ends
        )
    return nearest.reshape(*shape, size)


def _project(x: Any, cov: Any, matrix: Any, lower: Any, upper: Any) -> Any:
    root = cholesky(cov)
    normals, lengths = unit_rows(matrix @ root)
    values = x @ matrix.T
    low, high = np.broadcast_arrays((lower - values) / lengths, (upper - values) / lengths)
    missing = np.isnan(np.minimum(low, high)).any(axis=-1) | np.isnan(x).any(axis=-1)
    missing = (missing | np.isnan(cov).any(axis=(-2, -1)))[..., None]
    if missing.any():
        low, high = np.where(missing, 0.0, low), np.where(missing, 0.0, high)
    steps, sides = shortest_steps(normals, low, high, np.abs(x) @ np.abs(matrix).T / lengths)
    nearest = x + (steps @ root.T if root.ndim == 2 else np.einsum("...ij,...j", root, steps))
    # A parameter that rests on its own bound should equal it, not miss it by rounding.
    for row in np.flatnonzero(np.count_nonzero(matrix, axis=1) == 1):
        (column,) = np.flatnonzero(matrix[row])
        for side, bound in (1, lower), (-1, upper):
            value = np.broadcast_to(bound, sides.shape)[..., row] / matrix[row, column] + 0.0
            np.copyto(nearest[..., column], value, where=sides[..., row] == side)
    return np.where(missing, np.nan, nearest)


def as_lines(array: Any, shape: tuple[int, ...], axes: int = 1) -> Any:
    """A line for each row of `shape`, where the last `axes` of the array are not rows."""
    tail = array.shape[-axes:]
    full = array if array.shape == shape + tail else np.broadcast_to(array, shape + tail)
    return full.reshape(math.prod(shape), *tail)


def cholesky(cov: Any) -> Any:
    """The lower triangular root, or the identity for a matrix with a missing entry."""
    missing = np.isnan(cov).any(axis=(-2, -1), keepdims=True)
    return np.linalg.cholesky(np.where(missing, np.eye(cov.shape[-1]), cov))


def unit_rows(matrix: Any) -> tuple[Any, Any]:
    """The rows scaled to length 1, and their lengths. A row of zeros is left alone."""
    lengths = np.hypot.reduce(matrix, axis=-1, initial=0.0)
    lengths[lengths == 0] = 1.0
    return matrix / lengths[..., None], lengths


def shortest_steps(normals: Any, low: Any, high: Any, magnitudes: Any) -> tuple[Any, Any]:
    """The shortest z with low ≤ normals @ z ≤ high, and which side of each row holds it back.

    `magnitudes` are those of the terms that were subtracted to give the bounds.
    """
    shape, (count, size) = low.shape[:-1], normals.shape[-2:]
    rows = math.prod(shape)
    normals = np.array(as_lines(normals, shape if normals.ndim > 2 else (), axes=2), order="C")
    ends = np.empty((3, *shape, count))
    ends[0], ends[1], ends[2] = low, high, magnitudes
    steps, sides = np.zeros((rows, size)), np.zeros((rows, count), np.int8)
    job = normals, ends.reshape(3, rows, count), steps, sides
    in_slices(lambda a, b: active_set.search(*job, a, b), rows, 1 + 4096 // (1 + count * size))
    if np.isnan(steps[:, 0]).any():
        raise EmptyError
    return steps.reshape(*shape, size), sides.reshape(*shape, count)
