"""Where the posterior under an order lies, roughly."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.engine.compiler import inlined, jitable

_GAP, _LOWER, _UPPER = 0, 1, 2
_MAX_NEWTON_STEPS = 400
_FURTHEST = 1e30  # standard errors to which a Student tail is followed


class Order(NamedTuple):
    """One value for each group, which is at most its `parent`, a later one. A root is its own.

    The bounds obey the order too, and `df` is 0 for normal groups.
    """

    x: Any
    se: Any
    df: Any
    lower: Any
    upper: Any
    parent: Any


class Guide(NamedTuple):
    """Each group's centre, spread and reach, the rate of its gap, and the net pull of all rates."""

    centre: Any
    spread: Any
    reach: Any
    rate: Any
    tilt: Any


@inlined
def is_chain(order: Order) -> bool:
    found = True
    for i in range(len(order.parent) - 1):
        found &= order.parent[i] == i + 1
    return found


@inlined
def _room(order: Order, centre: Any, kind: int, i: int) -> float:
    """The slack of one inequality."""
    if kind == _GAP:
        return math.inf if order.parent[i] == i else float(centre[order.parent[i]] - centre[i])
    return float(centre[i] - order.lower[i] if kind == _LOWER else order.upper[i] - centre[i])


@inlined
def _barrier(squared_gap: float, siblings: float) -> float:
    """What a gap times its rate should be: 1 if it is pressed, and less as for a cut normal law.

    Taking it as 1 is harmless for an only child, but many would push their parent much too far.
    """
    pressed = math.exp(-squared_gap * (0.46 + 0.27 / (0.5 + squared_gap)))
    return pressed + (1.0 - pressed) / siblings


@jitable
def normal_guide(order: Order) -> Guide:
    """The saddle point: the mode of the density times every slack, by a primal–dual method.

    There each gap is about exponential, with the multiplier of its inequality as its rate.
    """
    k, parent = len(order.x), order.parent
    centre, spread, reach, tilt = np.empty(k), np.empty(k), np.zeros(k), np.zeros(k)
    slack, price, aim = np.zeros((3, k)), np.empty((3, k)), np.ones((3, k))
    stiffness, force = np.empty((3, k)), np.empty((3, k))
    held, pull, move, children = np.zeros(k), np.zeros(k), np.zeros(k), np.zeros(k)
    violation, finest, coarsest = 0.0, math.inf, 0.0
    for i in range(k - 1, -1, -1):
        centre[i] = min(max(order.x[i], order.lower[i]), order.upper[i])
        violation = max(violation, abs(centre[i] - order.x[i]), centre[i] - centre[parent[i]])
        finest, coarsest = min(finest, order.se[i]), max(coarsest, order.se[i])
        if parent[i] != i:  # a bound that another implies has no slack of its own
            children[parent[i]] += 1.0
            if order.lower[parent[i]] == order.lower[i]:
                slack[_LOWER, parent[i]] = math.inf
            if order.upper[parent[i]] == order.upper[i]:
                slack[_UPPER, i] = math.inf
    target = (1.0 + violation / finest) * (1.0 + violation / finest)
    for i in range(k):
        for kind in range(3):
            slack[kind, i] += abs(_room(order, centre, kind, i)) + coarsest + violation
            price[kind, i] = target / slack[kind, i]
    step = 0.0
    for _ in range(_MAX_NEWTON_STEPS):
        worst = 0.0
        # Eliminate towards the roots as for springs in series, in which nothing cancels.
        for i in range(k):
            precision = 1.0 / (order.se[i] * order.se[i])
            held[i] += precision
            if step > 0.5 and parent[i] != i and children[parent[i]] > 1.0:
                wanted = _barrier(slack[_GAP, i] ** 2 * held[i] / target, children[parent[i]])
                change = math.sqrt(math.sqrt(wanted / aim[_GAP, i]))  # damped, or it would swing
                aim[_GAP, i], worst = (
                    change * aim[_GAP, i],
                    max(worst, min(5 * abs(change - 1), 0.5)),
                )
            for kind in range(3):
                stiffness[kind, i], force[kind, i] = 0.0, 0.0
                if slack[kind, i] < math.inf:
                    inverse = 1.0 / slack[kind, i]
                    stiffness[kind, i] = price[kind, i] * inverse
                    excess = _room(order, centre, kind, i) - slack[kind, i]
                    force[kind, i] = aim[kind, i] * target * inverse - stiffness[kind, i] * excess
            held[i] += stiffness[_LOWER, i] + stiffness[_UPPER, i]
            pull[i] += (order.x[i] - centre[i]) * precision + force[_LOWER, i] - force[_UPPER, i]
            if parent[i] != i:
                inverse, spring = 1.0 / (held[i] + stiffness[_GAP, i]), stiffness[_GAP, i]
                held[parent[i]] += held[i] * inverse * spring
                pull[parent[i]] += (held[i] * force[_GAP, i] + spring * pull[i]) * inverse
        for i in range(k - 1, -1, -1):
            inverse = 1.0 / (held[i] + stiffness[_GAP, i])
            share, following = stiffness[_GAP, i] * inverse, move[parent[i]]
            move[i] = (pull[i] - force[_GAP, i]) * inverse + share * following
            force[_GAP, i] *= held[i] * inverse
            force[_GAP, i] += share * (pull[i] - held[i] * following)
            force[_LOWER, i] -= stiffness[_LOWER, i] * move[i]
            force[_UPPER, i] += stiffness[_UPPER, i] * move[i]
            inherited = 0.0 if parent[i] == i else share * spread[parent[i]]
            spread[i], held[i], pull[i] = math.sqrt(inverse + inherited * inherited), 0.0, 0.0
            for kind in range(3):
                if slack[kind, i] < math.inf:
                    # From here on, these two hold the relative changes of slack and price.
                    inverse, wanted = 1.0 / price[kind, i], aim[kind, i] * target / slack[kind, i]
                    stiffness[kind, i] = (wanted - force[kind, i]) * inverse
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
        # A long gap, or a bound that presses, makes a tail exponential instead of normal.
        longest = reach[i]
        for kind in range(3):
            longest = max(longest, slack[kind, i] if slack[kind, i] < math.inf else 0.0)
        reach[i] = min(10.0 * order.se[i], 9.0 * spread[i] + 24.0 * min(spread[i], longest))
        if parent[i] != i:
            reach[parent[i]] = max(reach[parent[i]], slack[_GAP, i])
            centre[parent[i]] = max(centre[parent[i]], centre[i])
            tilt[parent[i]] += price[_GAP, i]
            tilt[i] -= price[_GAP, i]
    return Guide(centre, spread, reach, price[_GAP], tilt)


@jitable
def student_guide(order: Order) -> Guide:
    """Heavy tails allow several modes and no tilt, so every group may lie anywhere."""
    k = len(order.x)
    centre, spread, reach = np.empty(k), np.empty(k), np.empty(k)
    lowest, highest, furthest, growth = math.inf, -math.inf, 0.0, 0.0
    for i in range(k):
        centre[i], df = min(max(order.x[i], order.lower[i]), order.upper[i]), order.df[i]
        spread[i] = 0.4 * order.se[i] * min(1.0, math.sqrt(df))
        miss = abs(centre[i] - order.x[i]) / order.se[i]  # a bound that presses
        spread[i] = min(spread[i], order.se[i] * (df + miss * miss) / ((df + 1.0) * miss))
        lowest, highest = min(lowest, centre[i], order.x[i]), max(highest, centre[i], order.x[i])
        radius = math.sqrt(math.expm1(min(64.0 / max(df - 2.0, 0.1), 600.0)))
        furthest = max(furthest, min(radius * math.sqrt(df), _FURTHEST) * order.se[i])
        growth = max(growth, min(radius, _FURTHEST))
    for i in range(k):
        reach[i] = furthest + (highest - lowest) * (1.0 + growth)
    return Guide(centre, spread, reach, np.zeros(k), np.zeros(k))
