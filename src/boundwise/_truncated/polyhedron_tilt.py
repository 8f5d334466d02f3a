"""Botev's minimax tilting: weighted points and exact draws of a law cut to a polyhedron."""

import math
from typing import Any

import numpy as np

from boundwise._numerics.normal import LOG_ROOT_2PI
from boundwise._numerics.runner import run
from boundwise._truncated import cloud, scales
from boundwise._truncated.polyhedron_frame import Frame, triangular
from boundwise._truncated.polyhedron_kernels import cut_normal, propose

_MAX_NEWTON_STEPS = 200


class Tilted:
    """A proposal for each value of the scale. Its weights, as `propose` gives them, are at most 1.

    The first row of each stage sets the tilt. Any others can only lower the weights.
    """

    def __init__(self, frame: Frame, df: float) -> None:
        squares, size = frame.base @ frame.base, len(frame.base)
        typical_root = math.sqrt((1 + size / df) / (1 + (size + squares) / df))
        self.frame, self._stage_ends = triangular(frame, typical_root)
        self.size = len(self._stage_ends)
        self.leading = np.r_[0, self._stage_ends][:-1]
        bounded = np.isfinite(self.frame.ends[self.leading]).all(axis=1).sum()
        self.tail_index = df + frame.fixed + bounded
        self.mixture = scales.mixture(self._evaluate, np.array([df]), np.array([self.tail_index]))
        self._tilts = np.c_[self.mixture.results[:, : self.size], self.mixture.root]
        self._bounds = self.mixture.results[:, -2]

    def _evaluate(self, _: Any, roots: Any) -> Any:
        frame = self.frame
        centres, bound = np.zeros((len(roots), self.size)), np.zeros(len(roots))
        if self.size and len(roots):
            rows, ends = frame.rows[self.leading], frame.ends[self.leading]
            centres, bound = _saddle_point(rows, ends, frame.centre, roots[:, None])
        outside = frame.distance + frame.centre @ frame.centre
        constant = frame.log_volume - (self.size + frame.fixed) * LOG_ROOT_2PI
        log_mass = bound - 0.5 * roots**2 * outside + frame.fixed * np.log(roots) + constant
        return np.c_[centres, bound, log_mass]

    def propose(self, uniforms: Any, shares: Any, relaxed: bool = False) -> tuple[Any, Any, Any]:
        """Points u, their weights and their σ/σ̂. It overwrites `uniforms`, of `size` + 1 lines.

        Values of the scale are picked in proportion to `shares`. `relaxed` obeys only the leading
        rows.
        """
        frame, count = self.frame, uniforms.shape[1]
        nodes = np.zeros(count, np.int64)
        if len(shares) > 1:
            nodes = np.searchsorted(np.cumsum(shares)[:-1], uniforms[-1])
        rows, stage_ends, ends = frame.rows, self._stage_ends, frame.ends
        if relaxed:
            rows, stage_ends, ends = (
                rows[self.leading],
                np.arange(self.size) + 1,
                ends[self.leading],
            )
        propose(rows, stage_ends, ends, frame.centre, self._tilts, nodes, uniforms)
        weights = np.exp(uniforms[-1] - self._bounds[nodes]) * (self.mixture.share / shares)[nodes]
        return uniforms[:-1], weights, (1 / self.mixture.root)[nodes]

    def evenly(self, start: int, stop: int, shift: Any) -> tuple[Any, Any, Any]:
        """`propose` on part of a shifted lattice."""
        shares = cloud.node_shares(self.mixture, self.tail_index)
        return self.propose(cloud.lattice(start, stop, shift), shares)

    def randomly(self, count: int, rng: np.random.Generator, relaxed: bool = False) -> Any:
        """`propose` on independent uniforms. Each weight is then a probability of acceptance."""
        uniforms = rng.random((self.size + 1, count))
        uniforms += 2.0**-55
        return self.propose(uniforms, self.mixture.share, relaxed)


def _saddle_point(rows: Any, ends: Any, centre: Any, roots: Any) -> tuple[Any, Any]:
    """The centres of the best proposal at each root, and its largest log weight.

    That is the maximum of a concave function of the rows' values. Newton's method runs on the
    centres that have those values as their cut means, since any centre is allowed.
    """
    inverse = np.linalg.inv(rows)
    coupling, identity = inverse.T @ inverse, np.eye(len(rows))
    lower, upper, pull = roots * ends[:, 0], roots * ends[:, 1], roots * centre

    def state(middle: Any) -> list[Any]:
        mode, offset, variance, log_mass = run(cut_normal, middle, lower, upper, outputs=4)
        point = (mode + offset) @ inverse.T
        terms = log_mass + offset * (mode - middle + 0.5 * offset) - point * (pull + 0.5 * point)
        gradient = (mode - middle) + offset - (pull + point) @ inverse
        return [middle, point - (mode + offset), variance, gradient, terms]

    middle, shift, variance, gradient, terms = state(-pull @ inverse)
    length = np.ones(roots.shape)
    for _ in range(_MAX_NEWTON_STEPS):
        jacobian = (coupling - identity) * variance[:, None, :] + identity
        step = np.linalg.solve(jacobian, gradient[..., None])[..., 0]
        gain = np.abs((step * variance * gradient).sum(axis=1, keepdims=True))
        if np.all((gain < 1e-18) | (length < 1e-9)):
            break
        trial = state(middle + length * step)
        rounding = 1e-13 * (1 + np.abs(terms).sum(axis=1, keepdims=True))
        better = (trial[-1] - terms).sum(axis=1, keepdims=True) >= 1e-4 * length * gain - rounding
        pairs = zip(trial, (middle, shift, variance, gradient, terms), strict=True)
        middle, shift, variance, gradient, terms = (np.where(better, *pair) for pair in pairs)
        length = np.where(better, np.minimum(4 * length, 1.0), 0.25 * length)
        length = np.where(gain < 1e-13, 0.0, length)
    return middle + shift, terms.sum(axis=1)
