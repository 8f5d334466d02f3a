"""Densities, tails and quantiles of a `Table`."""

import math
from typing import Any

from boundwise._numerics.engine.compiler import compiled, inlined, jitable
from boundwise._numerics.legendre import ORDER, horner, panel_of
from boundwise._numerics.quadrature import gauss_legendre
from boundwise._numerics.table import Table

LOG_DENSITY, LOG_TAIL, QUANTILE = range(3)
_NODES, _WEIGHTS = gauss_legendre(ORDER // 2)


@jitable
def _mass_from_end(powers: Any, p: int, side: int, share: float) -> float:
    """The integral over a `share` of panel p at one end of it, over the panel's width."""
    total, sign = 0.0, 1.0 - 2.0 * side
    for n in range(len(_NODES)):
        total += _WEIGHTS[n] * horner(powers, p, sign * (2.0 * share * _NODES[n] - 1.0))[0]
    return max(total * share, 0.0)


@inlined
def _at_point(table: Table, row: int, y: float, task: int, side: int) -> float:
    tails = table.tails
    if y < tails.edge[row, 0] or y > tails.edge[row, 1]:
        at = row, 0 if y < tails.edge[row, 0] else 1
        stretch = math.log1p(max(abs(y - tails.edge[at]) * tails.shape[at], -1.0))
        v, log_value = stretch / tails.shape[at], -math.inf
        if v < math.inf:
            log_value = math.log(tails.mass[at]) - v * (tails.rate[at] + 0.5 * tails.bend[at] * v)
            if task == LOG_DENSITY:
                log_value += math.log(tails.rate[at] + tails.bend[at] * v) - stretch
        if task == LOG_DENSITY or side == at[1]:
            return log_value
        return math.log1p(-math.exp(log_value))
    p = panel_of(table.left, table.firsts[row], table.firsts[row + 1] - 1, y)
    width, inside = table.width[p], y - table.left[p]
    if task == LOG_DENSITY:
        return math.log(max(horner(table.powers, p, 2.0 * inside / width - 1.0)[0], 0.0))
    near = 0 if table.outer[p, 0] < table.outer[p, 1] else 1
    share = (inside if near == 0 else width - inside) / width
    mass = min(table.outer[p, near] + width * _mass_from_end(table.powers, p, near, share), 1.0)
    return math.log(mass) if near == side else math.log1p(-mass)


@inlined
def _quantile(table: Table, row: int, probability: float, side: int) -> float:
    if probability > 0.5:
        probability, side = 1.0 - probability, 1 - side
    tails, at, sign = table.tails, (row, side), 1.0 - 2.0 * side
    if probability <= tails.mass[at]:
        if probability == 0.0:
            return -sign * math.inf
        fall, rate = math.log(tails.mass[at]) - math.log(probability), tails.rate[at]
        v = 2.0 * fall / (rate + math.sqrt(rate * rate + 2.0 * tails.bend[at] * fall))
        return float(tails.edge[at] - sign * math.expm1(v * tails.shape[at]) / tails.shape[at])
    first, last = table.firsts[row], table.firsts[row + 1] - 1
    p, step = (first, 1) if side == 0 else (last, -1)
    while first <= p + step <= last and table.outer[p + step, side] <= probability:
        p += step
    goal = (probability - table.outer[p, side]) / table.width[p]
    low, high, share = 0.0, 1.0, min(goal / horner(table.powers, p, -sign)[0], 0.5)
    for _ in range(100):
        share = share if low <= share <= high else 0.5 * (low + high)
        miss = _mass_from_end(table.powers, p, side, share) - goal
        low, high = (low, share) if miss > 0.0 else (share, high)
        share -= miss / horner(table.powers, p, sign * (2.0 * share - 1.0))[0]
        if abs(miss) <= 1e-8 * goal:
            break
    share = share if low <= share <= high else 0.5 * (low + high)
    return float(table.left[p] + table.width[p] * (share if side == 0 else 1.0 - share))


@compiled
def look_up(
    table: Table, rows: Any, values: Any, task: int, side: int, start: int, stop: int
) -> None:
    """Replace `values` by the results of a task, for the lower tail (`side` 0) or the upper."""
    for i in range(start, stop):
        if math.isnan(rows[i]) or math.isnan(values[i]):
            values[i] = math.nan
        elif task == QUANTILE:
            values[i] = _quantile(table, int(rows[i]), values[i], side)
        else:
            values[i] = _at_point(table, int(rows[i]), values[i], task, side)
