"""Balls against brute-force integration over length and angle, and boxes against mpmath."""

import math
from functools import partial

import mpmath as mp
import numpy as np
from scipy import stats

import boundwise as bw
from tests.accuracy import oracle
from tests.accuracy.families import priors
from tests.accuracy.families.estimates import mixed_tail
from tests.accuracy.family import Family, error, log_uniform
from tests.accuracy.long_double import Long
from tests.accuracy.prior_oracle import Blurred, Measure, Vector


def worst(actual, exact, floor):
    return max(map(error, *np.broadcast_arrays(actual, exact, floor)))


class Setting:
    """A random fit under a ball, in the oracle's units, where θ1 = shift + slope·δ + noise·Z."""

    def __init__(self, rng, kind, extreme, samples=priors.draw_samples):
        self.p = p = int(rng.choice([1, 2, 3, log_uniform(rng, 4, 1000 if extreme else 30)]))
        self.unit = unit = priors.draw_unit(rng, extreme)
        self.radius = radius = priors.draw_size(rng, extreme)
        if kind == "uncertain":
            law, self.bound, self.prior = priors.draw_radius(rng, radius, unit, p)
        else:
            law = radius * unit
            self.prior = Measure(np.zeros_like, [radius], 0, radius, kind == "boundary")
        self.se1, se2, corr, self.spread, self.slope, self.noise = samples(rng)
        axis = rng.normal(size=p)
        distance = abs(radius * (rng.random() < 0.5) + priors.draw_offset(rng, extreme))
        self.x = axis / np.linalg.norm(axis) * distance
        self.d = np.sqrt(self.x.astype(Long) @ self.x)
        self.axis, self.shift = self.x / self.d, self.x - self.slope * self.x.astype(Long)
        errors = {"se1": self.se1 * unit, "se2": se2 * unit, "corr": corr}
        prior = "boundary" if kind == "boundary" else "uniform"
        model = bw.TwoSample(**errors, difference=bw.Ball(law), prior=prior)
        self.fit = model.fit(self.x * unit, 0.0)

    def seen(self, length, se, prior=None):
        """The posterior of δ after an estimate of that length."""
        profile = (prior or self.prior).times(lambda r: -(((r - length) / se) ** 2) / 2, length)
        vector = Vector(profile, length / se**2, self.p)
        points, logs = vector.lengths().nodes()
        return vector._replace(profile=profile.times(np.zeros_like, points[logs.argmax()]))

    def log_density(self, y, noise):
        """Of θ1, with `noise` in place of its own."""
        posterior, v = self.seen(self.d, self.spread), (y - self.shift) / self.slope
        if not noise:
            r = np.sqrt(v @ v)
            log = self.prior.log(r[None])[0] - (((v - self.x) / self.spread) ** 2).sum() / 2
            return log - posterior.lengths().log_total()
        own, variance = (noise / self.slope) ** 2, self.spread**2
        blend = (own * self.x + variance * v) / (own + variance)
        both = self.seen(np.sqrt(blend @ blend), (1 / own + 1 / variance) ** -0.5)
        plain = ((v - self.x) ** 2).sum() / (own + variance) + self.p * np.log(math.tau * noise**2)
        return both.lengths().log_total() - posterior.lengths().log_total() - plain / 2

    def own_vector(self, law, noise, power):
        """The product's density along the axis, for what is δ if there is no noise."""

        def log(r):
            share = self.spread**2 / ((noise / self.slope) ** 2 + self.spread**2)
            y = self.shift + self.slope * (self.d + (r[:, None] - self.d) / share) * self.axis
            stretch = np.log(abs(self.slope) * self.unit / share)
            return law.logpdf(y.astype(float) * self.unit) + self.p * stretch

        kappa = self.spread**2 / np.hypot(noise / self.slope, self.spread) / power**0.5
        stretch = self.slope * ((noise / self.slope) ** 2 / self.spread**2 + 1)
        origin = self.x * self.slope + self.shift - stretch * self.x
        draws = (law.rvs(3, rng=0) / self.unit - origin) / stretch
        knots = np.sqrt((draws**2).sum(axis=1))
        ends = max(knots.min() - 40 * kappa, 0), knots.max() + 40 * kappa
        profile = Measure(log, list(knots), *ends, precision=(float(kappa) / 10, 1e-12))
        return Vector(profile, self.d / kappa**2, self.p), origin, stretch

    def moment_errors(self, law, vector, origin, stretch, noise):
        along, *variances = vector.moments()
        along_variance, across = (stretch**2 * v + noise**2 for v in variances)
        share = np.outer(self.axis, self.axis)
        cov = along_variance * share + across * (np.eye(self.p) - share) * (self.p > 1)
        mean, std = origin + stretch * along * self.axis, np.sqrt(np.diag(cov))
        floor = np.maximum(std, 1e-6 * np.abs(mean))
        return {
            "mean": worst(law.mean() / self.unit, mean, floor),
            "std": worst(law.std() / self.unit, std, floor),
            "cov": worst(law.cov()[0] / self.unit**2, cov[0], floor[0] * floor),
        }, mean


@np.errstate(all="ignore")
def posterior_errors(kind, rng):
    it = Setting(rng, kind, rng.random() < 0.5)
    law, exact = it.fit.posterior, it.seen(it.d, it.spread)
    errors, mean = it.moment_errors(law, exact, it.shift, it.slope, it.noise)
    errors["estimate"] = worst(it.fit.estimate() / it.unit, mean, law.std() / it.unit)
    if it.noise or kind != "boundary":
        y = law.rvs(rng=rng)
        log_density = law.logpdf(y) + it.p * math.log(it.unit)
        errors["logpdf"] = error(log_density, it.log_density(y / it.unit, it.noise), it.p)
    mle = it.shift + it.slope * min(it.d, it.prior.upper) * it.axis
    errors["mle"] = worst(it.fit.estimate(rule="mle") / it.unit, mle, it.se1)
    return errors


@np.errstate(all="ignore")
def prediction_errors(kind, rng):
    it = Setting(rng, kind, rng.random() < 0.4)
    sd, alpha = log_uniform(rng, 0.03, 10), rng.choice([-1, 0, rng.uniform(-1, 0.95)])
    law, power = it.fit.predict(sd * it.unit, bw.Alpha(alpha)), 2 / (1 - alpha)
    noise, y = np.hypot(it.noise, sd * power**0.5), law.rvs(2, rng=rng)
    ratio = power * (it.log_density(y[0] / it.unit, noise) - it.log_density(y[1] / it.unit, noise))
    vector, *line = it.own_vector(law, noise, power)
    return {
        "density ratio": error(-np.diff(law.logpdf(y))[0], ratio, it.p),
        "total": float(abs(vector.lengths().log_total())),
    } | it.moment_errors(law, vector, *line, 0.0)[0]


@np.errstate(all="ignore")
def marginal_errors(kind, rng):
    """The density at a point, and then the rest against the integral of that density."""
    it = Setting(rng, kind, rng.random() < 0.4)
    while it.p == 1:  # which the tests hold against the scalar models
        it = Setting(rng, kind, False)
    weights = rng.normal(size=it.p) + rng.choice([0, 30]) * it.axis.astype(float)
    weights /= np.linalg.norm(weights)
    sd, power = log_uniform(rng, 0.1, 10), rng.choice([0, 0, 1, 2])
    joint = it.fit.predict(sd * it.unit, bw.Alpha(1 - 2 / power)) if power else it.fit.posterior
    if noise := np.hypot(it.noise, sd * power**0.5):
        vector, origin, stretch = it.own_vector(joint, noise, max(power, 1))
    else:
        vector, origin, stretch = it.seen(it.d, it.spread), it.shift, 1.0
    law, cos = joint.marginal(weights), it.axis @ weights
    sin = np.sqrt(((it.axis - cos * weights) ** 2).sum())
    y = law.ppf(rng.uniform(0.01, 0.99)) / it.unit
    exact = vector.log_marginal((y - origin @ weights) / stretch, cos, sin)
    exact -= vector.lengths().log_total() + np.log(abs(stretch))
    errors = {"density": error(law.logpdf(y * it.unit) + math.log(it.unit), exact, 1.0)}
    if noise or kind != "boundary" or it.p > 2:  # or else its poles are at rounded points
        marks = origin @ weights + stretch * np.outer([-1, 1], it.prior.knots).ravel()
        own = Blurred(priors.own_density(law, it.unit, *([] if noise else [0, *marks])))
        errors |= priors.moment_errors(law, own, it.unit) | priors.tail_errors(
            rng, law, own, it.unit
        )
    errors.pop("logpdf", None)
    return errors


@np.errstate(all="ignore")
def frequentist_errors(rng):
    it = Setting(rng, "uniform", rng.random() < 0.7)
    fit, s, flat = it.fit, it.spread, Measure(np.zeros_like, [it.radius], 0)
    scale = it.p / 2 * np.log(math.tau * s * s)

    def log_mass(centre, lower, upper):
        return it.seen(centre, s, flat.within(lower, upper)).lengths().log_total() - scale

    inside = log_mass(it.d, 0, it.radius)
    if inside > -0.1:
        inside = np.log1p(-np.exp(log_mass(it.d, it.radius, np.inf)))
    beyond = np.exp(log_mass(it.radius, it.d, np.inf)) if it.d > it.radius else 1.0
    level = rng.uniform(0.5, 0.999)
    mle, raw = it.shift + it.slope * min(it.d, it.radius) * it.axis, it.x
    half = stats.norm.isf((1 - level ** (1 / it.p)) / 2) * it.se1
    band = np.array([np.minimum(mle, raw) - half, np.maximum(mle, raw) + half])
    band = band if it.noise else np.clip(band, -it.radius, it.radius)
    return {
        "log_mass": error(fit.log_mass, inside),
        "conflict_pvalue": error(fit.conflict_pvalue, beyond),
        "interval": worst(np.ravel(fit.interval(level, "simultaneous")) / it.unit, band.ravel(), 1),
    }


@np.errstate(all="ignore")
def radius_errors(rng):
    """The posterior of an uncertain radius m, whose tail is one integral over the length of δ."""
    it = Setting(rng, "uncertain", rng.random() < 0.3, priors.one_sample)
    law, tail = it.fit.of("bound").posterior, priors.draw_tail(rng)[0]
    m = law.isf(tail) / it.unit
    m = rng.choice(it.bound.knots[:-1]) if it.bound.atomic else m
    least = Long(m) * (1 + 1e-15 * it.bound.atomic)
    above = it.prior._replace(log=lambda r: it.prior.log(np.maximum(r, least)))
    totals = [
        it.seen(it.d, it.spread, prior).lengths().log_total()
        for prior in (above.times(np.zeros_like, m), it.prior)
    ]
    exact = np.exp(totals[0] - totals[1])
    floor = 0.0 if it.bound.atomic else 1e-3 * m * it.unit * law.pdf(m * it.unit)
    return {"sf": error(law.sf(m * it.unit), exact, floor)}


def box_errors(rng):
    p, unit = rng.integers(3, 6), log_uniform(rng, 1e-100, 1e100)
    se1, se2 = unit * rng.uniform(0.5, 2), unit * log_uniform(rng, 1e-2, 10)
    widths = [rng.choice([math.inf, log_uniform(rng, 1e-6, 10)]) for _ in range(p)]
    upper, (x1, x2) = unit * np.array(widths), unit * rng.normal(0, 4, (2, p))
    fit = bw.TwoSample(se1=se1, se2=se2, difference=bw.Box(0, upper)).fit(x1, x2)
    spread, d = mp.hypot(se1, se2), [mp.mpf(a) - b for a, b in zip(x1, x2, strict=True)]
    parts = [oracle.Truncated(one, spread, 0, end) for one, end in zip(d, upper, strict=True)]
    share = (se1 / spread) ** 2
    free, mean = x1 - share * np.array(d), share * np.array([part.mean() for part in parts])
    shrink = min(1, (p - 2) * share * mp.mpf(se2) ** 2 / (free @ free))
    excess = sum(max(part.a, -part.b, 0) ** 2 for part in parts)
    weights = np.array([mp.mpf(1)])
    for part in parts:
        chance = 0.5 + mp.ncdf(part.a - part.b)
        weights = np.convolve(weights, [1 - chance, chance])
    sd, y = unit * log_uniform(rng, 0.1, 10), fit.posterior.rvs(rng=rng)
    std = [mp.sqrt(share * mp.mpf(se2) ** 2 + (share * part.std()) ** 2) for part in parts]
    # The free density, times the factor by which seeing y would change each coordinate's mass.
    total, log_density = mp.hypot(se1, sd), 0
    slope, later = (se1 / total) ** 2, mp.hypot(se2, se1 * (sd / total))
    for miss, one, end, part in zip(y - mp.mpf(1) * x1, d, upper, parts, strict=True):
        after = oracle.Truncated(one + slope * miss, later, 0, end)
        log_density += mp.log(unit * mp.npdf(miss, 0, total) * after.mass / part.mass)
    plain = fit.predict(sd, bw.Hellinger(), "mre").logpdf(y) + p * math.log(unit)
    width, misses = mp.hypot(sd, se1 / mp.sqrt(2)), y - mp.mpf(1) * x1
    return {
        "mre": error(plain, sum(mp.log(unit * mp.npdf(v, 0, width)) for v in misses), p),
        "estimate": worst(fit.estimate(), free + mean, se1),
        "Stein": worst(fit.estimate(rule=bw.Stein()), (1 - shrink) * free + mean, se1),
        "std": worst(fit.posterior.std(), std, 0.0),
        "prediction": error(fit.predict(sd).logpdf(y) + p * math.log(unit), log_density, p),
        "log_mass": error(fit.log_mass, sum(mp.log(part.mass) for part in parts), 1.0),
        "conflict_pvalue": error(fit.conflict_pvalue, mixed_tail(excess, weights, np.inf)),
    }


def box_null_errors(rng):
    """Each coordinate has one bound, on either side, and is inside it half of the time."""
    p, unit = int(log_uniform(rng, 1, 200)), log_uniform(rng, 1e-100, 1e100)
    se1, se2, corr, spread, _, _ = priors.draw_samples(rng)
    inwards, bound = rng.choice([-1, 1], p), unit * rng.normal(size=p) * rng.integers(2)
    reach = log_uniform(rng, rng.choice([1e-12, 0.3]), 2 + 40 / p**0.5)
    d = bound + unit * float(spread) * reach * rng.normal(size=p)
    box = bw.Box(np.where(inwards > 0, bound, -np.inf), np.where(inwards < 0, bound, np.inf))
    if se2:
        fit = bw.TwoSample(se1=unit * se1, se2=unit * se2, corr=corr, difference=box).fit(d, 0.0)
    else:
        fit = bw.OneSample(se=unit * se1, within=box).fit(d)
    depths = inwards * (d.astype(Long) - bound) / (unit * spread)
    weights = [mp.binomial(p, j) / 2**p for j in range(p + 1)]
    return {
        name: error(getattr(fit, name), mixed_tail(float(part @ part), weights, np.inf), 1e-250)
        for name, part in [
            ("null_pvalue", depths[depths > 0]),
            ("conflict_pvalue", depths[depths < 0]),
        ]
    }


KINDS = [("uniform", "ball", 1), ("boundary", "sphere", 1), ("uncertain", "uncertain radius", 3)]
FAMILIES = [
    *(
        Family(f"{what}, {name}", partial(errors, kind), count // share, quick // share, 1e-7)
        for what, errors, count, quick in [
            ("posterior", posterior_errors, 400, 9),
            ("prediction", prediction_errors, 150, 3),
            ("marginal", marginal_errors, 36, 3),
        ]
        for kind, name, share in KINDS
    ),
    Family("tests and intervals, ball", frequentist_errors, 300, 6, 1e-9),
    Family("posterior of a radius", radius_errors, 100, 3, 1e-7),
    Family("box", box_errors, 500, 10, 1e-11, 60),
    Family("tests in a box", box_null_errors, 1000, 10, 1e-8),
]
