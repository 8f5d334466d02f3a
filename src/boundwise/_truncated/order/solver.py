"""Integrate the posterior under an order, refining the grid until it is resolved."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.legendre import NODES, ORDER, TO_LEGENDRE, WEIGHTS, panel_of
from boundwise._numerics.special import law
from boundwise._numerics.special.student import student_peak
from boundwise._truncated.order.grid import first_edges, windows
from boundwise._truncated.order.guide import Guide, Order, normal_guide, student_guide
from boundwise._truncated.order.messages import (
    DOWN,
    UP,
    Cells,
    Window,
    advance,
    fill_factor,
    fill_ones,
    multiply,
)

_MAX_ROUNDS = 60
_MAX_CELLS = 8_000_000
_STEEPEST = 200.0  # fall of a log factor within a panel
_LOST_AT_EDGE = 1e-12
_LAST, _NEXT_TO_LAST = TO_LEGENDRE[:, -1].copy(), TO_LEGENDRE[:, -2].copy()


INNER, OUTER, _SENT, _EARLIER = range(4)
"""A group's functions. On its own panels: its factor times all messages from its children, and the
message from its parent. On its parent's: the message that it sends, and INNER just before that."""


class Solution(NamedTuple):
    """A group's density is INNER·OUTER/exp(log_total). `log_mass` is NaN if unresolved."""

    edges: Any
    layout: Any
    guide: Guide
    cells: Cells
    units: Any
    """The logs of what each group's two messages, UP and DOWN, were divided by."""
    log_total: Any
    mean: Any
    variance: Any
    weighted_mean: Any
    """Of a Student group, the mean when weighted by its own (σ̂/σ)²."""
    error: Any
    """What each panel may cost the worst group."""
    log_mass: float


@inlined
def window(found: Solution, i: int, function: int) -> Window:
    layout = found.layout
    return Window(layout[i, function, 0], layout[i, function, 1], layout[i, function, 2])


@inlined
def spare(at: Window) -> Window:
    """The same panels in the first cells, which are kept free."""
    return Window(at.start, at.stop, 0)


@inlined
def _lay_out(edges: Any, parent: Any, low: Any, high: Any) -> tuple[Any, int]:
    """The fields of every `Window`, and the number of cells."""
    layout, count = np.empty((len(low), 4, 3), np.int64), len(edges)
    for i in range(len(low) - 1, -1, -1):
        start = panel_of(edges, 0, len(edges) - 2, low[i])
        stop = panel_of(edges, start, len(edges) - 1, high[i])
        stop += stop == start or edges[stop] < high[i]
        for function in range(2 if parent[i] == i else 4):
            if function == _SENT:
                start, stop = layout[parent[i], INNER, 0], layout[parent[i], INNER, 1]
            place = layout[i, function]
            place[0], place[1], place[2] = start, stop, count - start
            count += stop - start
    return layout, count


@jitable
def ascend(order: Order, found: Solution, monotone: bool) -> None:
    """Turn each group's factor into its INNER, from the leaves to the roots."""
    cells = found.cells
    for i in range(len(order.x)):
        if order.parent[i] == i:
            fill_ones(cells, window(found, i, OUTER))
            continue
        own, inner = window(found, i, INNER), window(found, order.parent[i], INNER)
        sent, earlier = window(found, i, _SENT), window(found, i, _EARLIER)
        rate = found.guide.rate[i]
        found.units[UP, i] = advance(found.edges, UP, rate, cells, own, sent, monotone)
        for p in range(inner.start, inner.stop):
            cells.level[p + earlier.shift] = cells.level[p + inner.shift]
            for n in range(ORDER):
                cells.values[p + earlier.shift, n] = cells.values[p + inner.shift, n]
        multiply(cells, inner, sent, inner)


@inlined
def descend(order: Order, found: Solution, i: int, later: Any, monotone: bool) -> None:
    """Find the OUTER of group i, once all later groups have theirs.

    `later` says where each group's OUTER is, times the messages of the children done so far.
    """
    cells, edges, parent, outer = found.cells, found.edges, order.parent[i], window(found, i, OUTER)
    later[i] = outer.shift
    if parent == i:
        return
    sent = window(found, i, _SENT)
    source, rest = spare(sent), Window(sent.start, sent.stop, later[parent])
    multiply(cells, window(found, i, _EARLIER), rest, source)
    found.units[DOWN, i] = advance(edges, DOWN, found.guide.rate[i], cells, source, outer, monotone)
    for p in range(sent.start, sent.stop):
        a, b = 0.0, 0.0
        for n in range(ORDER):
            a, b = a + _LAST[n] * cells.values[p, n], b + _NEXT_TO_LAST[n] * cells.values[p, n]
        size = math.exp(cells.level[p] + cells.level[p + sent.shift] - found.log_total[parent])
        cost = size * (edges[p + 1] - edges[p]) * (abs(a) + abs(b))
        found.error[p] = max(found.error[p], cost * _leverage(order, found, parent, p))
    multiply(cells, sent, rest, sent)
    later[parent] = sent.shift


@inlined
def _leverage(order: Order, found: Solution, i: int, p: int) -> float:
    """In a heavy tail a panel of little mass can hold much of the variance."""
    reach = 0.5 * (found.edges[p] + found.edges[p + 1]) - found.mean[i]
    counts = order.df[i] > 0.0 and found.variance[i] > 0.0  # one node may hold all mass so far
    return 1.0 + (min(reach * reach / found.variance[i], 1e8) if counts else 0.0)


@inlined
def _summarise(order: Order, found: Solution, i: int) -> float:
    """Find the moments of group i, and raise the errors. Returns the mass beyond its window."""
    at, outer, edges = window(found, i, INNER), window(found, i, OUTER).shift, found.edges
    (values, levels), top, origin = found.cells, -math.inf, 0.0
    for p in range(at.start, at.stop):
        level = levels[p + at.shift] + levels[p + outer]
        if level > top:
            top, origin = level, edges[p]
    total, mean, squares, lost = 0.0, 0.0, 0.0, 0.0
    # The grid of Student groups ends where even their own tails are negligible.
    least, most = (edges[0], edges[-1]) if order.df[i] > 0.0 else (-math.inf, math.inf)
    least, most = max(least, order.lower[i]), min(most, order.upper[i])
    for p in range(at.start, at.stop):
        cell, width = p + at.shift, edges[p + 1] - edges[p]
        size = width * math.exp(levels[cell] + levels[p + outer] - top)
        mass, first, second, a, b, c, d = (0.0,) * 7
        for n in range(ORDER):
            density = values[cell, n] * values[p + outer, n]
            mass += WEIGHTS[n] * density
            first += (WEIGHTS[n] * NODES[n]) * density
            second += (WEIGHTS[n] * NODES[n] * NODES[n]) * density
            a, b = a + _LAST[n] * values[cell, n], b + _NEXT_TO_LAST[n] * values[cell, n]
            c, d = c + _LAST[n] * density, d + _NEXT_TO_LAST[n] * density
            if (n == 0 and p == at.start and edges[p] > least) or (
                n == ORDER - 1 and p == at.stop - 1 and edges[p + 1] < most
            ):
                lost += 0.2 * size * abs(density)
        levels[p] = size * (abs(a) + abs(b) + abs(c) + abs(d))  # a spare cell's
        if size * mass > 0.0:
            # Panels are merged about their own means, so that no squares cancel.
            middle, weight = first / mass, size * mass
            offset, share = (edges[p] - origin) - mean + width * middle, weight / (total + weight)
            squares += weight * width * width * (second / mass - middle * middle)
            squares += offset * offset * total * share
            mean, total = mean + offset * share, total + weight
    found.log_total[i] = top + math.log(total)
    found.mean[i], found.variance[i] = origin + mean, squares / total
    most_leverage = 1.0
    for p in range(at.start, at.stop):
        leverage = _leverage(order, found, i, p)
        found.error[p] = max(found.error[p], leverage * levels[p] / total if total > 0.0 else 1.0)
        most_leverage = max(most_leverage, leverage)
    return most_leverage * lost / total


@inlined
def masses(found: Solution, i: int, p: int, out: Any) -> None:
    """What each node of panel p holds of group i."""
    values, levels = found.cells
    inner, outer = p + found.layout[i, INNER, 2], p + found.layout[i, OUTER, 2]
    size = math.exp(levels[inner] + levels[outer] - found.log_total[i])
    size *= found.edges[p + 1] - found.edges[p]
    for n in range(ORDER):
        out[n] = size * WEIGHTS[n] * values[inner, n] * values[outer, n]


@inlined
def _weighted_mean(order: Order, found: Solution, i: int, mass: Any) -> float:
    """Given the group's value, its (σ̂/σ)² has a mean in proportion to 1/(df + z²)."""
    at, edges, total, moment = window(found, i, INNER), found.edges, 0.0, 0.0
    origin = min(max(order.x[i], order.lower[i]), order.upper[i])
    for p in range(at.start, at.stop):
        masses(found, i, p, mass)
        for n in range(ORDER):
            step = (edges[p + 1] - edges[p]) * NODES[n]
            z = ((edges[p] - order.x[i]) + step) / order.se[i]
            weight = mass[n] / (order.df[i] + z * z)
            total, moment = total + weight, moment + weight * ((edges[p] - origin) + step)
    return float(origin + moment / total)


@jitable
def _log_factor(order: Order, found: Solution, i: int, t: float) -> float:
    """Of a Student group, relative to the most that its bounds allow."""
    z, best = (t - order.x[i]) / order.se[i], (found.guide.centre[i] - order.x[i]) / order.se[i]
    return float(
        -0.5 * (order.df[i] + 1) * math.log1p((z * z - best * best) / (order.df[i] + best * best))
    )


@inlined
def _doubt_steep_panels(order: Order, found: Solution) -> None:
    """A Student mode could hide between their nodes, unless one factor alone rules it out."""
    edges, reached = found.edges, 0.0
    for i in range(len(order.x)):
        reached += _log_factor(order, found, i, found.mean[i])
    for i in range(len(order.x)):
        at = window(found, i, INNER)
        for p in range(at.start, at.stop if order.df[i] > 0.1 * _STEEPEST else 0):
            left, right = (
                _log_factor(order, found, i, edges[p]),
                _log_factor(order, found, i, edges[p + 1]),
            )
            if abs(left - right) > _STEEPEST and max(left, right) > reached - 50.0:
                found.error[p] = 1.0


@inlined
def _split(edges: Any, error: Any, tolerance: float) -> Any:
    finer, count = np.empty(4 * len(edges)), 1
    finer[0] = edges[0]
    for p in range(len(error)):
        parts = 1 if error[p] <= tolerance else 2 if error[p] < 1e-2 else 4
        for part in range(parts - 1, -1, -1):
            edge = edges[p + 1] - (edges[p + 1] - edges[p]) * part / parts
            if edge > finer[count - 1]:
                finer[count], count = edge, count + 1
    return finer[:count]


@inlined
def _log_mass(order: Order, found: Solution) -> float:
    """With what the factors, the messages and the tilts of the gaps leave out of the density."""
    total, centre = 0.0, found.guide.centre
    for i in range(len(order.x)):
        total += found.log_total[i] if order.parent[i] == i else found.units[UP, i]
        total -= math.log(order.se[i])
        if order.df[i] > 0.0:
            total += math.log(student_peak(order.df[i]))
        else:
            total += law.log_pdf((centre[i] - order.x[i]) / order.se[i], None)
            total += found.guide.rate[i] * (centre[order.parent[i]] - centre[i])
    return min(total, 0.0)


@jitable
def solve(order: Order, tolerance: float) -> Solution:
    """`tolerance` bounds each panel's error in a density. Integrals are far better than that."""
    k, heavy = len(order.x), order.df[0] > 0.0
    guide = student_guide(order) if heavy else normal_guide(order)
    stretch, rounds, edges, later = 1.0, 0, np.empty(0), np.empty(k, np.int64)
    results = np.zeros((2, k)), np.empty(k), np.empty(k), np.empty(k), np.zeros(k)
    while True:
        low, high = windows(order, guide, stretch)
        if len(edges) == 0:
            edges = first_edges(order, guide, low, high)
        layout, count = _lay_out(edges, order.parent, low, high)
        hopeless = count > _MAX_CELLS or rounds == _MAX_ROUNDS or len(edges) < 2
        count = 0 if hopeless else count
        cells, error = Cells(np.empty((count, ORDER)), np.empty(count)), np.zeros(len(edges) - 1)
        found = Solution(edges, layout, guide, cells, *results, error, math.nan)
        if hopeless:
            return found
        for i in range(k):
            fill_factor(order, guide, i, edges, window(found, i, INNER), cells)
        ascend(order, found, heavy)
        lost, worst, rounds = 0.0, 0.0, rounds + 1
        for i in range(k - 1, -1, -1):
            descend(order, found, i, later, heavy)
            lost = max(lost, _summarise(order, found, i))
        if heavy:
            _doubt_steep_panels(order, found)
        for p in range(len(error)):
            worst = max(worst, error[p])
        if worst > tolerance:
            edges = _split(edges, error, tolerance)
        elif lost > _LOST_AT_EDGE:
            stretch, edges = 1.6 * stretch, edges if heavy else np.empty(0)
        else:
            for i in range(k if heavy else 0):
                found.weighted_mean[i] = _weighted_mean(order, found, i, cells.values[0])
            return Solution(*found[:-1], _log_mass(order, found))
