"""The tilt that makes the largest weight of a sequential proposal as small as it can be."""

from typing import Any

import numpy as np

from boundwise._numerics.engine.runner import run
from boundwise._truncated.polyhedron.frame import Frame
from boundwise._truncated.polyhedron.kernels import cut_normal

_MAX_NEWTON_STEPS = 300
_SOFTNESS = 0.1  # of the springs that stand for the other rows, relative to the proposal's variance


def saddle_point(frame: Frame, leading: Any, roots: Any) -> tuple[Any, Any]:
    """The centres of the best proposal at each root, and a bound on its log weights.

    That is the maximum of a concave function of the leading rows' values. Newton's method runs on
    the centres that have those values as their cut means, since any centre is allowed. The other
    rows pull like springs, whose forces are multipliers in Lagrange's bound.
    """
    inverse, pull = np.linalg.inv(frame.rows[leading]), roots * frame.centre
    coupling, identity = inverse.T @ inverse, np.eye(len(leading))
    lower, upper = (roots * end for end in frame.ends[leading].T)
    others = np.delete(frame.rows, leading, axis=0) @ inverse
    least, most = (roots * end for end in np.delete(frame.ends, leading, axis=0).T)

    def state(middle: Any, springs: Any) -> list[Any]:
        mode, offset, variance, log_mass = run(cut_normal, middle, lower, upper, outputs=4)
        point, values = (mode + offset) @ inverse.T, (mode + offset) @ others.T
        excess = values - np.clip(values, least, most)
        terms = log_mass + offset * (mode - middle + 0.5 * offset) - point * (pull + 0.5 * point)
        gradient = (mode - middle) + offset - (pull + point) @ inverse - (springs * excess) @ others
        terms = np.hstack([terms, -0.5 * springs * excess**2])
        return [middle, point - (mode + offset), variance, gradient, excess, terms]

    def climb(start: Any, springs: Any) -> list[Any]:
        now, length = state(start, springs), np.ones(roots.shape)
        for _ in range(_MAX_NEWTON_STEPS):
            middle, _, variance, gradient, excess, terms = now
            stiffness = coupling + (others.T * (springs * (excess != 0))[:, None]) @ others
            jacobian = (stiffness - identity) * variance[:, None, :] + identity
            step = np.linalg.solve(jacobian, gradient[..., None])[..., 0]
            gain = np.abs((step * variance * gradient).sum(axis=1, keepdims=True))
            if np.all((gain < 1e-16) | (length < 1e-9)):
                break
            trial = state(middle + length * step, springs)
            rounding = 1e-13 * (1 + np.abs(terms).sum(axis=1, keepdims=True))
            rise = (trial[-1] - terms).sum(axis=1, keepdims=True)
            better = rise >= 0.1 * length * gain - rounding
            now = [np.where(better, *pair) for pair in zip(trial, now, strict=True)]
            length = np.where(better, np.minimum(4 * length, 1.0), 0.25 * length)
            length = np.where(gain < 1e-13, 0.0, length)
        return now

    springs = np.zeros(least.shape)
    middle, shift, variance, _, excess, terms = climb(-pull @ inverse, springs)
    for _ in range(3 if excess.any() else 0):  # the variances shrink as the springs take hold
        springs = 1 / (_SOFTNESS * variance @ others.T**2)
        middle, shift, variance, _, excess, terms = climb(middle, springs)
    return middle + shift, terms.sum(axis=1) - 0.5 * (springs * excess**2).sum(axis=1)
