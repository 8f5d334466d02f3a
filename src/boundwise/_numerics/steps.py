"""The distribution function of an atomic law, and its inverse."""

import math
from typing import Any

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.panels import Law
from boundwise._numerics.quadrature import Floats


class Steps:
    """The methods are those of `cumulative.Cumulative`."""

    def __init__(self, law: Law) -> None:
        layout, marks = panels.layout_of(law)
        self._points = np.sort(marks, axis=1)
        logs, totals = panels.atoms(law, layout, self._points)
        self._logs = logs - totals[:, None]
        self._cumulative = np.cumsum(np.exp(self._logs), axis=1)

    def _log_mass(self, row: Any, chosen: Any) -> Floats:
        total: Floats = np.logaddexp.reduce(np.where(chosen, self._logs[row], -math.inf), axis=1)
        return np.minimum(total, 0.0)

    def log_mass_near(self, row: Any, v: Floats, slack: Floats) -> Floats:
        return self._log_mass(row, np.abs(self._points[row] - v[:, None]) <= slack[:, None])

    def log_tail(self, row: Any, v: Floats, sign: Floats) -> Floats:
        return self._log_mass(row, (self._points[row] <= v[:, None]) == (sign[:, None] > 0))

    def rough_quantile(self, row: Any, probability: Floats) -> Floats:
        return self.quantile(row, probability, np.ones(len(row)))

    def quantile(self, row: Any, probability: Floats, sign: Floats) -> Floats:
        possible, p = self._logs[row] > -math.inf, probability[:, None]
        at_least = np.cumsum(np.exp(self._logs[:, ::-1]), axis=1)[row, ::-1]
        above = np.column_stack([at_least[:, 1:], np.zeros(len(row))])
        reached = np.where(sign[:, None] > 0, self._cumulative[row] >= p, (above <= p) & (p > 0))
        largest = np.where(possible, self._points[row], -math.inf).max(axis=1, keepdims=True)
        reached &= possible & ((p < 1) | (sign[:, None] < 0))
        point: Floats = np.where(reached, self._points[row], largest).min(axis=1)
        return point

    def shortest(self, row: Any, level: Floats) -> tuple[Floats, Floats]:
        """Of the shortest intervals that hold at least `level`, the one that holds most."""
        cumulative, points = self._cumulative[row], self._points[row]
        before, count = cumulative - np.exp(self._logs[row]), points.shape[1]
        # Offsetting each row by 2 lets one search serve them all.
        each = np.arange(len(row))[:, None]
        wanted = before + (level[:, None] - 1e-12) + 2 * each
        last = np.searchsorted((cumulative + 2 * each).ravel(), wanted) - count * each
        end = np.clip(last, np.arange(count), count - 1)
        width = np.where(last < count, points[each, end] - points, math.inf)
        held = np.where(width == width.min(axis=1)[:, None], cumulative[each, end] - before, 0.0)
        best = each[:, 0], held.argmax(axis=1)
        return points[best], points[each, end][best]
