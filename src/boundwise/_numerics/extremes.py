"""The least and greatest of some numbers, in one pass."""

import functools
import math
from typing import Any

import numpy as np
from numba import types

from boundwise._numerics.compiler import entry_point
from boundwise._numerics.lane_access import load
from boundwise._numerics.lanes import Kernel, least_of, maximum, minimum
from boundwise._numerics.row_loop import block_start
from boundwise._numerics.runner import fill_block
from boundwise._numerics.simd import WIDTH


def _scan(line: Any) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for row in range(0, line.size, WIDTH):
        block = load(line, 0, block_start(row, line.size))
        low, high = minimum(low, block), maximum(high, block)
    return least_of(low), -least_of(-high)


@functools.cache
def _compiled_scan() -> Kernel:
    return entry_point(_scan, (types.Array(types.float64, 2, "C", readonly=True),))


def extremes(values: Any) -> tuple[float, float]:
    """Of the values that are not missing, or (inf, −inf) if there are none."""
    if isinstance(values, float):
        return (math.inf, -math.inf) if math.isnan(values) else (values, values)
    line = np.ascontiguousarray(values, float).reshape(1, -1)
    found: tuple[float, float] = _compiled_scan()(fill_block(line))
    return found
