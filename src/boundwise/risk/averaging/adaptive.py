"""Adaptive integrals and tables of functions that take and give whole arrays.

A rule may be any Python code, so it is called on many nodes at once, on a mesh that all rows share.
Nodes run along a new first axis, against which the rows broadcast.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from boundwise._checks import Values
from boundwise._numerics.engine.compiler import compiled
from boundwise.distributions.base import Shape

TOLERANCE = 1e-9
"""Asked of the last terms of each series. An integral is usually far better."""

_SIZE = 33
# The outer nodes sit just inside the ends: they see every edge, but no jump that is on an end.
NODES = 0.5 - (0.5 - 1e-9) * np.cos(np.linspace(0, np.pi, _SIZE))
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * NODES - 1, _SIZE - 1))
_WEIGHTS = (1 / (1 - np.arange(0, _SIZE, 2) ** 2)) @ _TO_SERIES[::2]
RULES = np.vstack([_WEIGHTS, _TO_SERIES[-3:]])
"""On [0, 1]: the integral, then the last terms of the series, which estimate its error."""

_MAX_PANELS = 600
_MAX_ROUNDS = 15
_VALUES_PER_CALL = 2**15

# A table is read from short polynomials, each of which matches one part of a panel's series.
_PARTS, _TERMS = 16, 12


def _to_powers() -> Any:
    local = np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)
    points = (2 * np.arange(_PARTS)[:, None] + 1 + local) / _PARTS - 1
    powers = np.linalg.solve(np.vander(local), chebyshev.chebvander(points, _SIZE - 1))
    return powers.reshape(-1, _SIZE).T


_TO_POWERS = _to_powers()


class Approx(NamedTuple):
    """A value and an estimate of its absolute error."""

    value: Values
    error: Values = 0.0


Function = Callable[[Any], Any]
"""It gives an array, or an `Approx` if it is itself inexact."""


def approx(result: Any) -> Approx:
    return result if isinstance(result, Approx) else Approx(result)


def _divide(left: Any, width: Any, round_: int) -> tuple[Any, Any]:
    """What two halvings do not cure is a kink, and finer cuts close in on that in fewer calls."""
    count = 2 if round_ < 2 else 6
    width = width / count
    return (left[:, None] + width[:, None] * np.arange(count)).ravel(), width.repeat(count)


def _by_panel(values: Any, panels: int, shape: Shape) -> Any:
    full = (panels * _SIZE, *shape)
    values = values if np.shape(values) == full else np.broadcast_to(values, full)
    return values.reshape(panels, _SIZE, math.prod(shape))


def _panel_sums(f: Function, left: Any, width: Any, shape: Shape, nested: bool) -> Any:
    """For each panel and row: the integral, its error, and the integral of f's own error."""
    rows = math.prod(shape)
    sums = np.zeros((3, left.size, rows))
    step = max(1, _VALUES_PER_CALL // (_SIZE ** (1 + nested) * max(rows, 1)))
    for start in range(0, left.size, step):
        some = slice(start, start + step)
        nodes = left[some, None] + width[some, None] * NODES
        value, error = approx(f(nodes.reshape(-1, *(1,) * len(shape))))
        ruled = RULES @ _by_panel(value, len(nodes), shape)
        sums[0, some], sums[1, some] = ruled[:, 0], np.abs(ruled[:, 1:]).sum(axis=1)
        if np.ndim(error):
            sums[2, some] = _WEIGHTS @ _by_panel(error, len(nodes), shape)
    return sums * width[:, None]


def integrate(
    f: Function,
    edges: Any,
    shape: Shape,
    floor: Values = 0.0,
    tolerance: float = TOLERANCE,
    nested: bool = False,
) -> Approx:
    """The integral of each row of `f`, by Clenshaw–Curtis panels that start from `edges`.

    `tolerance` is relative to the integral plus `floor`. If the panels run out, the error says so.
    `nested` says that `f` is an integral too, so that it should be given fewer nodes at a time.
    """
    left, width = edges[:-1], edges[1:] - edges[:-1]
    floor = np.broadcast_to(floor, shape).ravel() if np.ndim(floor) else floor
    total: Any = 0.0
    spent = 0
    for round_ in range(_MAX_ROUNDS + 1):
        sums = _panel_sums(f, left, width, shape, nested)
        spent += left.size
        whole = total + sums.sum(axis=1)
        rough = (sums[1] > tolerance * (np.abs(whole[0]) + floor) + sums[2]).any(axis=1)
        if not rough.any() or spent > _MAX_PANELS + edges.size or round_ == _MAX_ROUNDS:
            break
        total = total + sums[:, ~rough].sum(axis=1)
        left, width = _divide(left[rough], width[rough], round_)
    return Approx(whole[0].reshape(shape), (whole[1] + whole[2]).reshape(shape))


@compiled
def _evaluate(points: Any, left: Any, width: Any, powers: Any, errors: Any, out: Any) -> None:
    panel, start, stop, scale = 0, math.inf, math.inf, 0.0
    for i in range(points.size):
        point = points[i]
        if not start <= point < stop:
            panel = 0
            for other in range(1, left.size):
                panel += left[other] <= point
            start, stop, scale = left[panel], left[panel] + width[panel], _PARTS / width[panel]
        place = (point - start) * scale
        part = int(min(place, _PARTS - 1.0)) if place > 0.0 else 0
        t, even, odd = 2.0 * (place - part) - 1.0, 0.0, 0.0
        for k in range(0, _TERMS, 2):  # two short chains run faster than one long one
            odd = odd * (t * t) + powers[np.uintp(panel), np.uintp(part * _TERMS + k)]
            even = even * (t * t) + powers[np.uintp(panel), np.uintp(part * _TERMS + k + 1)]
        out[0, i], out[1, i] = even + t * odd, errors[panel]


class Table:
    """A piecewise Chebyshev series that stands in for a costly `f` between the outer `edges`.

    `tolerance` is relative to the size of `f` on each piece, plus `floor`.
    """

    def __init__(self, f: Function, edges: Any, floor: float = 0.0, tolerance: float = 1e-11):
        left, width = edges[:-1], edges[1:] - edges[:-1]
        pieces: list[Any] = []
        spent = 0
        for round_ in range(_MAX_ROUNDS + 1):
            nodes = left[:, None] + width[:, None] * NODES
            value, inherited = approx(f(nodes.ravel()))
            value = value.reshape(nodes.shape)
            if isinstance(inherited, np.ndarray):
                inherited = inherited.reshape(nodes.shape).max(axis=1)
            series = value @ _TO_SERIES.T
            error = abs(series[:, -3:]).sum(axis=1)
            rough = error > tolerance * (abs(value).max(axis=1) + floor) + inherited
            spent += left.size
            parts = [left, width, series, error + inherited]
            if spent > _MAX_PANELS or round_ == _MAX_ROUNDS or not rough.any():
                break
            pieces.append([part[~rough] for part in parts])
            left, width = _divide(left[rough], width[rough], round_)
        if pieces:
            parts = [np.concatenate(part) for part in zip(*pieces, parts, strict=True)]
            order = np.argsort(parts[0])
            parts = [part[order] for part in parts]
        self._left, self._width, series, self._errors = parts
        self._powers = series @ _TO_POWERS

    def with_error(self, points: Values) -> Approx:
        copy = np.array(points, dtype=float, order="C")
        out = np.empty((2, copy.size))
        _evaluate(copy.ravel(), self._left, self._width, self._powers, self._errors, out)
        out = out.reshape(2, *copy.shape)
        return Approx(out[0], out[1])

    def __call__(self, points: Values) -> Values:
        return self.with_error(points).value
