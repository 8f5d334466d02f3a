"""The vector whose length has a `Tilted` law, and whose direction is von Mises–Fisher about d.

Everything is about u, its offset from the anchor in units of kappa. `along` is the part of u in the
direction of d.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.batches import over_rows
from boundwise._numerics.elementary import hypot
from boundwise._numerics.engine.arguments import pick
from boundwise._numerics.engine.compiler import compiled, jitable
from boundwise._numerics.engine.lanes import Lanes, maximum, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.engine.threads import in_slices
from boundwise._numerics.special.bessel import mean_cosine
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise._truncated.priors.tilted import Tilted


def split(x: Any, centre: Any, axis: Any, scale: Any) -> tuple[Any, Any]:
    """The part of (x − centre)/scale along the unit vector `axis`, and the length of the rest."""
    *shape, dimension = np.broadcast_shapes(x.shape, centre.shape, axis.shape)
    x, centre, axis = (_as_lines(a, (*shape, dimension)) for a in (x, centre, axis))
    inverse = np.broadcast_to(1 / scale, shape).flatten()
    parts = np.empty((2, len(inverse)))
    in_slices(partial(_split, x, centre, axis, inverse, parts), len(inverse), 4096)
    along, across = parts.reshape(2, *shape)
    return along, across


def _as_lines(vectors: Any, shape: tuple[int, ...]) -> Any:
    lines = np.ascontiguousarray(np.broadcast_to(vectors, shape)).reshape(-1, shape[-1])
    lines.flags.writeable = False  # or else it would be another type to compile for
    return lines


@compiled
def _split(x: Any, centre: Any, axis: Any, inverse: Any, parts: Any, start: int, stop: int) -> None:
    for i in range(start, stop):
        along, size, squares = 0.0, 0.0, 0.0
        for j in range(x.shape[1]):
            along += (x[i, j] - centre[i, j]) * axis[i, j]
            size += abs(x[i, j] - centre[i, j])
        for j in range(x.shape[1]):
            rest = (x[i, j] - centre[i, j] - along * axis[i, j]) * inverse[i]
            squares += rest * rest
        parts[0, i] = along * inverse[i]
        parts[1, i] = size if size == math.inf else math.sqrt(squares)


def polar(law: Tilted, along: Any, across: Any) -> Any:
    """z at the offset u, and how far the log density there is below that in the direction of d."""
    return run(_polar, along, across, law.anchor, law.d / law.kappa, outputs=2)


@jitable
def _polar(along: Lanes, across: Lanes, anchor: Lanes, distance: Lanes) -> tuple[Lanes, Lanes]:
    forward = anchor + along
    length = hypot(forward, across)
    z = (along * (anchor + forward) + across * across) / maximum(length + anchor, 1e-300)
    turned = where(forward > 0.0, across * across / (length + forward), length - forward)
    return z, turned * distance


@np.errstate(all="ignore")
def log_density(law: Tilted, along: Any, across: Any) -> Any:
    """The joint log density of u, before `law.log_total()` is taken off."""
    z, drop = polar(law, along, across)
    outside = np.isinf(along) | np.isinf(across * across) | np.isinf(z)
    if law.is_sharp:
        outside = outside | (z > law.pulled_to(law.prior.ends()[1]) + 4e-16 * law.anchor)
    result = law.profile(np.where(outside, np.nan, z)) - drop - law.dimension * LOG_ROOT_2PI
    return np.where(outside, -math.inf, result)


def _moments(law: Tilted) -> tuple[Any, Any, Any]:
    nodes = panels.nodes_of(law)
    rows, z = pick(law, nodes.row[:, None]), nodes.points
    anchor, others = rows.anchor, rows.dimension - 1
    length = np.maximum(anchor + z, 0.0)
    t = length * (rows.d / rows.kappa)
    ratio, shortfall = run(mean_cosine, t, rows.dimension, outputs=2)
    shortfall = np.where(others == 0, 2 / (1 + np.exp(2 * t)), shortfall)
    along = z - length * shortfall
    mean = nodes.mean(along)
    # The variance of the cosine cancels for a large t, where two terms of its series are enough.
    series = 0.5 * others / t**2 * (1 - 0.5 * (others - 2) / t)
    wobble = np.where(
        t > 1e5 * rows.dimension, series, shortfall * (2 - shortfall) - others * ratio
    )
    variance = nodes.mean((along - nodes.by_line(mean)) ** 2 + length**2 * np.maximum(wobble, 0.0))
    return mean, np.log(variance), np.log(nodes.mean(length**2 * ratio))


def moments(law: Tilted) -> tuple[Any, Any, Any]:
    """The mean and variance of `along`, and the variance in each direction across it."""
    mean, log_along, log_across = over_rows(_moments, law, outputs=3, unit=law.power)
    return mean, np.exp(log_along), np.exp(log_across)


def draw_turn(t: Any, dimension: int, rng: np.random.Generator) -> Any:
    """1 − cosine under the von Mises–Fisher law of concentration `t`, by Wood's rejection."""
    if dimension == 1:
        return 2.0 * (rng.random(t.shape) * (1 + np.exp(np.minimum(2 * t, 700.0))) < 1)
    others = dimension - 1
    turn, pending = np.full(t.size, np.nan), np.flatnonzero(~np.isnan(t))
    while pending.size:
        strength = t.flat[pending]
        b = others / (2 * strength + np.hypot(2 * strength, others))
        first, second = rng.standard_gamma(0.5 * others, (2, pending.size))
        proposal, best = 2 * b * first / (second + b * first), 2 * b / (1 + b)
        bend = (best + proposal * (1 - best)) / (best * (2 - best))
        log_chance = strength * (best - proposal) + others * np.log(bend)
        accepted = log_chance > -rng.standard_exponential(pending.size)
        turn[pending[accepted]] = proposal[accepted]
        pending = pending[~accepted]
    return turn.reshape(t.shape)
