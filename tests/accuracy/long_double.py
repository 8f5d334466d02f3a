"""Brute-force integrals in long doubles: three more digits than the product, and quick."""

import functools

import mpmath as mp
import numpy as np

Long = np.longdouble
_OFFSETS = np.geomspace(1e-14, 1e4, 31).astype(Long)


def _clenshaw_curtis(order):
    angles = np.arccos(Long(-1)) * np.arange(order + 1) / order
    k = np.arange(1, order // 2 + 1).astype(Long)
    terms = np.where(k == order // 2, 1, 2) / (4 * k * k - 1) * np.cos(2 * np.outer(angles, k))
    weights = (1 - terms.sum(axis=1)) / order
    weights[[0, -1]] /= 2
    return (1 - np.cos(angles)) / 2, weights


_POINTS, _FINE = _clenshaw_curtis(32)
_COARSE = _clenshaw_curtis(16)[1]
_legendre = functools.cache(np.polynomial.legendre.leggauss)


def from_mp(value):
    return Long(mp.nstr(value, 25))


def log_sum(logs, weights=1):
    """log Σ weights·exp(logs) along the last axis."""
    logs = np.where(weights > 0, logs, -np.inf)
    top = logs.max(axis=-1, keepdims=True, initial=-1e300)
    # Doubles are enough once the level is gone, and far quicker.
    terms = np.exp(np.maximum(logs - top, -1e4).astype(float))
    return top[..., 0] + np.log((weights * terms).sum(axis=-1))


def legendre_rule(edges, order=12):
    """Nodes and weights for each row of sorted edges."""
    nodes, weights = _legendre(order)
    half, flat = np.diff(edges)[..., None] / 2, (*edges.shape[:-1], -1)
    points = edges[..., :-1, None] + half * (1 + nodes)
    return points.reshape(flat), (half * weights).reshape(flat)


def on_panels(log_f, edges):
    """For each row of sorted edges, the log of the integral by a fixed rule."""
    nodes, weights = legendre_rule(edges)
    return log_sum(log_f(nodes), weights)


def adaptive_rule(log_f, edges, tolerance):
    """Points and their log masses under exp(log_f), by halving panels. A pole counts as 0."""
    left, right, parts, log_total = edges[:-1], edges[1:], [], -np.inf
    for depth in range(90):
        width = (right - left)[:, None]
        nodes = left[:, None] + width * _POINTS
        logs = log_f(nodes.ravel()).reshape(nodes.shape)
        logs = np.where(logs < np.inf, logs, -np.inf) + np.log(width * _FINE)
        log_total = max(log_total, log_sum(logs.ravel()) - 3, -1e300)
        masses = np.exp(logs - log_total)
        gap = abs(masses.sum(axis=1) - masses[:, ::2] @ (_COARSE / _FINE[::2]))
        rough = gap > tolerance + 1e-17 * abs(log_total)
        rough &= depth < 89 and len(left) < 100 + 2 * len(edges)  # more than that is rounding
        parts.append((nodes[~rough], logs[~rough]))
        middle = (left + right)[rough] / 2
        left, right = np.r_[left[rough], middle], np.r_[middle, right[rough]]
        if not rough.any():
            break
    return tuple(np.concatenate(part).ravel() for part in zip(*parts, strict=True))


def bisect(rises, low, high, steps=75):
    """Where an increasing function passes zero, or the nearer end."""
    for _ in range(steps):
        middle = (low + high) / Long(2)
        past = rises(middle) > 0
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return (low + high) / 2


class Integral:
    """Of exp(log_f) between the ends, by panels that spread from its peak and are then halved."""

    def __init__(self, log_f, lower=-np.inf, upper=np.inf, reach=300):
        lower, upper = max(Long(lower), min(upper, 0) - reach), min(Long(upper), reach)
        edges = np.unique(np.clip(self._around_peak(log_f, lower, upper), lower, upper))
        self.nodes, logs = adaptive_rule(log_f, edges, 1e-12)
        self.log, self.shares = log_sum(logs), np.exp(logs - logs.max())

    @staticmethod
    def _around_peak(log_f, lower, upper):
        grid = np.linspace(lower, upper, 17)
        for _ in range(20):
            logs = log_f(grid)
            best = np.argmax(logs)
            peak, beside = grid[best], [max(best - 1, 0), min(best + 1, 16)]
            if logs[beside].min() > logs[best] - 0.5:
                break
            grid = np.linspace(*grid[beside], 17)
        edges = [peak]
        for sign in -1, 1:
            side = np.clip(peak + sign * _OFFSETS[(grid[1] - grid[0]) < _OFFSETS], lower, upper)
            gone = log_f(side) < logs[best] - 90
            edges.extend(side[: np.argmax(gone) + 1] if gone.any() else side)
        return edges

    def mean(self, values):
        return self.shares @ values / self.shares.sum()


class Law:
    """The law of outcome(v), where v has the log weight `log_f` between the ends.

    `variable(y)` gives v and log(dv/dy).
    """

    def __init__(self, log_f, outcome, variable, lower=-np.inf, upper=np.inf, reach=300):
        self.log_f, self.outcome, self.variable = log_f, outcome, variable
        self.ends, self.reach = (lower, upper), reach
        self.whole = Integral(log_f, lower, upper, reach)

    def log_average(self, log_g):
        """log E g(v)."""
        weighted = Integral(lambda v: self.log_f(v) + log_g(v), *self.ends, self.reach)
        return weighted.log - self.whole.log

    def logpdf(self, y):
        v, log_slope = self.variable(Long(y))
        return self.log_f(np.array([v]))[0] + log_slope - self.whole.log

    def tail(self, y, sign):
        """P(Y ≤ y) for `sign` 1, and P(Y > y) for −1."""
        v = np.clip(self.variable(Long(y))[0], *self.ends)
        ends = (self.ends[0], v) if sign > 0 else (v, self.ends[1])
        if ends[0] == ends[1]:
            return Long(0)
        return np.exp(Integral(self.log_f, *ends, self.reach).log - self.whole.log)

    def quantile_error(self, y, probability, sign, spread):
        """The distance to the true quantile, from the error in probability and the density."""
        miss = abs(self.tail(y, sign) - probability)
        return float(miss / np.exp(self.logpdf(y)) / max(abs(y), spread))

    def shortest_error(self, interval, level, support, spread):
        """How far the ends must move to hold `level`, and to be level unless one is on a bound."""
        low, high = interval
        free = [y for y, end in zip(interval, support, strict=True) if y != end]
        miss = abs(self.tail(low, 1) + self.tail(high, -1) - (1 - Long(level)))
        size = max(abs(low), abs(high), spread)
        errors = [miss / max(np.exp(self.logpdf(y)) for y in free) / size if free else 0.0]
        step, nudge = 1e-7 * (high - low), max(1e-12 * (high - low), 2e-16 * size)
        inside = np.array([low + Long(nudge), high - Long(nudge)]) if len(free) < 2 else interval
        heights = [self.logpdf(y) for y in inside]
        if len(free) == 2:
            slopes = self.logpdf(low + Long(step)) + self.logpdf(high - Long(step)) - sum(heights)
            errors.append(abs((heights[0] - heights[1]) * step / slopes) / size)
        elif free:
            errors.append((heights[0] - heights[1]) * (1 if low in free else -1))
        return float(max(errors))


def root_error(imbalance, at, step, size):
    """The distance from `at` to the root, by one secant step, in units of `size`."""
    here, further = imbalance(Long(at)), imbalance(Long(at) + step)
    return float(abs(here * step / (further - here)) / size)
