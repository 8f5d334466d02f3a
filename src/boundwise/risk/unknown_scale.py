"""Exact risks when the standard errors are estimated on `df` degrees of freedom."""

from collections.abc import Callable

import numpy as np

from boundwise._checks import Values
from boundwise.losses import PointLoss, is_squared
from boundwise.noise import Noise
from boundwise.risk.averaging.adaptive import Approx, Function
from boundwise.risk.averaging.line import average
from boundwise.risk.averaging.polar import Polar, Ray
from boundwise.risk.averaging.sampling import Sampling
from boundwise.risk.bayes_density import after_seeing
from boundwise.risk.point import cost_of, size_of


def scale_ratio(df: Values, score: Values) -> Values:
    """The estimated standard error over the true one, at a normal `score` of its law."""
    from scipy.special import gammainccinv, gammaincinv, ndtr

    known = df > 1e30
    half, tail = 0.5 * np.where(known, 1.0, df), ndtr(-np.abs(score))
    half, tail, upper = np.broadcast_arrays(half, tail, score > 0)
    gamma = np.empty(half.shape)
    gamma[upper] = gammainccinv(half[upper], tail[upper])
    gamma[~upper] = gammaincinv(half[~upper], tail[~upper])
    return np.where(known, 1.0, np.maximum(np.sqrt(gamma / half), 1e-100))


def point_risk(
    estimate: Function,
    loss: PointLoss,
    at: Values,
    sampling: Sampling,
    df: Values,
    noise: Noise,
    constrained: bool,
) -> Approx:
    """For a rule that scales about the bound. A `constrained` one never passes that bound."""
    cost, anchor = cost_of(loss, sampling.noise / sampling.se), sampling.anchor
    # Errors on the side of the bound are bounded, whatever the noise's tails are.
    sides = np.where(np.isinf(sampling.upper), 1, -1), np.where(np.isinf(sampling.lower), -1, 1)
    two_sided = not constrained or np.any(sampling.noise > 0)
    polar = Polar(sampling, df, noise, loss, (-1.0, 1.0) if two_sided else sides)

    def risk(at: Values) -> Approx:
        offset = sampling.slope * (at - anchor) / sampling.se

        def along(d: Values) -> Ray:
            rate = sampling.mean_error(estimate(d), d, anchor) / sampling.se
            kinks = [offset / rate] if cost.bends else []
            return Ray(lambda w: cost.of(w * rate - offset), kinks)

        return polar.average(along, at, size_of(loss), cost.sharp, is_squared(loss))

    return sampling.curve(risk, at)


def student_risk(se: Values, sd: Values, df: Values, prior_power: Values) -> Values:
    """The Kullback–Leibler risk of the prediction that ignores the constraint."""
    from scipy.special import betaln, digamma

    m, half = df + prior_power, 0.5 * df
    spread = 0.5 * (m + 1) * (digamma(half + 0.5) - digamma(half)) + 0.5 * digamma(half)
    return 0.5 * (np.log1p((se / sd) ** 2) - 1 - np.log(np.pi)) + betaln(0.5, 0.5 * m) + spread


def bayes_risk_under_kl(
    at: Values, sd: Values, sampling: Sampling, df: Values, prior_power: Values
) -> Approx:
    """Seeing the future value narrows the standard error of d, and adds a degree of freedom."""
    free = student_risk(sampling.se, sd, df, prior_power)

    def expected_log_mass(spread: Values, df: Values) -> Callable[[Values], Approx]:
        def given(at: Values, score: Values) -> Approx:
            scale = spread * scale_ratio(df, score) * np.sqrt(df / (df + prior_power))
            return sampling.average(
                lambda d: sampling.log_mass(d, scale, df + prior_power),
                at + 0 * scale,
                spread,
                sampling.bounds,
                floor=free * np.exp(0.5 * score * score),
            )

        return lambda at: average(
            lambda score: given(at, score), 0.0, 1.0, sampling.shape_with(at), floor=free
        )

    before = expected_log_mass(sampling.spread, df)
    after = expected_log_mass(after_seeing(sampling, sd)[1], df + 1)

    def risk(at: Values) -> Approx:
        now, later = before(at), after(at)
        return Approx(free - (later.value - now.value), later.error + now.error)

    return sampling.curve(risk, at)
