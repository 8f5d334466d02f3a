"""Normal averages of a smooth function, by the trapezoid rule on one lattice for all centres."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.elementary import exp
from boundwise._numerics.engine.compiler import compiled, jitable
from boundwise._numerics.engine.lane_access import load
from boundwise._numerics.engine.lanes import any_of, least_of, where
from boundwise._numerics.engine.row_loop import block_start
from boundwise._numerics.engine.simd import WIDTH
from boundwise._numerics.extremes import extremes
from boundwise._numerics.special.normal import ROOT_2PI
from boundwise.risk.averaging.adaptive import Approx, Function
from boundwise.risk.averaging.centres import for_centres, if_accurate, record

STEP = 0.25
"""In standard deviations. Twice this still serves, which is how a sum is checked."""

_OFFSET = 0.382  # so that no round number is midway between nodes, where a kink would go unseen
_MOST_NODES = 1024
_TOGETHER = 8  # the centres between this many nodes share a polynomial


class Lattice(NamedTuple):
    """Evenly spaced nodes."""

    first: float
    step: float
    size: int

    @property
    def nodes(self) -> Any:
        return np.arange(self.size, dtype=float) * self.step + self.first


def around(low: float, high: float, step: float, margin: int, stride: int = 1) -> Lattice | None:
    """Nodes to sum over, or None if they are too many, or too close for doubles.

    They reach `margin` steps past the centres, and on as far as a sum of every `stride`-th needs.
    """
    margin += stride * (_TOGETHER + 2)
    count = (high - low) / step + 2 * margin + 2
    if not (0 < count < _MOST_NODES and abs(low) < 4e4 * step):
        return None
    return Lattice(low - (margin + _OFFSET) * step, step, int(count))


@jitable
def _bell(step: float, half: int) -> Any:
    """The normal weights of the nodes from −`half` to `half`."""
    bell = np.empty(2 * half + 1)
    for k in range(bell.size):
        bell[k] = exp(-0.5 * ((k - half) * step) ** 2) * (step / ROOT_2PI)
    return bell


@compiled
def _sums(
    values: Any, centres: Any, floors: Any, out: Any, sizes: tuple[float, float, float, float]
) -> bool:
    """Each centre's average and its error, and whether all are accurate.

    The normal weights of a centre z are a bell times the powers of exp(z·step), so Horner's rule
    sums them. The difference between the even and the odd terms is the error at twice the step.
    """
    origin, spacing, scale, reach = sizes
    step, is_shared, is_good = spacing / scale, values.shape[1] == 1, True
    half = math.ceil(reach / step) + _TOGETHER // 2
    bell = _bell(step, half)
    terms, held = np.empty_like(bell), -1
    for row in range(0, centres.size, WIDTH):
        first = block_start(row, centres.size)
        place = (load(centres, 0, first) - origin) * (1 / spacing)
        total, error, left = place, place, place == place
        while any_of(left):
            middle = int(least_of(where(left, place, math.inf)) * (1 / _TOGETHER)) * _TOGETHER
            middle += _TOGETHER // 2
            near, z = left & (place <= middle + _TOGETHER // 2), step * (place - middle)
            ratio = exp(step * z)
            square, even, odd = ratio * ratio, 0.0, 0.0
            if is_shared and held != middle:
                held = middle
                for k in range(bell.size):
                    terms[k] = bell[k] * values[middle + half - k, 0]
            for k in range(half):
                if is_shared:
                    upper, lower = terms[np.uintp(2 * k)], terms[np.uintp(2 * k + 1)]
                else:
                    upper = bell[2 * k] * load(values, middle + half - 2 * k, first)
                    lower = bell[2 * k + 1] * load(values, middle + half - 2 * k - 1, first)
                odd, even = odd * square + upper, even * square + lower
            factor = exp(z * (step * (1 - half) - 0.5 * z))
            total = where(near, (even + ratio * odd) * factor, total)
            error = where(near, abs(even - ratio * odd) * factor, error)
            left = left & ~near
        is_good &= record(total, error, place == place, floors, out, first)
    return is_good


def summed(
    values: Any, lattice: Lattice, centre: Any, scale: float, reach: float, floor: Values = 0.0
) -> tuple[Approx, bool]:
    """E f(centre + scale·Z) from the `values` of f on the nodes, and whether that is accurate."""
    sizes = float(lattice.first), float(lattice.step), float(scale), float(reach)
    return for_centres(_sums, values.reshape(lattice.size, -1), centre, floor, sizes)


def average(f: Function, centre: Any, scale: float, reach: float, floor: Values) -> Approx | None:
    """E f(centre + scale·Z), or None if `f` is too rough or the centres lie too far apart.

    `f` gives one value for each node on a first axis, or one for each node and centre.
    """
    lattice = around(*extremes(centre), STEP * scale, math.ceil(reach / STEP))
    if lattice is None:
        return None
    values = f(lattice.nodes.reshape(-1, *(1,) * centre.ndim))
    return if_accurate(lambda part: summed(part, lattice, centre, scale, reach, floor), values)


@jitable
def blurred(values: Any, step: float, margin: int) -> Any:
    """The normal average about each node but the `margin` at each end. `step` is in deviations."""
    bell, result = _bell(step, margin), np.zeros(values.size - 2 * margin)
    for k in range(bell.size):
        weight, shifted = bell[k], values[k:]
        for i in range(result.size):
            result[i] += weight * shifted[i]
    return result
