"""Exact risks and coverages, against plain composite Gauss–Legendre integration in doubles.

The rule under study is the fit's own, which the other families check. A risk is measured against at
least 0.001, and a coverage against 1.
"""

import math

import mpmath as mp
import numpy as np
from scipy import optimize, special, stats

import boundwise as bw
from tests.accuracy.family import Family, error, log_uniform
from tests.accuracy.long_double import legendre_rule

GRADED = np.r_[0.0, 0.25 ** np.arange(1, 16), -(0.25 ** np.arange(1, 16))]


def panels(low, high, width, kinks=()):
    """Nodes and weights. The panels shrink towards each kink, where there may be a cusp."""
    edges = np.r_[np.arange(low, high, width), high, np.add.outer(kinks, width * GRADED).ravel()]
    return legendre_rule(np.unique(np.clip(edges, low, high)))


def normal_panels(centre, scale, kinks=(), width=0.5, reach=13):
    d, weights = panels(centre - reach * scale, centre + reach * scale, width * scale, kinks)
    return d, weights * stats.norm.pdf(d, centre, scale)


def roots(f, low, high):
    grid = np.linspace(low, high, 200)
    changes = np.flatnonzero(np.diff(f(grid) > 0))
    return [optimize.brentq(f, grid[i], grid[i + 1], xtol=1e-15) for i in changes]


def finite(*ends):
    return [end for end in ends if math.isfinite(end)]


class Setting:
    """Two samples with θ2 = 0. Given d, x1 is normal about δ + slope·(d − δ), with `noise`."""

    def __init__(self, rng, may_mislead=False, draw_prior=None):
        self.se1 = log_uniform(rng, 0.3, 3)
        self.se2, corr = (
            rng.choice([0, log_uniform(rng, 0.2, 3)]),
            rng.choice([0, rng.uniform(-0.7, 0.7)]),
        )
        width = log_uniform(rng, 0.01, 20)
        self.bounds = [(0, math.inf), (-math.inf, 0), (0, width)][rng.integers(3)]
        within, prior = (
            draw_prior(rng, width) if draw_prior else (bw.Between(*self.bounds), "uniform")
        )
        errors = {"se1": self.se1, "se2": self.se2, "corr": corr}
        self.model = bw.TwoSample(**errors, difference=within, prior=prior)
        self.truth = None
        if may_mislead and rng.random() < 0.3:
            self.se1 *= rng.uniform(0.6, 1.5)
            self.truth = {"se1": self.se1}
        covariance = self.se1**2 - corr * self.se1 * self.se2
        self.spread = math.sqrt(covariance + self.se2**2 - corr * self.se1 * self.se2)
        self.slope = covariance / self.spread**2
        self.noise = self.se1 * self.se2 * math.sqrt(1 - corr**2) / self.spread
        # Long curves take other routes than single truths.
        self.truths = rng.normal(0, self.spread * log_uniform(rng, 0.5, 5), rng.choice([1, 9, 900]))
        self.at = self.truths[0]

    def x1_less_d(self, d):
        """The mean of x2, which shifts every result of the fit to (d, 0)."""
        return (self.slope - 1) * (d - self.at)


def compared(name, result, exact, floor=1e-3):
    assert result.method == "exact"
    value, reported = np.ravel(result.value)[0], np.ravel(result.error)[0]
    unreported = max(abs(value - exact) - reported, 0.0) / max(abs(exact), floor)
    return {name: error(value, exact, floor), "past the reported error": unreported}


def point_loss(rng):
    return [
        bw.Squared(),
        bw.Power(log_uniform(rng, 0.5, 4), log_uniform(rng, 0.5, 2)),
        bw.Linex(rng.uniform(-1.5, 1.5)),
        bw.ReflectedNormal(log_uniform(rng, 0.1, 10)),
    ][rng.integers(4)]


def point_risk(case, loss, rule):
    def miss(d):
        return case.model.fit(d, 0.0).estimate(loss, rule) + case.x1_less_d(d) - case.at

    kinks = finite(*case.bounds) + roots(miss, case.at - 9 * case.spread, case.at + 9 * case.spread)
    d, weights = normal_panels(case.at, case.spread, kinks)
    if case.noise:
        errors = miss(d)
        t, inner = panels(
            errors.min() - 13 * case.noise, errors.max() + 13 * case.noise, case.noise, [0.0]
        )
        z = (t - errors[:, None]) / case.noise
        cost = (
            np.exp(-0.5 * z * z)
            @ (inner * loss(t / case.se1))
            / (case.noise * math.sqrt(2 * math.pi))
        )
    else:
        cost = loss(miss(d) / case.se1)
    return cost @ weights


def estimate_errors(rng):
    case, loss = Setting(rng, True), point_loss(rng)
    rule = rng.choice(["bayes", "bayes", "mle", "mre"]).item()
    result = case.model.risk(case.truths, loss, rule, truth=case.truth)
    return compared(rule, result, point_risk(case, loss, rule))


def search_errors(rng):
    """A crossing is judged by the ratio of risks there, which should be 1."""
    case, sd = Setting(rng), log_uniform(rng, 0.3, 3)
    rule = rng.choice(["bayes", "mle"]).item()

    def squared(at, rule="mle"):
        case.at = at
        return point_risk(case, bw.Squared(), rule)

    end = finite(*case.model.crossing(rule=rule))[0]
    lower, upper = np.nan_to_num(case.bounds, neginf=-12 * case.spread, posinf=12 * case.spread)
    grid = np.linspace(lower, upper, 41)
    risks = np.array([squared(at) for at in grid])
    best = np.argmin(risks)
    near = grid[max(best - 1, 0)], grid[min(best + 1, 40)]
    least = min(
        risks[best], optimize.minimize_scalar(squared, bounds=near, options={"xatol": 1e-7}).fun
    )
    found, safe = case.model.expansion(sd), 1 + least * (case.se1 / sd) ** 2
    return {
        "crossing": abs(squared(end, rule) - 1),
        "safe multiplier": error(found.safe, safe),
        "c0": error(found.c0, -safe / mp.lambertw(-safe * mp.exp(-safe)).real),
    }


def density_errors(rng):
    case, sd = Setting(rng, True), log_uniform(rng, 0.4, 4)
    alpha = rng.choice([-1, 0, rng.uniform(-0.9, 0.8)])
    rule = ["bayes", "bayes", "mre", "dual" if alpha > -1 else "mle", bw.PlugIn("bayes", 1.5)][
        rng.integers(5)
    ]
    loss, b = bw.Alpha(alpha), (1 + alpha) / 2
    d, weights = normal_panels(
        case.at, case.spread, finite(*case.bounds) * (rule == "mle"), reach=9
    )
    # x2 is integrated out: it blurs the true density's power, which is itself normal.
    width = math.hypot(sd / math.sqrt(1 - b), case.noise)
    u, inner = normal_panels(0.0, width, width=min(1.0, sd / width), reach=10)
    y = case.at - case.x1_less_d(d) + u[:, None]
    log_ratio = case.model.fit(d, 0.0).predict(sd, loss, rule).logpdf(y) + math.log(
        sd * math.sqrt(2 * math.pi)
    )
    if b:
        exact = (1 - inner @ np.exp(b * log_ratio) @ weights / math.sqrt(1 - b)) / (b * (1 - b))
    else:
        exact = -0.5 - inner @ log_ratio @ weights
    result = case.model.risk(case.truths, loss, rule, sd=sd, truth=case.truth)
    return compared("KL" if b == 0 else "other α", result, exact)


def other_prior(rng, size):
    return [
        (bw.Near(min(size, 3)), "boundary"),
        (bw.AtLeast(0), stats.gamma(rng.uniform(1, 5), scale=size)),
        (bw.Near(2 * size), stats.norm(size, size)),
        (bw.AtLeast(stats.norm(0, size)), "uniform"),
        (bw.Near(stats.expon(scale=size)), "uniform"),
    ][rng.integers(5)]


def prior_errors(rng):
    """Under other priors and uncertain bounds; and the ratio to the risk of the raw value."""
    case = Setting(rng, True, other_prior)
    loss = bw.Squared() if rng.random() < 0.7 else bw.Linex(rng.uniform(-1.5, 1.5))
    d, weights = normal_panels(case.at, case.spread, width=0.125)
    miss = (case.model.fit(d, 0.0).estimate(loss) + case.x1_less_d(d) - case.at) / case.se1
    variance, raw = (case.noise / case.se1) ** 2, 1.0
    cost = miss**2 + variance
    if isinstance(loss, bw.Linex):
        cost = np.expm1(loss.a * miss + loss.a**2 * variance / 2) - loss.a * miss
        shift = -(loss.a**2) / 2 * case.model.se1 / case.se1
        raw = math.expm1(shift + loss.a**2 / 2) - shift
    versus = rng.choice([None, "mre"])
    result = case.model.risk(case.truths[:9], loss, truth=case.truth, versus=versus)
    return compared("ratio" if versus else "risk", result, cost @ weights / (raw if versus else 1))


def normal_density_errors(rng):
    """Reverse KL and Hellinger loss of a plug-in density, whose divergences are closed forms."""
    case, sd, expand = Setting(rng, True), log_uniform(rng, 0.1, 10), log_uniform(rng, 0.3, 5)
    centre = rng.choice(["bayes", "mle", "mre"]).item()
    d, weights = normal_panels(case.at, case.spread, finite(*case.bounds), width=0.1)
    miss = (case.model.fit(d, 0.0).estimate(rule=centre) + case.x1_less_d(d) - case.at) / sd
    variance = (case.noise / sd) ** 2
    total = 1 + expand + variance / 2
    costs = {
        bw.ReverseKL(): (miss**2 + variance + expand - 1 - math.log(expand)) / 2,
        bw.Hellinger(): 1 - math.sqrt(2 * expand**0.5 / total) * np.exp(-(miss**2) / (4 * total)),
    }
    loss, cost = list(costs.items())[rng.integers(2)]
    result = case.model.risk(case.truths, loss, bw.PlugIn(centre, expand), sd=sd, truth=case.truth)
    return compared(repr(loss), result, cost @ weights)


def multiplier_errors(rng):
    """The ranges of an `Expansion`. The MLE's risk is greatest at the middle or at an end."""
    case, sd = Setting(rng), log_uniform(rng, 1e-1, 1e8)
    found, places = (
        case.model.expansion(sd),
        np.clip(case.bounds, -40 * case.spread, 40 * case.spread),
    )
    most = 0.0
    for case.at in np.linspace(*places, 3):
        most = max(most, point_risk(case, bw.Squared(), "mle") * (case.se1 / sd) ** 2)
    safe = 1 + mp.mpf(found.r0)
    c0 = -safe / mp.lambertw(-safe * mp.exp(-safe)).real
    ends = *found.dominating, *found.undominated
    return {"r1": error(found.r1, most), "ranges": max(map(error, ends, (1, c0, safe, 1 + most)))}


def coverage_errors(rng):
    case, level = Setting(rng), rng.choice([0.6, 0.9, 0.95, 0.999])
    kind = rng.choice(["confidence", "shortest", "equal-tailed", "prediction"]).item()
    sd = log_uniform(rng, 0.3, 3) if kind == "prediction" else None
    side = "both" if sd else rng.choice(["both", "both", "lower", "upper"]).item()

    def ends(d):
        fit = case.model.fit(d, 0.0)
        found = fit.predict(sd).interval(level) if sd else fit.interval(level, kind, side)
        return np.array(found) + case.x1_less_d(d) - case.at

    reach = case.at - 9 * case.spread, case.at + 9 * case.spread
    kinks = [root for end in (0, 1) for root in roots(lambda d, end=end: ends(d)[end], *reach)]
    d, weights = normal_panels(case.at, case.spread, kinks + finite(*case.bounds), 0.25, 9)
    (lower, upper), blur = ends(d), math.hypot(case.noise, sd or 0.0)
    covered = (
        special.ndtr(upper / blur) - special.ndtr(lower / blur)
        if blur
        else (lower <= 0) & (upper >= 0)
    )
    result = case.model.coverage(case.truths, level, kind, side, sd=sd)
    errors = compared(kind, result, covered @ weights, 1.0)
    # The other lengths have kinks that this rule does not know of.
    if side == "both" and (blur or kind == "equal-tailed"):
        errors["length"] = error(result.length[0], (upper - lower) @ weights)
    return errors


def estimated_scale_errors(rng):
    df, at = log_uniform(rng, 1.5, 200), rng.normal(1, 2)
    loss = bw.Squared() if rng.random() < 0.5 else bw.Power(rng.uniform(1, 3))
    rule, kind = (
        rng.choice(["bayes", "mle"]).item(),
        rng.choice(["shortest", "equal-tailed"]).item(),
    )
    chi = stats.chi(df, scale=df**-0.5)
    log_s, weights = panels(
        *np.log([chi.ppf(1e-14), chi.isf(1e-18)]), min(0.7, 1.5 / math.sqrt(df))
    )
    s = np.exp(log_s)
    weights = weights * s * chi.pdf(s)

    def model(se):
        return bw.OneSample(se=se, within=bw.AtLeast(0), df=df)

    def risk_given(se):
        def miss(x):
            return model(se).fit(x).estimate(loss, rule) - at

        x, inner = normal_panels(at, 1.0, [0.0, *roots(miss, at - 9, at + 9)], 1.0, 9)
        return inner @ loss(miss(x))

    errors = compared(rule, model(1.0).risk(at, loss, rule), weights @ [risk_given(se) for se in s])

    # At the t statistic z, the interval is s times that of the fit to (z, 1).
    def ends(u):
        return model(1.0).fit(np.sinh(u)).interval(0.8, kind)

    u, weights = panels(
        -4 - 25 / df,
        4 + 25 / df,
        min(0.2, 0.2 / math.sqrt(df)),
        roots(lambda u: ends(u).lower - 1e-300, -5, 5),
    )
    with np.errstate(divide="ignore"):
        last, first = np.clip(abs(at) / np.array(ends(u)), 0, s[-1])[..., None]
    last = np.minimum(last, np.maximum((abs(at) + 9) / np.abs(np.sinh(u))[:, None], first))
    share, inner = panels(0.0, 1.0, 0.03, [0.0])
    w = first + (last - first) * share
    density = w * chi.pdf(w) * stats.norm.pdf(w * np.sinh(u)[:, None] - abs(at)) * (last - first)
    covered = (weights * np.cosh(u)) @ density @ inner
    return errors | compared("coverage", model(1.0).coverage(abs(at), 0.8, kind), covered, 1.0)


def ball_errors(rng):
    p, (se2, sd, radius) = rng.choice([1, 2, 3, 4, 9, 30]), 10 ** rng.uniform(-0.4, 0.7, 3)
    model = bw.TwoSample(se1=1.0, se2=se2, difference=bw.Ball(radius))
    lengths = rng.uniform(0.05, 2 * radius + 2, rng.choice([1, 9, 900]))
    alpha = rng.choice([-1, 0, rng.uniform(-0.9, 0.5)])
    n, b = 2 / (1 - alpha), (1 + alpha) / 2
    beta, tau = 1 / (1 + n * sd**2), math.sqrt(sd**2 + 1 / n)
    spread, after, kappa = math.hypot(1, se2), math.sqrt(se2**2 + n * beta * sd**2), beta * tau
    # The grid must resolve the blur by κ, which is all but absent if the future is noisy.
    if b and after > 12 * kappa:
        return ball_errors(rng)
    end = lengths[0] + (9 + math.sqrt(p)) * (after + 2 * kappa if b else spread)
    r, weights = panels(0.0, end, 2.5 * min(after / math.sqrt(n), kappa) if b else after)

    def blur(centres, s):
        x, c = r / s, centres[:, None] / s
        log_density = (p / 2) * np.log(x / c) - 0.5 * (x - c) ** 2
        return np.exp(log_density) * c * special.ive(p / 2 - 1, x * c) * weights / s

    def mass(s):
        return np.maximum(special.chndtr((radius / s) ** 2, p, (r / s) ** 2), 1e-300)

    if b:
        inner, given = blur(r, kappa), mass(after)
        normaliser = inner @ given**n
        gain = given ** (n - 1) * (inner @ np.where(normaliser > 1e-250, normaliser, np.inf) ** -b)
        exact = (1 - (sd / tau) ** (p * b) * blur(lengths[:1], after) @ gain) / (b * (1 - b))
    else:
        later, now = (blur(lengths[:1], s) @ np.log(mass(s)) for s in (after, spread))
        exact = p * math.log(tau / sd) - later + now
    result = model.risk(lengths[:, None] * np.eye(1, p), bw.Alpha(alpha), sd=sd)
    return compared("KL" if b == 0 else "other α", result, exact[0])


def simulated_errors(rng):
    """Misses in units of the reported error, where theory gives the risk of a vector."""
    p, se, kind = int(rng.integers(3, 12)), log_uniform(rng, 1e-50, 1e50), rng.integers(3)
    if kind == 0:  # the expected number of levels in the isotonic fit to equal means
        model, name = bw.Estimates(within=bw.Increasing(), se=np.full(p, se)), "order"
        result = model.risk(np.full(p, se * rng.normal()), rng=rng)
        exact = np.sum(1 / np.arange(1, p + 1))
    elif kind == 1:
        at, name = rng.normal(0, 2, p), "signs"
        result = bw.Estimates(within=bw.AtLeast(0), se=np.full(p, se)).risk(se * at, rng=rng)
        exact = np.sum(at**2 * special.ndtr(-at) + special.ndtr(at) - at * stats.norm.pdf(at))
    else:  # with no bounds, by Stein's identity for the weighted mean of the two samples
        ratio, at, name = log_uniform(rng, 0.3, 3), rng.normal(0, rng.uniform(0, 2), p), "Stein"
        model = bw.TwoSample(se1=se, se2=se * ratio, difference=bw.Box(np.full(p, -np.inf), np.inf))
        result = model.risk((se * at, se * at), rule=bw.Stein("mre"), rng=rng)
        variance = ratio**2 / (1 + ratio**2)
        square, weights = panels(0.0, 300 + 4 * (at @ at) / variance, 1.0, [0.0, p - 2])
        change = np.where(square < p - 2, square - 2 * p, -((p - 2) ** 2) / square)
        exact = p + variance * weights @ (change * stats.ncx2.pdf(square, p, at @ at / variance))
    return {f"{name} ÷ error": abs(result.value - exact) / (result.error + 1e-8 * exact)}


FAMILIES = [
    Family("risk of estimates", estimate_errors, 1000, 8, 1e-8),
    Family("risk of estimates, finite df", estimated_scale_errors, 100, 1, 1e-8),
    Family("risk of densities", density_errors, 2000, 30, 1e-8),
    Family("risk of densities in a ball", ball_errors, 1000, 10, 1e-8),
    Family("risk under other priors", prior_errors, 300, 2, 1e-8),
    Family("risk of plug-in densities", normal_density_errors, 1000, 6, 1e-8),
    Family("ranges of multipliers", multiplier_errors, 300, 2, 1e-8, 80),
    Family("simulated risk of vectors", simulated_errors, 150, 2, 5.0),
    Family("coverage", coverage_errors, 2000, 30, 1e-8),
    Family("crossings and expansions", search_errors, 100, 1, 1e-8),
]
