"""Integrate independent estimates in a tree or umbrella order, along its branches.

Given a parameter, its subtrees are independent, so one pass up and one down give every marginal.
Logs are taken as linear on each cell of a grid, which holds however steep far data make them.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from boundwise._truncated import cloud, scales
from boundwise._truncated.batch import Batch, Sample, log_student
from boundwise._truncated.polyhedron_moments import Summary
from boundwise.constraints.forest import Forest
from boundwise.constraints.region import Parts, Region, rows_of

_LEAST_SIZE, _LEAST_POOLED_SIZE = 8, 16  # below them, simulation is as quick
_LEAST_DF = 2.0
_MOST_CELLS, _MOST_ROUNDS, _AT_ONCE = 20_000, 40, 2**15
_STEPS = np.sinh(np.sinh(np.linspace(-3.7, 3.7, 120)))  # to 3e8 standard errors


class _UnresolvedError(Exception):
    pass


def _log_cells(logs: Any, widths: Any) -> Any:
    """The log of the integral over each cell, from those of the integrand at the edges."""
    left, right = logs[..., :-1], logs[..., 1:]
    fall = -1e-300 - np.abs(right - left)
    return np.maximum(left, right) + np.log(np.expm1(fall) / fall * widths)


def _log_sums(cells: Any) -> Any:
    """Up to each edge. The first cell stands in for what lies before it, to keep logs finite."""
    return np.logaddexp.accumulate(np.concatenate([cells[:1], cells]))


class Grid:
    """One row, turned so that children exceed their parents. `summary` has no correlations."""

    def __init__(self, forest: Forest, row: Batch, tolerance: float) -> None:
        self._forest, self._row, self._tolerance = forest, row, tolerance
        x, se, endless = row.x[0], row.se[0], np.full(row.x.shape[1], math.inf)
        mle = forest.fit(x, (se.min() / se) ** 2, -endless, endless)
        self._origin, self._unit = mle[se.argmin()], forest.sign * se.min()
        self._x, self._mle = (np.array([x, mle])[..., None] - self._origin) / self._unit
        self._se, self._edges = row.se.T / se.min(), dict[float, Any]()
        self._mixture = mixture = scales.mixture(self._evaluate, row.df, row.df)
        means, variances, weighted = np.split(mixture.results[:, :-2], 3, axis=1)
        mean, error = mixture.share @ means, mixture.share @ mixture.results[:, -2]
        cov = np.diag(self._unit**2 * (mixture.share @ (variances + (means - mean) ** 2)))
        self.summary = Summary(
            self._origin + self._unit * mean, cov, mixture.log_total[0], error, 0
        )
        self.weighted_mean = self._origin + self._unit * weighted[0]
        """With `df_each`, each parameter's mean when weighted by its own (σ̂/σ)²."""

    def _upwards(self, edges: Any, root: float) -> tuple[Any, Any, float]:
        """Logs of each subtree's density at its top, of its integral beyond, and of their unit."""
        se, df, widths = self._se / root, self._row.df_each, np.diff(edges)
        if df is None:  # measured from the MLE, so that no large squares cancel
            step, miss = (edges - self._mle) / se, (self._mle - self._x) / se
            logs, unit = -step * (miss + 0.5 * step), -0.5 * (miss**2 + math.log(2 * math.pi)).sum()
        else:
            logs, unit = log_student(((edges - self._x) / se) ** 2, df.T, 1), 0.0
        beyond = np.empty(logs.shape)
        for i in self._forest.downwards[::-1]:
            beyond[i] = _log_sums(_log_cells(logs[i], widths)[::-1])[::-1]
            if (parent := self._forest.parent[i]) != i:
                logs[parent] += beyond[i]
            else:
                unit += beyond[i, 0]
        return logs, beyond, unit - np.log(se).sum()

    def _integrate(self, edges: Any, root: float) -> tuple[Any, float, Any]:
        """Means, variances and weighted means; the log mass; and how much each cell matters."""
        (logs, beyond, log_mass), widths = self._upwards(edges, root), np.diff(edges)
        for i in self._forest.children:
            logs[i] += _log_sums(_log_cells(logs[self._forest.parent[i]] - beyond[i], widths))
        cells, middles = _log_cells(logs, widths), edges[:-1] + 0.5 * widths
        mass = np.exp(cells - cells.max(axis=1, keepdims=True))
        mass /= mass.sum(axis=1, keepdims=True)
        mean = weighted = mass @ middles
        squares = mass * ((middles - mean[:, None]) ** 2 + widths**2 / 12)
        variance = squares.sum(axis=1)
        if (df := self._row.df_each) is not None:
            tilted = mass / (1 + ((middles - self._x) / self._se) ** 2 / df.T)
            weighted = tilted @ middles / tilted.sum(axis=1)
        matters = np.maximum(mass, squares / variance[:, None]).max(axis=0)
        return np.array([mean, variance, weighted]), log_mass, matters

    def _solve(self, root: float) -> Any:
        """Split cells until halving them changes little, and then extrapolate to no width."""
        # Any Student estimate may hold a mode, so each is an edge.
        centres = np.array([self._mle] if self._row.df_each is None else [self._mle, self._x])
        marks = np.sort(centres + self._se / root * _STEPS, axis=None)
        edges, share = np.unique(np.r_[marks[:: len(self._x)], marks[-1], centres.ravel()]), 0.04
        for _ in range(_MOST_ROUNDS):
            middles = 0.5 * (edges[:-1] + edges[1:])
            self._edges[root] = halved = np.union1d(edges, middles)
            rough, rough_mass, matters = self._integrate(edges, root)
            if matters.max() <= 4 * share:
                fine, log_mass, _ = self._integrate(halved, root)
                change, gain = (fine - rough) / 3, (log_mass - rough_mass) / 3
                errors = np.abs(change) / [fine[1] ** 0.5, 2 * fine[1], fine[1] ** 0.5]
                # Steep logs converge only as the width, which leaves twice the change.
                error = max(2 * errors.max(), abs(gain) / max(1.0, -log_mass))
                if error <= self._tolerance:
                    return np.r_[(fine + change).ravel(), error, log_mass + gain]
                share = min(share, matters.max()) / 2
            # Errors are cubic in the width, so cells of little mass need splitting too.
            parts = np.ceil(np.minimum(2 * np.cbrt(matters / share), 8)).clip(1)
            if not parts.sum() <= _MOST_CELLS:
                break
            places = np.r_[0, parts.cumsum()]
            edges = np.unique(np.interp(np.arange(places[-1] + 1), places, edges))
        raise _UnresolvedError

    def _evaluate(self, _: Any, roots: Any) -> Any:
        return np.reshape([self._solve(root) for root in roots], (-1, 3 * len(self._x) + 2))

    def _descend(self, root: float, uniforms: Any) -> Any:
        """Invert each parameter's law given its parent."""
        edges, values = self._edges[root], np.log(uniforms)
        hazards = -self._upwards(edges, root)[1]
        for i in self._forest.downwards:
            parent = self._forest.parent[i]
            start = values[parent] if parent != i else edges[0]
            goal = np.interp(start, edges, hazards[i]) - values[i]
            values[i] = np.maximum(np.interp(goal, hazards[i], edges), start)
        return self._origin + self._unit * values.T

    def samples(self) -> Iterator[Sample]:
        """Enough points for a smooth density."""
        mixture, size = self._mixture, len(self._x)
        shares = cloud.node_shares(mixture, self._row.df[0])
        shift, free = np.random.default_rng(0).random(size + 2), np.zeros((size, 0))
        for start in range(0, int(min(0.13 / self._tolerance**2, 2**21)) + 1, _AT_ONCE):
            uniforms = cloud.lattice(start, start + _AT_ONCE, shift)
            nodes = np.searchsorted(shares.cumsum()[:-1], uniforms[0])
            theta = np.empty((_AT_ONCE, size))
            for node in np.unique(nodes):
                own = nodes == node
                theta[own] = self._descend(mixture.root[node], uniforms[2:, own])
            scale = 1 / mixture.root[nodes] if self._row.df_each is None else None
            yield Sample(theta, (mixture.share / shares)[nodes], scale, free, uniforms[1])


def grid_of(matrix: Any, row: Batch, tolerance: float) -> Grid | None:
    """For one row, if it is a large forest with no bounds and a grid can reach the tolerance."""
    size, df = matrix.shape[1], row.df if row.df_each is None else row.df_each
    least = _LEAST_POOLED_SIZE if row.df[0] < scales.KNOWN else _LEAST_SIZE
    if size < least or row.root is not None or df.min() < _LEAST_DF:
        return None
    region = Region(size, Parts(rows=rows_of(matrix, row.lower[0], row.upper[0])))
    if not region.forest or np.isfinite(region.bounds).any():
        return None
    try:
        return Grid(region.forest, row, tolerance)
    except _UnresolvedError:
        return None
