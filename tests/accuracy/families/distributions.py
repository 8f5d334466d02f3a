"""The families in `bw.distributions`, built directly, against the densities in their docstrings."""

import math
from functools import partial

import mpmath as mp
import numpy as np
from scipy import special, stats

import boundwise as bw
from tests.accuracy import oracle
from tests.accuracy.families.scalar import draw_setting, quantile_error
from tests.accuracy.family import Family, error, log_uniform
from tests.accuracy.long_double import Law, Long, legendre_rule, log_sum
from tests.accuracy.prior_oracle import log_ndtr


def draws_rejected(rng, law):
    """By a Kolmogorov–Smirnov test, which a sound sampler fails once in a million."""
    return float(stats.kstest(law.cdf(law.rvs(500, rng=rng)), "uniform").pvalue < 1e-6)


def truncated_errors(rng):
    """Log tails are taken far past where the probabilities underflow."""
    (scale, loc, *ends), df = draw_setting(rng), rng.choice([None, log_uniform(rng, 0.5, 1e4)])
    is_cut, name = rng.random() < 0.7, "Student" if df else "Normal"
    family = getattr(bw.distributions, "Truncated" * is_cut + name)
    law = family(*[df] * bool(df), loc, scale, *ends * is_cut)
    ends = ends if is_cut else [-math.inf, math.inf]
    exact, spread = oracle.Truncated(loc, scale, *ends, df), float(np.diff(law.interval(0.5))[0])
    level, middle = rng.choice([rng.random(), 1 - log_uniform(rng, 1e-12, 0.1)]), law.median()
    tail, (low, high) = (1 - mp.mpf(level)) / 2, law.interval(level)
    y = middle + spread * rng.normal() * log_uniform(rng, 1, rng.choice([3, 1e6]))
    if not ends[0] < y < ends[1]:
        y = np.clip(y, *ends) + (middle - np.clip(y, *ends)) * log_uniform(rng, 1e-30, 1)
    frozen = law.to_scipy() if rng.random() < 0.1 else law
    errors = {
        "pdf": error(frozen.pdf(y) * spread, mp.exp(exact.logpdf(y)) * spread, 1e-150),
        "logcdf": error(frozen.logcdf(y), mp.log(exact.cdf(y)), 1e-60),
        "logsf": error(frozen.logsf(y), mp.log(exact.sf(y)), 1e-60),
        "median": quantile_error(exact, middle, 0.5, "cdf", spread),
        "interval": max(
            quantile_error(exact, low, tail, "cdf", spread),
            quantile_error(exact, high, tail, "sf", spread),
        ),
        "rvs": draws_rejected(rng, law),
    }
    if df is None or df > 2 or ends[1] - ends[0] < math.inf:
        errors["var"] = error(frozen.var(), exact.std() ** 2)
    return errors


def log_window(upper, width, df):
    """log P(upper − width < T < upper)."""
    upper = np.minimum(upper, width - upper)  # by symmetry, so that no tail is near 1

    def log_cdf(z):
        return log_ndtr(z) if df is None else np.log(special.stdtr(df, z.astype(float)))

    high, low = log_cdf(upper), np.where(width < np.inf, log_cdf(upper - width), -np.inf)
    result, narrow = high + np.log(-np.expm1(low - high)), high - low < 0.01
    share, weights = legendre_rule(np.array([0.0, 1.0]))
    z = upper[narrow, None] - (width + 0 * upper)[narrow, None] * share
    logs = -z * z / 2 - math.log(math.tau) / 2
    if df is not None:
        logs = -(df + 1) / 2 * np.log1p(z * z / df) - special.betaln(0.5, df / 2) - math.log(df) / 2
    result[narrow] = log_sum(logs, weights) + np.log(width + 0 * upper)[narrow]
    return result


@np.errstate(all="ignore")
def skewed_errors(is_student, rng):
    n = rng.choice([1, 2, rng.uniform(1, 5), log_uniform(rng, 1, 200)])
    a1 = rng.choice([-1, 1]) * log_uniform(rng, *rng.choice([(0.1, 10), (1e-6, 1e3)]))
    a0 = rng.normal() * log_uniform(rng, 1, rng.choice([3, 300]))
    a2 = a0 - rng.choice([math.inf, log_uniform(rng, 0.1, 30), log_uniform(rng, 1e-9, 1)])
    df, scale = log_uniform(rng, 3, 60) if is_student else None, log_uniform(rng, 1e-100, 1e100)
    loc = scale * rng.normal()
    families = bw.distributions
    family = partial(families.GeneralisedSkewStudent, df) if df else families.GeneralisedSkewNormal
    law = family(n, a0, a1, a2, loc=loc, scale=scale)
    # Our quantiles only place the oracle's panels.
    middle, spread = law.median(), float(np.diff(law.interval(0.5))[0])

    def outcome(v):
        return middle + spread * np.sinh(v)

    def log_f(v):
        z, degrees = (outcome(v) - loc) / scale, df and df + 1 / n
        free, w = -z * z / 2, 1
        if df:
            free, w = -n * degrees / 2 * np.log(df + z * z / n), np.sqrt(degrees / (df + z * z / n))
        window = log_window(w * (a0 + a1 * z), w * (Long(a0) - a2), degrees)
        return np.fmax(free + n * window + np.log(np.cosh(v)), -np.inf)

    def variable(y):
        return np.arcsinh((y - middle) / spread), -np.log(np.hypot(y - middle, spread))

    exact = Law(log_f, outcome, variable, reach=40 if df else 12)
    tail, sign = log_uniform(rng, rng.choice([1e-2, 1e-12]), 0.5), rng.choice([-1, 1])
    y, values = law.ppf(tail) if sign > 0 else law.isf(tail), outcome(exact.whole.nodes)
    mean = exact.whole.mean(values)
    errors = {
        "logpdf": error(law.logpdf(y) + math.log(spread), exact.logpdf(y) + math.log(spread), 1.0),
        "cdf, sf": error(law.cdf(y) if sign > 0 else law.sf(y), exact.tail(y, sign)),
        "ppf, isf": exact.quantile_error(y, tail, sign, spread),
        "mean": error(law.mean(), mean, spread),
        "var": error(law.var(), exact.whole.mean((values - mean) ** 2)),
    }
    return errors | {"rvs": draws_rejected(rng, law)}


FAMILIES = [
    Family("normal and Student laws", truncated_errors, 2000, 15, 1e-8, oracle.DIGITS + 50),
    Family("generalised skew-normal laws", partial(skewed_errors, False), 1000, 8, 1e-8),
    Family("generalised skew-Student laws", partial(skewed_errors, True), 300, 2, 1e-8),
]
