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


def _escaping(matrix: Any, lower: Any, upper: Any, weights: Any) -> tuple[Any, Any]:
    """As faces @ d ≤ offsets, the directions d that never leave, and have weights @ d ≥ 1."""
    normals, offsets, _ = _faces(matrix, *receded(lower, upper))
    return np.r_[normals, [-weights]], np.r_[offsets, -1.0]


def escape(matrix: Any, lower: Any, upper: Any, weights: Any) -> Any:
    """A short direction in which weights @ θ can grow for ever, or None."""
    faces, offsets = _escaping(matrix, lower, upper, weights)
    found = _minimise(np.ones(2 * len(weights)), np.c_[faces, -faces], offsets, bounds=(0, None))
    return np.subtract(*found.x.reshape(2, -1)) if found.status == _SOLVED else None


def cheapest_escape(matrix: Any, lower: Any, upper: Any, weights: Any, costs: Any) -> float:
    """The least total cost of the coordinates that an `escape` moves, or infinity.

    It is the least only if that is at most 2, the order of the highest moment that we give.
    """
    from scipy.optimize import milp

    if (direction := escape(matrix, lower, upper, weights)) is None:
        return math.inf
    # The variables are a direction, and for each coordinate whether it may move.
    size, (faces, offsets) = len(costs), _escaping(matrix, lower, upper, weights)
    price, each = np.r_[np.zeros(size), np.minimum(costs, 3.0)], np.eye(size)
    rows = np.block([[faces, 0 * faces], [each, -1e3 * each], [-each, -1e3 * each], [price]])
    limits = np.r_[offsets, np.zeros(2 * size), 2.0]
    found = milp(
        price,
        integrality=price > 0,
        bounds=(np.where(price > 0, 0, -1e3), np.where(price > 0, 1, 1e3)),
        constraints=(rows, -math.inf, limits),
        options={"node_limit": 1000},
    )
    moved = [np.abs(direction) > 1e-9, *([] if found.x is None else [found.x[size:] > 0.5])]
    return min(float(costs[some].sum()) for some in moved)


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
