"""Two normal estimates straight from their joint density, in long doubles."""

import numpy as np
from scipy import special

from tests.accuracy.long_double import Integral, Law, Long, legendre_rule, on_panels, root_error

_STEPS = np.r_[np.arange(0.5, 5, 0.5), 6, 8, 11, 15, 22, 35, 60]
_STEPS = np.r_[-_STEPS[::-1], 0, _STEPS].astype(Long)


class Pair:
    """θ1 = x1 + slope·(δ − d) + rest·N, where δ = θ1 − θ2 lies between the ends."""

    def __init__(self, x1, se1, x2, se2, corr, lower, upper):
        x1, se1, x2, se2, corr = map(Long, (x1, se1, x2, se2, corr))
        self.se, self.spread = se1, np.sqrt(se1**2 - 2 * corr * se1 * se2 + se2**2)
        self.rho = (se1 - corr * se2) / self.spread
        self.rest = se2 * np.sqrt(1 - corr**2) / self.spread
        # In standard errors of d: the ends from the nearest allowed δ, and that from d.
        nearest = np.clip(x1 - x2, lower, upper)
        self.ends = (lower - nearest) / self.spread, (upper - nearest) / self.spread
        self.outside = (nearest - (x1 - x2)) / self.spread
        self.mle = x1 + se1 * self.rho * self.outside if se2 else x2 + nearest

    def posterior(self, df=None, power=0.0):
        """Of θ1, under the prior 1/σ^(1 + power)."""
        rho, rest, a = self.rho, self.rest, self.outside
        floor, exponent = (1, None) if df is None else (df + a * a, (df + power + 2) / 2)
        scale = 1 if df is None else np.sqrt(floor / (2 * exponent))
        unit = scale * np.hypot(
            rest, rho * min(scale / (abs(a) + scale), np.diff(self.ends)[0] / scale)
        )

        def log_f(v):
            t = unit * np.sinh(v)[:, None]
            free = rho * t - rest * rest * a
            top = np.clip(free, *self.ends)
            width = rest * (
                1 if df is None else np.sqrt((df + (t + rho * a) ** 2) / (2 * exponent))
            )
            gap = abs(top - free)
            step = width * width / (width + gap)
            if df is not None:
                step = np.maximum(step, gap / (2 * exponent))
            edges = np.clip(_STEPS, *(np.arcsinh((end - top) / step) for end in self.ends))
            used = (np.diff(edges) > 0).any(axis=0)

            def joint(u):
                w, u = top + step * np.sinh(u), u.astype(float)
                squares = w * (2 * a + w) + ((t - rho * w) / rest) ** 2
                fall = squares / 2 if df is None else exponent * np.log1p(squares / floor)
                return np.log(np.cosh(u)) - fall

            inner = on_panels(joint, edges[:, np.r_[used, False] | np.r_[False, used]])
            return inner + np.log(step[:, 0] * np.cosh(v))

        def variable(y):
            t = (y - self.mle) / self.se
            return np.arcsinh(t / unit), -np.log(self.se * np.hypot(t, unit))

        reach = 6 if df is None else 28
        return Law(log_f, lambda v: self.mle + self.se * unit * np.sinh(v), variable, reach=reach)

    def estimate_error(self, estimate, slope, spread, df, power, log_generator):
        """The distance to where the expected `slope` of a smooth loss, noise included, is zero."""
        a, sizes, chances = self.outside, np.ones(1), np.ones(1)
        unit, order = min(1 / (abs(a) + 1), np.diff(self.ends)[0]), (df or 0) + power + 2
        if df is not None:  # R = √(df + u²)/σ is independent of u, the error of d
            unit = min(np.hypot(1, a) / order, np.diff(self.ends)[0])

            def log_radius(y):
                return order * y + log_generator(np.exp(2 * y))

            nodes = Integral(log_radius, reach=40).nodes
            y = np.linspace(max(nodes.min(), -25), min(nodes.max(), 20), 700)
            sizes, chances = np.exp(y).astype(float), np.exp(log_radius(y) - log_radius(y).max())
        reach = 6 if df is None else 28
        ends = np.clip(np.arcsinh(np.array(self.ends) / unit), -reach, reach)
        middle = np.arcsinh((estimate - self.mle) / (self.se * self.rho * unit))
        around = middle + np.sinh(np.linspace(-4, 4, 21)) / 27
        edges = np.unique(np.clip(np.r_[np.sinh(np.linspace(-4.1, 4.1, 61)), around], *ends))
        v, weights = legendre_rule(edges, 16)
        w = unit * np.sinh(v)
        fall, scale = w * (a + w / 2), 1
        if df is not None:
            fall, scale = order / 2 * np.log1p(2 * fall / (df + a * a)), np.sqrt(df + (a + w) ** 2)
        weights = weights * np.cosh(v) * np.exp(-fall)

        def expected(d):
            errors = (((d - self.mle) / self.se - self.rho * w) / scale).astype(float)
            return weights @ (slope(np.outer(errors, sizes)).astype(Long) @ chances)

        return root_error(expected, estimate, 1e-6 * max(spread, 1e-6 * abs(estimate)), 1)


def chance_above(c, below, above, rho, rest):
    """P(rest·N + rho·clip(Z, −below, above) > c): the MLE's error, for arrays of truths."""
    below, above = np.minimum(below, 12.0), np.minimum(above, 12.0)
    cliff = np.clip(c / rho + rest / abs(rho) * np.sinh(np.linspace(-3, 3, 13)), -12, 12)
    edges = np.clip(
        np.sort(np.r_[cliff, np.linspace(-12, 12, 17)]), -below[:, None], above[:, None]
    )
    z, weights = legendre_rule(edges, 16)

    def given(z):
        return special.ndtr((rho * z - c) / rest)

    inside = np.sum(weights * np.exp(-z * z / 2) * given(z), axis=1)
    clipped = special.ndtr(-below) * given(-below) + special.ndtr(-above) * given(above)
    return inside / np.sqrt(2 * np.pi) + clipped


def worst_miss(c, width, rho, rest, both):
    """Over the truths in [0, width]."""
    grid = np.linspace(0, min(width, 24.0), 41)
    width = grid[-1] if width < np.inf else width
    for _ in range(5):
        room = grid, width - grid
        misses = chance_above(c, *room, rho, rest)
        if both:
            misses = misses + chance_above(c, *room, -rho, rest)
        best = np.argmax(misses)
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 21)
    return misses[best]
