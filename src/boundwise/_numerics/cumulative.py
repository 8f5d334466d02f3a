"""The distribution function of a law on `panels`, and its inverse."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics import chebyshev, panels
from boundwise._numerics.chebyshev import evaluate
from boundwise._numerics.elementary import clip
from boundwise._numerics.engine.arguments import map_rows, pick
from boundwise._numerics.engine.compiler import compiled, jitable
from boundwise._numerics.panels import Law
from boundwise._numerics.quadrature import Floats
from boundwise._numerics.roots import solve
from boundwise._numerics.steps import Steps

# The polynomials have an absolute error, so thinner tails than this are integrated afresh.
THIN = 1e-3
_STARTS = np.linspace(0.0, 1.0, 17)


class _Pieces(NamedTuple):
    """A line for each panel, row after row. `starts` says where each row's panels begin."""

    starts: Any
    left: Floats
    width: Floats
    before: Floats
    mass: Floats
    density: Floats
    integral: Floats


@jitable
def _panel(edges: Floats, starts: Any, row: int, value: float) -> Any:
    """The row's last panel whose edge is below `value`, or else its first."""
    return starts[row] + np.searchsorted(edges[starts[row] + 1 : starts[row + 1]], value)


@compiled
def _look_up(pieces: _Pieces, series: Floats, rows: Any, v: Floats, out: Floats) -> None:
    """The value of `series`, and the probability before its panel."""
    for i in range(len(rows)):
        k = _panel(pieces.left, pieces.starts, rows[i], v[i])
        fraction = clip((v[i] - pieces.left[k]) / pieces.width[k], 0.0, 1.0)
        out[0, i], out[1, i] = evaluate(series, k, fraction), pieces.before[k]


@jitable
def _shortfall(
    fraction: float, aim: tuple[Floats, Floats, int, float, float, float]
) -> tuple[float, float]:
    integral, density, k, width, mass, wanted = aim
    return evaluate(integral, k, fraction) / mass - wanted, evaluate(
        density, k, fraction
    ) * width / mass


@compiled
def _invert(pieces: _Pieces, series: Floats, rows: Any, probability: Floats, out: Floats) -> None:
    """The quantile, and the value of `series` there."""
    for i in range(len(rows)):
        k = _panel(pieces.before, pieces.starts, rows[i], probability[i])
        mass, width = pieces.mass[k], pieces.width[k]
        fraction = clip((probability[i] - pieces.before[k]) / max(mass, 1e-300), 0.0, 1.0)
        if 0 < fraction < 1:
            aim = pieces.integral, pieces.density, k, width, mass, fraction
            fraction = solve(_shortfall, aim, fraction, 1.0, 0.0, 1.0, 1e-9)
        out[0, i], out[1, i] = pieces.left[k] + width * fraction, evaluate(series, k, fraction)


class Cumulative:
    """For a law with flat rows. In each method, `row` says which row each argument is about."""

    def __init__(self, law: Law, order: int = 0) -> None:
        self._law = law
        self._layout, marks = panels.layout_of(law)
        found, self.log_total = panels.cover(law, self._layout, marks, order)
        found = pick(found, np.lexsort((found.left, found.row)))
        row, width = found.row, found.right - found.left
        share = np.exp(found.level - self.log_total[row])
        share /= np.bincount(row, share * found.mass)[row]
        density, mass = found.values * share[:, None], found.mass * share
        starts = np.searchsorted(row, np.arange(len(marks) + 1))
        place = row, np.arange(len(row)) - starts[row]
        masses = np.zeros((len(marks), np.diff(starts).max()))
        masses[place] = mass
        before = np.maximum(np.cumsum(masses, axis=1)[place] - mass, 0.0)
        series = chebyshev.product(density, chebyshev.TO_SERIES)
        integral = chebyshev.product(density * width[:, None], chebyshev.TO_INTEGRAL)
        self._pieces = _Pieces(starts, found.left, width, before, mass, series, integral)

    def _ask(self, function: Any, series: Floats, row: Any, values: Floats) -> Any:
        row, values = np.broadcast_arrays(row, values)
        out = np.empty((2, row.size))
        function(self._pieces, series, row.flatten(), values.flatten(), out)
        return out.reshape(2, *row.shape)

    def rough_log_density(self, row: Any, v: Floats) -> Any:
        """From the polynomials, so the density's accuracy is absolute."""
        return np.log(np.maximum(self._ask(_look_up, self._pieces.density, row, v)[0], 0.0))

    def edges(self, row: Any) -> Any:
        """Those of each row's panels, along the last axis, with the last repeated to fill it."""
        starts, left, width = self._pieces[:3]
        count, last = np.arange(np.diff(starts).max()), starts[row + 1] - 1
        return np.hstack([left[np.minimum(starts[row] + count, last)], (left + width)[last]])

    def rough_cdf(self, row: Any, v: Floats) -> Any:
        """Its accuracy is absolute."""
        return np.clip(np.add(*self._ask(_look_up, self._pieces.integral, row, v)), 0.0, 1.0)

    def _inverse(self, row: Any, probability: Floats) -> Any:
        """`rough_quantile`, and the density there."""
        return self._ask(_invert, self._pieces.density, row, probability)

    def rough_quantile(self, row: Any, probability: Floats) -> Any:
        """Its accuracy in probability is absolute, which is enough for drawing."""
        return self._inverse(row, probability)[0]

    def _log_thin_tail(self, row: Any, v: Floats, sign: Floats) -> Floats:
        law = map_rows(lambda a: a + np.zeros(len(row)), pick(self._law, row))
        ends = np.where(sign > 0, -math.inf, v), np.where(sign > 0, v, math.inf)
        tail: Floats = panels.total_between(law, *ends) - self.log_total[row]
        return tail

    def log_tail(self, row: Any, v: Floats, sign: Floats) -> Any:
        """log P(V ≤ v) where `sign` is 1, and log P(V > v) where it is −1."""
        below = self.rough_cdf(row, v)
        side = np.where(below < 0.5, 1.0, -1.0)
        smaller = np.log(np.minimum(below, 1 - below))
        outside = (v <= self._layout.lower[row]) | (v >= self._layout.upper[row])
        thin = (smaller < math.log(THIN)) & ~outside
        if thin.any():
            smaller[thin] = self._log_thin_tail(row[thin], v[thin], side[thin])
        smaller[outside] = -math.inf
        return np.where(side == sign, smaller, np.log1p(-np.exp(smaller)))

    def quantile(self, row: Any, probability: Floats, sign: Floats) -> Any:
        """The inverse of `log_tail`, given the probability itself."""
        sign = np.where(probability > 0.5, -sign, sign)
        p = np.minimum(probability, 1 - probability)
        start = np.maximum(p, 1e-10)
        v, density = self._inverse(row, np.where(sign > 0, start, 1 - start))
        lower, upper = self._layout.lower[row], self._layout.upper[row]
        thin = (p < THIN) & (p > 0)

        def error(point: Floats, _: None) -> tuple[Floats, Floats]:
            live = ~np.isnan(point)
            log_tail, log_density = np.full((2, len(point)), np.nan)
            log_tail[live] = self._log_thin_tail(row[live], point[live], sign[live])
            log_density[live] = pick(self._law, row[live]).log(point[live])
            slope = np.exp(log_density - self.log_total[row] - log_tail)
            return sign * (log_tail - np.log(p)), slope

        if thin.any():
            stride = np.where(density > 0, start / density, self._layout.step[row])
            root = solve(error, None, np.where(thin, v, np.nan), stride, lower, upper, 1e-7)
            v = np.where(thin, root, v)
        return np.where(p > 0, np.clip(v, lower, upper), np.where(sign > 0, lower, upper))

    def shortest(self, row: Any, level: Floats) -> tuple[Floats, Floats]:
        """The best of a few starts, moved to where the densities at the two ends agree."""

        def ends(start: Floats) -> tuple[Floats, Floats, Floats]:
            below = start * (1 - level)
            (lower, first), (upper, second) = (self._inverse(row, below + p) for p in (0, level))
            return lower, upper, (first - second) / (np.abs(first) + np.abs(second))

        lowers, uppers, imbalance = ends(_STARTS[:, None] + 0 * level)
        best, each = np.argmin(uppers - lowers, axis=0), np.arange(len(row))
        other = np.clip(best - np.sign(imbalance[best, each]), 0, len(_STARTS) - 1)
        other = np.where(np.isnan(other), best, other).astype(int)
        low, high = _STARTS[np.minimum(best, other)], _STARTS[np.maximum(best, other)]
        guess = np.where(low < high, 0.5 * (low + high), np.nan)
        root = solve(lambda s, _: (ends(s)[2], math.nan), None, guess, 0.01, low, high, 1e-10)
        lower, upper, _ = ends(root)
        tried = lowers[best, each], uppers[best, each]
        better = upper - lower <= (tried[1] - tried[0]) * (1 + 1e-9)
        return np.where(better, lower, tried[0]), np.where(better, upper, tried[1])


def table_of(law: Law, order: int = 0) -> Cumulative | Steps:
    return Steps(law) if panels.layout_of(law)[0].atomic else Cumulative(law, order)
