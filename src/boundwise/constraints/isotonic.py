"""Weighted least squares under a simple order."""

import math
from typing import Any

import numpy as np

from boundwise._numerics.engine.compiler import compiled, jitable
from boundwise._numerics.engine.threads import in_slices


def isotonic(x: Any, weights: Any) -> Any:
    """The nondecreasing fit along the last axis. A row with any NaN is NaN throughout."""
    shape = np.broadcast_shapes(np.shape(x), np.shape(weights))
    out = np.empty((math.prod(shape[:-1]), shape[-1]))
    values, masses = as_rows(x, shape), as_rows(weights, shape)
    if out.size:
        in_slices(
            lambda start, stop: _fit_rows(values, masses, out, start, stop),
            len(out),
            1 + 4096 // shape[-1],
        )
    return out.reshape(shape)


def as_rows(array: Any, shape: tuple[int, ...]) -> Any:
    """A read-only matrix with a row for each row of `shape`, or just one if they all share it."""
    if math.prod(np.shape(array)[:-1]) == 1:
        shape = (1,) * (len(shape) - 1) + shape[-1:]
    if np.shape(array) != shape:
        array = np.broadcast_to(array, shape)
    rows = np.ascontiguousarray(array, np.float64).reshape(math.prod(shape[:-1]), shape[-1])
    rows.flags.writeable = False
    return rows


@jitable
def _pool(x: Any, weights: Any, out: Any, masses: Any, starts: Any) -> None:
    """Pool adjacent violators. Pooled values are exactly equal."""
    blocks, missing = 0, False
    for i in range(len(x)):
        mean, mass, start = x[i], weights[i], i
        missing |= math.isnan(mean + mass)
        while blocks and out[blocks - 1] > mean:
            blocks -= 1
            total = mass + masses[blocks]
            mean = mean * (mass / total) + out[blocks] * (masses[blocks] / total)
            mass, start = total, starts[blocks]
        out[blocks], masses[blocks], starts[blocks] = mean, mass, start
        blocks += 1
    for i in range(len(x) - 1, -1, -1):
        out[i] = math.nan if missing else out[blocks - 1]
        blocks -= starts[blocks - 1] == i


@compiled
def _fit_rows(x: Any, weights: Any, out: Any, start: int, stop: int) -> None:
    masses, starts = np.empty(out.shape[1]), np.empty(out.shape[1], np.int64)
    for row in range(start, stop):
        own_x, own_weights = x[min(row, len(x) - 1)], weights[min(row, len(weights) - 1)]
        _pool(own_x, own_weights, out[row], masses, starts)
