"""Integrate the posterior of an ordered chain, refining the grid until it is resolved."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics import law
from boundwise._numerics.compiler import inlined, jitable
from boundwise._numerics.legendre import NODES, ORDER, TO_LEGENDRE, WEIGHTS, panel_of
from boundwise._numerics.student import student_peak
from boundwise._truncated import chain_guide
from boundwise._truncated.chain_guide import Chain, Guide
from boundwise._truncated.chain_messages import (
    DOWN,
    UP,
    Cells,
    advance,
    empty_cells,
    fill_factor,
    window,
)

_MAX_ROUNDS = 60
_MAX_CELLS = 2_000_000
_LOST_AT_EDGE = 1e-12
_LAST, _NEXT_TO_LAST = TO_LEGENDRE[:, -1].copy(), TO_LEGENDRE[:, -2].copy()


class Solution(NamedTuple):
    """A group's density is own·below·above/exp(log_total). `log_mass` is NaN if unresolved."""

    edges: Any
    layout: Any
    rate: Any
    own: Cells
    below: Cells
    above: Cells
    log_total: Any
    mean: Any
    variance: Any
    weighted_mean: Any
    """Of a Student group, the mean when weighted by its own (σ̂/σ)²."""
    log_mass: float


@inlined
def _lay_out(edges: Any, low: Any, high: Any) -> tuple[Any, int]:
    """The fields of each group's `Window`, and the number of cells."""
    layout, count = np.empty((len(low), 3), np.int64), 0
    for i in range(len(low)):
        start = panel_of(edges, 0, len(edges) - 2, low[i])
        stop = panel_of(edges, start, len(edges) - 1, high[i])
        stop += stop == start or edges[stop] < high[i]
        layout[i, 0], layout[i, 1], layout[i, 2] = start, stop, count - start
        count += stop - start
    return layout, count


@inlined
def _pass_messages(chain: Chain, guide: Guide, found: Solution) -> float:
    """Fill in the cells. Returns the log of the unit in which the last group's are measured."""
    k, layout, unit = len(chain.x), found.layout, 0.0
    for i in range(k):
        fill_factor(chain, guide, i, found.edges, window(layout, i), found.own)
    for way in range(2):
        cells, i, step = (found.below, 0, 1) if way == UP else (found.above, k - 1, -1)
        for cell in range(layout[i, 0] + layout[i, 2], layout[i, 1] + layout[i, 2]):
            cells.level[cell] = 0.0
            for n in range(ORDER):
                cells.values[cell, n] = 1.0
        for _ in range(k - 1):
            source, target = window(layout, i), window(layout, i + step)
            rate, heavy = guide.rate[min(i, i + step)], chain.df[0] > 0.0
            size = advance(found.edges, way, rate, found.own, cells, source, cells, target, heavy)
            unit, i = unit + (0.0 if way == DOWN else size), i + step
    return unit


@inlined
def _summarise(chain: Chain, found: Solution, i: int, error: Any, scratch: Any) -> float:
    """Find the moments of group i, and raise `error` to what each panel may cost it.

    Returns roughly the mass that lies beyond the window.
    """
    at, edges = window(found.layout, i), found.edges
    top, origin = -math.inf, 0.0
    for cell in range(at.start + at.shift, at.stop + at.shift):
        level = found.own.level[cell] + found.below.level[cell] + found.above.level[cell]
        if level > top:
            top, origin = level, edges[cell - at.shift]
    total, mean, squares, lost = 0.0, 0.0, 0.0, 0.0
    # The grid of Student groups ends where even their own tails are negligible.
    heavy = chain.df[i] > 0.0
    least, most = (edges[0], edges[-1]) if heavy else (-math.inf, math.inf)
    least, most = max(least, chain.lower[i]), min(most, chain.upper[i])
    for p in range(at.start, at.stop):
        cell, width = p + at.shift, edges[p + 1] - edges[p]
        level = found.own.level[cell] + found.below.level[cell] + found.above.level[cell]
        size = width * math.exp(level - top)
        mass, first, second, a, b, c, d, e, f = (0.0,) * 9
        for n in range(ORDER):
            rising = found.own.values[cell, n] * found.below.values[cell, n]
            falling = found.own.values[cell, n] * found.above.values[cell, n]
            density = rising * found.above.values[cell, n]
            mass += WEIGHTS[n] * density
            first += (WEIGHTS[n] * NODES[n]) * density
            second += (WEIGHTS[n] * NODES[n] * NODES[n]) * density
            a, b = a + _LAST[n] * rising, b + _NEXT_TO_LAST[n] * rising
            c, d = c + _LAST[n] * falling, d + _NEXT_TO_LAST[n] * falling
            e, f = e + _LAST[n] * density, f + _NEXT_TO_LAST[n] * density
            if (n == 0 and p == at.start and edges[p] > least) or (
                n == ORDER - 1 and p == at.stop - 1 and edges[p + 1] < most
            ):
                lost += 0.2 * size * abs(density)
        scratch[p] = size * (abs(a) + abs(b) + abs(c) + abs(d) + abs(e) + abs(f))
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
        # In a heavy tail a panel of little mass can hold much of the variance.
        reach = 0.5 * (edges[p] + edges[p + 1]) - found.mean[i] if heavy else 0.0
        leverage = 1.0 + (min(reach * reach / found.variance[i], 1e8) if reach != 0.0 else 0.0)
        error[p] = max(error[p], leverage * scratch[p] / total if total > 0.0 else 1.0)
        most_leverage = max(most_leverage, leverage)
    return most_leverage * lost / total


@inlined
def _weighted_mean(chain: Chain, found: Solution, i: int) -> float:
    """Given the group's value, its (σ̂/σ)² has a mean in proportion to 1/(df + z²)."""
    at, edges, total, moment = window(found.layout, i), found.edges, 0.0, 0.0
    origin = min(max(chain.x[i], chain.lower[i]), chain.upper[i])
    for p in range(at.start, at.stop):
        cell, width = p + at.shift, edges[p + 1] - edges[p]
        level = found.own.level[cell] + found.below.level[cell] + found.above.level[cell]
        size = width * math.exp(level - found.log_total[i])
        for n in range(ORDER):
            messages = found.below.values[cell, n] * found.above.values[cell, n]
            z = ((edges[p] - chain.x[i]) + width * NODES[n]) / chain.se[i]
            weight = (
                size * WEIGHTS[n] * found.own.values[cell, n] * messages / (chain.df[i] + z * z)
            )
            total += weight
            moment += weight * ((edges[p] - origin) + width * NODES[n])
    return float(origin + moment / total)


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
def _log_constant(chain: Chain, guide: Guide) -> float:
    """What the factors and the tilts of the gaps leave out of the density."""
    total = 0.0
    for i in range(len(chain.x)):
        total -= math.log(chain.se[i])
        if chain.df[i] > 0.0:
            total += math.log(student_peak(chain.df[i]))
        else:
            total += law.log_pdf((guide.centre[i] - chain.x[i]) / chain.se[i], None)
            total += guide.rate[i - 1] * (guide.centre[i] - guide.centre[i - 1]) if i else 0.0
    return total


@jitable
def solve(chain: Chain, tolerance: float) -> Solution:
    """`tolerance` bounds each panel's error in a density. Integrals are far better than that."""
    k, heavy = len(chain.x), chain.df[0] > 0.0
    guide = chain_guide.student_guide(chain) if heavy else chain_guide.normal_guide(chain)
    stretch, rounds, edges = 1.0, 0, np.empty(0)
    log_total, mean, variance, weighted = np.empty(k), np.empty(k), np.empty(k), np.zeros(k)
    while True:
        low, high = chain_guide.windows(chain, guide, stretch)
        if len(edges) == 0:
            edges = chain_guide.first_edges(chain, guide, low[0], high[k - 1])
        layout, count = _lay_out(edges, low, high)
        hopeless = count > _MAX_CELLS or rounds == _MAX_ROUNDS or len(edges) < 2
        count = 0 if hopeless else count
        own, below, above = empty_cells(count), empty_cells(count), empty_cells(count)
        found = Solution(
            edges,
            layout,
            guide.rate,
            own,
            below,
            above,
            log_total,
            mean,
            variance,
            weighted,
            math.nan,
        )
        if hopeless:
            return found
        unit = _pass_messages(chain, guide, found)
        error, scratch, lost, worst = np.zeros(len(edges) - 1), np.empty(len(edges)), 0.0, 0.0
        for i in range(k):
            lost = max(lost, _summarise(chain, found, i, error, scratch))
        for p in range(len(error)):
            worst = max(worst, error[p])
        rounds += 1
        if worst > tolerance:
            edges = _split(edges, error, tolerance)
        elif lost > _LOST_AT_EDGE:
            stretch, edges = 1.6 * stretch, edges if heavy else np.empty(0)
        else:
            for i in range(k if heavy else 0):
                weighted[i] = _weighted_mean(chain, found, i)
            log_mass = min(unit + log_total[k - 1] + _log_constant(chain, guide), 0.0)
            return Solution(*found[:-1], log_mass)
