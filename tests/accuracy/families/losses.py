"""Estimates that need a search, under other priors and in a ball; and `dual_loss`.

The oracle knows the slope of each loss, and finds how far from the estimate its mean changes sign.
"""

import math
from functools import partial

import mpmath as mp
import numpy as np
from scipy import special

import boundwise as bw
from tests.accuracy.families import priors, vectors
from tests.accuracy.family import Family, error, log_uniform
from tests.accuracy.long_double import Long, bisect, log_sum
from tests.accuracy.prior_oracle import Blurred


def ndtr(z):
    return special.ndtr(z.astype(float))


def excess(t, rest):
    """E max(t + rest·N, 0)."""
    if not rest:
        return np.maximum(t, 0)
    return t * ndtr(t / rest) + rest * np.exp(-((t / rest) ** 2) / 2) / math.tau**0.5


# Each of these draws a loss, with its slope after a normal error of size `rest`, up to a factor.
# The slope is given by its sign and its log, since it may be out of any range.


def signed_log(slope):
    return lambda t: (np.sign(value := slope(t)), np.log(abs(value)))


def reflected(rng, rest):
    gamma = log_uniform(rng, *rng.choice([(0.03, 100), (1e-6, 1e24)]))
    variance = gamma + rest**2
    return bw.ReflectedNormal(gamma), lambda t: (np.sign(t), np.log(abs(t)) - t * t / variance / 2)


def linex(rng, rest):
    a = rng.choice([-1, 1]) * log_uniform(rng, rng.choice([1e-2, 1e-12]), 2)

    def slope(t):
        u = a * t + (a * rest) ** 2 / 2
        return np.sign(a * u), np.maximum(u, 0) + np.log(-np.expm1(-abs(u)))

    return bw.Linex(a), slope


def power(rng, rest):
    under = log_uniform(rng, 0.1, 10)
    if not rest:
        p = log_uniform(rng, 0.6, 8)
        return bw.Power(p, under), signed_log(
            lambda t: np.select([t > 0, t < 0], [1, -under]) * abs(t + (t == 0)) ** (p - 1)
        )
    if rng.random() < 0.5:
        return bw.Power(6), signed_log(lambda t: t**5 + 10 * t**3 * rest**2 + 15 * t * rest**4)
    return bw.Power(2, under), signed_log(lambda t: excess(t, rest) - under * excess(-t, rest))


def huber(rng, rest):
    k = log_uniform(rng, 0.1, 10)

    def slope(t):
        size = abs(t)
        blurred = k - excess(k - size, rest) + excess(-k - size, rest)
        return np.sign(t) * (blurred if rest else np.minimum(size, k))

    return lambda t: np.where(abs(t) < k, t * t / 2, k * (abs(t) - k / 2)), signed_log(slope)


def lopsided(rng, rest):
    under = log_uniform(rng, 0.1, 10)
    return lambda t: t * t * np.where(t < 0, under, 1), signed_log(
        lambda t: excess(t, rest) - under * excess(-t, rest)
    )


def pinball(rng, rest):
    q = rng.uniform(0.02, 0.98)
    return lambda t: t * ((t > 0) - q), signed_log(lambda t: ndtr(t / (rest or 1e-300)) - q)


def quartic(rng, rest):
    """In any unit of cost."""
    factor = log_uniform(rng, 1e-30, 1e30)
    return lambda t: factor * t**4, signed_log(lambda t: t**3 + 3 * t * rest**2)


def estimate_error(exact, estimate, slope, se):
    """How far away the expected slope changes sign, to within a tenth of that distance."""
    d, posterior = Long(estimate), exact.measure
    size = max(abs(d), exact.std, 1e-3 * se * posterior.atomic)

    def rises(at):
        def at_value(v):
            return slope((at - exact.shift - exact.slope * v) / se)

        costed = posterior.times(lambda v: at_value(v)[1], (at - exact.shift) / exact.slope)
        points, logs = costed.nodes()
        signs = at_value(points)[0]
        return np.sign(signs @ np.exp(logs - logs.max(initial=-1e300)))

    if not (uphill := rises(d)):
        return 0.0

    def has_turned(log_distance):
        return 0.5 - uphill * rises(d - uphill * size * np.exp(log_distance))

    return float(np.exp(bisect(has_turned, -37, 0, 8)))


def excess_cost(exact, estimate, loss, se):
    """How much more the estimate costs than the best of the mean and the posterior's peaks."""
    posterior = exact.measure
    points, logs = posterior.nodes()
    rivals = points[logs > logs.max() - 30]
    if not posterior.atomic:  # each costs an integral, so the density picks a few
        order = np.argsort(points)
        shares = np.cumsum(np.exp(logs[order] - log_sum(logs)))
        rivals = np.unique(points[order][np.searchsorted(shares, np.linspace(0.002, 0.998, 60))])
        rises = np.sign(np.diff(posterior.log(rivals), prepend=-np.inf, append=-np.inf))
        rivals = rivals[np.diff(rises) < 0][:4]

    def log_cost(d):
        if isinstance(loss, bw.ReflectedNormal):  # in terms of 1 less the loss, which is stricter
            width = np.hypot(se * loss.gamma**0.5, exact.noise)
            return -Blurred(posterior, exact.shift, exact.slope, width).logpdf(d)
        return posterior.times(lambda v: np.log(loss((d - v).astype(float))), d).log_total()

    least = min(map(log_cost, [*(exact.shift + exact.slope * rivals), exact.mean]))
    return float(np.fmax(log_cost(Long(estimate)) - least, 0))


BUILT_IN, OWN = (
    [reflected, reflected, linex, power],
    [reflected, linex, huber, lopsided, pinball, quartic],
)


def loss_errors(rng, own, estimate, exact, se):
    kind = rng.choice(OWN if own else BUILT_IN)
    loss, slope = kind(rng, exact.noise / se)
    best = estimate(bw.Loss(loss) if own else loss)
    errors = {kind.__name__: estimate_error(exact, best, slope, se)}
    # Your own loss promises only a local minimum.
    if not own and (kind is reflected or (kind is power and loss.p < 1)):
        errors["excess cost"] = excess_cost(exact, best, loss, se)
    return errors


@np.errstate(all="ignore")
def prior_errors(own, rng):
    draw, extreme = rng.choice([priors.draw_prior, priors.draw_bound]), rng.random() < 0.4
    fit, unit, posterior, line, *_ = priors.fitted(rng, draw, extreme)
    exact, se = Blurred(posterior, *line), fit.model.se1 / unit
    return loss_errors(rng, own, lambda loss: fit.estimate(loss) / unit, exact, se)


@np.errstate(all="ignore")
def ball_errors(own, rng):
    """Of a coordinate, against integrals of the density that `vectors.py` checks."""
    while True:
        kind = rng.choice(["uniform", "boundary", "uncertain"], p=[0.45, 0.45, 0.1])
        it = vectors.Setting(rng, kind, rng.random() < 0.4)
        if it.noise or kind != "boundary" or it.p > 2:  # or else its poles are at rounded points
            break
    fit, marks = it.fit.of(0), [] if it.noise else np.outer([-1, 0, 1], it.prior.knots).ravel()
    exact = Blurred(priors.own_density(fit.posterior, it.unit, *marks))
    return loss_errors(rng, own, lambda loss: fit.estimate(loss) / it.unit, exact, it.se1)


def divergence(alpha, miss, width):
    """Of N(miss, width²) from N(0, 1), by the trapezoid rule on the definition."""
    share = (1 + alpha) / 2
    precision = 1 - share + share / width**2
    step, total = 0.35 / mp.sqrt(precision), 0
    for k in range(-50, 51):
        y = share * miss / width**2 / precision + k * step
        true, predicted = -y * y / 2, -(((y - miss) / width) ** 2) / 2 - mp.log(width)
        weight = step * mp.exp((1 - share) * true + share * predicted) / mp.sqrt(2 * mp.pi)
        total += weight * (alpha * (predicted - true) if abs(alpha) == 1 else 1)
    return total if abs(alpha) == 1 else (1 - total) / (share * (1 - share))


def dual_errors(rng):
    """The divergence, less its least value, is in proportion to the dual loss."""
    near_end = rng.choice([-1, 1]) * (1 - log_uniform(rng, 1e-15, 0.1))
    alpha = rng.choice([-1, 0, 1, rng.uniform(-1, 1), near_end])
    se, expand = log_uniform(rng, 1e-200, 1e200), rng.choice([1, log_uniform(rng, 1e-3, 1e3)])
    sd = se * log_uniform(rng, 1e-8, 1e8)
    loss = bw.dual_loss(bw.Alpha(alpha), se=se, sd=sd, expand=expand)
    reach = sd / se * math.sqrt((1 + expand) / ((1 - alpha * alpha) or 1))
    t = reach * np.array([0, rng.uniform(-5, 5), log_uniform(rng, 1e-3, 1)])
    least, first, second = (
        divergence(mp.mpf(alpha), mp.mpf(each) * se / sd, mp.sqrt(expand)) for each in t
    )
    return {"dual_loss": error(loss(t[1]) / loss(t[2]), (first - least) / (second - least))}


# Your own loss is documented to "about 1e-8", which has the same limit as under the flat prior.
FAMILIES = [
    Family("built-in losses, any prior", partial(prior_errors, False), 600, 6, 1e-8),
    Family("your own loss, any prior", partial(prior_errors, True), 600, 6, 1e-7),
    Family("built-in losses in a ball", partial(ball_errors, False), 60, 1, 1e-8),
    Family("your own loss in a ball", partial(ball_errors, True), 60, 1, 1e-7),
    Family("dual_loss", dual_errors, 1000, 10, 1e-8, 60),
]
