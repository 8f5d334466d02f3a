"""The exact risk of the Bayes predictive density under the flat prior, on a line or in a ball."""

import math

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise.losses import Alpha
from boundwise.risk.alpha_grid import Blurs, in_a_ball, on_a_line
from boundwise.risk.averaging.adaptive import Approx, Function, approx
from boundwise.risk.averaging.lengths import RadialSampling
from boundwise.risk.averaging.line import REACH
from boundwise.risk.averaging.sampling import Sampling
from boundwise.risk.divergence import from_affinity, of_mre, weights


def after_seeing(sampling: Sampling, sd: Values, power: float = 1.0) -> tuple[Values, Values]:
    """β and σT: with the future value y, d becomes d + β·(y − x), with standard error σT."""
    future = math.sqrt(power) * sd
    total = np.hypot(sampling.se, future)
    beta = sampling.slope * (sampling.spread / total) ** 2
    rest = np.hypot(sampling.noise, future) / total
    return beta, sampling.spread * rest


def true_spread_after(beta: Values, true: Sampling, sd: Values) -> Values:
    """The true standard deviation of d + β·(y − x)."""
    return np.hypot((1 - beta * true.slope) * true.spread, beta * np.hypot(true.noise, sd))


def under_kl(
    loss: Alpha, at: Values, stated: Sampling, sd: Values, true: Sampling, true_sd: Values
) -> Approx:
    """The mre risk, less what the future value adds to the log of the constraint's probability."""
    mre = of_mre(loss, stated.se, sd, true, true_sd).value
    beta, after = after_seeing(stated, sd)
    true_after = true_spread_after(beta, true, true_sd)

    def expected_log_mass(scale: Values, true_scale: Values) -> Approx:
        def log_mass(d: Values) -> Values:
            return stated.log_mass(d, scale)

        return true.smooth_average(log_mass, at, true_scale, floor=mre) or true.curve(
            lambda at: true.average(log_mass, at, true_scale, floor=mre), at
        )

    later, now = expected_log_mass(after, true_after), expected_log_mass(stated.spread, true.spread)
    return Approx(mre - (later.value - now.value), later.error + now.error)


def under_alpha(
    loss: Alpha, log_density_at_x: Function, at: Values, sd: Values, sampling: Sampling
) -> Approx:
    """For |α| < 1. `log_density_at_x(d)` is the prediction at x, which reveals its normaliser."""
    n, b, p = loss.n, weights(loss)[0], sampling.dimension
    beta, after = after_seeing(sampling, sd, n)
    tau = np.hypot(sd, sampling.se / math.sqrt(n))
    kappa = np.maximum(np.abs(beta) * tau, 1e-12 * after)
    log_peak = p * b * np.log(sd / tau)
    if not sampling.rows:
        on_one_grid = in_a_ball if isinstance(sampling, RadialSampling) else on_a_line
        if quick := on_one_grid(Blurs(n, *map(float, (after, kappa, log_peak))), at, sampling):
            return quick
    # Whatever the prediction is, the true density leaves no affinity beyond these.
    reach = REACH + math.sqrt(p - 1)
    inner_reach = reach * math.sqrt(n)

    def log_normaliser(d: Values) -> Approx:
        log_height = log_density_at_x(d) + p * (LOG_ROOT_2PI + np.log(tau))
        return Approx(n * sampling.log_mass(d, after) - log_height, 1e-12 * np.abs(log_height))

    log_c = sampling.tabulated(log_normaliser, at, (reach + 1) * after + inner_reach * kappa, 100.0)

    def gain_given(m: Values) -> Approx:
        log_mass = (n - 1) * sampling.log_mass(m, after)

        def gain(d: Values) -> Values:
            # The cap is reached only where the normal weight is far smaller still.
            return np.exp(np.minimum(log_mass - b * approx(log_c(d)).value, 700.0))

        return sampling.average(gain, m, kappa, reach=inner_reach, floor=1.0)

    gain = sampling.tabulated(gain_given, at, reach * after, 100.0)

    def risk(at: Values) -> Approx:
        q, error = sampling.average(gain, at, after, reach=reach, floor=1e-2)
        # Far outside the constraint two large logs cancel, and each dimension makes them larger.
        outside = np.maximum(np.maximum(sampling.lower - at, at - sampling.upper), 0.0) / after
        error = (error + 1e-10 + q * (2e-10 * (p - 1) + 1e-13 * n * outside**2)) * np.exp(log_peak)
        return from_affinity(loss, log_peak + np.log(np.maximum(q, 0.0)), error)

    return sampling.curve(risk, at)
