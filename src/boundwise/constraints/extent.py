"""The range of a weighted sum of the parameters over a region.

`units` are typical errors of the parameters, which say what counts as negligible.
"""

import math
from typing import Any

import numpy as np

from boundwise.constraints.projection import unit_rows
from boundwise.constraints.region import MOST_PARAMETERS, Region

_NEGLIGIBLE = 1e-12
_SOLVED = 0


def parameter_ranges(region: Region, units: Any) -> tuple[Any, Any]:
    """The smallest and largest allowed value of each parameter."""
    if region.forest:
        return region.bounds
    rows = max(region.floor.ndim, region.ceiling.ndim) - 1
    axes = np.eye(region.size).reshape(region.size, *(1,) * rows, -1)
    lows, highs = (np.moveaxis(end, 0, -1) for end in _ranges(region, axes, units))
    return np.maximum(lows, region.floor), np.minimum(highs, region.ceiling)


def contrast_range(region: Region, weights: Any, units: Any) -> tuple[Any, Any]:
    """The same for weights @ θ."""
    if region.is_box or np.all(np.count_nonzero(weights, axis=-1) == 1):
        return _range_of_sum(weights, *parameter_ranges(region, units))
    return _ranges(region, np.nan_to_num(weights), units)


def _range_of_sum(weights: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """If each term may lie anywhere between its own bounds."""
    with np.errstate(invalid="ignore"):
        ends = [np.where(weights == 0, 0.0, weights * bound) for bound in (lower, upper)]
    return np.minimum(*ends).sum(axis=-1), np.maximum(*ends).sum(axis=-1)


def _ranges(region: Region, weights: Any, units: Any) -> tuple[Any, Any]:
    """The rows of `weights` broadcast against any that the bounds have."""
    if region.size > MOST_PARAMETERS:
        return _by_programming(region, weights, units)
    matrix, lower, upper = region.dense
    normals, lengths = unit_rows(matrix * units)
    targets, sizes = unit_rows((weights * units).reshape(-1, region.size))
    shares, _, rank, _ = np.linalg.lstsq(normals.T, targets.T)
    # Nothing bounds a direction that is no combination of the rows.
    spanned = np.abs(shares.T @ normals - targets).max(axis=-1) < _NEGLIGIBLE
    spanned = spanned.reshape(weights.shape[:-1])
    if rank == len(matrix):
        terms = np.where(np.abs(shares.T) < _NEGLIGIBLE, 0.0, shares.T) * sizes[:, None] / lengths
        low, high = _range_of_sum(terms.reshape(*spanned.shape, len(matrix)), lower, upper)
    else:
        low, high = _by_programming(region, weights * spanned[..., None], units)
    return np.where(spanned, low, -math.inf), np.where(spanned, high, math.inf)


def _by_programming(region: Region, weights: Any, units: Any) -> tuple[Any, Any]:
    """Two linear programmes for each distinct pair of a direction and a set of bounds."""
    from scipy import optimize, sparse

    rows = region.joint_rows()
    matrix = sparse.lil_array((len(rows), region.size))
    lower, upper = np.empty((2, len(rows)))
    for index, row in enumerate(rows):
        columns = list(row.weights)
        scaled = units[columns] * list(row.weights.values())
        length = np.abs(scaled).max()
        matrix[index, columns] = scaled / length
        lower[index], upper[index] = row.lower / length, row.upper / length
    faces = matrix.tocsc()

    def least(direction: Any, floor: Any, ceiling: Any) -> float:
        cost, box = direction * units, np.array([floor, ceiling]) / units
        length, ends = np.abs(cost).max(), np.abs(np.r_[lower, upper, box.ravel()])
        if not length or np.isnan(box).any():  # a missing row gives NaN
            return math.nan if length else 0.0
        # The solver's tolerances are absolute, so a tiny set is enlarged.
        unit = min(ends[ends < math.inf].max(initial=0.0) or 1.0, 1.0)
        constraints = optimize.LinearConstraint(faces, lower / unit, upper / unit)
        result = optimize.milp(cost / length, constraints=constraints, bounds=tuple(box / unit))
        return float(result.fun * length * unit) if result.status == _SOLVED else -math.inf

    jobs = np.stack(np.broadcast_arrays(weights, region.floor, region.ceiling), axis=-2)
    distinct, kinds = np.unique(jobs.reshape(-1, 3, region.size), axis=0, return_inverse=True)
    lows = np.array([least(direction, *box) for direction, *box in distinct])
    highs = np.array([0.0 - least(-direction, *box) for direction, *box in distinct])
    kinds = kinds.reshape(jobs.shape[:-2])
    return lows[kinds], highs[kinds]
