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
from boundwise._numerics.compiler import compiled
from boundwise.distributions.base import Shape

TOLERANCE = 1e-9
"""Asked of the last terms of each series. An integral is usually far better."""

_SIZE = 33
# The outer nodes sit just inside the ends: they see every edge, but no jump that is on an end.
_NODES = 0.5 - (0.5 - 1e-9) * np.cos(np.linspace(0, np.pi, _SIZE))
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _SIZE - 1))
_WEIGHTS = (1 / (1 - np.arange(0, _SIZE, 2) ** 2)) @ _TO_SERIES[::2]
_RULES = np.vstack([_WEIGHTS, _TO_SERIES[-3:]])

_MAX_PANELS = 600
_MAX_HALVINGS = 36
_VALUES_PER_CALL = 2**15
_BLOCK = 64


class Approx(NamedTuple):
    """A value and an estimate of its absolute error."""

    value: Values
    error: Values = 0.0


Function = Callable[[Any], Any]
"""It gives an array, or an `Approx` if it is itself inexact."""


def approx(result: Any) -> Approx:
    return result if isinstance(result, Approx) else Approx(result)


def _halve(left: Any, width: Any, rough: Any) -> tuple[Any, Any]:
    left, half = left[rough], 0.5 * width[rough]
    return np.concatenate([left, left + half]), np.concatenate([half, half])


def _panel_sums(f: Function, left: Any, width: Any, shape: Shape) -> Any:
    """For each panel and row: the integral, its error, and the integral of f's own error."""
    rows = math.prod(shape)
    sums = np.zeros((3, left.size, rows))
    step = max(1, _VALUES_PER_CALL // (_SIZE * max(rows, 1)))
    for start in range(0, left.size, step):
        some = slice(start, start + step)
        nodes = left[some, None] + width[some, None] * _NODES
        value, error = approx(f(nodes.reshape(-1, *(1,) * len(shape))))
        full, by_panel = (nodes.size, *shape), (*nodes.shape, rows)
        ruled = _RULES @ np.broadcast_to(value, full).reshape(by_panel)
        sums[0, some], sums[1, some] = ruled[:, 0], np.abs(ruled[:, 1:]).sum(axis=1)
        if np.ndim(error):
            sums[2, some] = _WEIGHTS @ np.broadcast_to(error, full).reshape(by_panel)
    return sums * width[:, None]


def integrate(
    f: Function, edges: Any, shape: Shape, floor: Values = 0.0, tolerance: float = TOLERANCE
) -> Approx:
    """The integral of each row of `f`, by Clenshaw–Curtis panels that start from `edges`.

    `tolerance` is relative to the integral plus `floor`. If the panels run out, the error says so.
    """
    left, width = edges[:-1], edges[1:] - edges[:-1]
    floor = np.broadcast_to(floor, shape).ravel() if np.ndim(floor) else floor
    total: Any = 0.0
    spent = 0
    for halvings in range(_MAX_HALVINGS + 1):
        sums = _panel_sums(f, left, width, shape)
        spent += left.size
        whole = total + sums.sum(axis=1)
        rough = (sums[1] > tolerance * (np.abs(whole[0]) + floor) + sums[2]).any(axis=1)
        if not rough.any() or spent > _MAX_PANELS + edges.size or halvings == _MAX_HALVINGS:
            break
        total = total + sums[:, ~rough].sum(axis=1)
        left, width = _halve(left, width, rough)
    return Approx(whole[0].reshape(shape), (whole[1] + whole[2]).reshape(shape))


@compiled
def _evaluate(points: Any, left: Any, width: Any, series: Any, errors: Any, out: Any) -> None:
    """Clenshaw's recurrence, on a block of points at a time so that it fills the pipeline."""
    panel = np.empty(_BLOCK, np.uintp)
    state = np.empty((3, _BLOCK))
    for start in range(0, points.size, _BLOCK):
        count = min(_BLOCK, points.size - start)
        for i in range(count):
            low, high = 0, left.size
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if left[middle] <= points[start + i] else (low, middle)
            panel[i], out[1, start + i] = low, errors[low]
            state[0, i] = 4.0 * (points[start + i] - left[low]) / width[low] - 2.0
            state[1, i] = state[2, i] = 0.0
        for k in range(_SIZE - 1, -1, -1):
            for i in range(count):
                term = series[panel[i], k] - state[2, i]
                state[2, i], state[1, i] = state[1, i], state[0, i] * state[1, i] + term
        for i in range(count):
            out[0, start + i] = state[1, i] - 0.5 * state[0, i] * state[2, i]


class Table:
    """A piecewise Chebyshev series that stands in for a costly `f` between the outer `edges`.

    `tolerance` is relative to the size of `f` on each piece, plus `floor`.
    """

    def __init__(self, f: Function, edges: Any, floor: float = 0.0, tolerance: float = 1e-11):
        left, width = edges[:-1], edges[1:] - edges[:-1]
        pieces, spent = [], 0
        for halvings in range(_MAX_HALVINGS + 1):
            nodes = left[:, None] + width[:, None] * _NODES
            value, inherited = approx(f(nodes.ravel()))
            value = value.reshape(nodes.shape)
            inherited = (inherited + np.zeros(nodes.size)).reshape(nodes.shape).max(axis=1)
            series = value @ _TO_SERIES.T
            error = np.abs(series[:, -3:]).sum(axis=1)
            rough = error > tolerance * (np.abs(value).max(axis=1) + floor) + inherited
            spent += left.size
            rough &= spent <= _MAX_PANELS and halvings < _MAX_HALVINGS
            pieces.append([part[~rough] for part in (left, width, series, error + inherited)])
            if not rough.any():
                break
            left, width = _halve(left, width, rough)
        parts = [np.concatenate(part) for part in zip(*pieces, strict=True)]
        order = np.argsort(parts[0])
        self._left, self._width, self._series, self._errors = (part[order] for part in parts)

    def with_error(self, points: Values) -> Approx:
        flat = np.array(points, dtype=float, order="C").ravel()
        out = np.empty((2, flat.size))
        _evaluate(flat, self._left, self._width, self._series, self._errors, out)
        return Approx(*out.reshape(2, *np.shape(points)))

    def __call__(self, points: Values) -> Values:
        return self.with_error(points).value
