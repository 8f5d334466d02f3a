"""Integrate weights that are written in NumPy, and may have several peaks, kinks or jumps.

`quadrature` is faster, but needs a compiled weight with one peak, and users' priors are neither.
Here every row gets its own panels, and each round evaluates the new panels of all rows in one call.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from boundwise._numerics import chebyshev
from boundwise._numerics.batches import over_rows
from boundwise._numerics.engine.arguments import pick, shape_of
from boundwise._numerics.quadrature import Floats

TOLERANCE = 2e-12
_MOST_PANELS = 20_000
_FURTHEST = 1e100
"""A moment that has not settled this many steps out is infinite."""


class Layout(NamedTuple):
    """Where a weight lives.

    Every peak must be near one of the `landmarks`, or be the only one between two of them. `step`
    is a typical width, and `noise` the error of the log weight. An `atomic` weight is a mass at
    each landmark and nothing else. A weight that adds `origin` to its variable rounds it as well.
    """

    lower: Any
    upper: Any
    landmarks: Iterable[Any]  # may be lazy, and so is read once
    step: Any
    noise: Any = 0.0
    atomic: bool = False
    origin: Any = 0.0


class Law(Protocol):
    """A named tuple that is an argument for `runner`. Points run along an extra last axis."""

    def log(self, v: Any) -> Any:
        """The log weight."""

    def layout(self) -> Layout: ...


class Panels(NamedTuple):
    """The weight at the nodes of each panel is `values` times exp(`level`)."""

    row: Any
    left: Floats
    right: Floats
    level: Floats
    values: Floats
    mass: Floats
    excess: Floats
    """The error of `mass`, beyond what rounding explains."""
    streak: Any
    """How many times running the panel was a right part (+) or a left part (−)."""


def layout_of(law: Law) -> tuple[Layout, Floats]:
    """The layout with a flat array in each field, and a row of landmarks for each row."""
    rows = math.prod(shape_of(law))
    layout = pick(law, np.s_[:, None]).layout()
    blank = np.zeros((rows, 1))
    lower, upper, step, noise, origin = ((blank + layout[i])[:, 0] for i in (0, 1, 3, 4, 6))
    marks = np.hstack([blank + mark for mark in layout.landmarks])
    return Layout(lower, upper, [], step, noise, layout.atomic, origin), marks


def points_of(left: Floats, right: Floats) -> Floats:
    """The nodes of each panel. The ends move in a little, to see the near side of a jump."""
    width = right - left
    points = left[:, None] + width[:, None] * chebyshev.NODES
    nudge = np.minimum(1e-15 * width + 4e-16 * np.maximum(-left, right), 1e-3 * width)
    points[:, 0], points[:, -1] = left + nudge, right - nudge
    return points


def levelled(logs: Floats) -> tuple[Floats, Floats]:
    """The highest log weight on each line, and the weights relative to it. A pole counts as 0."""
    logs = np.where(logs < math.inf, logs, -math.inf)
    level = logs.max(axis=1, initial=-math.inf)
    return level, np.exp(logs - np.maximum(level, -1e308)[:, None])


def _sample(law: Law, layout: Layout, row: Any, left: Floats, right: Floats, streak: Any) -> Panels:
    width = right - left
    level, values = levelled(pick(law, row[:, None]).log(points_of(left, right)))
    mass = width * np.einsum("ij,j", values, chebyshev.WEIGHTS)
    grain = 4e-16 * (np.maximum(-left, right) + np.abs(layout.origin[row]))
    rounding = layout.noise[row] + 2e-15 * np.abs(level) + 30 * grain / width
    unresolved = np.einsum("ij->i", np.abs(chebyshev.product(values, chebyshev.TO_SERIES[:, -3:])))
    excess = np.fmax(width * unresolved - rounding * mass, 0.0)
    return Panels(row, left, right, level, values, mass, excess, streak)


def _row_totals(rows: int, row: Any, level: Floats, mass: Floats) -> Floats:
    """The log of each row's sum of mass·exp(level)."""
    top = np.full(rows, -1e308)
    np.maximum.at(top, row, level)
    total: Floats = top + np.log(np.bincount(row, mass * np.exp(level - top[row]), rows))
    return total


def cover(law: Law, layout: Layout, marks: Floats, order: int = 0) -> tuple[Panels, Floats]:
    """Panels that resolve each row's weight and its moments up to `order`, and the log totals.

    A total is infinite if one of those moments is.
    """
    lower, upper, step = layout.lower, layout.upper, layout.step
    rows = len(marks)
    edges = np.sort(np.clip(marks, lower[:, None], upper[:, None]), axis=1)
    step = np.maximum(step, 1e-13 * np.abs(edges).min(axis=1))
    outer = np.maximum(edges[:, 0] - step, lower), np.minimum(edges[:, -1] + step, upper)
    edges = np.column_stack([outer[0], edges, outer[1]])
    start, stop = outer
    row, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    panels = _sample(law, layout, row, edges[row, column], edges[row, column + 1], 0 * row)
    middle = edges[:, edges.shape[1] // 2]
    while True:
        row, left, right, level, values, mass, excess, streak = panels
        totals = _row_totals(rows, row, level, mass)
        width = right - left
        share = np.exp(level - totals[row]) * np.maximum(width / step[row], 1.0) ** order
        # An outermost panel gets a wider neighbour until what lies beyond it is negligible.
        beyond = share * width
        down = (left == start[row]) & (left > lower[row]) & (beyond * values[:, 0] > 1e-16)
        up = (right == stop[row]) & (right < upper[row]) & (beyond * values[:, -1] > 1e-16)
        endless = (down | up) & (width > _FURTHEST * step[row])
        down, up = down & ~endless, up & ~endless
        # An error far below the noise of the whole row is not worth mending.
        split = share * excess > TOLERANCE + 1e-4 * np.minimum(layout.noise[row], 1.0)
        if not (split.any() or down.any() or up.any()):
            totals[row[endless]] = math.inf
            return panels, totals
        if np.bincount(row).max() > _MOST_PANELS:
            raise ValueError("The prior's density is too rough or too noisy to integrate.")
        reach = 3 * np.maximum(width, np.minimum(np.abs(left - middle[row]), step[row]))
        start[row[down]] = np.maximum(left - reach, lower[row])[down]
        stop[row[up]] = np.minimum(right + reach, upper[row])[up]
        # Trouble that stays at one end is closed in on faster than by halving.
        cut = left + width * np.where(streak < -1, 0.2, np.where(streak > 1, 0.8, 0.5))
        parts = [
            (split, left, cut, np.minimum(streak, 0) - 1),
            (split, cut, right, np.maximum(streak, 0) + 1),
            (down, start[row], left, 0 * row),
            (up, right, stop[row], 0 * row),
        ]
        chosen = [[field[which] for field in (row, *fields)] for which, *fields in parts]
        new = _sample(law, layout, *map(np.concatenate, zip(*chosen, strict=True)))
        pairs = zip(panels, new, strict=True)
        panels = Panels._make(np.concatenate([old[~split], added]) for old, added in pairs)


def atoms(law: Law, layout: Layout, marks: Floats) -> tuple[Floats, Floats]:
    """The log mass at each landmark of an atomic law, and each row's log total."""
    logs = pick(law, np.s_[:, None]).log(marks) + np.zeros(marks.shape)
    inside = (marks >= layout.lower[:, None]) & (marks <= layout.upper[:, None])
    logs = np.where(inside & (logs < math.inf), logs, -math.inf)
    top = logs.max(axis=1, initial=-1e308)
    return logs, top + np.log(np.exp(logs - top[:, None]).sum(axis=1))


def total_between(law: Law, lower: Any = -math.inf, upper: Any = math.inf) -> Floats:
    """The log of the weight's integral, for flat rows. The limits have no more rows than `law`."""
    layout, marks = layout_of(law)
    layout = layout._replace(
        lower=np.maximum(layout.lower, lower), upper=np.minimum(layout.upper, upper)
    )
    return (atoms if layout.atomic else cover)(law, layout, marks)[1]


def log_total(law: Law, unit: Any = 1.0) -> Any:
    """The log of the weight's integral, for rows of any shape."""
    return over_rows(total_between, law, unit=unit)


class Nodes(NamedTuple):
    """A rule for expectations. Each line of `points` belongs to one `row`."""

    row: Any
    points: Floats
    probabilities: Floats
    divergent: Any

    def mean(self, values: Any) -> Floats:
        terms = np.where(self.probabilities > 0, self.probabilities * values, 0.0)
        return np.bincount(self.row, terms.sum(axis=1), len(self.divergent)).astype(float)

    def by_line(self, value: Floats) -> Floats:
        lines: Floats = value[self.row, None]
        return lines


def nodes_of(law: Law, order: int = 0) -> Nodes:
    """For flat rows, and functions that are as smooth as the weight and grow like v^`order`."""
    layout, marks = layout_of(law)
    if layout.atomic:
        logs, totals = atoms(law, layout, marks)
        row, points, weights = np.arange(len(marks)), marks, np.exp(logs - totals[:, None])
    else:
        panels, totals = cover(law, layout, marks, order)
        level = _row_totals(len(marks), panels.row, panels.level, panels.mass)[panels.row]
        row, width = panels.row, (panels.right - panels.left)[:, None]
        points = panels.left[:, None] + width * chebyshev.NODES
        weights = panels.values * chebyshev.WEIGHTS * width * np.exp(panels.level - level)[:, None]
    # A huge log total has lost the digits that would make the weights sum to 1.
    weights /= np.bincount(row, weights.sum(axis=1))[row, None]
    return Nodes(row, points, weights, totals == math.inf)
