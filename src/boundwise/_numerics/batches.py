"""Apply a costly NumPy function to many rows: in chunks, on all cores, or by interpolation.

When one model is fitted to a batch, the rows differ in just one or two numbers. The function is
then evaluated on a grid of those, however many rows there are.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._numerics.chebyshev import COUNT
from boundwise._numerics.engine.arguments import map_rows, missing_rows, pick, shape_of
from boundwise._numerics.engine.threads import in_slices
from boundwise._numerics.interpolation import interpolate
from boundwise._numerics.quadrature import Floats

CHUNK = 512


def over_rows(
    function: Callable[..., Any],
    *arguments: Any,
    outputs: int = 1,
    unit: Any = 1.0,
    chunk: int = CHUNK,
    most_varying: int = 2,
) -> Any:
    """Like `runner.run`, for a NumPy `function` of numbers and flat arrays that are never NaN.

    If at most `most_varying` arguments vary, the function may be interpolated, and so may meet any
    combination of their values. `unit`, and any `side` of the first argument, are as in
    `interpolate`.
    """
    shape = shape_of(arguments)
    if not (size := math.prod(shape)):
        return np.empty(shape) if outputs == 1 else tuple(np.empty((outputs, *shape)))
    varying: list[Floats] = []

    def flatten(column: Any) -> Any:
        column = np.asarray(column, float)
        if column.flat[0] == column.flat[-1] and (column == column.flat[0]).all():
            return column.flat[0]
        varying.append(np.broadcast_to(column, shape).ravel())
        varying[-1].flags.writeable = False  # or else it would be another type to compile for
        return varying[-1]

    flat = map_rows(flatten, arguments)

    def directly(*columns: Floats) -> Floats:
        unused = iter(columns)
        rows = map_rows(lambda a: next(unused) if np.ndim(a) else a, flat)
        return _in_chunks(function, rows, outputs, chunk)

    if not varying:
        results = np.repeat(directly(), size, axis=1)
    elif len(varying) <= most_varying and size >= 4 * COUNT ** len(varying):
        side = np.broadcast_to(getattr(arguments[0], "side", 0), shape).ravel()
        unit = np.ravel(unit) if np.shape(unit) == shape else np.fmin.reduce(unit, axis=None)
        results = interpolate(directly, varying, outputs, unit, side)
    else:
        results = directly(*varying)
    shaped = results.reshape(outputs, *shape)
    return shaped[0] if outputs == 1 else tuple(shaped)


def _in_chunks(function: Callable[..., Any], arguments: Any, outputs: int, chunk: int) -> Floats:
    missing = np.atleast_1d(missing_rows(arguments))
    present = np.flatnonzero(~missing)
    results = np.full((outputs, missing.size), np.nan)

    @np.errstate(all="ignore")
    def work(start: int, stop: int) -> None:
        for first in range(start, stop, chunk):
            rows = present[first : first + chunk]
            results[:, rows] = np.reshape(function(*pick(arguments, rows)), (outputs, -1))

    in_slices(work, present.size, chunk)
    return results
