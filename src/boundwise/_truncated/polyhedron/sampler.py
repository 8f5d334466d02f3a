"""Simulate one row's posterior on a polyhedron, by the best method that works for it."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from boundwise._immutable import cached_property
from boundwise._numerics.engine.simd import WIDTH
from boundwise._truncated import cloud
from boundwise._truncated.batch import Batch, Sample
from boundwise._truncated.polyhedron.frame import frame_of, triangular
from boundwise._truncated.polyhedron.markov import (
    CHAINS,
    Gibbs,
    directions_of,
    resample,
    uncut_students,
)
from boundwise._truncated.polyhedron.moments import Goal, Summary, by_chains, by_weights
from boundwise._truncated.polyhedron.tilt import Tilted
from boundwise._truncated.scales import KNOWN

_PILOT = 4096
_LEAST_ACCEPTANCE = 1e-3
_LEAST_EFFICIENCY = 0.01
_BUDGET = 5e8  # coordinates drawn for one row at the default tolerance
_BURN_IN = 40
_THINNING = 10
_FAR_OUTSIDE = 10.0  # standard errors between an estimate and its MLE


class Sampler:
    """Importance sampling and rejection where a proposal fits, and Gibbs chains elsewhere."""

    def __init__(self, matrix: Any, row: Batch, seed: int, tolerance: float) -> None:
        self._seed, self._tolerance, self.frame = seed, tolerance, frame_of(matrix, row)
        self._df = float(row.df[0]) if row.df_each is None else row.df_each[0]
        self._tilted = None
        if row.df_each is None:
            self.frame, stage_ends = triangular(self.frame, self._df)
            self._tilted = Tilted(self.frame, stage_ends, self._df)
        self._size = len(self.frame.centre)
        self._at_once = max(2**17 >> self._size.bit_length(), 1024)
        work = self._size + len(self.frame.rows) / 8 + 1
        # Where there may be no variance, more points need not bring the error down.
        enough = _BUDGET / work if np.min(self._df) > 2 else min(_BUDGET / work, 6e6)
        self._most_points = enough * min(1e-3 / tolerance, 10.0) ** 2

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, purpose])

    def _proposals(self, count: int, rng: np.random.Generator) -> tuple[Any, Any, Any]:
        """Independent points u, the probability of accepting each, and their σ/σ̂."""
        if self._tilted:
            return tuple(self._tilted.randomly(count, rng))
        u, ends = uncut_students(self.frame, self._df, 1.0, count, rng)[0], self.frame.ends
        values = self.frame.rows @ u
        inside = ((ends[:, :1] <= values) & (values <= ends[:, 1:])).all(axis=0)
        return u, inside * float(not (self.frame.fixed and self._size)), np.ones(count)

    @cached_property
    def _pilot(self) -> Any:
        return self._proposals(_PILOT, self._rng(0))[1]

    @property
    def is_independent(self) -> bool:
        return bool(self._pilot.mean() >= _LEAST_ACCEPTANCE)

    @property
    def may_miss_modes(self) -> bool:
        """Whether chains must sample a product of Student laws that lies far outside the set."""
        return self._tilted is None and bool(np.abs(self.frame.base).max() > _FAR_OUTSIDE)

    @property
    def is_weighted(self) -> bool:
        weights = self._pilot / max(self._pilot.max(), 1e-300)
        efficient = weights.sum() ** 2 > _LEAST_EFFICIENCY * _PILOT * (weights @ weights)
        return self._tilted is not None and bool(efficient)

    def draws(self, count: int, rng: np.random.Generator) -> Any:
        frame, theta, filled = self.frame, np.empty((count, len(self.frame.origin))), 0
        batches = self._accepted(count, rng) if self.is_independent else self._thinned(rng)
        while filled < count:
            u, scale = (part[..., : count - filled] for part in next(batches))
            part = theta[filled : filled + len(scale)]
            np.matmul(u.T, frame.loadings.T, out=part)
            if frame.free.size:
                noise = rng.standard_normal((len(scale), frame.free.shape[1]))
                part += (scale[:, None] * noise) @ frame.free.T
            part += frame.origin
            filled += len(scale)
        return theta

    def _accepted(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
        size = min(self._at_once, WIDTH * math.ceil(1.2 * count / self._pilot.mean() / WIDTH))
        while True:
            u, chance, scale = self._proposals(size, rng)
            accepted = np.flatnonzero(rng.random(size) < chance)
            yield u.take(accepted, axis=1), scale[accepted]

    def _thinned(self, rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
        for step, (u, _, scale) in enumerate(self._walk(rng), 1):
            if step % _THINNING == 0:
                order = rng.permutation(CHAINS)
                yield u[:, order], scale[order]

    @cached_property
    def _start(self) -> tuple[Any, float]:
        """A point for each chain, and the log integral that was found on the way to them."""
        frame, tilted, rng = self.frame, self._tilted, self._rng(1)
        count, loose = CHAINS * min(max(200 // (self._size + 1), 4), 32), np.arange(len(frame.rows))
        path = self._path()
        laws = [Gibbs(frame, *law) for law in path]
        if tilted:
            relaxed = tilted.relaxed()
            u, weights, _ = relaxed.randomly(count, rng)
            loose, log_unit = np.setdiff1d(loose, tilted.leading), relaxed.log_total
        else:
            u, log_weights = uncut_students(frame, *path[0], count, rng)
            weights, log_unit = np.exp(log_weights - log_weights.max()), log_weights.max()
        u, log_share = laws[0].narrow_down(resample(u, weights, count, rng), loose, rng)
        for law, goal in pairwise(laws):
            u, log_ratio = law.anneal(u, goal, rng)
            log_share += log_ratio
        u = np.ascontiguousarray(u[:, :CHAINS])
        for _ in range(_BURN_IN):
            u = laws[-1].move(u, directions_of(u), rng)[0]
        return u, log_unit + math.log(weights.mean()) + log_share

    def _path(self) -> list[tuple[Any, float]]:
        """The `df` and inflation of some laws that lead to this one.

        With `df_each`, each choice of the far estimates to disbelieve is a mode, and chains cannot
        cross between them. Large errors leave one mode, and heavy tails keep all of them in play.
        """
        df, inflation = self._df, 0.5 * np.abs(self.frame.base).max()
        if self._tilted or inflation < 2:
            return [(df, 1.0)]
        df = np.minimum(df, KNOWN)
        is_concave = df > (10 * inflation) ** 2  # as far out as the data lie
        share = 4 / df[~is_concave].max(initial=4.0)
        heavy = np.where(is_concave, df, np.minimum(df, np.maximum(share * df, 1.0)))
        return [(heavy, inflation), (heavy, 1.0), (df, 1.0)]

    def _walk(self, rng: np.random.Generator) -> Iterator[tuple[Any, Any, Any]]:
        """After each sweep: the points, the steps' expectations, and a σ/σ̂ that goes with them."""
        gibbs, u = Gibbs(self.frame, self._df), self._start[0]
        directions = directions_of(u)
        while True:
            u, drift, precision = gibbs.move(u, directions, rng)
            yield u, drift, (precision[0] ** -0.5 if len(precision) else np.ones(CHAINS))

    @cached_property
    def summary(self) -> Summary:
        goal = Goal(self._tolerance, self._most_points, self._at_once)
        if self._tilted and self.is_weighted:
            return by_weights(self._tilted, goal, self._rng(2))
        return by_chains(self.frame, self._walk(self._rng(3)), goal, self._start[1])

    def samples(self) -> Iterator[Sample]:
        """Enough points for a smooth density."""
        frame, rng = self.frame, self._rng(4)
        count = min(max(self.summary.points, 0.13 / self._tolerance**2, 2**14), 2**21)
        shift, walk = rng.random(self._size + 2), self._walk(rng)
        step = self._at_once if self.is_weighted else CHAINS
        for start in range(0, int(count), step):
            if self._tilted and self.is_weighted:
                u, weights, scale = self._tilted.evenly(start, start + step, shift[:-1])
                spare = cloud.lattice(start, start + step, shift)[-1]
            else:
                (u, _, scale), weights, spare = next(walk), np.ones(step), rng.random(step) + 2e-17
            theta = frame.origin + u.T @ frame.loadings.T
            yield Sample(theta, weights, scale if self._tilted else None, frame.free, spare)
