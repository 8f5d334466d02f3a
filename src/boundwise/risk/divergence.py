"""The exact risk of a predictive density for a normal future value.

Each risk depends on the truth through δ alone. The formulas are derived in the manual's page on
guarantees, and hold on a line and for a ball alike.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.normal import LOG_ROOT_2PI
from boundwise.losses import Alpha
from boundwise.risk.chebyshev import Approx, Function, approx
from boundwise.risk.line import REACH
from boundwise.risk.point import Cost, quadratic_cost, reflected_cost
from boundwise.risk.sampling import Sampling
from boundwise.rules.dual import reflected_width

_DENSITY_ERROR = 1e-9


def weights(loss: Alpha) -> tuple[float, float]:
    """b and 1 − b, the powers of the predicted and the true density in the affinity."""
    return 0.5 * (1 + loss.alpha), 0.5 * (1 - loss.alpha)


def from_affinity(loss: Alpha, log_affinity: Values, error: Values = 0.0) -> Approx:
    """The loss for |α| < 1, given ∫ q̂^b·q^(1 − b) and the absolute error of that."""
    b, rest = weights(loss)
    return Approx(-np.expm1(log_affinity) / (b * rest), error / (b * rest))


def of_product(loss: Alpha, risks: Approx) -> Approx:
    """For |α| < 1: the risk of a product, from those of its factors on the last axis."""
    scale = math.prod(weights(loss))
    log_affinity = np.log1p(-np.minimum(scale * risks.value, 1.0)).sum(axis=-1)
    return from_affinity(loss, log_affinity, scale * risks.error.sum(axis=-1))


def of_normal(
    loss: Alpha, expected: Callable[[Cost], Approx], width: Values, sd: Values, sampling: Sampling
) -> Approx:
    """The risk of a normal density with standard deviation `width`, when the true one is `sd`.

    `expected(cost)` is the risk of its centre as a point estimate.
    """
    p, se, noise = sampling.dimension, sampling.se, sampling.noise / sampling.se
    log_c = 2 * np.log(width / sd)
    if abs(loss.alpha) == 1:
        squared, error = expected(quadratic_cost(noise * math.sqrt(p)))
        scale = 0.5 * (se / (width if loss.alpha < 0 else sd)) ** 2
        mismatch = np.expm1(loss.alpha * log_c) - loss.alpha * log_c
        return Approx(0.5 * p * mismatch + scale * squared, scale * error)
    rest = weights(loss)[1]
    reflected, error = expected(reflected_cost(noise, reflected_width(loss, width, sd, se), p))
    log_peak = 0.5 * p * (rest * log_c - np.log1p(rest * np.expm1(log_c)))
    scale = 1 / (rest * (1 - rest))
    return Approx(
        reflected * (scale * np.exp(log_peak)) - scale * np.expm1(log_peak), scale * error
    )


def of_mre(loss: Alpha, se: Values, sd: Values, true: Sampling, true_sd: Values) -> Approx:
    """The error of x itself is all noise, with mean 0."""
    width, free = np.hypot(sd, se / math.sqrt(loss.n)), replace(true, noise=true.se)
    return of_normal(loss, lambda cost: Approx(cost.of(0.0)), width, true_sd, free)


def of_any(
    loss: Alpha, log_density: Callable[[Values], Function], at: Values, sd: Values, true: Sampling
) -> Approx:
    """For α < 1 and any scalar prediction that moves with x, given as `log_density(d)(y)`."""
    b, spread = weights(loss)[0], np.hypot(true.noise, math.sqrt(loss.n) * sd)

    def given(d: Values, at: Values) -> Approx:
        log_predicted = log_density(d)

        def score(y: Values) -> Approx:
            log_ratio = log_predicted(y) + LOG_ROOT_2PI + np.log(sd)
            value = np.exp(b * log_ratio) * math.sqrt(loss.n) if b else -0.5 - log_ratio
            return Approx(value, _DENSITY_ERROR * (1 + np.abs(value)))

        return true.average(score, d - true.slope * (d - at), spread)

    def risk(at: Values) -> Approx:
        value, error = true.average(lambda d: given(d, at), at, true.spread)
        return from_affinity(loss, np.log(value), error) if b else Approx(value, error)

    return true.curve(risk, at)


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


def of_bayes_under_kl(
    loss: Alpha, at: Values, stated: Sampling, sd: Values, true: Sampling, true_sd: Values
) -> Approx:
    """The mre risk, less what the future value adds to the log of the constraint's probability."""
    mre = of_mre(loss, stated.se, sd, true, true_sd).value
    beta, after = after_seeing(stated, sd)
    true_after = true_spread_after(beta, true, true_sd)

    def expected_log_mass(at: Values, scale: Values, true_scale: Values) -> Approx:
        def log_mass(d: Values) -> Values:
            return stated.log_mass(d, scale)

        quick = true.smooth_average(log_mass, at, true_scale, floor=mre)
        return quick or true.average(log_mass, at, true_scale, floor=mre)

    def risk(at: Values) -> Approx:
        later = expected_log_mass(at, after, true_after)
        now = expected_log_mass(at, stated.spread, true.spread)
        return Approx(mre - (later.value - now.value), later.error + now.error)

    return true.curve(risk, at)


def of_bayes(
    loss: Alpha, log_density_at_x: Function, at: Values, sd: Values, sampling: Sampling
) -> Approx:
    """For |α| < 1. `log_density_at_x(d)` is the prediction at x, which reveals its normaliser."""
    n, b, p = loss.n, weights(loss)[0], sampling.dimension
    beta, after = after_seeing(sampling, sd, n)
    tau = np.hypot(sd, sampling.se / math.sqrt(n))
    kappa = np.maximum(np.abs(beta) * tau, 1e-12 * after)
    # Whatever the prediction is, the true density leaves no affinity beyond these.
    reach = REACH + math.sqrt(p - 1)
    inner_reach = reach * math.sqrt(n)

    def log_normaliser(d: Values) -> Approx:
        log_height = log_density_at_x(d) + p * (LOG_ROOT_2PI + np.log(tau))
        return Approx(n * sampling.log_mass(d, after) - log_height, 1e-12 * np.abs(log_height))

    log_c = sampling.tabulated(log_normaliser, at, (reach + 1) * after + inner_reach * kappa, 100.0)

    def gain_given(m: Values) -> Approx:
        log_mass = (n - 1) * sampling.log_mass(m, after)
        quick = sampling.smooth_average(
            lambda d: np.exp(-b * log_normaliser(d).value), m, kappa, inner_reach, np.exp(-log_mass)
        )
        if quick:
            return Approx(*(np.exp(log_mass + np.log(part)) for part in quick))

        def gain(d: Values) -> Values:
            # The cap is reached only where the normal weight is far smaller still.
            return np.exp(np.minimum(log_mass - b * approx(log_c(d)).value, 700.0))

        return sampling.average(gain, m, kappa, reach=inner_reach, floor=1.0)

    gain = sampling.tabulated(gain_given, at, reach * after, 100.0)
    log_peak = p * b * np.log(sd / tau)

    def risk(at: Values) -> Approx:
        quick = sampling.smooth_average(gain_given, at, after, reach, 1e-2)
        q, error = quick or sampling.average(gain, at, after, reach=reach, floor=1e-2)
        # Far outside the constraint, two large logs cancel.
        outside = np.maximum(np.maximum(sampling.lower - at, at - sampling.upper), 0.0) / after
        error = (error + 1e-10 + 1e-13 * n * q * outside**2) * np.exp(log_peak)
        return from_affinity(loss, log_peak + np.log(np.maximum(q, 0.0)), error)

    return sampling.curve(risk, at)
