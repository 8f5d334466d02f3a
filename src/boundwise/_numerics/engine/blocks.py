"""Bound the memory of a computation that keeps many temporary arrays."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._numerics.engine.runner import map_rows, pick, shape_of


def in_blocks(function: Callable[..., Any], *arguments: Any, size: int = 2**16) -> Any:
    """`function(*arguments)` for arguments as in `runner.run`, at most `size` rows at a time.

    The result is an array, or a sequence of arrays, with a value for each row.
    """
    shape = shape_of(arguments)
    if (rows := math.prod(shape)) <= size:
        return function(*arguments)
    flat = map_rows(lambda a: np.broadcast_to(a, shape).reshape(-1) if np.ndim(a) else a, arguments)
    results = np.empty(0)
    for start in range(0, rows, size):
        block = function(*pick(flat, slice(start, start + size)))
        if not start:
            results = np.empty((*np.shape(block)[:-1], rows))
        results[..., start : start + size] = block
    return results.reshape(*results.shape[:-1], *shape)
