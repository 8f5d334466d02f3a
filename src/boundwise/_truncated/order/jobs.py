"""Moments, marginal densities, covariances and draws of a batch of ordered groups."""

import math
from typing import Any

import numpy as np

from boundwise._numerics.elementary import log
from boundwise._numerics.engine.compiler import compiled, inlined
from boundwise._numerics.engine.lane_access import load, store
from boundwise._numerics.engine.lanes import Lanes, any_of, maximum, where
from boundwise._numerics.engine.simd import WIDTH
from boundwise._numerics.legendre import (
    LEGENDRE_TO_POWERS,
    NODES,
    ORDER,
    TO_LEGENDRE,
    horner,
    panel_of,
)
from boundwise._truncated.order.guide import Order, is_chain
from boundwise._truncated.order.messages import DOWN, UP, advance, fill_factor
from boundwise._truncated.order.solver import (
    INNER,
    OUTER,
    Solution,
    ascend,
    descend,
    masses,
    solve,
    spare,
    window,
)

_LEVEL, _HIGH, _SLOPE, _DRAWN = range(ORDER, ORDER + 4)  # lines beside a block's polynomials
FOR_INTEGRALS = 1e-6
FOR_DENSITIES = 1e-12


@inlined
def _row(batch: Order, row: int) -> Order:
    return Order(
        batch.x[row], batch.se[row], batch.df[row], batch.lower[row], batch.upper[row], batch.parent
    )


@compiled
def summarise(batch: Order, start: int, stop: int, wanted: Any, tolerance: float, out: Any) -> Any:
    """Write each row's means, variances, weighted means and log mass, side by side, to `out`.

    Returns the densities that are `wanted`: lines of a row and a group, in order of row. Each line
    of the result is a panel: its line of `wanted`, its ends, and the mass at its nodes.
    """
    k, used, job = batch.x.shape[1], 0, 0
    lines = np.empty((0, 3 + ORDER))
    for row in range(start, stop):
        found = solve(_row(batch, row), tolerance)
        for i in range(k):
            out[row, i], out[row, k + i] = found.mean[i], found.variance[i]
            out[row, 2 * k + i] = found.weighted_mean[i]
        out[row, 3 * k] = found.log_mass
        while job < len(wanted) and wanted[job, 0] == row and not math.isnan(found.log_mass):
            at = window(found, wanted[job, 1], INNER)
            if used + at.stop - at.start > len(lines):
                old, lines = lines, np.empty((2 * (used + at.stop - at.start), 3 + ORDER))
                for line in range(used):
                    for n in range(3 + ORDER):
                        lines[line, n] = old[line, n]
            for p in range(at.start, at.stop):
                panel = lines[used]
                panel[0], panel[1], panel[2] = job, found.edges[p], found.edges[p + 1]
                masses(found, wanted[job, 1], p, panel[3:])
                used += 1
            job += 1
    return lines[:used]


@inlined
def _log_units(order: Order, found: Solution) -> Any:
    """Of each group's INNER·OUTER."""
    units = np.zeros(len(order.x))
    for i in range(len(units)):
        if order.parent[i] != i:
            units[order.parent[i]] += units[i] + found.units[UP, i]
    for i in range(len(units) - 1, -1, -1):
        if order.parent[i] != i:
            units[i] = units[order.parent[i]] + found.units[DOWN, i] - found.units[UP, i]
    return units


@inlined
def _covariances(order: Order, found: Solution, out: Any) -> None:
    """Pass the messages again for each group, with the density times its offset from its mean."""
    k, edges, units, chained = len(out), found.edges, _log_units(order, found), is_chain(order)
    later, mass = np.empty(k, np.int64), np.empty(ORDER)
    for i in range(k):
        # In a chain, only the messages from group i down change for the groups before it.
        for j in range(0 if chained else k):
            fill_factor(order, found.guide, j, edges, window(found, j, INNER), found.cells)
        at = window(found, i, OUTER if chained else INNER)
        for p in range(at.start, at.stop):
            for n in range(ORDER):
                offset = (edges[p] - found.mean[i]) + (edges[p + 1] - edges[p]) * NODES[n]
                found.cells.values[p + at.shift, n] *= offset
        if not chained:
            ascend(order, found, False)
        later[i], out[i, i] = at.shift, found.variance[i]
        for j in range((i if chained else k) - 1, -1, -1):
            descend(order, found, j, later, False)
        changed = _log_units(order, found)
        for j in range(i):
            at, total, log_total = window(found, j, INNER), 0.0, found.log_total[j]
            found.log_total[j] += units[j] - changed[j]
            for p in range(at.start, at.stop):
                masses(found, j, p, mass)
                for n in range(ORDER):
                    step = (edges[p + 1] - edges[p]) * NODES[n]
                    total += mass[n] * ((edges[p] - found.mean[j]) + step)
            out[i, j], out[j, i], found.log_total[j] = total, total, log_total


@inlined
def _log_message(block: Any, z: Lanes) -> tuple[Lanes, Lanes]:
    """Of each lane's polynomial, and its slope."""
    value, slope = 0.0 * z, 0.0 * z
    for n in range(ORDER - 1, -1, -1):
        value, slope = value * z + load(block, n, 0), slope * z + value
    return load(block, _LEVEL, 0) + log(maximum(value, 1e-300)), slope / value


@inlined
def _invert(block: Any, goal: Lanes) -> Lanes:
    """How far below its highest place in its panel each lane's untilted log message is `goal`."""
    start, tilt = load(block, _HIGH, 0), load(block, _SLOPE, 0)
    z, low, high, active = start, 0.0 * start - 1.0, start, start == start
    for _ in range(60):
        value, slope = _log_message(block, z)
        miss = value - goal + tilt * (z - start)
        low, high = where(miss > 0.0, low, z), where(miss > 0.0, z, high)
        proposal = z - miss / (slope + tilt)
        inside = (low <= proposal) & (proposal <= high)
        z = where(active, where(inside, proposal, 0.5 * (low + high)), z)
        active = active & ~(inside & (abs(miss) < 1e-5)) & (high - low >= 1e-15)
        if not any_of(active):
            break
    return z - start


@inlined
def _draw_group(order: Order, found: Solution, i: int, draws: Any, first: int, stop: int) -> None:
    """Turn line i from uniforms to draws, given its parent's, by inverting its upward message."""
    at, edges, rate = window(found, i, INNER), found.edges, found.guide.rate[i]
    (powers, levels), parent = found.cells, order.parent[i]
    advance(edges, UP, rate, found.cells, at, spare(at), order.df[0] > 0.0)
    ends, series = np.empty(at.stop), np.empty(ORDER)
    for p in range(at.start, at.stop):
        for m in range(ORDER):
            series[m] = 0.0
            for n in range(ORDER):
                series[m] += powers[p, n] * TO_LEGENDRE[n, m]
        for n in range(ORDER):
            powers[p, n] = 0.0
            for m in range(ORDER):
                powers[p, n] += series[m] * LEGENDRE_TO_POWERS[m, n]
        ends[p] = levels[p] + math.log(max(horner(powers, p, 1.0)[0], 1e-300))
    block, tops, panels = np.zeros((_DRAWN + 1, WIDTH)), np.empty(WIDTH), np.empty(WIDTH, np.int64)
    for start in range(first, stop, WIDTH):
        for lane in range(WIDTH):
            d = min(start + lane, stop - 1)
            tops[lane] = top = min(math.inf if parent == i else draws[parent, d], edges[at.stop])
            panels[lane] = p = panel_of(edges, at.start, at.stop - 1, top)
            for n in range(ORDER):
                block[n, lane] = powers[p, n]
            block[_LEVEL, lane], block[_DRAWN, lane] = levels[p], 1.0 - draws[i, d]
            block[_HIGH, lane] = max(2.0 * (top - edges[p]) / (edges[p + 1] - edges[p]) - 1.0, -1.0)
        goal = _log_message(block, load(block, _HIGH, 0))[0] + log(load(block, _DRAWN, 0))
        store(block, _DRAWN, 0, goal)
        for lane in range(WIDTH):
            p, top = panels[lane], tops[lane]
            while p > at.start and ends[p - 1] + rate * (edges[p] - top) > block[_DRAWN, lane]:
                p -= 1
            if p < panels[lane]:
                for n in range(ORDER):
                    block[n, lane] = powers[p, n]
                block[_LEVEL, lane] = levels[p] + rate * (edges[p + 1] - top)
                block[_HIGH, lane], panels[lane], tops[lane] = 1.0, p, edges[p + 1]
            block[_SLOPE, lane] = 0.5 * rate * (edges[p + 1] - edges[p])
        store(block, _DRAWN, 0, _invert(block, goal))
        for lane in range(min(WIDTH, stop - start)):
            half = 0.5 * (edges[panels[lane] + 1] - edges[panels[lane]])
            draws[i, start + lane] = tops[lane] + half * block[_DRAWN, lane]


@compiled
def explore(batch: Order, start: int, stop: int, firsts: Any, draws: Any, cov: Any) -> bool:
    """Turn each row's columns of uniforms, from `firsts[row]` on, into draws, or else fill `cov`.

    Returns whether every row was resolved.
    """
    for row in range(start, stop):
        order = _row(batch, row)
        found = solve(order, FOR_INTEGRALS if len(cov) else 1e-9)
        if math.isnan(found.log_mass):
            return False
        if len(cov):
            _covariances(order, found, cov[row])
            continue
        for i in range(len(order.x) - 1, -1, -1):
            _draw_group(order, found, i, draws, firsts[row], firsts[row + 1])
    return True
