"""Linear programmes on a set lower ≤ matrix @ θ ≤ upper, whose columns are in standard errors."""

import math
from typing import Any

import numpy as np

from boundwise.constraints.cones import receded
from boundwise.constraints.projection import ROUNDING, EmptyError, unit_rows

_SOLVED = 0
_NO_ROOM = 1e-11


def _faces(matrix: Any, lower: Any, upper: Any) -> tuple[Any, Any, Any]:
    """The set as normals @ θ ≤ offsets, and the row that each face comes from."""
    normals, lengths = unit_rows(matrix)
    offsets = np.r_[-lower / lengths, upper / lengths]
    finite = np.flatnonzero(offsets < math.inf)
    return np.r_[-normals, normals][finite], offsets[finite], finite


def _minimise(cost: Any, normals: Any, offsets: Any, **options: Any) -> Any:
    from scipy.optimize import linprog

    return linprog(cost, normals, offsets, **({"bounds": (None, None)} | options))


def with_implied_equalities(matrix: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """The bounds, made equal in each row that the others leave no room.

    It looks for the largest ball inside. While that is a point, the faces that hold it are tight.
    """
    ends = np.array([lower, upper])
    while True:
        normals, offsets, source = _faces(matrix, *ends)
        side, row = np.divmod(source, len(matrix))
        loose = (ends[0] < ends[1])[row] & normals.any(axis=1)
        if not loose.any():
            return ends[0], ends[1]
        unit = min(np.abs(offsets).max() or 1.0, 1.0)
        cost = np.r_[np.zeros(matrix.shape[1]), -1.0]
        limits = [(None, None)] * matrix.shape[1] + [(None, 1.0)]
        found = _minimise(cost, np.c_[normals, loose], offsets / unit, bounds=limits)
        if found.status != _SOLVED:
            raise EmptyError
        tight, radius = loose & (found.ineqlin.marginals < -1e-9), -found.fun
        rounding = _NO_ROOM * np.abs(offsets[tight] / unit).max(initial=1e-3)
        if radius < -rounding:
            raise EmptyError
        if radius > rounding:
            return ends[0], ends[1]
        ends[1 - side[tight], row[tight]] = ends[side[tight], row[tight]]


def bounded_directions(matrix: Any, lower: Any, upper: Any) -> int:
    """The number of independent weighted sums that are bounded on both sides."""
    low, high = with_implied_equalities(matrix, *receded(lower, upper))
    return int(np.linalg.matrix_rank(unit_rows(matrix[low == high])[0])) if any(low == high) else 0


def cheapest_escape(matrix: Any, lower: Any, upper: Any, weights: Any, costs: Any) -> float:
    """The total cost of the coordinates that must grow for weights @ θ to, or infinity."""
    normals, offsets, _ = _faces(matrix, *receded(lower, upper))
    faces, offsets = np.r_[normals, [-weights]], np.r_[offsets, -1.0]
    price = np.minimum(costs, 1e6)
    found = _minimise(np.r_[price, price], np.c_[faces, -faces], offsets, bounds=(0, None))
    if found.status != _SOLVED:
        return math.inf
    return float(costs[found.x.reshape(2, -1).max(axis=0) > 1e-9].sum())


def distinct_rows(matrix: Any, lower: Any, upper: Any) -> tuple[Any, Any, Any]:
    """One row for each direction that is bounded. The bounds may have leading axes."""
    lead = matrix[np.arange(len(matrix)), np.abs(matrix).argmax(axis=1)]
    if np.any((lead == 0) & ((lower > 0) | (upper < 0))):
        raise EmptyError
    bounded = ~(np.isinf(lower) & np.isinf(upper))
    keep = (lead != 0) & bounded.any(axis=tuple(range(bounded.ndim - 1)))
    lead, lower, upper = lead[keep], *np.broadcast_arrays(lower[..., keep], upper[..., keep])
    lower, upper = np.where(lead > 0, [lower, upper], [upper, lower]) / lead + 0.0
    rows, kind = np.unique(matrix[keep] / lead[:, None] + 0.0, axis=0, return_inverse=True)
    if not len(rows):
        return np.eye(matrix.shape[1])[:1], np.array([-math.inf]), np.array([math.inf])
    ranks = np.argsort(kind.ravel(), kind="stable")
    firsts = np.searchsorted(kind.ravel()[ranks], np.arange(len(rows)))
    lower = np.maximum.reduceat(lower[..., ranks], firsts, axis=-1)
    upper = np.minimum.reduceat(upper[..., ranks], firsts, axis=-1)
    if np.any(lower - upper > ROUNDING * np.abs(upper)):
        raise EmptyError
    return rows, np.minimum(lower, upper), upper
