"""Adaptive rejection sampling of independent Student estimates in a tree or umbrella order.

Far outside the order such a law has several modes, between which no Markov chain moves. Here each
parameter is drawn given its parent, from its own law times a step function that is never below the
chance that its descendants lie beyond it. So no mode can be missed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.runner import run
from boundwise._truncated import cloud, interval
from boundwise._truncated.batch import Batch
from boundwise._truncated.interval import Cut
from boundwise._truncated.polyhedron_frame import Frame
from boundwise.constraints.region import Parts, Region, rows_of

_PILOT, _MAX_ROUNDS = 256, 200
_ACCEPTANCE = 0.9


class _Steps(NamedTuple):
    """One parameter's proposal. `beyond` is the log of its integral from each edge on."""

    law: Cut
    edges: Any
    log_height: Any
    beyond: Any

    def log_mass(self, lower: Any, upper: Any) -> Any:
        return run(interval.log_mass, self.law._replace(lower=lower, upper=upper))

    def from_point(self, start: Any) -> tuple[Any, Any]:
        """The step that holds `start`, and the log of the integral from there on."""
        step = np.searchsorted(self.edges[1:-1], start, "right")
        first = self.log_mass(np.maximum(start, self.edges[0]), self.edges[step + 1])
        return step, np.logaddexp(first + self.log_height[step], self.beyond[step + 1])

    @np.errstate(invalid="ignore")
    def draw(self, start: Any, uniform: Any) -> tuple[Any, Any, Any]:
        """Values beyond `start`, their steps, and the log of the integral from `start` on."""
        first, total = self.from_point(start)
        goal = total + np.log(uniform)
        step = np.maximum(np.searchsorted(-self.beyond[1:-1], -goal), first)
        top, rest = np.minimum(self.beyond[step], total), self.beyond[step + 1]
        share = np.exp(goal - top) * np.expm1(rest - goal) / np.expm1(rest - top)
        cut = self.law._replace(
            lower=np.maximum(start, self.edges[step]), upper=self.edges[step + 1]
        )
        value = run(interval.quantile, np.fmin(np.fmax(share, 2.0**-60), 1 - 2.0**-53), -1.0, cut)
        return value, step, total


class Envelope:
    """A proposal with the methods of `Tilted`. Its weights are at most 1."""

    def __init__(self, region: Region, row: Batch, frame: Frame) -> None:
        assert region.forest is not None
        self._forest, self._se, self.size = region.forest, row.se[0], region.size
        # With heavier tails the spreads converge too slowly to wait for.
        self.has_variance, self.watch_spreads = (bool(row.df_each.min() > n) for n in (2, 8))
        sign, origin = self._forest.sign, frame.origin[self._se.argmin()]
        ends = np.sort(sign * (np.array(region.bounds) - origin), axis=0)
        centres = sign * (row.x[0] - origin)
        self._laws = list(map(Cut, centres, self._se, *ends, row.df_each[0]))
        self._middle = self._refine(list(ends.T))
        # Moments are summed about the origin, so it moves to where the mass is.
        origin = origin + sign * self._middle
        step = (origin - frame.origin) / self._se
        self.frame = frame._replace(
            origin=origin,
            ends=frame.ends - (frame.rows @ step)[:, None],
            centre=frame.centre + step,
            base=frame.base + step,
        )

    def _build(self, edges: list[Any]) -> None:
        parent, heights = self._forest.parent, [np.zeros(len(own) - 1) for own in edges]
        self._steps: dict[int, _Steps] = {}
        self.log_total = 0.0
        for i in self._forest.downwards[::-1]:
            steps = _Steps(self._laws[i], edges[i], heights[i], None)
            masses = steps.log_mass(edges[i][:-1], edges[i][1:]) + heights[i]
            beyond = np.logaddexp.accumulate(np.r_[masses, -math.inf][::-1])[::-1]
            self._steps[i] = steps = steps._replace(beyond=beyond)
            if parent[i] == i:
                self.log_total += beyond[0]
            else:
                heights[parent[i]] += steps.from_point(edges[parent[i]][:-1])[1]

    def _descend(self, uniforms: Any) -> tuple[Any, Any, Any]:
        """For each parameter: values, their steps, and the log of the truth over the envelope."""
        values, shortfalls = np.zeros((2, self.size, uniforms.shape[1]))
        steps = np.empty(values.shape, np.int64)
        for line, i in enumerate(self._forest.downwards):
            parent, own = self._forest.parent[i], self._steps[i]
            start = values[parent] if parent != i else -math.inf
            values[i], steps[i], total = own.draw(start, uniforms[line])
            shortfalls[i] = -own.log_height[steps[i]]
            if parent != i:
                shortfalls[parent] += total
        return values, steps, np.minimum(shortfalls, 0.0)

    def _refine(self, edges: list[Any]) -> Any:
        """Split steps in which pilot draws would be rejected, until few are. Returns a centre."""
        rng = np.random.default_rng(0)
        for _ in range(_MAX_ROUNDS):
            self._build(edges)
            values, steps, shortfalls = self._descend(rng.random((self.size, _PILOT)) + 2.0**-55)
            if np.exp(shortfalls.sum(axis=0)).mean() > _ACCEPTANCE:
                break
            for i, loose in enumerate(shortfalls < math.log(_ACCEPTANCE) / self.size):
                split, first = np.unique(steps[i, loose], return_index=True)
                drawn, ends = values[i, loose][first], edges[i][[split, split + 1]]
                # An endless step is closed in on from twice as far out as the draw.
                outer = drawn + np.c_[[-1, 1]] * (np.abs(drawn) + self._se[i])
                ends = np.where(np.isfinite(ends), ends, outer)
                edges[i] = np.union1d(
                    edges[i], np.r_[drawn, np.linspace(ends[0], ends[1], 5).ravel()]
                )
        return np.median(values, axis=1)

    def _propose(self, uniforms: Any) -> tuple[Any, Any, Any]:
        values, _, shortfalls = self._descend(uniforms)
        u = self._forest.sign * (values - self._middle[:, None]) / self._se[:, None]
        return u, np.exp(shortfalls.sum(axis=0)), np.ones(u.shape[1])

    def evenly(self, start: int, stop: int, shift: Any) -> tuple[Any, Any, Any]:
        return self._propose(cloud.lattice(start, stop, shift))

    def randomly(self, count: int, rng: np.random.Generator) -> tuple[Any, Any, Any]:
        return self._propose(rng.random((self.size, count)) + 2.0**-55)


def envelope_of(matrix: Any, row: Batch, frame: Frame) -> Envelope | None:
    """For one row with `df_each`, if its set is a forest with no equality."""
    region = Region(matrix.shape[1], Parts(rows=rows_of(matrix, row.lower[0], row.upper[0])))
    return Envelope(region, row, frame) if region.forest and not frame.fixed else None
