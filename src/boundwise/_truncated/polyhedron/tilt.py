"""Botev's minimax tilting: weighted points and exact draws of a law cut to a polyhedron."""

from typing import Any

import numpy as np

from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise._truncated import cloud, scales
from boundwise._truncated.polyhedron.frame import Frame
from boundwise._truncated.polyhedron.kernels import propose
from boundwise._truncated.polyhedron.saddle import saddle_point


class Tilted:
    """A proposal for each value of the scale. Its weights are at most 1.

    `frame` must be triangular. Every row is obeyed, but the leading one of each stage fits best.
    """

    def __init__(self, frame: Frame, stage_ends: Any, df: float) -> None:
        self.frame, self._stage_ends, self._df, self.size = frame, stage_ends, df, len(stage_ends)
        self.leading = np.r_[0, stage_ends][:-1]
        bounded = np.isfinite(frame.ends[self.leading]).all(axis=1).sum()
        self.tail_index = df + frame.fixed + bounded
        self.mixture = scales.mixture(self._evaluate, np.array([df]), np.array([self.tail_index]))
        self._tilts = np.c_[self.mixture.results[:, : self.size], self.mixture.root]
        self.log_total = self.mixture.log_total[0]
        self._bounds = self.mixture.results[:, -2]

    def relaxed(self) -> "Tilted":
        """The proposal for the leading rows alone."""
        frame, rows = self.frame, self.leading
        alone = frame._replace(rows=frame.rows[rows], ends=frame.ends[rows])
        return Tilted(alone, np.arange(self.size) + 1, self._df)

    def _evaluate(self, _: Any, roots: Any) -> Any:
        frame = self.frame
        centres, bound = np.zeros((len(roots), self.size)), np.zeros(len(roots))
        if self.size and len(roots):
            centres, bound = saddle_point(frame, self.leading, roots[:, None])
        outside = frame.distance + frame.centre @ frame.centre
        constant = frame.log_volume - (self.size + frame.fixed) * LOG_ROOT_2PI
        log_mass = bound - 0.5 * roots**2 * outside + frame.fixed * np.log(roots) + constant
        return np.c_[centres, bound, log_mass]

    def _propose(self, uniforms: Any, shares: Any) -> tuple[Any, Any, Any]:
        """Points u, their weights and their σ/σ̂. It overwrites `uniforms`, of `size` + 1 lines.

        Values of the scale are picked in proportion to `shares`.
        """
        frame, count = self.frame, uniforms.shape[1]
        nodes = np.zeros(count, np.int64)
        if len(shares) > 1:
            nodes = np.searchsorted(np.cumsum(shares)[:-1], uniforms[-1])
        propose(
            frame.rows, self._stage_ends, frame.ends, frame.centre, self._tilts, nodes, uniforms
        )
        weights = np.exp(uniforms[-1] - self._bounds[nodes]) * (self.mixture.share / shares)[nodes]
        return uniforms[:-1], weights, (1 / self.mixture.root)[nodes]

    def evenly(self, start: int, stop: int, shift: Any) -> tuple[Any, Any, Any]:
        """Points on part of a shifted lattice."""
        shares = cloud.node_shares(self.mixture, self.tail_index)
        return self._propose(cloud.lattice(start, stop, shift), shares)

    def randomly(self, count: int, rng: np.random.Generator) -> Any:
        """Points on independent uniforms. Each weight is then a probability of acceptance."""
        uniforms = rng.random((self.size + 1, count))
        uniforms += 2.0**-55
        return self._propose(uniforms, self.mixture.share)
