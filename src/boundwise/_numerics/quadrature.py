"""Integrals of sharply peaked positive functions, which are given by their logarithms.

An integrand is a kernel `f(v, parameters) -> (log weight, value)`. Every function here is a kernel
too, so each row takes its own steps.
"""

import math

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from boundwise._numerics.elementary import clip, exp, log
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import (
    Kernel,
    Lanes,
    any_of,
    copysign,
    maximum,
    minimum,
    where,
)

Floats = NDArray[np.float64]

_MAX_PANELS = 2000
_MAX_PROBES = 4000


def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def _lobatto(count: int) -> Floats:
    """Rows of node, weight and two null rules on [0, 1]. It has both ends, so it misses no edge."""
    degree = np.arange(1, count - 2)
    beside = np.sqrt(degree * (degree + 2) / ((2 * degree + 1) * (2 * degree + 3)))
    nodes = np.r_[-1.0, np.linalg.eigvalsh(np.diag(beside, -1)), 1.0]
    basis = legendre.legvander(nodes, count - 1)
    weights = 1 / (count * (count - 1) * basis[:, -1] ** 2)
    return np.column_stack([(nodes + 1) / 2, weights, weights[:, None] * basis[:, -2:]])


_PANEL = _lobatto(21)


@jitable
def integrate(
    f: Kernel, parameters: Lanes, start: Lanes, end: Lanes, step: Lanes, noise: Lanes
) -> tuple[Lanes, Lanes]:
    """The log of the weight's integral between `start` and `end`, and the value's weighted mean.

    Marches from `start`, where the weight must be positive, in panels that begin `step` wide and
    adapt. It stops at `end`, or once the weight is negligible, so the weight must not rise again
    after that. Good to 1e-13, or to `noise`, the rounding error of the log weight, if that is more.
    """
    level, value = f(start, parameters)
    position, width = start, abs(step)
    mass = moment = size = size_seen = where(level == level, 0.0, 0.0)
    log_edge = level
    active = (abs(level) < math.inf) & (abs(end - start) > 0.0)
    for _ in range(_MAX_PANELS):
        if not any_of(active):
            break
        # No panel is narrower than the spacing of doubles allows.
        narrowest = 1e-15 * abs(position)
        last = maximum(width, narrowest) >= abs(end - position)
        width = where(last, abs(end - position), maximum(width, narrowest))
        following = where(last, end, position + copysign(width, end - start))
        width = abs(following - position)
        part, part_moment, part_size, odd, even, odd_moment, even_moment = (0.0,) * 7
        log_weight, weight = log_edge, 0.0
        for i in range(len(_PANEL)):
            log_weight, value = f(position + _PANEL[i, 0] * (following - position), parameters)
            weight = exp(minimum(log_weight - level, 300.0))
            weighted = where(weight > 0.0, weight * value, 0.0)
            part = part + _PANEL[i, 1] * weight
            part_moment = part_moment + _PANEL[i, 1] * weighted
            part_size = part_size + _PANEL[i, 1] * abs(weighted)
            odd, odd_moment = odd + _PANEL[i, 2] * weight, odd_moment + _PANEL[i, 2] * weighted
            even, even_moment = even + _PANEL[i, 3] * weight, even_moment + _PANEL[i, 3] * weighted
        new_mass, new_size = mass + width * part, size + width * part_size
        # Rounding a node moves its weight, by more the steeper the weight is.
        jitter = 0.1 * narrowest * minimum(abs(log_weight - log_edge), 30.0) / width
        tolerance = 3e-13 + noise + 4e-16 * abs(level) + jitter
        error = width * (abs(odd) + abs(even)) / new_mass
        # A panel that fails on the value alone still shows its scale, which a value that starts
        # from zero could never show by shrinking the panel.
        size_seen = maximum(size_seen, where(error <= tolerance, new_size, 0.0))
        error = maximum(error, width * (abs(odd_moment) + abs(even_moment)) / size_seen)
        accept = active & ((error <= tolerance) | (width <= 2.0 * narrowest))
        negligible = (weight * width <= 1e-17 * new_mass) & (log_weight < log_edge)
        negligible = negligible & ~(weight * abs(value) * width > 1e-17 * new_size)
        # Sums are kept relative to the highest weight so far.
        rise = where(accept, maximum(log_weight - level, 0.0), 0.0)
        shrink = exp(-rise)
        mass = where(accept, new_mass * shrink, mass)
        size = where(accept, new_size * shrink, size)
        moment = where(accept, (moment + width * part_moment) * shrink, moment)
        level, size_seen = level + rise, size_seen * shrink
        position = where(accept, following, position)
        log_edge = where(accept, log_weight, log_edge)
        active = active & ~(accept & (last | negligible)) & (part == part) & (size < math.inf)
        width = width * clip(0.85 * exp(log(tolerance / error) * (1 / 14)), 0.2, 3.0)
        width = where(error < 2e-15, 2.0 * width, width)
    return where(active, math.nan, level + log(mass)), where(mass > 0.0, moment / mass, 0.0)


@jitable
def find_peak(
    f: Kernel, parameters: Lanes, guess: Lanes, step: Lanes, lower: Lanes, upper: Lanes
) -> tuple[Lanes, Lanes]:
    """A point near the top of a unimodal weight, and a distance over which it falls by under e²."""
    top = f(guess, parameters)[0]
    active = top == top
    for _ in range(_MAX_PROBES):
        best, highest, lowest = guess, top, top
        for side in (-1.0, 1.0):
            probe = clip(guess + side * step, lower, upper)
            height = f(probe, parameters)[0]
            best = where(height > highest, probe, best)
            highest, lowest = maximum(highest, height), minimum(lowest, height)
        moves = active & (highest > top + 0.1)
        active = moves | (active & (lowest < top - 2.0) & (step > 1e-15 * abs(guess)))
        guess, top = where(moves, best, guess), where(moves, highest, top)
        step = where(moves, 1.5 * step, where(active, 0.5 * step, step))
        if not any_of(active):
            break
    return guess, step
