"""One row's polyhedron in standard coordinates, measured from the restricted MLE.

Far outside, the posterior hugs that point, so nothing large is ever subtracted.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.engine.runner import run
from boundwise._truncated.batch import Batch
from boundwise._truncated.polyhedron.kernels import cut_normal
from boundwise.constraints.projection import shortest_steps, unit_rows

_DEPENDENT = 1e-10  # the sine of the angle between a row and the span of some others


class Frame(NamedTuple):
    """θ = origin + loadings @ u + free @ (noise), where ends[:, 0] ≤ rows @ u ≤ ends[:, 1].

    Before it is cut, u + centre is standard. The standardised data lie `base` from the origin, and
    move by `plane` @ u. `fixed` equalities put the plane at a squared `distance` from them, and
    `log_volume` turns an integral over it to the user's units.
    """

    origin: Any
    loadings: Any
    free: Any
    rows: Any
    ends: Any
    binding: Any
    centre: Any
    base: Any
    plane: Any
    fixed: int
    distance: float
    log_volume: float


def frame_of(matrix: Any, row: Batch) -> Frame:
    """For a batch of one row, in whose bounds every equality is explicit."""
    x, lower, upper = row.x[0], row.lower[0], row.upper[0]
    spread = np.diag(row.se[0]) if row.root is None else row.se[0, :, None] * row.root[0]
    normals, lengths = unit_rows(matrix @ spread)
    ends = (np.array([lower, upper]) - matrix @ x) / lengths
    base, sides = shortest_steps(normals, ends[0], ends[1], np.abs(matrix) @ np.abs(x) / lengths)
    equal, origin = lower == upper, x + spread @ base
    held, bound = equal | (sides != 0), np.where(sides > 0, lower, upper)
    for _ in range(2 if held.any() else 0):  # take out the rounding of a long step
        miss = (bound[held] - matrix[held] @ origin) / lengths[held]
        origin = origin + spread @ np.linalg.lstsq(normals[held], miss, _DEPENDENT)[0]
    ends = (np.array([lower, upper]) - np.where(held, bound, matrix @ origin)) / lengths
    plane, log_volume = np.eye(len(x)), 0.0
    if equal.any():
        _, sizes, axes = np.linalg.svd(normals[equal])
        plane = axes[np.count_nonzero(sizes > _DEPENDENT) :].T
        stretches = np.abs(np.linalg.qr(spread @ plane).R.diagonal())
        log_volume = np.log(stretches).sum() - np.log(spread.diagonal()).sum()
    rows = normals @ plane
    keep = ~equal & (np.linalg.norm(rows, axis=1) > _DEPENDENT) & np.isfinite(ends).any(axis=0)
    centre, loadings = plane.T @ base, spread @ plane
    loadings[np.abs(loadings) < 1e-14 * row.se[0, :, None]] = 0.0
    return Frame(
        origin,
        loadings,
        np.zeros((len(x), 0)),
        rows[keep],
        np.ascontiguousarray(ends.T[keep]),
        sides[keep] != 0,
        centre,
        base,
        plane,
        len(x) - plane.shape[1],
        float(np.sum((base - plane @ centre) ** 2)),
        float(log_volume),
    )


def triangular(frame: Frame, df: float) -> tuple[Frame, Any]:
    """Rotate so that each coordinate is the last one of some rows, and set the others free.

    Rows that bind at the MLE come first, and among equals the least probable one, as Genz advises.
    Returns the frame, with its rows in order of their last coordinates, and where each stage ends.
    """
    rest, ends, count = frame.rows.copy(), frame.ends, len(frame.rows)
    squares, size = frame.base @ frame.base, len(frame.base)
    root = math.sqrt((1 + size / df) / (1 + (size + squares) / df))  # a typical σ̂/σ
    narrow = root * (ends[:, 1] - ends[:, 0]) * max(1.0, root * np.linalg.norm(frame.centre)) < 0.3
    urgent, expected, waiting = frame.binding | narrow, -frame.rows @ frame.centre, np.arange(count)
    axes, order, stage_ends = np.zeros((0, len(frame.centre))), [], []
    while len(waiting):
        lengths = np.linalg.norm(rest[waiting], axis=1)
        scaled = root * np.array([expected[waiting], *ends[waiting].T]) / lengths
        mode, offset, _, log_mass = run(cut_normal, *scaled, outputs=4)
        candidates = urgent[waiting] if urgent[waiting].any() else True
        best = np.where(candidates, log_mass - 0.5 * (mode - scaled[0]) ** 2, math.inf).argmin()
        axis = rest[waiting[best]] - (axes @ rest[waiting[best]]) @ axes
        axes = np.r_[axes, [axis / np.linalg.norm(axis)]]
        along = rest @ axes[-1]
        rest -= np.outer(along, axes[-1])
        expected += along * (mode[best] + offset[best] - scaled[0, best]) / root
        done = np.linalg.norm(rest[waiting], axis=1) <= _DEPENDENT
        order += [waiting[best], *(row for row in waiting[done] if row != waiting[best])]
        waiting = waiting[~done]
        stage_ends.append(len(order))
    rows = frame.rows[order] @ axes.T
    stage = np.searchsorted(stage_ends, np.arange(count), "right")
    last = rows[np.arange(count), stage][:, None]
    rows[(np.abs(rows) < 1e-15) | (np.arange(len(axes)) > stage[:, None])] = 0.0
    others = np.linalg.qr(axes.T, "complete")[0][:, len(axes) :]
    free = frame.loadings @ others
    free[np.abs(free) < 1e-14 * np.linalg.norm(frame.loadings, axis=1, keepdims=True)] = 0.0
    rotated = frame._replace(
        loadings=frame.loadings @ axes.T,
        free=free,
        rows=rows / last,
        ends=np.sort(ends[order] / last),
        binding=frame.binding[order],
        centre=axes @ frame.centre,
        plane=frame.plane @ axes.T,
    )
    return rotated, np.array(stage_ends, np.int64)
