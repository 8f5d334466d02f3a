"""The count models, against sums and brute-force integrals in long doubles."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import boundwise as bw
from tests.accuracy import count_oracle as oracle
from tests.accuracy.count_oracle import Conditional, Kernel
from tests.accuracy.family import Family, error, log_uniform
from tests.accuracy.long_double import Long, bisect, root_error

LEVELS = [0.6, 0.9, 0.95, 0.999, 1 - 1e-8]


class Setting(NamedTuple):
    fit: Any
    counts: tuple
    sizes: tuple
    lower: float
    upper: float
    pseudo: float
    binomial: bool = False
    background: float = 0.0

    def kernel(self, which=0, successes=None, failures=None):
        more = [self.pseudo if extra is None else extra for extra in (successes, failures)]
        count, size = self.counts[which], self.sizes[which]
        return Kernel(count + more[0], size - count + more[1] if self.binomial else None, size)

    def posterior(self):
        if len(self.counts) == 2:
            return oracle.marginal(self.kernel(0), self.kernel(1), self.lower, self.upper)
        ends = self.lower, self.upper
        return oracle.signal(self.counts[0], self.sizes[0], self.background, *ends, self.pseudo)


def draw_count(rng, largest):
    least = 1 if largest <= 1e6 else 1e6
    return float(rng.integers(4) if rng.random() < 0.3 else int(log_uniform(rng, least, largest)))


def draw_ends(rng, centre, spread):
    """Bounds on a positive number: near `centre` or far from it, open, wide, narrow or equal."""
    shift = rng.normal(0, 3) * spread if rng.random() < 0.6 else rng.normal(0, 2)
    end = centre * math.exp(shift)
    width = rng.choice([log_uniform(rng, 0.1, 10) * spread, log_uniform(rng, 1e-6, 10)])
    return [(end, math.inf), (0.0, end), (end, end * (1 + width))][rng.choice(3, p=[0.4, 0.2, 0.4])]


def draw_exposure(rng):
    return log_uniform(rng, 1e-12, 1e12) if rng.random() < 0.3 else log_uniform(rng, 0.2, 5)


def one_poisson(rng, largest):
    count, exposure = draw_count(rng, largest), draw_exposure(rng)
    least, most = draw_ends(rng, (count + 0.5) / exposure, (count + 0.5) ** -0.5)
    background = (least or most) * rng.choice([0, 1 if least else 0.5, rng.random()])
    prior = rng.choice(["jeffreys", "flat"])
    lower, upper = least - background, most - background
    within = bw.Between(lower, upper)
    model = bw.OnePoisson(within=within, exposure=exposure, background=background, prior=prior)
    pseudo = 1.0 if prior == "flat" else 0.5
    return Setting(model.fit(count), (count,), (exposure,), lower, upper, pseudo, False, background)


def two_counts(rng, largest, binomial):
    counts = draw_count(rng, largest), draw_count(rng, largest)
    rests = draw_exposure(rng), draw_exposure(rng)
    sizes, cells = rests, counts
    if binomial:
        rests = draw_count(rng, largest), draw_count(rng, largest)
        sizes = tuple(min(max(x + rest, 1), 1e10) for x, rest in zip(counts, rests, strict=True))
        rests = [n - x + 0.5 for n, x in zip(sizes, counts, strict=True)]
        cells = (*counts, *rests)
    centre = (counts[0] + 0.5) / rests[0] / ((counts[1] + 0.5) / rests[1])
    ends = draw_ends(rng, centre, math.sqrt(sum(1 / (cell + 0.5) for cell in cells)))
    for prior in ["flat", "jeffreys"][int(rng.random() < 0.7) :]:
        model = (
            bw.TwoBinomial(n1=sizes[0], n2=sizes[1], odds_ratio=bw.Between(*ends), prior=prior)
            if binomial
            else bw.TwoPoisson(
                exposure1=sizes[0], exposure2=sizes[1], ratio=bw.Between(*ends), prior=prior
            )
        )
        try:
            return Setting(
                model.fit(*counts), counts, sizes, *ends, 0.5 * (prior != "flat"), binomial
            )
        except ValueError as refusal:
            if "improper" not in str(refusal):
                raise


two_poisson = functools.partial(two_counts, binomial=False)
two_binomial = functools.partial(two_counts, binomial=True)


def any_model(rng, largest):
    return [one_poisson, two_poisson, two_binomial][rng.integers(3)](rng, largest)


def draw_tail(rng):
    return rng.uniform(0.01, 0.5) if rng.random() < 0.6 else log_uniform(rng, 1e-12, 0.1)


def law_errors(rng, fit, exact):
    """Each method of a continuous posterior but its moments, and the credible intervals."""
    law, tail, sign = fit.posterior, draw_tail(rng), rng.choice([-1, 1])
    spread, support = float(np.diff(law.interval(0.5))[0]), law.support()
    y = law.ppf(tail) if sign > 0 else law.isf(tail)
    if y in support:  # too near the end for a double, so the next one must be past the quantile
        y = np.nextafter(y, sign * math.inf)
        errors = {"ppf, isf": float(exact.tail(y, sign) < 0.4 * tail)}
    else:
        errors = {"ppf, isf": exact.quantile_error(y, tail, sign, spread)}
    # Against what moving y by 1e-6 of itself does, where that is more than the value.
    log_density, mass = exact.logpdf(y), exact.tail(y, sign)
    floor = 1e-6 * abs(y) * np.exp(log_density)
    errors["cdf, sf"] = error(law.cdf(y) if sign > 0 else law.sf(y), mass, floor)
    errors["logpdf"] = error(law.logpdf(y), log_density, 1.0)
    level = rng.choice(LEVELS[:4])
    if rng.random() < 0.5:
        errors["shortest"] = exact.shortest_error(
            fit.interval(level, "shortest"), level, support, spread
        )
    else:
        side, chance = ("lower", 1 - level) if rng.random() < 0.5 else ("both", (1 - level) / 2)
        low = fit.interval(level, "equal-tailed", side).lower
        errors["equal-tailed, limits"] = exact.quantile_error(low, chance, 1, spread)
    return errors


def posterior_errors(rng, setting):
    fit, exact = setting.fit, setting.posterior()
    mean, spread = oracle.moments(exact)
    errors = law_errors(rng, fit, exact)
    errors |= {
        "mean": error(fit.estimate(), mean, spread),
        "std": error(fit.posterior.std(), spread),
    }
    kernels = [setting.kernel(which) for which in range(len(setting.counts))]
    if len(kernels) == 2:
        turned = oracle.marginal(*kernels[::-1], *(1 / Long([setting.upper, setting.lower])))
        errors["of('second')"] = error(fit.of("second").estimate(), *oracle.moments(turned))
    if all(kernel.a > 0 and kernel.b != 0 for kernel in kernels):
        log_mass = exact.whole.log - sum(kernel.log_total for kernel in kernels)
        if len(kernels) == 1:
            ends = -np.log(Long([setting.upper, setting.lower]) + setting.background)
            log_mass = kernels[0].log_window(0, *ends) - kernels[0].log_total
        errors["log_mass"] = error(fit.log_mass, log_mass, 1.0)
    return errors


def ratio_errors(rng, setting):
    fit, first, second = setting.fit.of("ratio"), setting.kernel(0), setting.kernel(1)
    exact = oracle.ratio(first, second, setting.lower, setting.upper)
    errors = law_errors(rng, fit, exact)
    index = min(second.a, first.b if setting.binomial else math.inf)
    index = index if setting.upper == math.inf else math.inf
    if index <= 1:
        return errors | {"mean": float(fit.estimate() != math.inf)}
    mean, spread = oracle.moments(exact)
    if index < 20:
        mean = oracle.heavy_moment(exact, 1)
        spread = np.sqrt(oracle.heavy_moment(exact, 2, mean))
    errors["mean"] = error(fit.estimate(), mean)
    std = fit.posterior.std()
    return errors | {"std": error(std, spread) if index > 2 else float(std != math.inf)}


def prediction_errors(rng, setting):
    fit, exact, binomial = setting.fit, setting.posterior(), setting.binomial
    size = setting.sizes[0] * log_uniform(rng, 1e-3, 30)
    size = float(np.clip(round(size), 1, 1e10)) if binomial else size

    def natural(v):
        base = Long(setting.lower) + setting.background
        return v if len(setting.counts) == 2 else np.log(base + np.exp(v))

    future, law = oracle.Future(exact, natural, size, binomial), fit.predict(size=size)
    tail, sign = draw_tail(rng), rng.choice([-1, 1])
    k = float(law.ppf(tail) if sign > 0 else law.isf(tail))
    errors = {"logpmf": error(law.logpmf(k), future.logpmf(k), 1.0)}
    if k < law.support().upper:
        found = law.logcdf(k) if sign > 0 else law.logsf(k)
        errors["logcdf, logsf"] = error(found, future.log_tail(k, sign), 1.0)
    before, at = law.cdf([k - 1, k]) if sign > 0 else law.sf([k, k - 1])
    errors["ppf, isf"] = max(before / tail - 1, 1 - at / tail, 0.0)
    eta, kernel = natural(exact.whole.nodes), setting.kernel()
    rates = kernel.value(eta)
    mean, within = exact.whole.mean(rates), rates * (kernel.value(-eta) if binomial else 1)
    variance = size * exact.whole.mean(within + size * (rates - mean) ** 2)
    errors |= {"mean": error(law.mean(), size * mean), "std": error(law.std(), np.sqrt(variance))}
    best = fit.estimate(rule="mle") + setting.background
    if size * best < 1e4:  # where SciPy is an oracle
        plain = stats.binom(size, best) if binomial else stats.poisson(size * best)
        y = plain.ppf(rng.random())
        errors["plug-in cdf"] = error(fit.predict(size=size, rule="mle").cdf(y), plain.cdf(y))
    if setting.pseudo:
        free = kernel.a / (kernel.a + kernel.b if binomial else kernel.second)
        errors["mre mean"] = error(fit.predict(size=size, rule="mre").mean(), size * free)
    plugged = fit.predict(loss=bw.ReverseKL(), size=size)
    return errors | {"ReverseKL": error(plugged.mean(), size * kernel.value(exact.whole.mean(eta)))}


def loss_errors(rng):
    setting = any_model(rng, 1e6)
    fit, exact = setting.fit, setting.posterior()
    spread, p, under = fit.posterior.std(), log_uniform(rng, 1.1, 5), log_uniform(rng, 0.3, 3)
    a = rng.choice([-1, 1]) * log_uniform(rng, 1e-3, 0.3) * min(1 / spread, setting.sizes[0] * 3)
    gamma = (spread * log_uniform(rng, 0.5, 30)) ** 2
    loss, derivative = [
        (bw.Power(p, under), lambda t: abs(t) ** (p - 1) * np.where(t > 0, 1, under)),
        (bw.Linex(a), lambda t: np.expm1(np.minimum(a * t, 1e4))),
        (bw.ReflectedNormal(gamma), lambda t: t * np.exp(-t * t / (2 * gamma))),
    ][rng.integers(3)]
    estimate, imbalance = fit.estimate(loss), oracle.loss_imbalance(exact, derivative)
    size = max(abs(estimate), spread)
    return {type(loss).__name__: root_error(imbalance, estimate, 1e-5 * spread, size)}


def conditional(setting):
    """The law for tests, and what turns a bound into its odds."""
    counts, sizes = setting.counts, setting.sizes
    if len(counts) == 2:
        unit = 1 if setting.binomial else Long(sizes[0]) / sizes[1]
        return Conditional(counts[0], sum(counts), sizes if setting.binomial else None), unit
    ends = (np.array([setting.lower, setting.upper]) + setting.background) * sizes[0]
    top = max(counts[0], ends[np.isfinite(ends)].max())
    # Past 1e6 expected counts, every p-value here underflows or does not depend on the far end.
    reach = min(top, 3 * counts[0] + 1e6)
    return Conditional(counts[0], reach=int(reach + 60 * math.sqrt(reach) + 800)), Long(sizes[0])


def pvalue_errors(rng):
    setting = any_model(rng, 2e4)
    fit, (law, unit) = setting.fit, conditional(setting)
    lower, upper = (Long([setting.lower, setting.upper]) + setting.background) * unit
    errors = {"conflict_pvalue": error(fit.conflict_pvalue, law.conflict(lower, upper), 1e-250)}
    if lower == 0 or upper == math.inf:
        bound, inwards = (lower, 1) if upper == math.inf else (upper, -1)
        inside = inwards * (setting.counts[0] - law.fitted(bound)) > 1e-13
        errors["null_pvalue"] = error(
            fit.null_pvalue, law.tail(bound, -inwards) if inside else 1, 1e-250
        )
    if len(setting.counts) == 1 or len(law.k) == 1:
        return errors
    level, ratio = rng.choice(LEVELS), fit.of("ratio")
    low, high = (
        np.exp(
            bisect(lambda d, s=sign: s * ((1 - level) / 2 - law.tail(np.exp(d), s)), -60, 60, 50)
        )
        / unit
        for sign in (-1, 1)
    )
    low, high = 0 if law.index == 0 else low, math.inf if law.index == len(law.k) - 1 else high
    raw, best = Long(ratio.raw), np.clip(ratio.raw, setting.lower, setting.upper)
    high += best - raw if best > raw else 0
    low = 1 / (1 / low + 1 / best - 1 / raw) if best < raw else low
    ends = zip(
        ratio.interval(level), np.clip([low, high], setting.lower, setting.upper), strict=True
    )
    return errors | {"interval of a ratio": max(0.0 if a == b else error(a, b) for a, b in ends)}


def exact_limit(setting, miss, sign):
    kernel = setting.kernel(0, *((1, 0) if sign > 0 else (0, 1)))
    if kernel.a == 0 or kernel.b == 0:
        return Long(sign > 0)
    eta = kernel.centre
    for _ in range(40):  # Newton's method converges, since the log of a tail is concave
        log_tail = kernel.log_tail(eta, -sign)
        step = (log_tail - np.log(miss)) * np.exp(log_tail + kernel.log_total - kernel.log(eta))
        eta += sign * np.clip(step, -3, 3)
        if abs(step) < 1e-15:
            break
    return kernel.value(eta)


def interval_errors(rng):
    setting = any_model(rng, rng.choice([1e6, 1e10]))
    raw, size = setting.counts[0] / Long(setting.sizes[0]), setting.sizes[0]
    allowed = Long([setting.lower, setting.upper]) + setting.background
    best = np.clip(raw, *allowed)
    if len(setting.counts) == 2:
        first, second = setting.kernel(0, 0, 0), setting.kernel(1, 0, 0)
        odds = [k.a / (k.b if setting.binomial else k.second) for k in (first, second)]
        d, best = np.log(np.clip(odds[0] / odds[1], *allowed)), raw
        if odds[0] / odds[1] < allowed[0] or odds[0] / odds[1] > allowed[1]:
            best = first.value(bisect(lambda x: -first.slope(x) - second.slope(x - d), -200, 200))
        allowed = 0, 1 if setting.binomial else math.inf
    level, side = rng.choice(LEVELS), rng.choice(["both", "lower", "upper"])
    miss = (1 - Long(level)) / (2 if side == "both" else 1)
    low = -math.inf if side == "upper" else exact_limit(setting, miss, -1) + min(best - raw, 0)
    high = math.inf if side == "lower" else exact_limit(setting, miss, 1) + max(best - raw, 0)
    exact = np.clip([low, high], *allowed) - setting.background
    spread = math.sqrt(setting.counts[0] + 1) / size
    pairs = zip(setting.fit.interval(level, side=side), exact, strict=True)
    return {
        "mle": error(setting.fit.estimate(rule="mle"), best - setting.background, spread),
        "default interval": max(0.0 if a == b else error(a, b, spread) for a, b in pairs),
    }


def unified_errors(rng):
    count, level = draw_count(rng, 3000), rng.choice([0.68, 0.9, 0.95, 0.9999])
    least = max(count + rng.normal(0, 3) * math.sqrt(count + 1), 0) * rng.choice([1, 1, 1, 3])
    width = rng.choice([math.inf, log_uniform(rng, 0.1, 10) * math.sqrt(count + 1)])
    exposure, top = draw_exposure(rng), max(count, least)
    law = Conditional(count, reach=int(top + 30 * math.sqrt(top) + 60))

    def ends(background):
        within, rate = bw.Between(0, width / exposure), background / exposure
        model = bw.OnePoisson(within=within, exposure=exposure, background=rate)
        return np.multiply(model.fit(count).interval(level, "unified"), exposure)

    def edge_error(end, sign, background):
        def rejects(signal):
            return not law.accepts(background + signal, background, background + width, level)

        beyond = end + sign * np.geomspace(1e-6, 3 * math.sqrt(top + 1), 25)
        if not all(map(rejects, beyond[(beyond > 0) & (beyond < width)])):
            return math.inf
        if end == 0 or end >= width * (1 - 1e-15):
            return float(rejects(np.clip(end, 1e-9, width - 1e-9)))
        edge = bisect(lambda s: sign * (rejects(s) - 0.5), end - 1e-6, end + 1e-6, 22)
        return error(end, edge, 1.0)

    low, high = ends(least)
    # A raised limit stays level as the background grows, and then falls as a plain one.
    later = least + np.linspace(0, 4, 4001)
    uppers = ends(later)[1] if ends(least + 1e-6)[1] > high - 1e-9 and high < width else [0]
    plain = np.argmax(np.less(uppers, high - 1e-9))
    if plain and high - uppers[plain] > 3e-3:
        return {"unified": math.inf}
    upper = edge_error(uppers[plain] if plain else high, 1, later[plain])
    return {"unified": max(edge_error(low, -1, least), upper)}


def limit_errors(rng):
    blank, exposure = log_uniform(rng, 1e-3, 1e9), draw_exposure(rng)
    alpha, beta = log_uniform(rng, 1e-9, 0.4), log_uniform(rng, 1e-9, 0.4)
    count = float(rng.poisson(blank + rng.uniform(0, 8) * math.sqrt(blank + 1)))
    fit = bw.OnePoisson(exposure=exposure, background=blank / exposure).fit(count)
    limits = fit.limits(alpha=alpha, beta=beta)
    critical = round(limits.decision_threshold * exposure + blank)
    passes = [
        Kernel(k).log_tail(np.log(Long(blank)), 1) if k else 0 for k in (critical + 1, critical)
    ]
    right = passes[0] <= math.log(alpha) < passes[1] and limits.detected == (count > critical)
    exact = exact_limit(Setting(None, (critical,), (1.0,), 0, 0, 0), Long(beta), 1) - blank
    return {
        "decision_threshold": float(not right),
        "detection_limit": error(limits.detection_limit * exposure, exact),
    }


def gamma_rate_errors(rng):
    shapes = [log_uniform(rng, 0.05, 1e5) for _ in range(2)]
    totals = [draw_exposure(rng)]
    totals.append(totals[0] * shapes[1] / shapes[0] * math.exp(rng.normal(0, 1)))
    law = bw.larger_gamma_rate(*totals, shape1=shapes[0], shape2=shapes[1])
    kernels = (Kernel(a + 1, size=total) for a, total in zip(shapes, totals, strict=True))
    mean, spread = oracle.moments(oracle.marginal(*kernels, 1.0, math.inf))
    return {"mean": error(law.mean(), mean), "std": error(law.std(), spread)}


def draw_errors(rng):
    """A Kolmogorov–Smirnov test of draws, which a sound sampler fails once in a million."""
    setting = any_model(rng, 1e6)
    fit, size = setting.fit, setting.sizes[0]
    laws = {"posterior": fit.posterior, "prediction": fit.predict(size=size)}
    errors = {}
    for name, law in laws.items():
        draws = law.rvs(1000, rng=rng)
        chances = law.cdf(draws) - (rng.random(1000) * law.pmf(draws) if name != "posterior" else 0)
        errors[f"{name} rejected"] = float(stats.kstest(chances, "uniform").pvalue < 1e-6)
    return errors


def risk_errors(rng):
    """Against plain sums, over a grid of outcomes, of what the fits give."""
    kind, ends = rng.integers(3), bw.Between(*draw_ends(rng, 1.0, 0.3))
    sizes, at = rng.uniform(0.3, 3, 2), rng.uniform(0.05, 4, 2)
    background, size = rng.uniform(0, 3) * (kind == 0), int(rng.integers(1, 4))
    laws = [stats.poisson(sizes[i] * (at[i] + background)) for i in range(1 + (kind > 0))]
    future, outcomes = stats.poisson(size * (at[0] + background)), np.arange(90)
    if kind == 0:
        model, truth = bw.OnePoisson(within=ends, exposure=sizes[0], background=background), at[0]
    elif kind == 1:
        model, truth = bw.TwoPoisson(exposure1=sizes[0], exposure2=sizes[1], ratio=ends), at
    else:
        sizes, at = rng.integers(1, 25, 2), at / 4
        model, truth = bw.TwoBinomial(n1=sizes[0], n2=sizes[1], odds_ratio=ends), at
        laws, future = list(map(stats.binom, sizes, at)), stats.binom(size, at[0])
    counts = np.meshgrid(*(outcomes[law.pmf(outcomes) > 1e-19] for law in laws))
    weights = math.prod(law.pmf(count) for law, count in zip(laws, counts, strict=True))
    fit, rule = model.fit(*counts), rng.choice(["bayes", "mle", "mre"])
    loss = bw.Power(rng.choice([1, 2]))
    risk = np.sum(weights * abs(fit.estimate(loss, rule) - at[0]) ** loss.p)
    errors = {"risk": error(model.risk(truth, loss, rule).value, risk)}
    interval = rng.choice(LEVELS[:4]), rng.choice(["confidence", "equal-tailed"])
    lower, upper = fit.interval(*interval)
    found = model.coverage(truth, *interval)
    errors["coverage"] = error(found.value, weights[(lower <= at[0]) & (at[0] <= upper)].sum(), 1.0)
    lower, upper = fit.predict(size=size).interval(interval[0])
    covered = np.sum(weights * (future.cdf(upper) - future.cdf(lower - 1)))
    found = model.coverage(truth, interval[0], "prediction", size=size)
    errors["prediction coverage"] = error(found.value, covered)
    if kind == 0:
        grid = ends.lower + np.linspace(0, 1, 300) * min(ends.upper - ends.lower, 10)
        least = model.coverage(grid, *interval).value.min()
        errors["worst coverage"] = max(model.coverage("worst", *interval).value - least - 1e-8, 0)
    if kind != 1:
        y = outcomes[future.pmf(outcomes) > 1e-19].reshape(-1, *(1,) * len(laws))
        risk = np.sum(weights * special.rel_entr(future.pmf(y), fit.predict(size=size).pmf(y)))
        errors["KL risk"] = error(model.risk(truth, bw.KL(), size=size).value, risk)
    return errors


def _family(name, errors, count, quick, limit):
    return Family(name, np.errstate(all="ignore")(errors), count, quick, limit)


def _of(errors, draw, largest):
    return lambda rng: errors(rng, draw(rng, largest))


FAMILIES = [
    _family("OnePoisson posterior", _of(posterior_errors, one_poisson, 1e6), 1500, 60, 1e-8),
    _family("TwoPoisson posterior", _of(posterior_errors, two_poisson, 1e6), 300, 4, 1e-8),
    _family("TwoBinomial posterior", _of(posterior_errors, two_binomial, 1e6), 200, 3, 1e-8),
    # Data a thousand spreads outside have log densities so large that rounding shows.
    _family("posteriors, to 1e10 counts", _of(posterior_errors, any_model, 1e10), 400, 3, 1e-5),
    _family("rate ratio", _of(ratio_errors, two_poisson, 1e6), 1000, 30, 1e-8),
    _family("odds ratio", _of(ratio_errors, two_binomial, 1e6), 40, 1, 1e-8),
    _family("count predictions", _of(prediction_errors, any_model, 1e6), 500, 5, 1e-8),
    _family("count estimates", loss_errors, 300, 3, 1e-7),
    _family("count tests", pvalue_errors, 1000, 20, 1e-9),
    _family("count intervals", interval_errors, 1500, 40, 1e-9),
    _family("unified count intervals", unified_errors, 1000, 15, 1e-8),
    _family("count limits", limit_errors, 1000, 10, 1e-9),
    _family("larger_gamma_rate", gamma_rate_errors, 100, 2, 1e-9),
    _family("count draws", draw_errors, 60, 3, 0.5),
    _family("count risks", risk_errors, 150, 3, 1e-10),
]
