"""The inner loops of the samplers. Each point is a column, and there are whole blocks of them."""

import math
from typing import Any

import numpy as np

from boundwise._numerics.elementary import log
from boundwise._numerics.engine.compiler import compiled, inlined, jitable
from boundwise._numerics.engine.lane_access import load, store
from boundwise._numerics.engine.lanes import Lanes, maximum, minimum, sqrt, where
from boundwise._numerics.engine.simd import WIDTH
from boundwise._truncated import anchored, interval
from boundwise._truncated.interval import Cut


@jitable
def cut_normal(centre: Lanes, lower: Lanes, upper: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """At unit scale: the mode, the mean less the mode, the variance, and log(mass/peak density)."""
    cut = Cut(centre, 1.0, lower, upper, None)
    shape = interval.standardise(cut)
    offset, length, variance = anchored.moments(shape)
    return interval.mode(cut), offset, variance * length * length, log(anchored.mass(shape))


@jitable
def _draw(uniform: Lanes, centre: Lanes, lower: Lanes, upper: Lanes) -> tuple[Lanes, Lanes]:
    """A draw at unit scale, and the log of the integral of exp(centre·v − v²/2) over the range."""
    cut = Cut(centre, 1.0, lower, upper, None)
    top = interval.mode(cut)
    log_integral = top * (centre - 0.5 * top) + log(anchored.mass(interval.standardise(cut)))
    return interval.quantile(uniform, 1.0, cut), log_integral


@inlined
def _gather(table: Any, nodes: Any, first: int, out: Any) -> None:
    for lane in range(WIDTH):
        for j in range(table.shape[1]):
            out[j, lane] = table[nodes[first + lane], j]


@compiled
def propose(
    rows: Any, stage_ends: Any, ends: Any, centre: Any, tilts: Any, nodes: Any, points: Any
) -> None:
    """Turn uniforms into points, one coordinate after another, with log weights in the last line.

    The rows up to `stage_ends[j]` involve no later coordinate than j, and their last weight is 1.
    Each line of `tilts` has the centres of the proposals, and then the root σ̂/σ.
    """
    size = len(centre)
    own, drawn = np.empty((size + 1, WIDTH)), np.empty((size, WIDTH))
    for first in range(0, points.shape[1], WIDTH):
        if first == 0 or len(tilts) > 1:
            _gather(tilts, nodes, first, own)
        root = load(own, size, 0)
        log_weight, row = 0.0 * root, 0
        for j in range(size):
            lower, upper = root - math.inf, root + math.inf
            while row < stage_ends[j]:
                taken = 0.0 * root
                for i in range(j):
                    if rows[row, i] != 0.0:
                        taken = taken + rows[row, i] * load(drawn, i, 0)
                lower = maximum(lower, root * ends[row, 0] - taken)
                upper = minimum(upper, root * ends[row, 1] - taken)
                row += 1
            middle = load(own, j, 0)
            value, log_integral = _draw(
                load(points, j, first), middle, lower, maximum(upper, lower)
            )
            gain = log_integral - (middle + root * centre[j]) * value
            log_weight = log_weight + where(lower < upper, gain, -math.inf)
            store(drawn, j, 0, value)
            store(points, j, first, value / root)
        store(points, size, first, log_weight)


@compiled
def sweep(
    moves: Any, slopes: Any, ends: Any, z: Any, values: Any, precision: Any, steps: Any, drift: Any
) -> None:
    """One Gibbs step along each direction, which changes z by `moves` and the rows by `slopes`.

    `steps` holds uniforms, and then the steps that they gave. Their expectations go to `drift`.
    """
    for first in range(0, z.shape[1], WIDTH):
        for j in range(len(moves)):
            uniform = load(steps, j, first)
            stiffness, pull = 0.0 * uniform, 0.0 * uniform
            lower, upper = uniform - math.inf, uniform + math.inf
            for i in range(len(z)):
                if moves[j, i] != 0.0:
                    weighted = moves[j, i] * load(precision, min(i, len(precision) - 1), first)
                    stiffness = stiffness + moves[j, i] * weighted
                    pull = pull - weighted * load(z, i, first)
            for row in range(len(values)):
                if slopes[j, row] != 0.0:
                    inverse, value = 1.0 / slopes[j, row], load(values, row, first)
                    falling = int(inverse < 0.0)
                    lower = maximum(lower, (ends[row, falling] - value) * inverse)
                    upper = minimum(upper, (ends[row, 1 - falling] - value) * inverse)
            root = sqrt(stiffness)
            lower, upper = root * minimum(lower, 0.0), root * maximum(upper, 0.0)
            step = _draw(uniform, pull / root, lower, upper)[0] / root
            mode, offset, _, _ = cut_normal(pull / root, lower, upper)
            store(steps, j, first, step)
            store(drift, j, first, (mode + offset) / root)
            for i in range(len(z)):
                if moves[j, i] != 0.0:
                    store(z, i, first, load(z, i, first) + moves[j, i] * step)
            for row in range(len(values)):
                if slopes[j, row] != 0.0:
                    store(values, row, first, load(values, row, first) + slopes[j, row] * step)
