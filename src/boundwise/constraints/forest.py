"""Orders in which each parameter is compared with one parent: chains, trees and umbrellas."""

import graphlib
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.engine.compiler import compiled, jitable
from boundwise._numerics.engine.threads import in_slices
from boundwise.constraints.isotonic import as_rows, isotonic


class Forest(NamedTuple):
    """sign·θ[parent[i]] ≤ sign·θ[i]. A root is its own parent."""

    parent: Any
    sign: float
    downwards: Any
    """The parameters, each after its parent. In a chain that is from smallest to largest."""
    root: Any
    is_chain: bool

    @property
    def children(self) -> Any:
        """The parameters that have a parent, each after it."""
        return self.downwards[self.parent[self.downwards] != self.downwards]

    @property
    def pairs(self) -> tuple[Any, ...]:
        """The smaller parameter of each comparison, and the larger."""
        return (self.parent[self.children], self.children)[:: int(self.sign)]

    def holds(self, x: Any) -> Any:
        return np.all(self.sign * (x - x[..., self.parent]) >= 0, axis=-1)

    def over_trees(self, ufunc: Any, values: Any) -> Any:
        """For each parameter, the reduction over its whole tree. It broadcasts to their shape."""
        if self.is_chain or np.all(self.root == self.root[0]):
            return ufunc.reduce(values, axis=-1, keepdims=True)
        ranks = np.argsort(self.root, kind="stable")
        roots, starts = np.unique(self.root[ranks], return_index=True)
        return ufunc.reduceat(values[..., ranks], starts, -1)[..., roots.searchsorted(self.root)]

    @property
    def ranking(self) -> Any:
        """An index that puts a chain in increasing order. A slice, if it can be, to save a copy."""
        steps = np.diff(self.downwards)
        for step in 1, -1:
            if np.all(steps == step):
                return slice(None, None, step)
        return self.downwards

    def unranked(self, values: Any) -> Any:
        """Undo `ranking` on the last axis."""
        index = self.ranking
        return values[..., index if isinstance(index, slice) else np.argsort(index)]

    def tighten(self, floor: Any, ceiling: Any) -> tuple[Any, Any]:
        """The bounds on each parameter that the order and the bounds on all of them imply."""
        if is_common(floor) and is_common(ceiling):
            return floor, ceiling
        if self.is_chain:
            low = np.maximum.accumulate(floor[..., self.ranking], axis=-1)
            high = np.minimum.accumulate(ceiling[..., self.ranking][..., ::-1], axis=-1)
            return self.unranked(low), self.unranked(high[..., ::-1])
        low, high = (floor.copy(), ceiling.copy()) if self.sign > 0 else (-ceiling, -floor)
        for child in self.children:
            low[..., child] = np.maximum(low[..., child], low[..., self.parent[child]])
        for child in self.children[::-1]:
            parent = self.parent[child]
            high[..., parent] = np.minimum(high[..., parent], high[..., child])
        return (low, high) if self.sign > 0 else (-high, -low)

    def block_sums(self, values: Any, tied: Any) -> Any:
        """For each parameter, the sum over those that are joined to it by `tied` children."""
        values, tied = np.broadcast_arrays(values, tied)
        sums = values.copy()
        for child in self.children[::-1]:
            sums[..., self.parent[child]] += tied[..., child] * sums[..., child]
        for child in self.children:
            np.copyto(sums[..., child], sums[..., self.parent[child]], where=tied[..., child])
        return sums

    def fit(self, x: Any, weights: Any, floor: Any, ceiling: Any) -> Any:
        """Weighted least squares under the order and `tighten`ed bounds."""
        if self.is_chain and is_common(floor) and is_common(ceiling):
            x = self.unranked(isotonic(x[..., self.ranking], weights[..., self.ranking]))
            is_free = floor.ndim == ceiling.ndim == 1 and -floor[0] == ceiling[0] == math.inf
            return x if is_free else np.clip(x, floor, ceiling)
        if not len(self.children):
            return np.clip(x, floor, ceiling)
        shape = np.broadcast_shapes(x.shape, weights.shape, floor.shape, ceiling.shape)
        ends = (floor, ceiling) if self.sign > 0 else (-ceiling, -floor)
        given = tuple(as_rows(a, shape) for a in (x, weights, *ends))
        out = np.empty((math.prod(shape[:-1]), shape[-1]))
        in_slices(
            lambda start, stop: _fit_rows(given, self.parent, self.sign, out, start, stop),
            len(out),
            1 + 1024 // shape[-1],
        )
        return out.reshape(shape)


def is_common(bound: Any) -> bool:
    """Whether every parameter has the same bound."""
    return not np.any((bound < bound[..., :1]) | (bound > bound[..., :1]))


def forest_of(smaller: Any, larger: Any, size: int) -> Forest | None:
    """The order θ[smaller] ≤ θ[larger] as a forest, if it is one."""
    for parents, children, sign in (smaller, larger, 1.0), (larger, smaller, -1.0):
        parent = np.arange(size)
        parent[children] = parents
        if np.array_equal(parent[children], parents):
            return _rooted(parent, sign)
    return _chain_with_shortcuts(smaller, larger, size)


def _rooted(parent: Any, sign: float) -> Forest | None:
    size = len(parent)
    ancestor, depth = parent, (parent != np.arange(size)).astype(np.int64)
    for _ in range(size.bit_length()):
        ancestor, depth = ancestor[ancestor], depth + depth[ancestor]
    if np.any(parent[ancestor] != ancestor):  # a cycle
        return None
    downwards = np.argsort(depth, kind="stable")
    return Forest(parent, sign, downwards, ancestor, bool(depth.max() == size - 1))


def _chain_with_shortcuts(smaller: Any, larger: Any, size: int) -> Forest | None:
    pairs = set(zip(smaller.tolist(), larger.tolist(), strict=True))
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for low, high in pairs:
        sorter.add(high, low)
    try:
        line = list(sorter.static_order())
    except graphlib.CycleError:
        return None
    if len(line) < size or not pairs.issuperset(itertools.pairwise(line)):
        return None
    return forest_of(np.array(line[:-1]), np.array(line[1:]), size)


@compiled
def _fit_rows(given: Any, parent: Any, sign: float, out: Any, start: int, stop: int) -> None:
    """Thompson's algorithm: the lowest open block joins its parent's if that is open, or closes.

    A block is kept at its top parameter. A tournament over `keys` finds the lowest.
    """
    size = len(parent)
    state, keys = np.empty((4, size)), np.empty(size)
    mean, mass, low, high = state[0], state[1], state[2], state[3]
    joined, winners = np.empty(size, np.int64), np.empty(2 * size, np.int64)
    for row in range(start, stop):
        value, missing = out[row], False
        for part in range(4):
            source = given[part][min(row, len(given[part]) - 1)]
            for i in range(size):
                state[part, i] = source[i]
                missing |= math.isnan(source[i])
        for i in range(size):
            mean[i] *= sign
            keys[i] = value[i] = min(max(mean[i], low[i]), high[i])
            joined[i] = winners[size + i] = i
        for match in range(size - 1, 0, -1):
            _play(match, winners, keys)
        while not missing and keys[winners[1]] < math.inf:
            block = winners[1]
            top = _top(parent[block], joined)
            _rekey(block, math.inf, winners, keys)
            if keys[top] < math.inf:
                total = mass[top] + mass[block]
                mean[top] = mean[top] * (mass[top] / total) + mean[block] * (mass[block] / total)
                low[top], high[top] = max(low[top], low[block]), min(high[top], high[block])
                mass[top], joined[block] = total, top
                # Between the two old values even after rounding, so that the order holds exactly.
                value[top] = min(max(mean[top], low[top], value[block]), high[top], value[top])
                _rekey(top, value[top], winners, keys)
        for i in range(size):
            keys[i] = math.nan if missing else sign * value[_top(i, joined)]
        for i in range(size):
            value[i] = keys[i]


@jitable
def _top(node: int, joined: Any) -> int:
    while joined[node] != node:
        joined[node] = joined[joined[node]]
        node = joined[node]
    return node


@jitable
def _play(match: int, winners: Any, keys: Any) -> None:
    left, right = winners[2 * match], winners[2 * match + 1]
    winners[match] = right if keys[right] < keys[left] else left


@jitable
def _rekey(node: int, key: float, winners: Any, keys: Any) -> None:
    keys[node], match = key, (len(keys) + node) // 2
    while match:
        _play(match, winners, keys)
        match //= 2
