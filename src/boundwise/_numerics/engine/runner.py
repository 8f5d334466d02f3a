"""Apply a kernel to every row of some broadcast arrays."""

import math
from typing import Any

import numpy as np

from boundwise._numerics.engine.lanes import Kernel
from boundwise._numerics.engine.row_loop import ROW, row_loop
from boundwise._numerics.engine.simd import WIDTH
from boundwise._numerics.engine.threads import in_slices

_FIRST_SLICE = 32 * WIDTH
_BLOCK = np.arange(WIDTH)
_DOUBLE = np.dtype(np.float64)


def run(kernel: Kernel, *arguments: Any, outputs: int = 1) -> Any:
    """`kernel(*arguments)` for each row, compiled and on all cores.

    An argument is a number or an array, None, a `jitable` function, or a tuple (named or not) of
    those. The kernel is compiled once for each arrangement of them. A row with any NaN among its
    arguments gives NaN. The result has the broadcast shape, and is a tuple if there are several
    `outputs`.
    """
    columns: list[Any] = []
    loop = row_loop(kernel, _flatten(arguments, columns), outputs)
    shape, rows, padded = _align(columns)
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
    loop = row_loop(kernel, _flatten(arguments, columns), 0)
    _, rows, padded = _align(columns)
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


def missing_rows(argument: Any) -> Any:
    """Whether each row has a NaN anywhere in a kernel's argument."""
    columns: list[Any] = []
    _flatten((argument,), columns)
    missing = np.zeros(_common_shape(columns), bool)
    for column in columns:
        missing |= np.isnan(column)
    return missing


def map_rows(function: Kernel, argument: Any) -> Any:
    """A kernel's argument with `function` applied to each array in it."""
    if isinstance(argument, tuple):
        items = [map_rows(function, item) for item in argument]
        return getattr(argument, "_make", tuple)(items)
    return argument if argument is None or callable(argument) else function(argument)


def shape_of(argument: Any) -> tuple[int, ...]:
    """The broadcast shape of the arrays in a kernel's argument."""
    columns: list[Any] = []
    _flatten((argument,), columns)
    return _common_shape(columns)


def take_rows(argument: Any, shape: tuple[int, ...], index: Any) -> Any:
    """A kernel's argument, broadcast to `shape` and then indexed."""
    return map_rows(lambda array: np.broadcast_to(array, shape)[index], argument)


def pick(argument: Any, index: Any) -> Any:
    """Some rows of an argument whose arrays are flat. Numbers that all rows share stay numbers."""
    return map_rows(lambda a: a[index] if np.ndim(a) else a, argument)


def _flatten(arguments: tuple[Any, ...], columns: list[Any]) -> tuple[Any, ...]:
    """Append the arrays to `columns`, and return a hashable description of the arrangement."""
    layout: list[Any] = [type(arguments)]
    for argument in arguments:
        if isinstance(argument, tuple):
            layout.append(_flatten(argument, columns))
        elif argument is None or callable(argument):
            layout.append(argument)
        else:
            columns.append(argument)
            layout.append(ROW)
    return tuple(layout)


def _common_shape(columns: list[Any]) -> tuple[int, ...]:
    shape: tuple[int, ...] = ()
    for column in columns:
        if not isinstance(column, float) and (own := np.shape(column)) != shape:
            shape = np.broadcast_shapes(shape, own) if shape else own
    return shape


def _align(columns: list[Any]) -> tuple[tuple[int, ...], int, tuple[Any, ...]]:
    """The shape, its size, and each column as a single value or as at least `WIDTH` rows."""
    shape = _common_shape(columns)
    return shape, math.prod(shape), tuple([_as_rows(column, shape) for column in columns])


def _as_rows(column: Any, shape: tuple[int, ...]) -> Any:
    array = np.ascontiguousarray(column, _DOUBLE)
    if array.size == 1:
        return array if array.ndim == 1 else array.ravel()
    if array.shape != shape:
        array, part = np.empty(shape), array
        array[...] = part
    return fill_block(array.ravel())
