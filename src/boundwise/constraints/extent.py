"""The range of a weighted sum of the parameters over a region."""

import math
from typing import Any

import numpy as np

from boundwise.constraints.region import Region

_SOLVED = 0


def parameter_ranges(region: Region, units: Any) -> tuple[Any, Any]:
    """The smallest and largest allowed value of each parameter."""
    return region.bounds if region.forest else _by_programming(region, np.eye(region.size), units)


def contrast_range(region: Region, weights: Any, units: Any) -> tuple[Any, Any]:
    """The same for weights @ θ. `units` are typical errors, which set the solver's tolerance."""
    forest, each_alone = region.forest, np.all(np.count_nonzero(weights, axis=-1) <= 1)
    if forest and (each_alone or not len(forest.children)):
        with np.errstate(invalid="ignore"):
            ends = [np.where(weights == 0, 0.0, weights * bound) for bound in region.bounds]
        return np.minimum(*ends).sum(axis=-1), np.maximum(*ends).sum(axis=-1)
    distinct, index = np.unique(weights.reshape(-1, region.size), axis=0, return_inverse=True)
    lows, highs = _by_programming(region, distinct, units)
    chosen = index.reshape(*weights.shape[:-1], 1) == np.arange(len(distinct))
    return np.where(chosen, lows, 0.0).sum(axis=-1), np.where(chosen, highs, 0.0).sum(axis=-1)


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
        if np.isnan(box).any() or not length > 0:
            return 0.0 if length == 0 else math.nan
        result = optimize.milp(cost / length, constraints=constraints, bounds=tuple(box / units))
        return float(result.fun * length) if result.status == _SOLVED else -math.inf

    boxes = np.stack(np.broadcast_arrays(region.floor, region.ceiling), axis=-2)
    distinct, kinds = np.unique(boxes.reshape(-1, 2, region.size), axis=0, return_inverse=True)
    lows = np.array([[least(d, box) for d in directions] for box in distinct])
    highs = np.array([[0.0 - least(-d, box) for d in directions] for box in distinct])
    kinds = kinds.reshape(boxes.shape[:-2])
    return lows[kinds], highs[kinds]
