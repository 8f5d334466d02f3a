"""The count models against a loop over SciPy's `quad`, and against vectorised SciPy."""

import math
import warnings

import numpy as np
from scipy import integrate, special

import boundwise as bw
from benchmarks.harness import compare

ROWS, LOOPED = 20_000, 40
ORDERED = bw.AtLeast(1)


def quad_mean(weight, lower, upper, top):
    """The mean of a weight, over the range that holds its mass, to the 1e-8 that we promise."""
    options = {"epsabs": 0, "epsrel": 1e-8, "points": [top] if lower < top < upper else None}
    total = integrate.quad(weight, lower, upper, **options)[0]
    return integrate.quad(lambda x: x * weight(x), lower, upper, **options)[0] / total


def quad_signal(count, background):
    a, top = count - 0.5, max(count, background)
    reach = 10 * math.sqrt(top) + 25

    def weight(mean):
        return math.exp(a * math.log(mean / top) - (mean - top))

    return quad_mean(weight, max(background, top - reach), top + reach, top) - background


def quad_rate(x1, x2, exposure2):
    top = max(x1, (x1 + x2) / (1 + exposure2)) + 0.5
    reach = 10 * math.sqrt(top) + 25

    def weight(rate):
        own = math.exp((x1 - 0.5) * math.log(rate / top) - (rate - top))
        return own * special.gammainc(x2 + 0.5, exposure2 * rate)

    return quad_mean(weight, max(top - reach, 0), top + reach, top)


def quad_share(x1, x2, n1, n2):
    top = max((x1 + 0.5) / (n1 + 1), (x1 + x2 + 1) / (n1 + n2 + 2))
    reach = 10 * math.sqrt(top * (1 - top) / n1)

    def weight(p):
        log_own = (x1 - 0.5) * math.log(p / top) + (n1 - x1 - 0.5) * math.log((1 - p) / (1 - top))
        return math.exp(log_own) * special.betainc(x2 + 0.5, n2 - x2 + 0.5, p)

    return quad_mean(weight, max(top - reach, 0), min(top + reach, 1), top)


def against_quad(job, ours, rival, *columns):
    rows = list(zip(*(column[:LOOPED].tolist() for column in columns), strict=True))

    def loop():
        return [rival(*row) for row in rows]

    np.testing.assert_allclose(ours()[:LOOPED], loop(), rtol=1e-7)
    compare(job, ours, ROWS, {"quad": (loop, LOOPED)})


def at_size(typical, rng):
    """Every row has its own model, so that no work is shared between rows."""
    background, scale = typical * rng.uniform(0.8, 1.2, ROWS), rng.uniform(0.5, 2, ROWS)
    count, other = rng.poisson(background), rng.poisson(background * scale)
    n1, n2 = rng.integers(2 * typical, 4 * typical, (2, ROWS))
    x1, x2 = rng.binomial([n1, n2], 0.35)

    def signal():
        return bw.OnePoisson(background=background).fit(count)

    def rates():
        return bw.TwoPoisson(exposure1=1, exposure2=scale, ratio=ORDERED).fit(count, other)

    def shares():
        return bw.TwoBinomial(n1=n1, n2=n2, odds_ratio=ORDERED).fit(x1, x2)

    def garwood():
        return special.gammaincinv(count, 0.025), special.gammainccinv(count + 1, 0.025)

    def clopper_pearson():
        lower = special.betaincinv(x1, n1 - x1 + 1, 0.025)
        return lower, special.betaincinv(x1 + 1, n1 - x1, 0.975)

    def credible_limit():
        return special.gammainccinv(count + 0.5, 0.05 * special.gammaincc(count + 0.5, background))

    def cdf():
        tails = special.gammaincc(count + 0.5, [background + width, background])
        return 1 - tails[0] / tails[1]

    def mean():
        a = count + 0.5
        height = np.exp(special.xlogy(a, background) - background - special.gammaln(a))
        return a - background + height / special.gammaincc(a, background)

    def pmf():
        a = count + 0.5
        uncut = special.betaln(a, count + 1) + np.log(a + count) + (a + count) * math.log(2)
        after = special.gammaincc(a + count, 2 * background)
        return np.exp(-uncut) * after / special.gammaincc(a, background)

    def fisher():
        return special.betainc(other, count + 1, scale / (1 + scale))

    width = math.sqrt(typical)
    print(f"Counts near {typical:,}")
    against_quad("OnePoisson mean", lambda: signal().estimate(), quad_signal, count, background)
    against_quad("TwoPoisson mean", lambda: rates().estimate(), quad_rate, count, other, scale)
    against_quad("TwoBinomial mean", lambda: shares().estimate(), quad_share, x1, x2, n1, n2)
    for job, ours, rival in [
        ("OnePoisson default interval", lambda: signal().interval(), garwood),
        ("TwoBinomial default interval", lambda: shares().interval(), clopper_pearson),
        (
            "OnePoisson credible limit",
            lambda: signal().interval(0.95, "shortest", "upper"),
            credible_limit,
        ),
        ("OnePoisson mean, in closed form", lambda: signal().estimate(), mean),
        ("OnePoisson cdf", lambda: signal().posterior.cdf(width), cdf),
        ("OnePoisson predictive pmf", lambda: signal().predict().pmf(count), pmf),
        ("TwoPoisson conflict_pvalue", lambda: rates().conflict_pvalue, fisher),
    ]:
        compare(job, ours, ROWS, {"SciPy": (rival, ROWS)})
    compare("OnePoisson shortest interval", lambda: signal().interval(0.9, "shortest"), ROWS, {})
    compare("OnePoisson unified interval", lambda: signal().interval(0.9, "unified"), ROWS, {})


def main():
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore", category=bw.ConflictWarning):
        for typical in 10, 1000, 1_000_000:
            at_size(typical, rng)
        print("One model for all rows")
        model = bw.TwoBinomial(n1=30, n2=30, odds_ratio=ORDERED)
        x1, x2 = rng.binomial(30, 0.35, (2, 1_000_000))
        compare("TwoBinomial mean", lambda: model.fit(x1, x2).estimate(), x1.size, {})
        compare("TwoBinomial mean, one row", lambda: model.fit(3, 5).estimate(), 1, {})
        at = np.column_stack([np.linspace(0.3, 0.9, 200), np.full(200, 0.3)])
        compare("TwoBinomial risk, for each truth", lambda: model.risk(at), len(at), {})
