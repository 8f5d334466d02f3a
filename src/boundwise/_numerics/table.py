"""Hold any densities as polynomials on adaptive panels, with fitted tails beyond them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.legendre import NODES, ORDER, TO_LEGENDRE, WEIGHTS, to_powers

LogDensity = Callable[[Any, Any], Any]
"""For rows, and a line of `ORDER` points each, the log density there up to a constant."""

_LEFT_TO_TAILS = 1e-11
_TOLERANCE = 1e-11
_LARGEST_FALL = 5.0  # of the log density within a panel, so that small values stay accurate
_MAX_ROUNDS = 60
_MOST_PANELS = 1000  # added to one row; only rounding noise in its density asks for more
_STEPS = np.r_[1.0, 2.0, 3.0, 4.5, 6.0, 8.0, 12.0, 20.0 * 2.5 ** np.arange(80)]


class Tails(NamedTuple):
    """For each row and side, log P(further than d past `edge`) = log(mass) − rate·v − bend·v²/2.

    v = log1p(d·shape)/shape. So the tail is a power of the distance if `shape` is positive, and a
    power of what is left to the bound if it is negative.
    """

    edge: Any
    mass: Any
    rate: Any
    bend: Any
    shape: Any


class Table(NamedTuple):
    """Row i has the panels from `firsts[i]` on. `outer` is the mass before and after each."""

    firsts: Any
    left: Any
    width: Any
    powers: Any
    outer: Any
    tails: Tails
    mean: Any
    variance: Any


def tabulate(
    log_density: LogDensity,
    scale: Any,
    reach: Any,
    marks: Any,
    ends: Any,
    heavy: Any,
    rounding: Any,
) -> Table:
    """Densities that lie near zero, have features of about `scale`, and end by ±`reach`.

    Each line of `marks` is a row and a point at which it has a much finer feature.
    `ends` is the support, of shape (rows, 2), and `heavy` says which rows have power-law tails.
    """
    steps = np.minimum(np.outer(scale, _STEPS), reach[:, None])
    edges = np.clip(np.c_[-steps[:, ::-1], 0 * scale, steps], ends[:, :1], ends[:, 1:])
    fresh = np.diff(edges, prepend=-math.inf) > 0
    row = np.r_[np.nonzero(fresh)[0], marks[:, 0].astype(np.int64)]
    points = np.clip(np.r_[edges[fresh], marks[:, 1]], edges[row, 0], edges[row, -1])
    ranks = np.lexsort((points, row))
    row, points = row[ranks], points[ranks]
    starts = np.flatnonzero((np.diff(row) == 0) & (np.diff(points) > 0))
    row, left, right = row[starts], points[starts], points[starts + 1]
    logs = log_density(row, left[:, None] + np.outer(right - left, NODES))
    most = np.bincount(row) + _MOST_PANELS
    for remaining in range(_MAX_ROUNDS, -1, -1):
        firsts, width = np.searchsorted(row, np.arange(len(scale))), right - left
        highest, lowest = logs.max(axis=1), logs.min(axis=1)
        values = np.exp(logs - np.maximum.reduceat(highest, firsts)[row, None])
        values /= np.add.reduceat(width * (values @ WEIGHTS), firsts)[row, None]
        size = width * values.max(axis=1)
        error = width * np.abs(values @ TO_LEGENDRE[:, -2:]).sum(axis=1)
        steep = (lowest < highest - _LARGEST_FALL) & (size > 0.1 * _LEFT_TO_TAILS)
        split = steep | (error > _TOLERANCE + rounding[row] * size)
        split &= width > 1e-13 * np.maximum(np.abs(left), np.abs(right))
        split &= (np.bincount(row) < most)[row]
        if not remaining or not split.any():
            break
        source = np.repeat(np.arange(len(row)), 1 + split)
        fresh, second = split[source], np.diff(source, prepend=-1) == 0
        middle = (left + 0.5 * width)[source]
        left = np.where(second, middle, left[source])
        right = np.where(fresh & ~second, middle, right[source])
        row, logs = row[source], logs[source]
        points = left[fresh, None] + np.outer((right - left)[fresh], NODES)
        logs[fresh] = log_density(row[fresh], points)
    keep = _outer(row, width * (values @ WEIGHTS), len(scale)).min(axis=1) + size > _LEFT_TO_TAILS
    keep = _outer(row, keep * 1.0, len(scale)).min(axis=1) + keep > 0
    return _finish(row[keep], left[keep], right[keep], values[keep], ends, heavy)


def joined(tables: list[Table]) -> Table:
    """The rows of several tables, one after another."""
    firsts, *arrays, tails, mean, variance = zip(*tables, strict=True)
    left, width, powers, outer = map(np.concatenate, arrays)
    return Table(
        np.r_[0, np.concatenate([np.diff(part) for part in firsts]).cumsum()],
        left,
        width,
        powers,
        outer,
        Tails._make(map(np.concatenate, zip(*tails, strict=True))),
        np.concatenate(mean),
        np.concatenate(variance),
    )


def _outer(row: Any, mass: Any, rows: int) -> Any:
    """The mass of a row's earlier panels and of its later ones, each summed from its own end."""
    column = np.arange(len(row)) - np.searchsorted(row, row)
    padded = np.zeros((rows, column.max(initial=0) + 3))
    padded[row, column + 1] = mass
    before, after = padded.cumsum(axis=1), padded[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.c_[before[row, column], after[row, column + 2]]


def _finish(row: Any, left: Any, right: Any, values: Any, ends: Any, heavy: Any) -> Table:
    firsts, width = np.searchsorted(row, np.arange(len(ends) + 1)), right - left
    outermost = np.c_[firsts[:-1], firsts[1:] - 1]
    edge = np.c_[left[outermost[:, 0]], right[outermost[:, 1]]]
    outwards = np.stack([values[outermost[:, 0], ::-1], values[outermost[:, 1]]], axis=1)
    tails = _fit_tails(edge, width[outermost], outwards, ends, heavy)
    total = np.add.reduceat(width * (values @ WEIGHTS), firsts[:-1]) + tails.mass.sum(axis=1)
    values, tails = values / total[row, None], tails._replace(mass=tails.mass / total[:, None])
    masses, points = np.outer(width, WEIGHTS) * values, left[:, None] + np.outer(width, NODES)
    excess = 1 / np.maximum(tails.rate - tails.shape, 1e-3 * tails.rate)
    square = 2 * excess / np.maximum(tails.rate - 2 * tails.shape, 1e-3 * tails.rate)

    def add(inside: Any, beyond: Any) -> Any:
        inner = np.add.reduceat((masses * inside).sum(axis=1), firsts[:-1])
        return inner + (tails.mass * beyond).sum(axis=1)

    mean = add(points, edge + excess * [-1, 1])
    far = np.abs(edge - mean[:, None])
    variance = add((points - mean[row, None]) ** 2, far * (far + 2 * excess) + square)
    outer = _outer(row, masses.sum(axis=1), len(ends)) + tails.mass[row]
    return Table(firsts, left, width, to_powers(values), outer, tails, mean, variance)


@np.errstate(all="ignore")
def _fit_tails(edge: Any, width: Any, values: Any, ends: Any, heavy: Any) -> Tails:
    """Continue the log density of the outermost panels, whose `values` run outwards."""
    room, span = np.abs(ends - edge), np.abs(edge[:, 1:] - edge[:, :1])
    shape = np.where(heavy[:, None], 1 / np.maximum(np.abs(edge), 1e-3 * span), 1e-30 / span)
    shape = np.where(
        (room > 0) & (room < np.where(heavy[:, None], 1e3, 1) * span), -1 / room, shape
    )
    nodes = [0, ORDER // 2, ORDER - 1]
    stretch = np.log1p((shape * width)[..., None] * (NODES[nodes] - 1))
    v = np.moveaxis(stretch / shape[..., None], -1, 0)
    logs = np.moveaxis(np.log(np.maximum(values[..., nodes], 1e-300)) + stretch, -1, 0)
    inner, outer = -np.diff(logs, axis=0) / np.diff(v, axis=0)
    bend = np.maximum(2 * (outer - inner) / (v[2] - v[0]), 0.0)
    slope = np.fmax(outer - 0.5 * bend * (v[1] + v[2]), 0.1 * np.abs(shape) + 0.01 / span)
    rate = 0.5 * (slope + np.sqrt(slope * slope + 4 * bend))
    # The bend sharpens every tail's mass, but only a normal tail goes on bending.
    bend = np.where((shape > 0) & ~heavy[:, None], bend, 0.0)
    density = np.maximum((values @ TO_LEGENDRE).sum(axis=-1), 0.0)
    return Tails(edge, np.where(room > 0, density / rate, 0.0), rate, bend, shape)


def heavy_reach(tail_index: Any) -> Any:
    """How many spreads from its centre a law must be followed."""
    return 50 * np.exp(np.minimum(math.log(1e11) / tail_index, 60.0))
