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
    lows, highs = _ranges(region, np.eye(region.size), units)
    return np.maximum(lows, region.floor), np.minimum(highs, region.ceiling)


def contrast_range(region: Region, weights: Any, units: Any) -> tuple[Any, Any]:
    """The same for weights @ θ."""
    is_box = region.forest is not None and not len(region.forest.children)
    if is_box or np.all(np.count_nonzero(weights, axis=-1) == 1):
        return _range_of_sum(weights, *parameter_ranges(region, units))
    directions = weights.reshape(-1, region.size)
    ends = _ranges(region, np.nan_to_num(directions), units)
    shape = np.broadcast_shapes(weights.shape[:-1], ends[0].shape[:-1])
    which = np.broadcast_to(np.arange(len(directions)).reshape(weights.shape[:-1]), shape)
    low, high = (
        np.take_along_axis(np.broadcast_to(end, (*shape, len(directions))), which[..., None], -1)
        for end in ends
    )
    return low[..., 0], high[..., 0]


def _range_of_sum(weights: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """If each term may lie anywhere between its own bounds."""
    with np.errstate(invalid="ignore"):
        ends = [np.where(weights == 0, 0.0, weights * bound) for bound in (lower, upper)]
    return np.minimum(*ends).sum(axis=-1), np.maximum(*ends).sum(axis=-1)


def _ranges(region: Region, directions: Any, units: Any) -> tuple[Any, Any]:
    """With the directions on the last axis, after any rows that the bounds have."""
    if region.size > MOST_PARAMETERS:
        return _by_programming(region, directions, units)
    matrix, lower, upper = region.dense
    (normals, lengths), (targets, sizes) = unit_rows(matrix * units), unit_rows(directions * units)
    shares, _, rank, _ = np.linalg.lstsq(normals.T, targets.T)
    # Nothing bounds a direction that is no combination of the rows.
    spanned = np.abs(shares.T @ normals - targets).max(axis=-1) < _NEGLIGIBLE
    batch = np.broadcast_shapes(lower.shape[:-1], upper.shape[:-1])
    lows, highs = (np.full((*batch, len(directions)), end) for end in (-math.inf, math.inf))
    if rank == len(matrix):
        weights = np.where(np.abs(shares.T) < _NEGLIGIBLE, 0.0, shares.T) * sizes[:, None] / lengths
        found = _range_of_sum(weights[spanned], lower[..., None, :], upper[..., None, :])
        lows[..., spanned], highs[..., spanned] = found
    elif spanned.any():
        lows[..., spanned], highs[..., spanned] = _by_programming(
            region, directions[spanned], units
        )
    return lows, highs


def _by_programming(region: Region, directions: Any, units: Any) -> tuple[Any, Any]:
    """Two linear programmes for each direction and each distinct set of bounds."""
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
    constraints = optimize.LinearConstraint(matrix.tocsc(), lower, upper)

    def least(direction: Any, box: Any) -> float:
        cost = direction * units
        length = np.abs(cost).max()
        if np.isnan(box).any() or not length:  # the row is missing
            return math.nan
        result = optimize.milp(cost / length, constraints=constraints, bounds=tuple(box / units))
        return float(result.fun * length) if result.status == _SOLVED else -math.inf

    boxes = np.stack(np.broadcast_arrays(region.floor, region.ceiling), axis=-2)
    distinct, kinds = np.unique(boxes.reshape(-1, 2, region.size), axis=0, return_inverse=True)
    lows = np.array([[least(d, box) for d in directions] for box in distinct])
    highs = np.array([[0.0 - least(-d, box) for d in directions] for box in distinct])
    kinds = kinds.reshape(boxes.shape[:-2])
    return lows[kinds], highs[kinds]
