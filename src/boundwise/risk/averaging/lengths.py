"""Averages over the length of d, for rules that turn with the data, as those for a ball do."""

import math
from collections.abc import Sequence

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.runner import run
from boundwise._numerics.extremes import extremes
from boundwise._numerics.special.bessel import log_bessel, mean_cosine
from boundwise._truncated import ball
from boundwise.risk.averaging import chi_mixture
from boundwise.risk.averaging.adaptive import Approx, Function
from boundwise.risk.averaging.line import REACH, over_pieces, weighted
from boundwise.risk.averaging.sampling import Sampling


class RadialSampling(Sampling):
    """Truths and values of d are lengths, and `upper` is the radius."""

    def log_mass(self, centre: Values, scale: Values, df: Values | None = None) -> Values:
        radius = np.maximum(self.upper, 1e-9 * self.spread)
        return run(ball.log_mass, radius / scale, centre / scale, float(self.dimension))

    def average(
        self,
        f: Function,
        centre: Values,
        scale: Values,
        kinks: Sequence[Values] = (),
        reach: Values = REACH,
        floor: Values = 0.0,
        sharp: bool = False,
    ) -> Approx:
        """E f(|centre + scale·Z|)."""
        distance, p = centre / scale, float(self.dimension)
        typical = (p - 1) / (distance + np.hypot(distance, math.sqrt(p)))

        def integrand(z: Values) -> Values:
            length = np.maximum(distance + z, 0.0)
            weight = np.exp(run(ball.log_shell, length, distance, p) - 0.5 * z * z)
            return weighted(f(length * scale), weight)

        ends = np.maximum(typical - reach, -distance), typical + reach
        cuts = [
            *ends,
            typical - 0.3 * reach,
            typical + 0.3 * reach,
            *((kink - centre) / scale for kink in kinks),
        ]
        return over_pieces(integrand, cuts, self.shape_with(centre), floor, sharp)

    def smooth_average(
        self, f: Function, centre: Values, scale: Values, reach: float = REACH, floor: Values = 0.0
    ) -> Approx | None:
        if self.rows:
            return None
        distance = np.asarray(centre / scale)
        high = extremes(distance)[1]
        last = self.window(0.0, high, reach)[1]
        return chi_mixture.average(
            lambda r: f(r * scale), distance, high, last, self.dimension, floor
        )

    def window(self, low: Values, high: Values, reach: Values) -> tuple[Values, Values]:
        return np.maximum(low - reach, 0.0), high + reach * (1 + math.sqrt(self.dimension) / REACH)

    def with_turning(self, error: Values, d: Values, at: Values, variance: Values) -> Values:
        p, pull = float(self.dimension), self.slope * at / self.se
        t, product = d * at / self.spread**2, (error + pull) * pull
        if np.all(variance == math.inf):
            turning = product * run(mean_cosine, t, p, outputs=2)[1]
        else:
            tilted = t + product / variance
            later = run(log_bessel, np.abs(tilted), p) + (np.abs(tilted) - tilted)
            turning = variance * (run(log_bessel, t, p) - later)
        return np.sqrt(np.maximum(error * error + 2 * turning, 0.0))
