"""Where the posterior of an ordered chain lies, roughly, and a first grid of panels over it."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.compiler import inlined, jitable

_GAP, _LOWER, _UPPER = 0, 1, 2
_MAX_NEWTON_STEPS = 400
_WIDTH = 3.0  # of a panel at a group's centre, in its standard deviations
_FURTHEST = 1e30  # standard errors to which a Student tail is followed
_HELD_BY = 12.0  # degrees of freedom of the neighbours that a Student group is allowed to pass


class Chain(NamedTuple):
    """One value for each group. Neither bound ever falls, and `df` is 0 for normal groups."""

    x: Any
    se: Any
    df: Any
    lower: Any
    upper: Any


class Guide(NamedTuple):
    """Each group's centre, spread and reach, and the rate of its gap to the next group."""

    centre: Any
    spread: Any
    reach: Any
    rate: Any


@inlined
def _room(chain: Chain, centre: Any, kind: int, i: int) -> float:
    """The slack of one inequality, or infinity if the others imply it."""
    last = i == len(centre) - 1
    room = math.inf
    if kind == _GAP and not last:
        room = centre[i + 1] - centre[i]
    elif kind == _LOWER and (i == 0 or chain.lower[i] > chain.lower[i - 1]):
        room = centre[i] - chain.lower[i]
    elif kind == _UPPER and (last or chain.upper[i] < chain.upper[i + 1]):
        room = chain.upper[i] - centre[i]
    return room


@jitable
def normal_guide(chain: Chain) -> Guide:
    """The saddle point: the mode of the density times every slack, by a primal–dual method.

    There each gap is about exponential, with the multiplier of its inequality as its rate.
    """
    k = len(chain.x)
    centre, spread, reach, rate = np.empty(k), np.empty(k), np.empty(k), np.empty(k)
    slack, price, force = np.empty((3, k)), np.empty((3, k)), np.empty((3, k))
    stiffness, held, pull, move = np.empty((3, k)), np.empty(k), np.empty(k), np.empty(k)
    violation, finest, coarsest = 0.0, math.inf, 0.0
    for i in range(k):
        centre[i] = min(max(chain.x[i], chain.lower[i]), chain.upper[i])
        violation = max(violation, abs(centre[i] - chain.x[i]), centre[max(i - 1, 0)] - centre[i])
        finest, coarsest = min(finest, chain.se[i]), max(coarsest, chain.se[i])
    target = (1.0 + violation / finest) * (1.0 + violation / finest)
    for i in range(k):
        for kind in range(3):
            slack[kind, i] = abs(_room(chain, centre, kind, i)) + coarsest + violation
            price[kind, i] = target / slack[kind, i]
    for _ in range(_MAX_NEWTON_STEPS):
        # Eliminate along the chain as for springs in series, in which nothing cancels.
        passed_hold, passed_pull = 0.0, 0.0
        for i in range(k):
            for kind in range(3):
                stiffness[kind, i], force[kind, i] = 0.0, 0.0
                if slack[kind, i] < math.inf:
                    inverse = 1.0 / slack[kind, i]
                    stiffness[kind, i] = price[kind, i] * inverse
                    excess = _room(chain, centre, kind, i) - slack[kind, i]
                    force[kind, i] = target * inverse - stiffness[kind, i] * excess
            precision = 1.0 / (chain.se[i] * chain.se[i])
            held[i] = precision + stiffness[_LOWER, i] + stiffness[_UPPER, i] + passed_hold
            pull[i] = (chain.x[i] - centre[i]) * precision + passed_pull
            pull[i] += force[_LOWER, i] - force[_UPPER, i]
            inverse = 1.0 / (held[i] + stiffness[_GAP, i])
            passed_hold = held[i] * inverse * stiffness[_GAP, i]
            passed_pull = (held[i] * force[_GAP, i] + stiffness[_GAP, i] * pull[i]) * inverse
        following, variance, worst = 0.0, 0.0, 0.0
        for i in range(k - 1, -1, -1):
            inverse = 1.0 / (held[i] + stiffness[_GAP, i])
            share = stiffness[_GAP, i] * inverse
            move[i] = (pull[i] - force[_GAP, i]) * inverse + share * following
            force[_GAP, i] *= held[i] * inverse
            force[_GAP, i] += share * (pull[i] - held[i] * following)
            force[_LOWER, i] -= stiffness[_LOWER, i] * move[i]
            force[_UPPER, i] += stiffness[_UPPER, i] * move[i]
            following, variance = move[i], inverse + share * share * variance
            spread[i] = math.sqrt(variance)
            for kind in range(3):
                if slack[kind, i] < math.inf:
                    # From here on, these two hold the relative changes of price and slack.
                    inverse = 1.0 / price[kind, i]
                    stiffness[kind, i] = (target / slack[kind, i] - force[kind, i]) * inverse
                    force[kind, i] = force[kind, i] * inverse - 1.0
                    worst = max(worst, -force[kind, i], -stiffness[kind, i])
        step = min(1.0, 0.9 / worst)
        for i in range(k):
            centre[i] += step * move[i]
            for kind in range(3):
                if slack[kind, i] < math.inf:
                    slack[kind, i] *= 1.0 + step * stiffness[kind, i]
                    price[kind, i] *= 1.0 + step * force[kind, i]
        if target == 1.0 and worst < 0.05:
            break
        if step > 0.5:
            target = max(1.0, 0.1 * target)
    for i in range(k):
        rate[i] = price[_GAP, i]
        # A long gap, or a bound that presses, makes a tail exponential instead of normal.
        longest = 0.0
        for room in (
            slack[_GAP, max(i - 1, 0)],
            slack[_GAP, i],
            slack[_LOWER, i],
            slack[_UPPER, i],
        ):
            longest = max(longest, room if room < math.inf else 0.0)
        reach[i] = min(10.0 * chain.se[i], 9.0 * spread[i] + 24.0 * min(spread[i], longest))
    for i in range(1, k):
        centre[i] = max(centre[i], centre[i - 1])
    return Guide(centre, spread, reach, rate)


@jitable
def student_guide(chain: Chain) -> Guide:
    """Heavy tails allow several modes and no tilt, so every group may lie anywhere."""
    k = len(chain.x)
    centre, spread, reach = np.empty(k), np.empty(k), np.empty(k)
    lowest, highest, furthest = math.inf, -math.inf, 0.0
    for i in range(k):
        point = min(max(chain.x[i], chain.lower[i]), chain.upper[i])
        lowest, highest = min(lowest, point, chain.x[i]), max(highest, point, chain.x[i])
        df = chain.df[i]
        radius = math.sqrt(df * math.expm1(min(64.0 / max(df - 2.0, 0.1), 600.0)))
        furthest = max(furthest, min(radius, _FURTHEST) * chain.se[i])
        reach[i] = radius / math.sqrt(df)
        at = i
        while at > 0 and centre[at - 1] > point:
            centre[at], spread[at] = centre[at - 1], spread[at - 1]
            at -= 1
        centre[at], spread[at] = point, 0.4 * chain.se[i] * min(1.0, math.sqrt(df))
    growth = 0.0
    for i in range(k):
        growth = max(growth, min(reach[i], _FURTHEST))
    for i in range(k):
        reach[i] = furthest + (highest - lowest) * (1.0 + growth)
    return Guide(centre, spread, reach, np.zeros(k))


@jitable
def windows(chain: Chain, guide: Guide, stretch: float) -> tuple[Any, Any]:
    """The range outside of which each group is taken to have no mass."""
    k, heavy = len(chain.x), chain.df[0] > 0.0
    low, high, reach = np.empty(k), np.empty(k), 1.0 if heavy else stretch
    least, most = -math.inf, math.inf
    for i in range(k):
        j = k - 1 - i
        least = max(least, chain.lower[i], guide.centre[i] - reach * guide.reach[i])
        most = min(most, chain.upper[j], guide.centre[j] + reach * guide.reach[j])
        low[i], high[j] = least, most
    if heavy:
        _hold_back(chain, stretch, 1, high)
        _hold_back(chain, stretch, -1, low)
    return low, high


@jitable
def _hold_back(chain: Chain, stretch: float, sign: int, ends: Any) -> None:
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
            point = min(max(chain.x[ahead], chain.lower[ahead]), chain.upper[ahead])
            margin = 10.0 * stretch * (chain.se[ahead] + abs(chain.x[ahead] - point))
            furthest = max(furthest, sign * point + margin)
            pushed, ahead = pushed + min(chain.df[ahead], 3.0), ahead + sign
        ends[i] = sign * min(sign * ends[i], furthest)
        pushed, i = pushed - min(chain.df[i], 3.0), i + sign


@jitable
def first_edges(chain: Chain, guide: Guide, start: float, end: float) -> Any:
    """Panels that are narrow near each centre and grow away from it. Each bound is an edge."""
    k, centre = len(chain.x), guide.centre
    growth = 0.9 if chain.df[0] > 0.0 else 0.4
    width = np.empty(k)
    for i in range(k):
        width[i] = _WIDTH * guide.spread[i]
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
            if not t < end:
                break
            while ahead < k and centre[ahead] <= t:
                ahead += 1
            while low < k and chain.lower[low] <= t:
                low += 1
            while high < k and chain.upper[high] <= t:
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
            t = min(t, chain.lower[low] if low < k else t, chain.upper[high] if high < k else t)
        if len(edges) == 0:
            edges = np.empty(count)
    return edges
