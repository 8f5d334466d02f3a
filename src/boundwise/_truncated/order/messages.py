"""Pass the density under an order between each group and its parent, on a grid of panels.

With δ the offset from the guide's centre, the density is a product of one factor for each group
and exp(−rate·gap) for each gap. That is exact whatever the rates are. The guide's make every
message a smooth bump, however far outside the order the data lie.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.elementary import exp, log1p
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.legendre import FROM_LEGENDRE, NODES, ORDER, TO_LEGENDRE
from boundwise._truncated.order.guide import Guide, Order

UP, DOWN = 0, 1
_TO = np.ascontiguousarray([TO_LEGENDRE, TO_LEGENDRE[::-1]])
_FROM = np.ascontiguousarray([FROM_LEGENDRE, FROM_LEGENDRE[:, ::-1]])
_ODD = 1 / (2 * np.arange(ORDER + 1) + 1.0)
_NOTHING = -1e300  # the level of a cell that holds zeros


class Cells(NamedTuple):
    """A function on some panels. On each it is exp(level) times a polynomial that is at most 1."""

    values: Any
    level: Any


class Window(NamedTuple):
    """Panels from `start` up to `stop`. Panel p is in cell p + `shift`."""

    start: int
    stop: int
    shift: int


@jitable
def fill_ones(cells: Cells, at: Window) -> None:
    for cell in range(at.start + at.shift, at.stop + at.shift):
        cells.level[cell] = 0.0
        for n in range(ORDER):
            cells.values[cell, n] = 1.0


@jitable
def multiply(cells: Cells, first: Window, second: Window, out: Window) -> None:
    """All three have the same panels, and `out` may be one of the others."""
    values = cells.values
    for p in range(out.start, out.stop):
        a, b, cell, size = p + first.shift, p + second.shift, p + out.shift, 0.0
        for n in range(ORDER):
            values[cell, n] = product = values[a, n] * values[b, n]
            size += abs(product)
        cells.level[cell] = cells.level[a] + cells.level[b]
        if size < 1e-300:
            cells.level[cell] = _NOTHING
        elif size < 0.1:
            cells.level[cell] += math.log(size)
            for n in range(ORDER):
                values[cell, n] *= 1.0 / size


@jitable
def fill_factor(order: Order, guide: Guide, i: int, edges: Any, at: Window, out: Cells) -> None:
    """The factor of group i. A normal one is 1 at its centre, and a Student one at x."""
    unit, df = 1.0 / order.se[i], order.df[i]
    origin = order.x[i] if df > 0.0 else guide.centre[i]
    peak = (order.x[i] - origin) * unit + guide.tilt[i] * order.se[i]
    values = out.values
    for p in range(at.start, at.stop):
        cell = p + at.shift
        left, width = (edges[p] - origin) * unit, (edges[p + 1] - edges[p]) * unit
        top = min(max(peak, left), left + width)
        if df > 0.0:
            out.level[cell] = -0.5 * (df + 1.0) * log1p(top * top / df)
            inverse = 1.0 / (df + top * top)
            for n in range(ORDER):
                step = (left - top) + width * NODES[n]
                values[cell, n] = exp(-0.5 * (df + 1.0) * log1p(step * (2 * top + step) * inverse))
        else:
            out.level[cell] = top * (peak - 0.5 * top)
            for n in range(ORDER):
                step = (left - top) + width * NODES[n]
                values[cell, n] = exp(step * (peak - top - 0.5 * step))


@jitable
def advance(
    edges: Any, way: int, rate: float, cells: Cells, source: Window, target: Window, monotone: bool
) -> float:
    """Solve y′ + rate·y = `source` from zero, going UP or DOWN. Returns the log of y's unit.

    Each panel is one discontinuous Galerkin step, which is stable at any rate and tridiagonal in
    Legendre's basis. `monotone` keeps y between its values at the ends of each panel.
    """
    unit = _NOTHING
    for cell in range(source.start + source.shift, source.stop + source.shift):
        unit = max(unit, cells.level[cell])
    series, y, inverse = np.empty(ORDER), np.empty(ORDER), np.empty(ORDER)
    carry, level = 0.0, _NOTHING
    count = target.stop - source.start if way == UP else source.stop - target.start
    for j in range(count):
        p = source.start + j if way == UP else source.stop - 1 - j
        half = 0.5 * (edges[p + 1] - edges[p])
        stiff = rate * half
        for n in range(ORDER):
            series[n] = 0.0
        if source.start <= p < source.stop:
            cell = p + source.shift
            fresh = cells.level[cell] - unit
            ratio, weight = math.exp(-abs(fresh - level)), half
            if fresh > level:
                carry, level = carry * ratio, fresh
            else:
                weight *= ratio
            for m in range(ORDER):
                value = weight * cells.values[cell, m]
                for n in range(ORDER):
                    series[n] += value * _TO[way, m, n]
        elif not target.start <= p < target.stop:
            level -= 2.0 * stiff
            continue
        inverse[0] = 1.0 / (1.0 + stiff)
        y[0] = carry + series[0] - series[1] * _ODD[1]
        for n in range(1, ORDER):
            factor = stiff * _ODD[n - 1] * inverse[n - 1]
            pivot = 1.0 + factor * (stiff * _ODD[n])
            if n == ORDER - 1:
                pivot, further = pivot + stiff * _ODD[n], series[n] * _ODD[n]
            else:
                further = -series[n + 1] * _ODD[n + 1]
            inverse[n] = 1.0 / pivot
            y[n] = series[n - 1] * _ODD[n - 1] + further - factor * y[n - 1]
        entering, carry, above = carry, 0.0, 0.0
        for n in range(ORDER - 1, -1, -1):
            above = y[n] * inverse[n] + (stiff * _ODD[n + 1] * inverse[n]) * above
            y[n], carry = above, carry + above
        size = abs(carry)
        if target.start <= p < target.stop:
            for n in range(ORDER):
                series[n] = 0.0
            for m in range(ORDER):
                value = y[m]
                for n in range(ORDER):
                    series[n] += value * _FROM[way, m, n]
            for n in range(ORDER):
                if monotone:
                    series[n] = min(max(series[n], entering), carry)
                size = max(size, abs(series[n]))
        if size < 1e-300:
            size, level = 1.0, _NOTHING
        shrink = 1.0 / size
        carry, level = carry * shrink, level + math.log(size)
        if target.start <= p < target.stop:
            cells.level[p + target.shift] = level
            for n in range(ORDER):
                cells.values[p + target.shift, n] = series[n] * shrink
    return unit
