"""The least and greatest of some numbers, in one pass."""

import functools
import math
from typing import Any

import numpy as np
from numba import types

from boundwise._numerics.engine.compiler import entry_point
from boundwise._numerics.engine.lane_access import load, store
from boundwise._numerics.engine.lanes import Kernel, least_of, maximum, minimum
from boundwise._numerics.engine.row_loop import block_start
from boundwise._numerics.engine.runner import fill_block
from boundwise._numerics.engine.simd import WIDTH
from boundwise._numerics.engine.threads import in_slices

_SLICE = 2**15
_NO_COPY = np.empty((1, 0))


def _scan(line: Any, copy: Any, start: int, stop: int) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for row in range(start, stop, WIDTH):
        first = block_start(row, stop)
        block = load(line, 0, first)
        low, high = minimum(low, block), maximum(high, block)
        if copy.size:
            store(copy, 0, first, block)
    return least_of(low), -least_of(-high)


@functools.cache
def _compiled_scan() -> Kernel:
    line = types.Array(types.float64, 2, "C", readonly=True)
    return entry_point(_scan, (line, types.float64[:, ::1], types.intp, types.intp))


def extremes(values: Any) -> tuple[float, float]:
    """Of the values that are not missing, or (inf, −inf) if there are none."""
    if isinstance(values, float):
        return (math.inf, -math.inf) if math.isnan(values) else (values, values)
    line = fill_block(np.ascontiguousarray(values, float).reshape(1, -1))
    found: tuple[float, float] = _compiled_scan()(line, _NO_COPY, 0, line.size)
    return found


def copy_with_extremes(values: Any) -> tuple[Any, tuple[float, float]]:
    """For an array of doubles. A long one is read only once, and by all cores."""
    if values.size <= _SLICE or not values.flags.c_contiguous:
        copy = values.copy()
        return copy, extremes(copy)
    copy, scan, found = np.empty(values.shape), _compiled_scan(), []
    lines = values.reshape(1, -1), copy.reshape(1, -1)
    in_slices(lambda start, stop: found.append(scan(*lines, start, stop)), copy.size, _SLICE)
    return copy, (min(low for low, _ in found), max(high for _, high in found))
