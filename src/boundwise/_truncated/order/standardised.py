"""Turn a batch of ordered posteriors into standardised orders, one for each value of the scale."""

import math
from typing import Any

import numpy as np

from boundwise._errors import UnsupportedError
from boundwise._immutable import cached_property
from boundwise._numerics.engine.threads import in_slices
from boundwise._numerics.legendre import ORDER
from boundwise._truncated import scales
from boundwise._truncated.batch import Batch, Moments, log_student
from boundwise._truncated.order.guide import Order
from boundwise._truncated.order.jobs import FOR_DENSITIES, FOR_INTEGRALS, explore, summarise
from boundwise.constraints.forest import Forest

_NOTHING = np.empty((0, 2), np.int64)


class Orders:
    """Rows whose bounds pin the same groups to single values. Those groups leave the order.

    The `free` ones are listed from the leaves to the roots. Each tree has its own `origin` and
    `unit`, which is negative if that makes the root the largest.
    """

    def __init__(self, batch: Batch, forest: Forest) -> None:
        self.batch, over = batch, forest.over_trees
        self.pinned = (batch.lower == batch.upper).all(axis=0) & (len(batch.x) > 0)
        self.free = forest.downwards[~self.pinned[forest.downwards]][::-1]
        self._parent = _parents_among(self.free, forest)
        unit = over(np.minimum, batch.se)
        weights = (unit / batch.se) ** 2
        middle = over(np.add, weights * batch.x) / over(np.add, weights)
        allowed = np.clip(middle, over(np.minimum, batch.lower), over(np.maximum, batch.upper))
        # Measure from a bound that presses. Otherwise move only as far as shrinks every value.
        points = np.clip(batch.x, batch.lower, batch.upper)
        safe = np.clip(0.0, over(np.minimum, points), over(np.maximum, points))
        origin, unit = np.where(allowed == middle, safe, allowed), -forest.sign * unit
        self.origin, self.unit = (np.broadcast_to(a, batch.x.shape) for a in (origin, unit))
        df = 0 * batch.x if batch.df_each is None else np.minimum(batch.df_each, scales.KNOWN)
        x, *ends = ((values - origin) / unit for values in (batch.x, batch.lower, batch.upper))
        standard = np.array([x, batch.se / np.abs(unit), df, *ends[:: -int(forest.sign)]])
        self._standard = standard[..., self.free]

    def _at(self, rows: Any, roots: Any) -> Order:
        x, se, df, lower, upper = np.ascontiguousarray(self._standard[:, rows])
        return Order(x, se / roots[:, None], df, lower, upper, self._parent)

    def _summarise(
        self, rows: Any, roots: Any, wanted: Any = _NOTHING, is_fine: bool = False
    ) -> tuple[Any, list[Any]]:
        orders, results = self._at(rows, roots), np.zeros((len(rows), 3 * len(self.free) + 1))
        lines, tolerance = {}, FOR_DENSITIES if is_fine else FOR_INTEGRALS

        def work(start: int, stop: int) -> None:
            first, last = wanted[:, 0].searchsorted([start, stop])
            lines[start] = summarise(orders, start, stop, wanted[first:last], tolerance, results)
            lines[start][:, 0] += first

        if len(rows) and len(self.free):
            in_slices(work, len(rows))
        _require(not np.isnan(results[:, -1]).any())
        return results, [lines[start] for start in sorted(lines)]

    def _evaluate(self, rows: Any, roots: Any) -> Any:
        results = self._summarise(rows, roots)[0]
        if self.pinned.any():
            batch, at = self.batch, np.ix_(rows, self.pinned)
            se = batch.se[at] / roots[:, None]
            df = math.inf if batch.df_each is None else batch.df_each[at]
            logs = log_student(((batch.lower[at] - batch.x[at]) / se) ** 2, df, 1) - np.log(se)
            results[:, -1] += logs.sum(axis=1)
        return results

    @cached_property
    def mixture(self) -> scales.Mixture:
        return scales.mixture(self._evaluate, self.batch.df, pooled_tail_index(self.batch))

    def _restored(self, values: Any, rows: Any) -> Any:
        """Values of the free groups, as those of all groups in the user's units."""
        full = np.zeros((len(values), len(self.pinned)))
        full[:, self.free] = values
        full *= self.unit[rows]
        full += self.origin[rows]
        return np.clip(full, self.batch.lower[rows], self.batch.upper[rows], out=full)

    def _result(self, part: int) -> Any:
        """At each node, the free groups' means (0), variances (1) or weighted means (2)."""
        return self.mixture.results[:, part * len(self.free) : (part + 1) * len(self.free)]

    def weighted_means(self) -> Any:
        """With `df_each`, each group's mean when weighted by its own (σ̂/σ)²."""
        return self._restored(self._result(2), slice(None))

    def _node_offsets(self) -> tuple[Any, Any]:
        """Each row's standardised means, and how far those of its nodes are from them."""
        means = self._result(0)
        mean = self.mixture.sum(means)
        return mean, means - mean[self.mixture.row]

    @cached_property
    def mean_square_scale(self) -> Any:
        return self.mixture.sum(self.mixture.root**-2)

    @cached_property
    def moments(self) -> Moments:
        mixture, (mean, offsets) = self.mixture, self._node_offsets()
        std, variances = np.zeros(self.batch.x.shape), self._result(1)
        std[:, self.free] = np.sqrt(mixture.sum(variances + offsets**2))
        std *= np.abs(self.unit)
        return Moments(
            self._restored(mean, slice(None)), std, mixture.log_total, np.zeros(len(std))
        )

    def _explore(self, nodes: Any, counts: Any, draws: Any, cov: Any) -> None:
        orders = self._at(self.mixture.row[nodes], self.mixture.root[nodes])
        job = np.r_[0, np.cumsum(counts)], draws, cov
        if len(self.free):
            in_slices(lambda a, b: _require(explore(orders, a, b, *job)), len(nodes))

    def cov(self) -> Any:
        offsets, (rows, k) = self._node_offsets()[1], self.batch.x.shape
        nodes, within = np.arange(len(offsets)), np.empty((*offsets.shape, len(self.free)))
        self._explore(nodes, 0 * nodes, np.empty((0, 0)), within)
        within += offsets[:, None] * offsets[..., None]
        cov = np.zeros((rows, k, k))
        cov[:, self.free[:, None], self.free] = self.mixture.sum(within)
        return cov * self.unit[:, None] * self.unit[..., None]

    def pick_nodes(self, rows: Any, uniforms: Any, shares: Any) -> Any:
        """A node for each of `rows`, by inversion. Each row's `shares` add up to 1."""
        firsts = self.mixture.firsts
        nodes = np.searchsorted(np.cumsum(shares), rows + uniforms)
        return np.clip(nodes, firsts[rows], firsts[rows + 1] - 1)

    def draws(self, nodes: Any, uniforms: Any) -> Any:
        """A draw at each of `nodes`, from a column of uniforms for the free groups."""
        ranks, counts = np.argsort(nodes, kind="stable"), np.bincount(nodes)
        values, used = uniforms.take(ranks, axis=1), np.flatnonzero(counts)
        self._explore(used, counts[used], values, np.empty((0, 0, 0)))
        draws = np.empty(values.shape[::-1])
        draws[ranks] = values.T
        return self._restored(draws, self.mixture.row[nodes] if len(self.origin) != 1 else 0)

    def kinks(self, rows: Any) -> Any:
        """The standardised bounds of each row, at which any density may bend or jump."""
        return np.c_[self._standard[3, rows], self._standard[4, rows]]

    def masses(self, nodes: Any, groups: Any, is_fine: bool) -> Any:
        """Lines of an index into both, a standardised panel's ends, and its nodes' masses."""
        distinct, which = np.unique(nodes, return_inverse=True)
        ranks, places = np.argsort(which, kind="stable"), np.empty(len(self.pinned), np.int64)
        places[self.free] = np.arange(len(self.free))
        wanted, mixture = np.c_[which, places[groups]][ranks], self.mixture
        parts = self._summarise(mixture.row[distinct], mixture.root[distinct], wanted, is_fine)[1]
        lines = np.concatenate([np.empty((0, 3 + ORDER)), *parts])
        lines[:, 0] = ranks[lines[:, 0].astype(np.int64)]
        return lines[np.argsort(lines[:, 0], kind="stable")]


def _parents_among(kept: Any, forest: Forest) -> Any:
    """Where each one's nearest kept ancestor is in that list. One with none is its own."""
    places, parent = np.full(len(forest.parent), -1), forest.parent
    places[kept] = np.arange(len(kept))
    for _ in range(len(parent).bit_length() if len(kept) < len(parent) else 0):
        parent = np.where(places[parent] < 0, parent[parent], parent)
    return np.maximum(places[parent[kept]], places[kept])


def pooled_tail_index(batch: Batch) -> Any:
    """Each group that is bounded on both sides acts as one more degree of freedom."""
    return batch.df + (batch.upper - batch.lower < math.inf).sum(axis=1)


def _require(resolved: bool) -> None:
    if not resolved:
        raise UnsupportedError(
            "This ordered posterior cannot be resolved on a grid of the largest size: its groups "
            "differ too much in scale, or too many of them overlap for their df_each."
        )
