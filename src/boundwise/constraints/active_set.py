"""A quick compiled search for the shortest z with low ≤ normals @ z ≤ high.

It adds the most violated row and drops rows whose multipliers have the wrong sign. That need not
end, and cannot take dependent rows, so it answers only when the optimality conditions hold.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from boundwise._numerics.compiler import compiled, jitable

TOLERANCE = 1e-12
"""A smaller violation than this, relative to the worst one at z = 0, is rounding."""

_LEAST_SINE = 1e-3  # of the angle between a new row and the span of the active ones


@compiled
def search(
    normals: Any, low: Any, high: Any, steps: Any, sides: Any, start: int, stop: int
) -> None:
    """Fill `steps` with z, or NaN on giving up, and `sides` with 1 at `low` and −1 at `high`.

    `normals` has unit rows, and holds one matrix for each row of the batch or one for all.
    """
    most = min(normals.shape[1], normals.shape[2]) + 1
    work = (
        np.empty(most, np.int64),
        np.empty((most, normals.shape[2])),
        np.empty((most, most)),
        np.empty(most),
        np.empty(most),
    )
    for row in range(start, stop):
        own = normals[min(row, len(normals) - 1)]
        if not _solve(own, low[row], high[row], steps[row], sides[row], work):
            steps[row, 0] = math.nan


@jitable
def _solve(normals: Any, low: Any, high: Any, z: Any, sides: Any, work: Any) -> bool:
    active, basis, triangle, along, multipliers = work
    count, slack = 0, 0.0
    for _ in range(4 * len(normals) + 4):
        worst, side, violation = -1, 0, slack
        for row in range(len(normals)):
            value = _dot(normals, row, z)
            excess = max(low[row] - value, value - high[row])
            if excess > violation and not sides[row]:
                worst, side, violation = row, 1 if value < low[row] else -1, excess
        if worst < 0:
            return True
        slack = slack or TOLERANCE * violation
        active[count], sides[worst] = worst, side
        factored, count = count, count + 1
        while factored >= 0:
            for i in range(factored, count):
                row = active[i]
                if not _orthogonalise(normals[row], basis, triangle, i):
                    return False
                target = low[row] if sides[row] > 0 else high[row]
                for j in range(i):
                    target -= triangle[i, j] * along[j]
                along[i] = target / triangle[i, i]
            factored, lowest = -1, 0.0
            for i in range(count - 1, -1, -1):
                total = along[i]
                for j in range(i + 1, count):
                    total -= triangle[j, i] * multipliers[j]
                multipliers[i], row = total / triangle[i, i], active[i]
                if sides[row] * multipliers[i] < lowest and low[row] < high[row]:
                    factored, lowest = i, sides[row] * multipliers[i]
            if factored >= 0:
                sides[active[factored]], count = 0, count - 1
                for i in range(factored, count):
                    active[i] = active[i + 1]
        for column in range(len(z)):
            z[column] = 0.0
        for i in range(count):
            for column in range(len(z)):
                z[column] += along[i] * basis[i, column]
    return False


@jitable
def _orthogonalise(normal: Any, basis: Any, triangle: Any, i: int) -> bool:
    """One step of Gram–Schmidt. False if `normal` nearly depends on the earlier rows."""
    new = basis[i]
    for column in range(len(new)):
        new[column] = normal[column]
    for j in range(i):
        triangle[i, j] = overlap = _dot(basis, j, new)
        for column in range(len(new)):
            new[column] -= overlap * basis[j, column]
    triangle[i, i] = length = math.sqrt(_dot(basis, i, new))
    for column in range(len(new)):
        new[column] /= length
    return length > _LEAST_SINE


@register_jitable(fastmath={"contract", "reassoc"})  # type: ignore[untyped-decorator]
def _dot(matrix: Any, row: int, vector: Any) -> float:
    """The terms may be added in any order, so that the loop is vectorised."""
    total = 0.0
    for column in range(len(vector)):
        total += matrix[row, column] * vector[column]
    return total
