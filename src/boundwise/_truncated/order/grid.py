"""The range of each group in an order, and a first grid of panels over them all."""

import math
from typing import Any

import numpy as np

from boundwise._numerics.engine.compiler import jitable
from boundwise._truncated.order.guide import Guide, Order, is_chain

_MOST_PANELS = 2_000_000
_WIDTH = 3.0  # of a panel at a group's centre, in its standard deviations
_HELD_BY = 12.0  # degrees of freedom of the neighbours that a Student group is allowed to pass


@jitable
def windows(order: Order, guide: Guide, stretch: float) -> tuple[Any, Any]:
    """The range outside of which each group is taken to have no mass."""
    k, heavy, parent = len(order.x), order.df[0] > 0.0, order.parent
    low, high, reach = np.empty(k), np.empty(k), 1.0 if heavy else stretch
    for i in range(k - 1, -1, -1):
        low[i] = max(order.lower[i], guide.centre[i] - reach * guide.reach[i])
        high[i] = min(order.upper[i], guide.centre[i] + reach * guide.reach[i])
        high[i] = min(high[i], high[parent[i]])
    for i in range(k):
        low[parent[i]] = max(low[parent[i]], low[i])
    if heavy and is_chain(order):
        _hold_back(order, stretch, 1, high)
        _hold_back(order, stretch, -1, low)
    return low, high


@jitable
def _hold_back(order: Order, stretch: float, sign: int, ends: Any) -> None:
    """Bring in the upper or lower `ends` of the Student groups that have enough others beyond them.

    No group has a mode past the data of all groups up to it, and to go further it must push its
    neighbours into their tails too.
    """
    k = len(ends)
    i = 0 if sign > 0 else k - 1
    ahead, pushed, furthest = i, 0.0, -math.inf
    while True:
        while pushed < _HELD_BY * stretch:
            if not 0 <= ahead < k:
                return
            point = min(max(order.x[ahead], order.lower[ahead]), order.upper[ahead])
            margin = 10.0 * stretch * (order.se[ahead] + abs(order.x[ahead] - point))
            furthest = max(furthest, sign * point + margin)
            pushed, ahead = pushed + min(order.df[ahead], 3.0), ahead + sign
        ends[i] = sign * min(sign * ends[i], furthest)
        pushed, i = pushed - min(order.df[i], 3.0), i + sign


@jitable
def _ranking(values: Any) -> Any:
    """By insertion, which compiles quickly and is linear where they are nearly in order."""
    ranks = np.empty(len(values), np.int64)
    for i in range(len(values)):
        at = i
        while at > 0 and values[ranks[at - 1]] > values[i]:
            ranks[at], at = ranks[at - 1], at - 1
        ranks[at] = i
    return ranks


@jitable
def first_edges(order: Order, guide: Guide, lows: Any, highs: Any) -> Any:
    """Panels that are narrow near each centre and grow away from it. Each bound is an edge."""
    k, growth = len(order.x), 0.9 if order.df[0] > 0.0 else 0.4
    by_centre, by_lower, by_upper = (
        _ranking(guide.centre),
        _ranking(order.lower),
        _ranking(order.upper),
    )
    centre, width, start, end = np.empty(k), np.empty(k), math.inf, -math.inf
    for i in range(k):
        start, end = min(start, lows[i]), max(end, highs[i])
        centre[i], width[i] = guide.centre[by_centre[i]], _WIDTH * guide.spread[by_centre[i]]
        if i > 0:
            width[i] = min(width[i], width[i - 1] + growth * (centre[i] - centre[i - 1]))
    for i in range(k - 2, -1, -1):
        width[i] = min(width[i], width[i + 1] + growth * (centre[i + 1] - centre[i]))
    edges = np.empty(0)
    for _ in range(2):  # count them, then fill them in
        t, count, ahead, low, high = start, 0, 0, 0, 0
        while True:
            if count < len(edges):
                edges[count] = t
            count += 1
            if count > _MOST_PANELS:
                return edges
            if not t < end:
                break
            while ahead < k and centre[ahead] <= t:
                ahead += 1
            while low < k and order.lower[by_lower[low]] <= t:
                low += 1
            while high < k and order.upper[by_upper[high]] <= t:
                high += 1
            step = math.inf if ahead == 0 else width[ahead - 1] + growth * (t - centre[ahead - 1])
            for i in range(ahead, k):
                # Even a centre out of reach limits the step: a wide panel that ended just short
                # of it would hide that group's tail between its last node and its edge.
                step = min(
                    step, max(width[i], (width[i] + growth * (centre[i] - t)) / (1 + growth))
                )
                if centre[i] - t > step:
                    break
            t = min(t + max(step, 1e-15 * abs(t), 1e-300), end)
            t = min(t, order.lower[by_lower[low]]) if low < k else t
            t = min(t, order.upper[by_upper[high]]) if high < k else t
        if len(edges) == 0:
            edges = np.empty(count)
    return edges
