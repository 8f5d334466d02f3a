"""Apply a kernel to every row of some broadcast arrays."""

import math
from functools import partial
from typing import Any

import numpy as np

from boundwise._numerics.engine.arguments import (
    common_shape,
    flatten,
    map_rows,
    missing_rows,
    take_rows,
)
from boundwise._numerics.engine.blocks import BLOCK, in_blocks
from boundwise._numerics.engine.lanes import Kernel
from boundwise._numerics.engine.row_loop import row_loop
from boundwise._numerics.engine.simd import WIDTH
from boundwise._numerics.engine.threads import in_slices

_FIRST_SLICE = 32 * WIDTH
_BLOCK = np.arange(WIDTH)
_DOUBLE = np.dtype(np.float64)


def run(kernel: Kernel, *arguments: Any, outputs: int = 1) -> Any:
    """`kernel(*arguments)` for each row, compiled and on all cores.

    The kernel is compiled once for each layout of its `arguments`, whose functions must be
    `jitable`. A row with any NaN among them gives NaN. The result has the broadcast shape, and is
    a tuple if there are several `outputs`.
    """
    columns: list[Any] = []
    loop = row_loop(kernel, flatten(arguments, columns), outputs)
    rows = math.prod(shape := common_shape(columns))
    if _needs_blocks(columns, rows):
        return in_blocks(partial(run, kernel, outputs=outputs), *arguments)
    padded = tuple([_as_rows(column, shape) for column in columns])
    results = np.empty((outputs, max(rows, WIDTH)))
    if rows <= _FIRST_SLICE:
        loop(padded, results, 0, rows)
    else:
        in_slices(lambda start, stop: loop(padded, results, start, stop), rows, _FIRST_SLICE)
    if not shape:
        return results[0, 0] if outputs == 1 else tuple(results[:, 0])
    if outputs == 1:
        return results[0, :rows].reshape(shape)
    return tuple(results[:, :rows].reshape(outputs, *shape))


def largest(kernel: Kernel, *arguments: Any) -> float:
    """The maximum of what `run` would give, ignoring NaN, without storing it. -inf if no rows."""
    columns: list[Any] = []
    loop = row_loop(kernel, flatten(arguments, columns), 0)
    rows = math.prod(shape := common_shape(columns))
    if _needs_blocks(columns, rows):
        return float(in_blocks(partial(largest, kernel), *arguments).max())
    padded = tuple([_as_rows(column, shape) for column in columns])
    if rows <= _FIRST_SLICE:
        return float(loop(padded, 0, rows))
    maxima: list[float] = []
    in_slices(lambda start, stop: maxima.append(loop(padded, start, stop)), rows, _FIRST_SLICE)
    return max(maxima)


def fill_block(array: Any) -> Any:
    """`array`, repeated along its last axis if that is too short for one block of rows."""
    return array.take(_BLOCK, axis=-1, mode="wrap") if 0 < array.shape[-1] < WIDTH else array


def interpret(kernel: Kernel, *arguments: Any, outputs: int = 1) -> Any:
    """Like `run`, but uncompiled, so that the arguments may include any Python function."""
    missing = missing_rows(arguments)
    with np.errstate(all="ignore"):
        results = kernel(*map_rows(lambda a: np.broadcast_to(a, missing.shape), arguments))
    if outputs == 1:
        return np.where(missing, np.nan, results)[()]
    return tuple(np.where(missing, np.nan, result)[()] for result in results)


def fill_gaps(results: Any, careful: Kernel, *arguments: Any) -> Any:
    """`results`, with `careful(*arguments)` on the rows where a fast formula gave up with NaN."""
    gaps = np.isnan(results)
    if not gaps.any():
        return results
    filled = np.atleast_1d(results)
    rows = np.nonzero(np.atleast_1d(gaps))
    present = ~missing_rows(take_rows(arguments, filled.shape, rows))
    rows = tuple(index[present] for index in rows)
    if present.any():
        filled[rows] = careful(*take_rows(arguments, filled.shape, rows))
    return filled.reshape(np.shape(results))[()]


def _needs_blocks(columns: list[Any], rows: int) -> bool:
    """Whether to broadcast a block at a time, since the loop reads only whole arrays."""
    return rows > BLOCK and any(1 < np.size(column) < rows for column in columns)


def _as_rows(column: Any, shape: tuple[int, ...]) -> Any:
    """A single value, or at least `WIDTH` rows."""
    array = np.ascontiguousarray(column, _DOUBLE)
    if array.size == 1:
        return array if array.ndim == 1 else array.ravel()
    if array.shape != shape:
        array, part = np.empty(shape), array
        array[...] = part
    return fill_block(array.ravel())
