"""The exact risk of a predictive density for a normal future value.

Each risk depends on the truth through δ alone. The formulas are derived in the manual's page on
guarantees, and hold on a line and for a ball alike.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise.losses import Alpha
from boundwise.risk.averaging.adaptive import Approx, Function
from boundwise.risk.averaging.sampling import Sampling
from boundwise.risk.point import Cost, quadratic_cost, reflected_cost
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
