"""The cones and faces of a region, which its likelihood-ratio tests are about."""

import math
from typing import Any

import numpy as np

from boundwise.constraints.projection import ROUNDING, cholesky, unit_rows
from boundwise.constraints.region import Parts, Region, Row, covariance, precisions, relative


def is_plain_order(region: Region) -> bool:
    is_shared = region.floor.ndim == region.ceiling.ndim == 1
    return region.forest is not None and is_shared and not len(region.bounded)


def receded(lower: Any, upper: Any) -> tuple[Any, Any]:
    """The bounds of a recession cone, in which every finite one is 0."""
    return np.where(np.isfinite(lower), 0.0, -math.inf), np.where(np.isfinite(upper), 0.0, math.inf)


def recession_cone(region: Region) -> Region:
    """The directions in which one can go for ever without leaving, in every row of the batch."""
    if is_plain_order(region):
        return region
    floors, ceilings = (b.reshape(-1, region.size) for b in receded(region.floor, region.ceiling))
    floor, ceiling = floors.max(axis=0, initial=-math.inf), ceilings.min(axis=0, initial=math.inf)
    rows = [Row(row.weights, *map(float, receded(*row[1:]))) for row in region.joint_rows()]
    return Region(region.size, Parts(floor, ceiling, rows=rows))


def without_ranges(region: Region) -> Region:
    """The region without its two-sided bounds, whose ends cannot both be equalities."""
    if is_plain_order(region):
        return region
    floor, ceiling = region.bounds
    ranged = _is_range(floor, ceiling)
    rows = [row for row in region.joint_rows() if not _is_range(row.lower, row.upper)]
    floor, ceiling = np.where(ranged, -math.inf, floor), np.where(ranged, math.inf, ceiling)
    return Region(region.size, Parts(floor, ceiling, rows=rows))


def nearest_with_equalities(cone: Region, x: Any, se: Any, corr: Any) -> Any:
    """The MLE when every inequality is an equality. The region must have no ranges."""
    if cone.forest and is_plain_order(cone) and corr is None:
        weights = precisions(se)
        totals = [cone.forest.over_trees(np.add, terms) for terms in (weights * x, weights)]
        return np.broadcast_to(totals[0] / totals[1], x.shape)
    rows = [Row(row.weights, *map(float, _closed(*row[1:]))) for row in cone.joint_rows()]
    flat = Region(cone.size, Parts(*_closed(cone.floor, cone.ceiling), rows=rows))
    return flat.nearest(x, se, corr)


def residual_shares(region: Region, point: Any, se: Any) -> Any:
    """The share of each independent estimate's variance that is left in its residual.

    That is one less its leverage, in a fit on the face of the region where `point` lies.
    """
    slack = 1e-9 * se + ROUNDING * np.abs(point)
    if region.forest:
        tied = np.abs(point - point[..., region.forest.parent]) <= slack
        weights = precisions(se)
        at_bound = (point - region.floor <= slack) | (region.ceiling - point <= slack)
        pinned = region.forest.block_sums(1.0 * at_bound, tied) > 0
        return np.where(pinned, 1.0, 1 - weights / region.forest.block_sums(weights, tied))
    matrix, lower, upper = region.dense
    values = point @ matrix.T
    active = np.minimum(values - lower, upper - values) <= slack @ np.abs(matrix).T
    normals = active[..., None] * standard_normals(matrix, se, None)
    return np.einsum("...ij,...ji->...i", np.linalg.pinv(normals, rtol=1e-10), normals)


def standard_normals(matrix: Any, se: Any, corr: Any) -> Any:
    """The rows of `matrix` as unit vectors, in coordinates where the errors are standard normal."""
    return unit_rows(matrix @ cholesky(covariance(relative(se), corr)))[0]


def _is_range(lower: Any, upper: Any) -> Any:
    return np.isfinite(lower) & np.isfinite(upper) & (lower < upper)


def _closed(lower: Any, upper: Any) -> tuple[Any, Any]:
    return np.where(np.isfinite(upper), upper, lower), np.where(np.isfinite(lower), lower, upper)
