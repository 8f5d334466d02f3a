"""One and two samples under a constraint on a single number, against mpmath."""

import math

import mpmath as mp
import numpy as np

import boundwise as bw
from tests.accuracy import oracle
from tests.accuracy.family import Family, error, log_uniform


def draw_setting(rng, furthest=1e10):
    """A unit, a raw value and bounds: ordinary, far, narrow, or far and narrow at once."""
    unit = log_uniform(rng, 1e-100, 1e100) if rng.random() < 0.3 else 1.0
    distance = rng.normal(0, 3)
    if rng.random() < 0.5:
        distance = rng.choice([-1, -1, 1]) * log_uniform(rng, 1e-3, furthest)
    width = rng.choice([math.inf, log_uniform(rng, 0.03, 10), log_uniform(rng, 1e-20, 1e3)])
    if rng.random() < 0.15 and width < math.inf:
        distance = rng.random() * width
    x, ends = distance * unit, (0.0, width * unit)
    return (unit, x, *ends) if rng.random() < 0.7 else (unit, -x, -ends[1], 0.0)


def quantile_error(exact, y, tail, side, spread):
    """The distance to the true quantile, from the error in probability and the density."""
    miss = getattr(exact, side)(y) - tail
    return float(abs(miss) / mp.exp(exact.logpdf(y)) / max(abs(y), spread))


def errors_at_quantile(law, exact, tail, side, spread):
    y = float(law.ppf(tail) if side == "cdf" else law.isf(tail))
    return {
        "logpdf": error(law.logpdf(y), exact.logpdf(y), 1.0),
        "cdf": error(law.cdf(y), exact.cdf(y)),
        "sf": error(law.sf(y), exact.sf(y)),
        "ppf, isf": quantile_error(exact, y, tail, side, spread),
    }


def posterior_errors(rng, df):
    unit, x, lower, upper = draw_setting(rng)
    se = unit * rng.uniform(0.5, 2)
    fit = bw.OneSample(se=se, within=bw.Between(lower, upper), df=df or math.inf).fit(x)
    law, exact = fit.posterior, oracle.Truncated(x, se, lower, upper, df)
    spread = float(np.diff(law.interval(0.5))[0])
    tail = rng.uniform(0, 0.5) if rng.random() < 0.6 else log_uniform(rng, 1e-12, 0.1)
    errors = errors_at_quantile(law, exact, tail, rng.choice(["cdf", "sf"]), spread)
    errors["log_mass"] = error(fit.log_mass, mp.log(exact.mass), 1.0)
    for order, name in enumerate(["mean", "std"], 1):
        if df is None or df > order or upper - lower < math.inf:
            floor = spread if order == 1 else 0.0
            errors[name] = error(getattr(law, name)(), getattr(exact, name)(), floor)
    level = rng.choice([0.5, 0.9, 0.95, 0.999])
    low, high = fit.interval(level, "shortest")
    free = high if abs(high - x) >= abs(low - x) else low
    miss = abs(exact.cdf(high) - exact.cdf(low) - level)
    errors["shortest"] = float(miss / mp.exp(exact.logpdf(free)) / max(abs(free), spread))
    return errors


def predictive_errors(rng, df):
    # Two uncertain means blend into a centre that one rounding of either moves by 1e-16 of it.
    exact_second = rng.random() < 0.4
    unit, d, lower, upper = draw_setting(rng, 1e10 if exact_second else 1e4)
    se1, x2 = unit * rng.uniform(0.5, 2), 0.0
    se2 = 0.0 if exact_second else unit * log_uniform(rng, 1e-2, 10)
    if se2:  # so that θ1 stays near zero, where doubles can resolve its spread
        x2 = -(d - np.clip(d, lower, upper)) * se2**2 / (se1**2 + se2**2)
    x1, sd = d + x2, unit * log_uniform(rng, 1e-2, 10)
    alpha = rng.choice([-1, -1, 0, rng.uniform(-1, 0.99)])
    model = bw.TwoSample(se1=se1, se2=se2, difference=bw.Between(lower, upper), df=df or math.inf)
    law = model.fit(x1, x2).predict(sd, bw.Alpha(alpha))
    spread = float(np.diff(law.interval(0.5))[0])
    tail, side = log_uniform(rng, 1e-8, 0.5), rng.choice(["cdf", "sf"])
    y = float(law.ppf(tail) if side == "cdf" else law.isf(tail))
    # Our quantiles only place the oracle's panels; their values play no other part.
    ladder = np.r_[
        10.0 ** np.arange(-24, -2, 1.0 if df else 2.0), 0.004, 0.01, 0.03, 0.06, 0.1, 0.2, 0.35
    ]
    edges = np.add.outer(
        [x2 + lower, x2 + upper], sd * np.array([-24, -12, -6, -3, 0, 3, 6, 12, 24])
    )
    knots = np.r_[law.ppf(ladder), law.isf(ladder), law.median(), y]
    knots = np.unique(np.r_[knots, np.clip(edges.ravel(), knots.min(), knots.max())])
    exact = oracle.Predictive(x1, se1, x2, se2, lower, upper, sd, 2 / (1 - alpha), knots, df)
    errors = errors_at_quantile(law, exact, tail, side, spread)
    errors["mean"] = error(law.mean(), exact.mean(), spread)
    if df is None or df > 5:
        errors["std"] = error(law.std(), exact.std())
    return errors


def estimate_errors(rng):
    unit, x, lower, upper = draw_setting(rng)
    df = None if rng.random() < 0.5 else log_uniform(rng, 0.5, 1e3)
    fit = bw.OneSample(se=unit, within=bw.Between(lower, upper), df=df or math.inf).fit(x)
    spread = float(np.diff(fit.posterior.interval(0.5))[0])
    p, under = log_uniform(rng, 0.2, 6), log_uniform(rng, 0.3, 3)
    a, gamma = rng.choice([-1, 1]) * log_uniform(rng, 1e-4, 5), log_uniform(rng, 0.01, 100)
    slopes = {bw.Power(p, under): lambda t: abs(t) ** (mp.mpf(p) - 1) * (1 if t > 0 else -under)}
    if df is None:
        slopes[bw.Linex(a)] = lambda t: mp.expm1(a * t)
        slopes[bw.ReflectedNormal(gamma)] = lambda t: t * mp.exp(-t * t / (2 * gamma))
    errors = {}
    for loss, derivative in slopes.items():
        slope = oracle.loss_slope(derivative, p, x, unit, lower, upper, df, spread)
        d = mp.mpf(fit.estimate(loss))
        step = 1e-6 * min(spread, d - lower, upper - d)
        here, further = slope(d), slope(d + step)
        errors[type(loss).__name__] = float(
            abs(here * step / (further - here)) / max(abs(d), spread)
        )
    return errors


def with_df(errors, low, high):
    return lambda rng: errors(rng, log_uniform(rng, low, high))


DIGITS = oracle.DIGITS
FAMILIES = [
    Family(
        "posterior, known σ", lambda rng: posterior_errors(rng, None), 5000, 150, 1e-11, DIGITS + 50
    ),
    Family(
        "posterior, finite df", with_df(posterior_errors, 0.2, 1e4), 2000, 60, 1e-11, DIGITS + 50
    ),
    Family("prediction, known σ", lambda rng: predictive_errors(rng, None), 300, 6, 1e-11, DIGITS),
    Family("prediction, finite df", with_df(predictive_errors, 2.5, 90), 60, 2, 1e-11, DIGITS),
    Family("estimates", estimate_errors, 300, 3, 1e-11, DIGITS),
]
