"""Moments, marginal densities, covariances and draws of a batch of ordered chains."""

import math
from typing import Any

import numpy as np

from boundwise._numerics.compiler import compiled, inlined
from boundwise._numerics.legendre import (
    LEGENDRE_TO_POWERS,
    NODES,
    ORDER,
    TO_LEGENDRE,
    WEIGHTS,
    horner,
    panel_of,
)
from boundwise._truncated.chain import Solution, solve
from boundwise._truncated.chain_guide import Chain
from boundwise._truncated.chain_messages import UP, Window, advance, empty_cells, window

FOR_INTEGRALS = 1e-6
FOR_DENSITIES = 1e-12


@inlined
def _row(batch: Chain, row: int) -> Chain:
    return Chain(batch.x[row], batch.se[row], batch.df[row], batch.lower[row], batch.upper[row])


@compiled
def summarise(batch: Chain, start: int, stop: int, which: int, out: Any) -> Any:
    """Write each row's means, variances, weighted means and log mass, side by side, to `out`.

    Returns the density of group `which`, unless that is −1. Each line is a panel: its row, its
    ends, and the density at its nodes.
    """
    k, used = batch.x.shape[1], 0
    lines = np.empty((0, 3 + ORDER))
    for row in range(start, stop):
        found = solve(_row(batch, row), FOR_INTEGRALS if which < 0 else FOR_DENSITIES)
        for i in range(k):
            out[row, i], out[row, k + i] = found.mean[i], found.variance[i]
            out[row, 2 * k + i] = found.weighted_mean[i]
        out[row, 3 * k] = found.log_mass
        if which < 0 or math.isnan(found.log_mass):
            continue
        at = window(found.layout, which)
        if used + at.stop - at.start > len(lines):
            old, lines = lines, np.empty((2 * (used + at.stop - at.start), 3 + ORDER))
            for line in range(used):
                for n in range(3 + ORDER):
                    lines[line, n] = old[line, n]
        own, below, above = found.own, found.below, found.above
        for p in range(at.start, at.stop):
            cell = p + at.shift
            level = own.level[cell] + below.level[cell] + above.level[cell]
            size = math.exp(level - found.log_total[which])
            lines[used, 0], lines[used, 1], lines[used, 2] = row, found.edges[p], found.edges[p + 1]
            for n in range(ORDER):
                product = own.values[cell, n] * below.values[cell, n] * above.values[cell, n]
                lines[used, 3 + n] = size * product
            used += 1
    return lines[:used]


@inlined
def _covariances(found: Solution, out: Any) -> None:
    """Carry each group's offset from its mean up the chain, beside the density itself."""
    k, edges, own, above = len(out), found.edges, found.own, found.above
    carried, units = empty_cells(len(own.level)), np.empty(k)
    for i in range(k):
        units[i] = -math.inf
        at = window(found.layout, i)
        for cell in range(at.start + at.shift, at.stop + at.shift):
            units[i] = max(units[i], own.level[cell] + found.below.level[cell])
    for i in range(k):
        at, unit = window(found.layout, i), 0.0
        for p in range(at.start, at.stop):
            cell = p + at.shift
            carried.level[cell] = found.below.level[cell]
            for n in range(ORDER):
                offset = (edges[p] - found.mean[i]) + (edges[p + 1] - edges[p]) * NODES[n]
                carried.values[cell, n] = offset * found.below.values[cell, n]
        out[i, i] = found.variance[i]
        for j in range(i + 1, k):
            source, at = at, window(found.layout, j)
            rate = found.rate[j - 1]
            unit += advance(edges, UP, rate, own, carried, source, carried, at, False)
            unit, total = unit - units[j - 1], 0.0
            for p in range(at.start, at.stop):
                cell, width, part = p + at.shift, edges[p + 1] - edges[p], 0.0
                for n in range(ORDER):
                    product = own.values[cell, n] * carried.values[cell, n] * above.values[cell, n]
                    part += WEIGHTS[n] * product * ((edges[p] - found.mean[j]) + width * NODES[n])
                level = own.level[cell] + carried.level[cell] + above.level[cell]
                total += width * part * math.exp(level + unit - found.log_total[j])
            out[i, j] = out[j, i] = total


@inlined
def _draw_group(found: Solution, i: int, monotone: bool, draws: Any) -> None:
    """Turn column i from uniforms to draws, given the next, by inverting the upward message."""
    at, edges, rate = window(found.layout, i), found.edges, found.rate[i]
    count = at.stop - at.start
    cells, powers, ends = empty_cells(count), np.zeros((count, ORDER)), np.empty(count)
    whole = Window(at.start, at.stop, -at.start)
    advance(edges, UP, rate, found.own, found.below, at, cells, whole, monotone)
    for c in range(count):
        for m in range(ORDER):
            coefficient = 0.0
            for n in range(ORDER):
                coefficient += cells.values[c, n] * TO_LEGENDRE[n, m]
            for n in range(ORDER):
                powers[c, n] += coefficient * LEGENDRE_TO_POWERS[m, n]
        ends[c] = cells.level[c] + math.log(max(horner(powers, c, 1.0)[0], 1e-300))
    for d in range(len(draws)):
        top = min(draws[d, i + 1] if i + 1 < draws.shape[1] else math.inf, edges[at.stop])
        p = panel_of(edges, at.start, at.stop - 1, top)
        c, half = p - at.start, 0.5 * (edges[p + 1] - edges[p])
        high = max((top - edges[p]) / half - 1.0, -1.0)
        excess = -math.log(1.0 - draws[d, i])
        goal = cells.level[c] + math.log(max(horner(powers, c, high)[0], 1e-300)) - excess
        while c > 0 and ends[c - 1] + rate * (edges[p] - top) > goal:
            p, c, high = p - 1, c - 1, 1.0
        half = 0.5 * (edges[p + 1] - edges[p])
        anchor, start = min(top, edges[p + 1]), high
        z, low = high, -1.0
        for _ in range(60):
            value, slope = horner(powers, c, z)
            miss = cells.level[c] + math.log(max(value, 1e-300)) - goal
            miss += rate * ((anchor - top) + half * (z - start))
            low, high = (low, z) if miss > 0.0 else (z, high)
            proposal = z - miss / (slope / value + rate * half)
            inside = low <= proposal <= high
            z = proposal if inside else 0.5 * (low + high)
            if (inside and abs(miss) < 1e-5) or high - low < 1e-15:
                break
        draws[d, i] = anchor + half * (z - start)


@compiled
def explore(batch: Chain, start: int, stop: int, firsts: Any, draws: Any, cov: Any) -> bool:
    """Turn each row's uniforms, from `firsts[row]` on, into draws, and fill `cov` if it has rows.

    Returns whether every row was resolved.
    """
    for row in range(start, stop):
        found = solve(_row(batch, row), FOR_INTEGRALS if len(cov) else 1e-9)
        if math.isnan(found.log_mass):
            return False
        if len(cov):
            _covariances(found, cov[row])
            continue
        for i in range(batch.x.shape[1] - 1, -1, -1):
            _draw_group(found, i, batch.df[row, 0] > 0.0, draws[firsts[row] : firsts[row + 1]])
    return True
