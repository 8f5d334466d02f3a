"""The evidence and the mean under a mixture, from nodes in m that many rows share.

The user's density is then evaluated once, and the rest is compiled. Nothing adapts: each row comes
with its error, which the caller must check.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import types

from boundwise._numerics import chebyshev, panels
from boundwise._numerics.elementary import exp, log
from boundwise._numerics.engine.compiler import entry_point
from boundwise._numerics.engine.lane_access import load, store
from boundwise._numerics.engine.lanes import Kernel, any_of, maximum, where
from boundwise._numerics.engine.simd import WIDTH
from boundwise._numerics.quadrature import Floats
from boundwise._truncated.priors.components import seen
from boundwise._truncated.priors.weights import Given

_CELL = 3.5  # standard errors
_MOST_CELLS = 30
_NEGLIGIBLE = 42.0
_RULES = np.column_stack([chebyshev.WEIGHTS, chebyshev.TO_SERIES[:, -3:]])

see: Any = None  # each copy of `_sum_panels` sees its own


def _sum_panels(edges: Any, parameter: float, tables: tuple[Any, ...]) -> None:
    """The results and their error overwrite the three lines of `rows`.

    `logs` has each panel's level, then the log mass near each edge, and that beyond it.
    """
    logs, nodes, values, heights, rows = tables
    count = len(nodes)
    for first in range(0, rows.shape[1], WIDTH):
        mu, s, nearest = load(rows, 0, first), load(rows, 1, first), load(rows, 2, first)
        top = highest = 0.0 * s - math.inf
        for k in range(len(edges)):
            height = seen(edges[k] + 0.0 * s, mu, s, nearest, parameter, see)[0]
            top, highest = maximum(top, height + logs[1, k]), maximum(highest, height)
            store(heights, k, 0, height)
        total = moment = 0.0 * s
        error = exp(load(heights, 0, 0) + logs[2, 0] - top) + count * math.exp(-_NEGLIGIBLE)
        error = error + exp(load(heights, count, 0) + logs[2, count] - top)
        for k in range(count):
            # The evidence has one peak in m, so only beside its highest edge can it exceed both.
            most = maximum(load(heights, k, 0), load(heights, k + 1, 0))
            matters = (most + logs[0, k] > top - _NEGLIGIBLE) | (most == highest)
            if not any_of(matters):
                continue
            part = part_moment = last = second = third = 0.0 * s
            for j in range(nodes.shape[1]):
                height, mean = seen(nodes[k, j] + 0.0 * s, mu, s, nearest, parameter, see)
                term = values[k, j] * exp(height + (logs[0, k] - top))
                part = part + _RULES[j, 0] * term
                part_moment = part_moment + _RULES[j, 0] * term * (mean - nearest)
                last, second = last + _RULES[j, 3] * term, second + _RULES[j, 2] * term
                third = third + _RULES[j, 1] * term
            total = total + where(matters, part, 0.0)
            moment = moment + where(matters, part_moment, 0.0)
            if nodes.shape[1] > 1:
                error = error + where(matters, abs(last) + abs(second) + abs(third), 0.0)
        store(rows, 0, first, top + log(total))
        store(rows, 1, first, nearest + moment / total)
        store(rows, 2, first, error / total)


@functools.cache
def _summer(kernel: Kernel) -> Any:
    signature = types.float64[::1], types.float64, types.UniTuple(types.float64[:, ::1], 5)
    return entry_point(_sum_panels, signature, kernel.__name__, [kernel], see=kernel)


def _edges(weights: Given, centre: Floats, s: Floats, outside: float) -> Any:
    """The prior's own, then cells over the likelihoods and from there to the prior's middle."""
    own, cell = weights.shape.edges, _CELL * s.min()
    start, stop = (centre - 9 * s).min(), (centre + 9 * s).max()
    middle, step = np.median(weights.shape.landmarks), min(cell, 1.3 * weights.shape.step)
    parts = [own, np.arange(start, stop + cell, cell)]
    for end in (start, stop):
        if (end - middle) * (end - centre[0]) < 0:
            parts.append(np.linspace(end, middle, int(min(abs(end - middle) / step, 60)) + 2))
    # Far outside the prior, the likelihood falls steeply from an end.
    inwards = cell * 2.5 ** -np.arange(1, math.log(1 + min(outside, 1e20), 2.5))
    parts += [weights.lower + inwards, weights.upper - inwards]
    edges = np.unique(np.clip(np.concatenate(parts), weights.lower, weights.upper))
    return edges[np.isfinite(edges)]


def _tables(weights: Given, edges: Floats) -> tuple[Floats, Floats, Floats]:
    """The `logs`, `nodes` and `values` of the panels. An atom is a panel with one node."""
    logs = np.full((3, len(edges)), -math.inf)
    if weights.shape.atomic:
        logs[:2] = weights.log(edges)
        return logs, edges[:-1, None].copy(), np.full((len(edges) - 1, 1), 1 / _RULES[0, 0])
    nodes = panels.points_of(edges[:-1], edges[1:])
    level, values = panels.levelled(weights.log(nodes))
    logs[0, :-1] = level + np.log(np.diff(edges))
    logs[1] = np.append(logs[0, :-1], logs[0, -2]) + np.log(np.append(values[:, 0], values[-1, -1]))
    logs[2] = np.where((edges > weights.lower) & (edges < weights.upper), logs[1] + 3, -math.inf)
    return logs, nodes, np.ascontiguousarray(values)


def evidence_and_mean(component: Any, weights: Given, rows: Floats, parts: int) -> Floats:
    """`rows` holds mu, s and the prior's nearest point. A third result is the relative error.

    Each panel is cut into that many `parts`.
    """
    (mu, s, nearest), size = rows, rows.shape[1]
    centre, results = component.reaching(nearest), np.full(rows.shape, math.nan)
    if weights.shape.atomic:
        atoms = weights.shape.landmarks
        atoms = atoms[(atoms >= weights.lower) & (atoms <= weights.upper)]
        edges = np.append(atoms, atoms[-1:])
    elif (is_uneven := s.max() > 3 * s.min()) or np.ptp(centre) > _MOST_CELLS * _CELL * s.min():
        halves = np.array_split(np.argsort(s if is_uneven else centre, kind="stable"), 2)
        for half in halves if size >= WIDTH else []:
            results[:, half] = evidence_and_mean(component, weights, rows[:, half], parts)
        return results
    else:
        edges = _edges(weights, centre, s, np.max(np.abs(mu - nearest) / s))
        inner = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(1, parts) / parts)
        edges = np.union1d(edges, inner)
    if len(edges) > 1:
        order = np.argsort(centre, kind="stable")  # so that a block of rows needs few panels
        block = rows.take(np.append(order, order[-1].repeat(-size % WIDTH)), axis=1)
        tables = *_tables(weights, edges), np.empty((len(edges), WIDTH)), block
        _summer(component.see)(edges, float(component[0]), tables)
        results[:, order] = block[:, :size]
    return results
