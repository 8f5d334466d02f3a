"""The chance that the isotonic fit of equal means has each number of distinct levels.

Given a split into blocks, the block means are independent of what happens inside the blocks. So its
chance is that of the means being in order, times the chance that each block would pool by itself.
Summing over splits is a recursion on the distribution function of the last block's mean.
"""

import math
from typing import Any

import numpy as np

from boundwise._numerics.elementary import exp
from boundwise._numerics.engine.compiler import compiled, jitable
from boundwise._numerics.engine.threads import in_slices

MOST_GROUPS = 60
"""Time grows with the cube of the number of groups."""

_STEP = 0.07  # of the grid in asinh(mean), which then serves blocks of every weight
_REACH = 7.0


def level_probabilities(weights: Any) -> Any:
    """For (rows, k) weights, the chances of 1, ..., k levels. The error is below 1e-6."""
    out = np.empty(weights.shape)
    shares = np.ascontiguousarray(weights / weights.sum(axis=1, keepdims=True))
    in_slices(lambda start, stop: _fill(shares, out, start, stop), len(out))
    return np.maximum(out, 0.0)


@compiled
def _fill(shares: Any, out: Any, start: int, stop: int) -> None:
    size = shares.shape[1]
    for row in range(start, stop):
        densities = _block_densities(shares[row])
        nodes = densities.shape[2]
        pools, below = np.empty((size, size + 1)), np.empty((size + 1, nodes))
        work = np.zeros(nodes + 6)
        # below[end] is the chance that the groups from `first` to `end` have no level above a node.
        for first in range(size - 1, -1, -1):
            for end in range(first + 1, size + 1):
                _extend(below, pools, densities, first + 1, end, work)
                pools[first, end] = 1.0 - below[end, -1]
                for node in range(nodes):
                    work[node + 3] += pools[first, end] * densities[first, end, node]
                _accumulate(work, below[end])
        # Now it also requires a number of levels, which rises by one in each pass.
        below[0] = 1.0
        below[1:] = 0.0
        for level in range(size):
            for end in range(size, level, -1):
                _extend(below, pools, densities, level, end, work)
            out[row, level] = below[size, -1]


@jitable
def _block_densities(shares: Any) -> Any:
    """The density of the mean of each block [first, end), times the grid's spacing."""
    size, least = len(shares), 1.0
    for share in shares:
        least = min(least, share)
    half = int(math.asinh(_REACH / math.sqrt(least)) / _STEP) + 1
    means, spacings = np.empty(half + 1), np.empty(half + 1)
    for node in range(half + 1):
        means[node], spacings[node] = math.sinh(node * _STEP), _STEP * math.cosh(node * _STEP)
    densities = np.empty((size, size + 1, 2 * half + 1))
    for first in range(size):
        mass = 0.0
        for end in range(first + 1, size + 1):
            mass += shares[end - 1]
            peak, density = math.sqrt(mass / (2 * math.pi)), densities[first, end]
            for node in range(half + 1):
                density[half + node] = peak * spacings[node] * exp(-0.5 * mass * means[node] ** 2)
            for node in range(half):
                density[node] = density[2 * half - node]
    return densities


@jitable
def _extend(below: Any, pools: Any, densities: Any, earliest: int, end: int, work: Any) -> None:
    """Set below[end], by summing over the starts of the last block from `earliest` on."""
    density = work[3:-3]
    density[:] = 0.0
    for first in range(earliest, end):
        chance, block, before = pools[first, end], densities[first, end], below[first]
        for node in range(len(density)):
            density[node] += chance * block[node] * before[node]
    _accumulate(work, below[end])


@jitable
def _accumulate(padded: Any, out: Any) -> None:
    """The running integral, by a rule of sixth order."""
    total = 0.0
    for node in range(len(out)):
        outer, middle = padded[node] + padded[node + 5], padded[node + 1] + padded[node + 4]
        total += (11 * outer - 93 * middle + 802 * (padded[node + 2] + padded[node + 3])) * (
            1 / 1440
        )
        out[node] = total
