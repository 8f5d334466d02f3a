"""The shortest z with low ≤ normals @ z ≤ high, by Goldfarb and Idnani's dual method.

It pushes against the most violated row, and lets go of any row whose multiplier falls to zero.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from boundwise._numerics.engine.compiler import compiled, jitable

ROUNDING = 16 * np.finfo(float).eps
# These are violations, relative to the worst one at z = 0.
_NEGLIGIBLE = 1e-14
_NO_GAP = 1e-9  # between rows that together make an equality


@compiled
def search(normals: Any, ends: Any, steps: Any, sides: Any, start: int, stop: int) -> None:
    """Fill `steps` with z, or NaN if there is none, and `sides` with 1 at low and −1 at high.

    `normals` has unit rows, and holds one matrix for each row of the batch or one for all. `ends`
    holds low, high, and the size of the terms that were subtracted to give them.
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
        own, limits = (
            normals[min(row, len(normals) - 1)],
            (ends[0, row], ends[1, row], ends[2, row]),
        )
        if not _solve(own, limits, steps[row], sides[row], work):
            steps[row, 0] = math.nan


@jitable
def _solve(normals: Any, limits: Any, z: Any, sides: Any, work: Any) -> bool:
    (low, high, sizes), (active, basis, triangle, shares, multipliers) = limits, work
    count, first, slack = 0, 0.0, 0.0
    for _ in range(100 * len(normals) + 1):
        worst, side, violation = -1, 0, slack
        for row in range(len(normals)):
            value = _dot(normals, row, z)
            excess = max(low[row] - value, value - high[row])
            if excess > violation and not sides[row]:
                worst, side, violation = row, 1 if value < low[row] else -1, excess
        if worst < 0:
            return True
        first = first or violation
        slack, force = max(slack, _NEGLIGIBLE * first), 0.0
        while True:
            # The new row is `sine` times a new direction, plus `shares` of the active rows.
            sine, leverage, terms = _orthogonalise(normals[worst], basis, triangle, count), 1.0, 0.0
            step, released, most_relief = math.inf, -1, 0.0
            for i in range(count - 1, -1, -1):
                total = triangle[count, i]
                for j in range(i + 1, count):
                    total -= triangle[j, i] * shares[j]
                shares[i] = total / triangle[i, i]
                leverage, terms = (
                    leverage + abs(shares[i]),
                    terms + abs(shares[i]) * sizes[active[i]],
                )
                relief = side * sides[active[i]] * shares[i]
                most_relief = max(most_relief, relief)
                if relief > ROUNDING and multipliers[i] < step * relief:
                    step, released = multipliers[i] / relief, i
            sine *= sine > 10 * ROUNDING * leverage
            rounding = ROUNDING * (terms + sizes[worst] + leverage * first)
            if most_relief < 1e-6:  # no row can make way, so the new one faces them
                rounding += _NO_GAP * first
            if not sine and not force and violation <= rounding:
                slack = violation
                break
            if violation < step * sine * sine:
                step, released = violation / (sine * sine), -1
            if step == math.inf:
                return False
            for column in range(len(z) if sine else 0):
                z[column] += side * step * sine * basis[count, column]
            for i in range(count):
                multipliers[i] = max(multipliers[i] - step * side * sides[active[i]] * shares[i], 0)
            violation, force = violation - step * sine * sine, force + step
            if released < 0:
                active[count], multipliers[count], sides[worst] = worst, force, side
                count += 1
                break
            sides[active[released]], count = 0, count - 1
            for i in range(released, count):
                active[i], multipliers[i] = active[i + 1], multipliers[i + 1]
                _orthogonalise(normals[active[i]], basis, triangle, i)
    return False


@jitable
def _orthogonalise(normal: Any, basis: Any, triangle: Any, i: int) -> float:
    """One step of Gram–Schmidt, done twice if it cancels. Returns the length that is left."""
    new, length = basis[i], 1.0
    for column in range(len(new)):
        new[column] = normal[column]
    for again in range(2):
        for j in range(i):
            overlap = _dot(basis, j, new)
            triangle[i, j] = triangle[i, j] + overlap if again else overlap
            for column in range(len(new)):
                new[column] -= overlap * basis[j, column]
        triangle[i, i] = length = math.sqrt(_dot(basis, i, new))
        if length > 0.3:
            break
    for column in range(len(new)):
        new[column] *= 1.0 / length
    return length


@register_jitable(fastmath={"contract", "reassoc"})  # type: ignore[untyped-decorator]
def _dot(matrix: Any, row: int, vector: Any) -> float:
    """The terms may be added in any order, so that the loop is vectorised."""
    total = 0.0
    for column in range(len(vector)):
        total += matrix[row, column] * vector[column]
    return total
