"""Turn a batch of ordered posteriors into standardised chains, one for each value of the scale."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from boundwise._errors import UnsupportedError
from boundwise._numerics.legendre import ORDER
from boundwise._numerics.threads import in_slices
from boundwise._truncated import chain_jobs, scales
from boundwise._truncated.batch import Batch, Moments, log_student
from boundwise._truncated.chain_guide import Chain


class Chains:
    """Rows whose bounds pin the same groups to single values. Those groups leave the chain."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        pinned = (batch.lower == batch.upper).all(axis=0) & (len(batch.x) > 0)
        self.pinned, self.free = pinned, np.flatnonzero(~pinned)
        self.unit = batch.se.min(axis=1, keepdims=True)
        weights = (self.unit / batch.se) ** 2
        middle = (weights * batch.x).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        allowed = np.minimum(np.maximum(middle, batch.lower[:, :1]), batch.upper[:, -1:])
        # Measure from a bound that presses. Otherwise move only as far as shrinks every value.
        points = np.minimum(np.maximum(batch.x, batch.lower), batch.upper)
        safe = np.minimum(np.maximum(points.min(axis=1), 0.0), points.max(axis=1))
        self.origin = np.where(allowed == middle, safe[:, None], allowed)
        df = 0 * batch.x if batch.df_each is None else np.minimum(batch.df_each, scales.KNOWN)
        standard = np.array([batch.x, batch.se, df, batch.lower, batch.upper])
        standard[[0, 3, 4]] -= self.origin
        standard[[0, 1, 3, 4]] /= self.unit
        self._standard = standard[..., self.free]

    def _at(self, rows: Any, roots: Any) -> Chain:
        parts = np.ascontiguousarray(self._standard[:, rows])
        parts[1] /= roots[:, None]
        return Chain(*parts)

    def _summarise(self, rows: Any, roots: Any, which: int) -> tuple[Any, list[Any]]:
        chains, results = self._at(rows, roots), np.zeros((len(rows), 3 * len(self.free) + 1))
        lines = {}

        def work(start: int, stop: int) -> None:
            lines[start] = chain_jobs.summarise(chains, start, stop, which, results)

        if len(rows) and len(self.free):
            in_slices(work, len(rows))
        _require(not np.isnan(results[:, -1]).any())
        return results, [lines[start] for start in sorted(lines)]

    def _evaluate(self, rows: Any, roots: Any) -> Any:
        results = self._summarise(rows, roots, -1)[0]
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
        lower, upper = self.batch.lower[rows], self.batch.upper[rows]
        full = lower.copy()
        full[:, self.free] = self.origin[rows] + self.unit[rows] * values
        return np.minimum(np.maximum(full, lower), upper)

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
        std[:, self.free] = self.unit * np.sqrt(mixture.sum(variances + offsets**2))
        return Moments(
            self._restored(mean, slice(None)), std, mixture.log_total, np.zeros(len(std))
        )

    def _explore(self, nodes: Any, counts: Any, draws: Any, cov: Any) -> None:
        chains = self._at(self.mixture.row[nodes], self.mixture.root[nodes])
        job = np.r_[0, np.cumsum(counts)], draws, cov
        if len(self.free):
            in_slices(lambda a, b: _require(chain_jobs.explore(chains, a, b, *job)), len(nodes))

    def cov(self) -> Any:
        offsets, (rows, k) = self._node_offsets()[1], self.batch.x.shape
        nodes, within = np.arange(len(offsets)), np.empty((*offsets.shape, len(self.free)))
        self._explore(nodes, 0 * nodes, np.empty((0, 0)), within)
        within += offsets[:, None] * offsets[..., None]
        cov = np.zeros((rows, k, k))
        cov[:, self.free[:, None], self.free] = self.mixture.sum(within) * self.unit[..., None] ** 2
        return cov

    def pick_nodes(self, rows: Any, uniforms: Any, shares: Any) -> Any:
        """A node for each of `rows`, by inversion. Each row's `shares` add up to 1."""
        firsts = self.mixture.firsts
        nodes = np.searchsorted(np.cumsum(shares), rows + uniforms)
        return np.clip(nodes, firsts[rows], firsts[rows + 1] - 1)

    def draws(self, nodes: Any, uniforms: Any) -> Any:
        """A draw at each of `nodes`, from a line of uniforms for the free groups."""
        ranks = np.argsort(nodes, kind="stable")
        values, draws = np.ascontiguousarray(uniforms[ranks]), np.empty(uniforms.shape)
        self._explore(*np.unique(nodes, return_counts=True), values, np.empty((0, 0, 0)))
        draws[ranks] = values
        return self._restored(draws, self.mixture.row[nodes])

    def densities(self, nodes: Any, group: int) -> Any:
        """Lines of an index into `nodes`, a panel's ends and a standardised density's values."""
        which = int(np.searchsorted(self.free, group))
        lines = self._summarise(self.mixture.row[nodes], self.mixture.root[nodes], which)[1]
        return np.concatenate([np.empty((0, 3 + ORDER)), *lines])


def pooled_tail_index(batch: Batch) -> Any:
    """Each group that is bounded on both sides acts as one more degree of freedom."""
    return batch.df + (batch.upper - batch.lower < math.inf).sum(axis=1)


def _require(resolved: bool) -> None:
    if not resolved:
        raise UnsupportedError(
            "This ordered posterior cannot be resolved on a grid of the largest size: its groups "
            "differ too much in scale, or too many of them overlap for their df_each."
        )
