"""Averages over d and its estimated standard error, for rules that scale about one bound.

Measured from the bound, such a rule is w·h(z), where w is the estimated standard error over the
true one and z = d/w is the t statistic. So h is found once for each z, and shared by all truths.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.extremes import extremes
from boundwise.losses import Linex, PointLoss, Power
from boundwise.noise import Noise, Normal
from boundwise.risk.averaging.adaptive import Approx, Function, integrate
from boundwise.risk.averaging.line import over_pieces, weighted
from boundwise.risk.averaging.radius import Radius, by_df, normal_ray_moments
from boundwise.risk.averaging.sampling import Sampling

DF_RANGE = (0.25, 1e5)
"""Below it the t statistic overflows, and above it the log density loses its digits."""

_LOG_NEGLIGIBLE = -30.0


class Ray(NamedTuple):
    """What to average along one ray, as a function of w, and the values of w where it bends."""

    of: Function
    kinks: Sequence[Values] = ()
    support: tuple[Values, Values] = (0.0, math.inf)
    """It counts as zero outside this range."""


def _log_growth(loss: PointLoss | None, error: Any) -> Any:
    """The log of 1 + the loss, without overflow."""
    if isinstance(loss, Linex):
        return np.maximum(loss.a * error, np.log1p(np.abs(error)))
    if isinstance(loss, Power):
        return loss.p * np.log1p(np.abs(error))
    return 0.0 * error if loss is None else np.log1p(np.minimum(loss(error), 1e300))


class Polar:
    """The law of (z, w) under spherical `noise`, out to where it matters under `loss`.

    The error is unbounded in the `directions` given, 1 for upwards and −1 for downwards.
    """

    def __init__(
        self,
        sampling: Sampling,
        df: Values,
        noise: Noise,
        loss: PointLoss | None = None,
        directions: tuple[Values, Values] = (-1.0, 1.0),
    ) -> None:
        from scipy.special import betaln

        def describe(law: Radius) -> list[float]:
            ends = []
            for sign in (-1.0, 1.0):
                weight = law.log_density + _log_growth(loss, sign * np.exp(law.log_r))
                last = np.flatnonzero(weight > _LOG_NEGLIGIBLE)[-1]
                diverges = last == weight.size - 1 and weight[-1] > weight[-2] - 1e-6
                ends.append(math.inf if diverges else math.exp(law.log_r[last]))
            return [math.exp(law.peak), law.width, law.log_total, *ends]

        self._typical, self._width, log_total, down, up = by_df(describe, noise, df)
        furthest = np.maximum(*(np.where(sign > 0, up, down) for sign in directions))
        self._diverges = np.isinf(furthest)
        self._furthest = np.where(self._diverges, self._typical, furthest)
        self._log_constant = -log_total - betaln(0.5, 0.5 * df)
        self._sampling, self._df, self._noise = sampling, df, noise

    def average(
        self,
        along: Callable[[Values], Ray],
        at: Values,
        size: float = 1.0,
        sharp: bool = False,
        is_quadratic: bool = False,
    ) -> Approx:
        """`along(d)` describes the ray on which w = 1 gives that d. `size` is a typical value.

        If each ray `is_quadratic` in w, or linear, the mean and variance of w decide its average.
        """
        sampling, df = self._sampling, self._df
        anchor, shape = sampling.anchor, sampling.shape_with(at)
        mu = (at - anchor) / sampling.spread
        scale = 4 * self._typical * self._width
        by_moments = is_quadratic and isinstance(self._noise, Normal) and not np.ndim(df) and df > 0
        if by_moments:
            moments = normal_ray_moments(df, max(extremes(np.abs(mu))[1], 1.0))

        def over_ray(u: Any) -> Approx:
            z = np.sinh(u)
            length = np.hypot(z, np.sqrt(df))
            nearest, miss = mu * z / length, mu * np.sqrt(df) / length
            peak = 0.5 * (nearest + np.hypot(nearest, 2 * self._typical))
            log_speed = self._log_constant + np.log(np.cosh(u) / length)
            log_speed = log_speed + df * np.log(np.sqrt(df) / length)
            ray = along(anchor + sampling.spread * z)

            if by_moments:
                log_mass, mean, sd = moments(nearest)
                both = ray.of((mean - sd) / length) + ray.of((mean + sd) / length)
                value = 0.5 * both * np.exp(log_speed + log_mass - 0.5 * miss * miss)
                return Approx(value, 1e-10 * value)

            def integrand(t: Any) -> Any:
                past = scale * np.sinh(t)
                r, gap = np.maximum(peak + past, 1e-300), (peak - nearest) + past
                log_f = self._noise.log_generator(gap * gap + miss * miss + 1e-300, df)
                weight = np.exp(log_speed + df * np.log(r) + log_f) * (scale * np.cosh(t))
                return np.where(weight == 0, 0.0, weighted(ray.of(r / length), weight))

            chord = np.sqrt(np.maximum(self._furthest**2 - miss * miss, 0.0))
            first = np.maximum(nearest - chord, ray.support[0] * length)
            last = np.maximum(np.minimum(nearest + chord, ray.support[1] * length), 0.0)
            radii = (np.minimum(first, last), last, peak, *(w * length for w in ray.kinks))
            cuts = [np.arcsinh((r - peak) / scale) for r in radii]
            return over_pieces(integrand, cuts, (len(u), *shape), size, sharp)

        value, error = integrate(
            over_ray, self._edges(mu), shape, 0.1 * size, nested=not by_moments
        )
        missing = 0.0 * (mu + df)
        return Approx(np.where(self._diverges, np.inf, value) + missing, error + 1e-12 * size)

    def _edges(self, mu: Values) -> Any:
        """In asinh z: round numbers about each truth's peak, and a few more through the tails."""
        z = mu * np.sqrt(self._df + 1) / self._typical
        width = np.hypot(1 / np.hypot(1, z), self._width)
        step = np.exp2(np.ceil(np.log2(2 * np.minimum(width, 1.0))))
        near = np.round(np.arcsinh(z) / step)[..., None] + np.arange(-2, 3)
        tail = np.arcsinh(np.abs(z) + 9) - _LOG_NEGLIGIBLE / self._df + 10 * self._width
        end = max(extremes(tail)[1], 1.0)
        edges = np.r_[np.ravel(near * step[..., None]), 0.0, -end, end]
        return np.unique(edges[np.abs(edges) <= end])
