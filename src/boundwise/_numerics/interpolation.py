"""Evaluate a costly smooth function of one or two numbers at many points, by way of polynomials."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics import chebyshev
from boundwise._numerics.chebyshev import COUNT
from boundwise._numerics.compiler import compiled
from boundwise._numerics.quadrature import Floats
from boundwise._numerics.threads import in_slices

_TOLERANCE = 2e-12
_PROBES = 5  # each polynomial is also checked at this many of the points that it will serve
_BLOCK = 256


class _Box(NamedTuple):
    """Some of the points, with a line for each of their coordinates."""

    rows: Any
    points: Floats
    lower: Floats
    upper: Floats

    @property
    def width(self) -> Floats:
        return self.upper - self.lower

    def trial_points(self) -> Floats:
        """The Chebyshev grid, then the probes."""
        axes = self.lower[:, None] + self.width[:, None] * chebyshev.NODES
        axes = np.minimum(axes, self.upper[:, None])
        grid = np.reshape(np.meshgrid(*axes, indexing="ij"), (len(axes), -1))
        return np.hstack([grid, self.points[:, :: len(self.rows) // _PROBES][:, :_PROBES]])

    def evaluate(self, series: Floats, points: Floats) -> Floats:
        results = np.empty((len(series), points.shape[1]))
        inverse = np.where(self.width > 0, 2 / self.width, 0.0)
        for result, coefficients in zip(results, series, strict=True):
            table = np.array(coefficients.reshape(COUNT, -1), order="C")
            arguments = table, np.ascontiguousarray(points), self.lower, inverse, result
            in_slices(partial(_sum_series, *arguments), len(result), 16384)
        return results

    def halves(self, axis: int) -> list["_Box"]:
        below = self.points[axis] <= self.lower[axis] + 0.5 * self.width[axis]
        sides = np.flatnonzero(below), np.flatnonzero(~below)
        return [_box(self.rows[side], self.points.take(side, axis=1)) for side in sides]


def _box(rows: Any, points: Floats) -> _Box:
    return _Box(rows, points, points.min(1, initial=np.inf), points.max(1, initial=-np.inf))


@compiled
def _sum_series(
    series: Floats,
    points: Floats,
    lower: Floats,
    inverse: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """The loops over a block of points are innermost, so that they vectorise."""
    basis, inner = np.ones((2, COUNT, _BLOCK)), np.zeros(_BLOCK)
    for first in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - first)
        for axis in range(len(points)):
            t, x = basis[axis], points[axis, first : first + size]
            for i in range(size):
                t[1, i] = (x[i] - lower[axis]) * inverse[axis] - 1.0
            for k in range(2, COUNT):
                line, last, before, linear = t[k], t[k - 1], t[k - 2], t[1]
                for i in range(size):
                    line[i] = 2.0 * linear[i] * last[i] - before[i]
        total = out[first : first + size]
        total[:] = 0.0
        for j in range(series.shape[1]):
            inner[:] = 0.0
            for k in range(COUNT):
                coefficient, line = series[k, j], basis[0, k]
                for i in range(size):
                    inner[i] += coefficient * line[i]
            line = basis[1, j]
            for i in range(size):
                total[i] += inner[i] * line[i]


def _fit(box: _Box, found: Floats, unit: float) -> tuple[Floats | None, int]:
    """The series through the values at the `trial_points` if it fits, and the worst axis."""
    count = len(box.points)
    values = series = found[:, :-_PROBES].reshape(-1, *[COUNT] * count)
    if not np.isfinite(found).all():
        return None, int(np.argmax(box.width / (np.abs(box.lower) + np.abs(box.upper))))
    errors = []
    for axis in range(1, count + 1):
        errors.append(chebyshev.unresolved(np.moveaxis(values, axis, -1)).reshape(len(found), -1))
        series = np.moveaxis(
            chebyshev.product(np.moveaxis(series, axis, -1), chebyshev.TO_SERIES), -1, axis
        )
    rounding = 4e-16 * np.nansum(np.abs(box.lower) / np.where(box.width > 0, box.width, np.nan))
    allowed = _TOLERANCE * (unit + np.abs(found).min(axis=1)) + rounding * np.ptp(found, axis=1)
    excess = (np.max(errors, axis=2) - allowed).max(axis=1)
    misses = box.evaluate(series, box.trial_points()[:, -_PROBES:]) - found[:, -_PROBES:]
    fits = excess.max() <= 0 and np.all(np.abs(misses) <= allowed[:, None])
    return series if fits else None, int(np.argmax(excess))


@np.errstate(all="ignore")
def interpolate(f: Callable[..., Floats], points: Floats, outputs: int, unit: Any) -> Floats:
    """`f(*points)`, from a polynomial wherever one serves enough points, and directly elsewhere.

    The error is about 1e-12 times the sum of the result and `unit`, which may differ by point.
    """
    cost, count = COUNT ** len(points), points.shape[1]
    if count < 6 * cost:
        return f(*points)
    results, finite = np.empty((outputs, count)), np.isfinite(points).all(axis=0)
    left_over = [np.flatnonzero(~finite)]
    pending = [_box(np.flatnonzero(finite), points[:, finite] if left_over[0].size else points)]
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
                series, axis = _fit(box, values, least)
                if series is not None:
                    results[:, box.rows] = box.evaluate(series, box.points)
                elif box.width[axis] > 0:
                    pending += box.halves(axis)
                else:
                    left_over.append(box.rows)
    rest = np.concatenate(left_over)
    if rest.size:
        results[:, rest] = f(*points[:, rest])
    return results
