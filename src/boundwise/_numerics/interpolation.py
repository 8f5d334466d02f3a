"""Evaluate a costly smooth function of one or two numbers at many points, by way of polynomials."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.chebyshev import COUNT, NODES, TO_SERIES, evaluate
from boundwise._numerics.engine.compiler import compiled
from boundwise._numerics.engine.lane_access import load, store
from boundwise._numerics.engine.simd import WIDTH
from boundwise._numerics.engine.threads import in_slices
from boundwise._numerics.quadrature import Floats

_TOLERANCE = 2e-12
_PROBES = 5  # each polynomial is also checked at this many of the points that it will serve


class _Box(NamedTuple):
    """Some `rows` of the `columns` of coordinates, and the range of each column among them."""

    columns: list[Floats]
    rows: Any
    lower: Floats
    upper: Floats

    @property
    def width(self) -> Floats:
        return self.upper - self.lower

    def probes(self) -> Any:
        return self.rows[:: len(self.rows) // _PROBES][:_PROBES].copy()

    def trial_points(self) -> Floats:
        """The Chebyshev grid, then the probes."""
        axes = np.minimum(self.lower[:, None] + self.width[:, None] * NODES, self.upper[:, None])
        grid = np.reshape(np.meshgrid(*axes, indexing="ij"), (len(axes), -1))
        return np.hstack([grid, [column[self.probes()] for column in self.columns]])

    def fill(self, results: Floats, series: Floats, rows: Any) -> None:
        inverse = np.where(self.width > 0, 1 / self.width, 0.0)
        place = self.columns[0], self.columns[-1], self.lower, inverse, rows
        for result, table in zip(results, series, strict=True):
            in_slices(partial(_sum_series, table.copy(), *place, result), len(rows), 16384)

    def halves(self, axis: int) -> list["_Box"]:
        below = self.columns[axis][self.rows] <= self.lower[axis] + 0.5 * self.width[axis]
        return [_box(self.columns, self.rows.compress(side)) for side in (below, ~below)]


def _box(columns: list[Floats], rows: Any) -> _Box:
    parts = (column[rows] for column in columns)
    lower, upper = np.transpose([(x.min(initial=np.inf), x.max(initial=-np.inf)) for x in parts])
    return _Box(columns, rows, lower.copy(), upper)


@compiled
def _sum_series(
    series: Floats,
    xs: Floats,
    ys: Floats,
    lower: Floats,
    inverse: Floats,
    rows: Any,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Each line of `series` is a series in x, and a coefficient of the series in y."""
    block = np.zeros((2, WIDTH))
    for first in range(start, stop, WIDTH):
        size = min(WIDTH, stop - first)
        for i in range(size):
            block[0, i], block[1, i] = xs[rows[first + i]], ys[rows[first + i]]
        x = (load(block, 0, 0) - lower[0]) * inverse[0]
        y = 2.0 * (load(block, 1, 0) - lower[-1]) * inverse[-1] - 1.0
        current = previous = 0.0 * x
        for line in range(len(series) - 1, 0, -1):
            current, previous = (y + y) * current + (evaluate(series, line, x) - previous), current
        store(block, 0, 0, y * current + (evaluate(series, 0, x) - previous))
        for i in range(size):
            out[rows[first + i]] = block[0, i]


def _fit(box: _Box, found: Floats, unit: float, results: Floats) -> int | None:
    """Fill the box's results from the values at its `trial_points`, or give the axis to split."""
    if not np.isfinite(found).all():
        return int(np.argmax(box.width / (np.abs(box.lower) + np.abs(box.upper))))
    values = found[:, :-_PROBES].reshape(len(found), COUNT, -1)
    series = values.transpose(0, 2, 1) @ TO_SERIES
    series = TO_SERIES.T @ series if len(box.columns) == 2 else series
    allowed = _TOLERANCE * (unit + np.abs(found).min(axis=1))
    for axis in np.flatnonzero(box.width):  # rounding a node moves the values along its own axis
        grain = 4e-16 * abs(box.lower[axis]) / box.width[axis]
        allowed += grain * np.ptp(values, axis=axis + 1).max(axis=1)
    sizes = (np.abs(series) / np.maximum(allowed, 1e-300)[:, None, None]).max(axis=0)
    by_degree = [sizes.sum(axis=0), sizes.sum(axis=1)]
    unresolved = [terms[-3:].sum() for terms in by_degree[: len(box.columns)]]
    if max(unresolved) <= 1:
        in_x, in_y = (max(np.count_nonzero(terms[::-1].cumsum() > 0.05), 1) for terms in by_degree)
        series, probes = series[:, :in_y, :in_x], box.probes()
        box.fill(results, series, probes)
        if np.all(np.abs(results[:, probes] - found[:, -_PROBES:]) <= allowed[:, None]):
            box.fill(results, series, box.rows)
            return None
    return int(np.argmax(unresolved))


@np.errstate(all="ignore")
def interpolate(
    f: Callable[..., Floats], columns: list[Floats], outputs: int, unit: Any, side: Any
) -> Floats:
    """`f(*columns)`, from a polynomial wherever one serves enough points, and directly elsewhere.

    The error is about 1e-12 times the sum of the result and `unit`, which may differ by point.
    `side` is −1, 0 or 1 for each point, and `f` may have a kink where it changes.
    """
    cost, count = COUNT ** len(columns), len(side)
    results, finite = np.empty((outputs, count)), np.isfinite(columns[0]) & np.isfinite(columns[-1])
    left_over = [np.flatnonzero(~finite)]
    pending = [_box(columns, np.flatnonzero(finite & (side == k))) for k in (-1, 0, 1)]
    # What is spent on boxes that fail must stay small beside evaluating every point.
    budget = count // 2
    while pending:
        boxes = []
        for box in pending:
            if len(box.rows) >= 2 * cost and budget > 0:
                boxes.append(box)
                budget -= cost
            else:
                left_over.append(box.rows)
        pending = []
        if boxes:
            found = f(*np.hstack([box.trial_points() for box in boxes]))
            for box, values in zip(boxes, np.split(found, len(boxes), axis=1), strict=True):
                least = np.fmin.reduce(unit[box.rows]) if np.ndim(unit) else unit
                axis = _fit(box, values, least, results)
                if axis is not None and box.width[axis] > 0:
                    pending += box.halves(axis)
                elif axis is not None:
                    left_over.append(box.rows)
    if (rest := np.concatenate(left_over)).size:
        results[:, rest] = f(*(column[rest] for column in columns))
    return results
