"""The distribution function of a law on `panels`, and its inverse."""

import math
from typing import Any

import numpy as np

from boundwise._numerics import chebyshev, panels
from boundwise._numerics.batches import pick
from boundwise._numerics.panels import Law
from boundwise._numerics.quadrature import Floats
from boundwise._numerics.roots import solve
from boundwise._numerics.runner import map_rows
from boundwise._numerics.steps import Steps

# The polynomials have an absolute error, so thinner tails than this are integrated afresh.
THIN = 1e-3
_STARTS = np.linspace(0.0, 1.0, 17)


class Cumulative:
    """For a law with flat rows. In each method, `row` says which row each argument is about."""

    def __init__(self, law: Law) -> None:
        self._law = law
        self._layout, marks = panels.layout_of(law)
        found, self.log_total = panels.cover(law, self._layout, marks)
        found = pick(found, np.lexsort((found.left, found.row)))
        row, self._left, self._width = found.row, found.left, found.right - found.left
        share = np.exp(found.level - self.log_total[row])
        share /= np.bincount(row, share * found.mass)[row]
        density, self._mass = found.values * share[:, None], found.mass * share
        self._density = chebyshev.product(density, chebyshev.TO_SERIES)
        self._integral = chebyshev.product(density * self._width[:, None], chebyshev.TO_INTEGRAL)
        counts = np.bincount(row, minlength=len(marks))
        self._first = np.cumsum(counts) - counts
        self._last = self._first + counts - 1
        place = row, np.arange(len(row)) - self._first[row]
        masses = np.zeros((len(marks), counts.max()))
        masses[place] = self._mass
        self._before = np.maximum(np.cumsum(masses, axis=1)[place] - self._mass, 0.0)

    def _panel(self, starts: Floats, row: Any, value: Floats) -> Any:
        """The row's last panel that starts below `value`, or else its first."""
        low, high = self._first[row], self._last[row]
        while np.any(low < high):
            middle = (low + high + 1) // 2
            below = starts[middle] < value
            low, high = np.where(below, middle, low), np.where(below, high, middle - 1)
            high = np.maximum(low, high)
        return low

    def rough_log_density(self, row: Any, v: Floats) -> Floats:
        """From the polynomials, so the density's accuracy is absolute."""
        panel = self._panel(self._left, row + np.zeros(v.shape, int), v)
        fraction = (v - self._left[panel]) / self._width[panel]
        density: Floats = np.log(
            np.maximum(chebyshev.evaluate(self._density, panel, fraction), 0.0)
        )
        return density

    def edges(self, row: Any) -> Floats:
        """Those of each row's panels, along the last axis, with the last repeated to fill it."""
        count = np.arange((self._last - self._first).max() + 1)
        starts = self._left[np.minimum(self._first[row] + count, self._last[row])]
        return np.hstack([starts, (self._left + self._width)[self._last[row]]])

    def rough_cdf(self, row: Any, v: Floats) -> Floats:
        """Its accuracy is absolute."""
        panel = self._panel(self._left, row, v)
        fraction = np.clip((v - self._left[panel]) / self._width[panel], 0.0, 1.0)
        part = chebyshev.evaluate(self._integral, panel, fraction)
        probability: Floats = np.clip(self._before[panel] + part, 0.0, 1.0)
        return probability

    def _inverse(self, row: Any, probability: Floats) -> tuple[Floats, Floats]:
        """`rough_quantile`, and the density there."""
        panel = self._panel(self._before, row, probability)
        mass, width = self._mass[panel], self._width[panel]
        wanted = np.clip((probability - self._before[panel]) / mass, 0.0, 1.0)
        wanted = np.where(mass > 0, wanted, 0.0 * probability)

        def error(fraction: Floats, _: None) -> tuple[Floats, Floats]:
            value = chebyshev.evaluate(self._integral, panel, fraction) / mass - wanted
            return value, chebyshev.evaluate(self._density, panel, fraction) * width / mass

        at_end = (wanted == 0) | (wanted == 1)
        root = solve(error, None, np.where(at_end, np.nan, wanted), 1.0, 0.0, 1.0, 1e-9)
        fraction = np.where(at_end, wanted, root)
        density = chebyshev.evaluate(self._density, panel, fraction)
        return self._left[panel] + width * fraction, density

    def rough_quantile(self, row: Any, probability: Floats) -> Floats:
        """Its accuracy in probability is absolute, which is enough for drawing."""
        return self._inverse(row, probability)[0]

    def _log_thin_tail(self, row: Any, v: Floats, sign: Floats) -> Floats:
        law = map_rows(lambda a: a + np.zeros(len(row)), pick(self._law, row))
        ends = np.where(sign > 0, -math.inf, v), np.where(sign > 0, v, math.inf)
        tail: Floats = panels.total_between(law, *ends) - self.log_total[row]
        return tail

    def log_tail(self, row: Any, v: Floats, sign: Floats) -> Floats:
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

    def quantile(self, row: Any, probability: Floats, sign: Floats) -> Floats:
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
            below, rows = start * (1 - level), np.broadcast_to(row, start.shape)
            (lower, first), (upper, second) = (self._inverse(rows, below + p) for p in (0, level))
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


def table_of(law: Law) -> Cumulative | Steps:
    return Steps(law) if panels.layout_of(law)[0].atomic else Cumulative(law)
