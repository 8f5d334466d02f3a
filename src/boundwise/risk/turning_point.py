"""Where a rule, which may have kinks and flat stretches, passes a level."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.extremes import extremes

_PRECISION = 2.0**-40  # as a share of the range that is searched
_PROBES = 1024
_GRID = np.linspace(0.0, 1.0, 2048)
_SIDES = np.array([[-0.5], [0.5]])


def _by_cuts(f: Callable[[Any], Any], level: Values, low: Values, length: Values, bits: int) -> Any:
    """The fewer the rows, the more cuts a call is worth. They lie along a new first axis."""
    each = min(max(int(math.log2(_PROBES / max(np.size(low), 1))), 1), 8)
    cuts = np.arange(1.0, 2**each).reshape(-1, *(1,) * np.ndim(low))
    for _ in range(math.ceil(bits / each)):
        length = length / 2**each
        low = low + length * (len(cuts) - (f(low + length * cuts) > level).sum(axis=0))
    return low + 0.5 * length


@np.errstate(all="ignore")
def _by_secants(f: Callable[[Any], Any], level: Any, grid: Any, precision: float) -> Any:
    """Start every row from one grid, and cut up the cells in which secants miss."""
    heights = np.fmax.accumulate(f(grid))
    after = np.searchsorted(heights, level, side="right")
    cell = np.minimum(np.maximum(after, 1), grid.size - 1)
    low, step = grid[cell - 1], grid[1] - grid[0]
    high, last, last_miss = low + step, low, heights[cell - 1] - level
    root, miss = high, heights[cell] - level
    for round_ in range(3):
        if round_:
            miss = f(root) - level
        move = np.where(miss == last_miss, 0.0, miss * (root - last) / (miss - last_miss))
        last, last_miss, root = root, miss, np.fmin(np.fmax(root - move, low), high)
    before, past = f(root + precision * _SIDES) > level
    is_inside = after == cell
    missed = np.flatnonzero(is_inside & (before | ~past))
    if missed.size:
        bits = math.ceil(math.log2(step / precision))
        root[missed] = _by_cuts(f, level[missed], low[missed], step, bits)
    return np.where(is_inside, root, np.where(after == 0, -np.inf, np.inf))


def turning_point(
    f: Callable[[Any], Any], level: Values, low: Values, length: Values, is_shared: bool
) -> Values:
    """Where a rising `f` first exceeds `level`, within `length` of `low`.

    `low` has the shape of the result. `is_shared` says that `f` is the same in every row.
    """
    first, last = extremes(low)
    longest = extremes(length)[1]
    if not (is_shared and 0 <= last - first < 8 * longest):
        return _by_cuts(f, level, low, length, -int(math.log2(_PRECISION)))
    grid = first + (last + longest - first) * _GRID
    root = _by_secants(f, np.ravel(level), grid, _PRECISION * longest).reshape(np.shape(low))
    return np.minimum(np.maximum(root, low), low + length)
