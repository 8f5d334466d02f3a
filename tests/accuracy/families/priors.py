"""Other priors and uncertain bounds on one number, against brute-force integration.

Each prior's density is written out here, so the oracle does not call the SciPy object that the
product is given. It works in units of a power of two, by which the product's numbers are exact.
"""

import math
from functools import partial

import numpy as np
from scipy import special, stats

import boundwise as bw
from tests.accuracy.family import Family, error, log_uniform
from tests.accuracy.long_double import Long, log_sum
from tests.accuracy.prior_oracle import Blurred, Measure, log_ndtr


def draw_unit(rng, extreme):
    return 2.0 ** rng.integers(-300, 300) if extreme and rng.random() < 0.3 else 1.0


def draw_size(rng, extreme):
    return log_uniform(rng, 1e-4, 1e4) if extreme else log_uniform(rng, 0.1, 10)


def draw_offset(rng, extreme):
    if extreme and rng.random() < 0.6:
        return rng.choice([-1, 1]) * log_uniform(rng, 1, 3e3)
    return rng.normal(0, 3)


def draw_atoms(rng, size, unit):
    points, masses = np.sort(rng.uniform(0.1, 3, 4)) * size, rng.dirichlet(np.ones(4))
    law = stats.rv_discrete(values=(points * unit, masses))
    measure = Measure(lambda v: np.log(masses[np.searchsorted(points, v)]), list(points))
    return law, measure._replace(lower=points[0], upper=points[-1], atomic=True)


def draw_law(rng, kind, size, unit):
    """A SciPy distribution, and the same as a `Measure`."""
    a, centre, inf = log_uniform(rng, 0.5, 30), rng.normal() * min(size, 3), math.inf
    if kind == "atoms":
        return draw_atoms(rng, size, unit)
    if kind == "poisson":
        counts = Measure(lambda k: k * np.log(a) - special.gammaln(k.astype(float) + 1), [], 0)
        return stats.poisson(a), counts._replace(knots=list(range(5000)), atomic=True)
    if kind == "two peaks":
        parts = [stats.Normal(mu=k * 4 * size * unit, sigma=size * unit / a**k) for k in (0, 1)]

        def log(v):
            return np.logaddexp(-((v / size) ** 2) / 2, np.log(a) - (a * (v / size - 4)) ** 2 / 2)

        return stats.Mixture(parts), Measure(log, [0, 4 * size])
    shapes, log_standard, lower, upper = {
        "norm": ((), lambda z: -z * z / 2, -inf, inf),
        "t": ((a,), lambda z: -(a + 1) / 2 * np.log1p(z * z / a), -inf, inf),
        "laplace": ((), lambda z: -np.abs(z), -inf, inf),
        "logistic": ((), lambda z: -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z))), -inf, inf),
        "expon": ((), lambda z: -z, 0, inf),
        "gamma": ((a,), lambda z: (a - 1) * np.log(z) - z, 0, inf),
        "lognorm": ((a**-0.5,), lambda z: -a * np.log(z) ** 2 / 2 - np.log(z), 0, inf),
        "pareto": ((a,), lambda z: -(a + 1) * np.log(z), 1, inf),
        "beta": ((a, 2.5), lambda z: (a - 1) * np.log(z) + 1.5 * np.log1p(-z), 0, 1),
        "uniform": ((), np.zeros_like, 0, 1),
    }[kind]
    centre = centre if lower == -inf else size * rng.choice([0, 2]) * (kind == "uniform")
    law = getattr(stats, kind)(*shapes, loc=centre * unit, scale=size * unit)
    ends = centre + size * lower, centre + size * upper
    measure = Measure(lambda v: log_standard((v - centre) / size), [centre, centre + size], *ends)
    return law, measure._replace(precision=(1e-32,) if kind in ("gamma", "beta") and a < 1 else ())


def log_upper_gamma(a, z):
    """log Γ(a, z): by the continued fraction from where that is quick."""
    fraction = np.zeros_like(z)
    for k in range(60, 0, -1):
        fraction = k * (k - a) / (z + 2 * k + 1 - a - fraction)
    near = z.astype(float)
    direct = (
        np.log(special.gammaincc(a, near)) + math.lgamma(a) if a else np.log(special.exp1(near))
    )
    return np.where(z > 3 * a + 20, a * np.log(z) - z - np.log(z + 1 - a - fraction), direct)


def draw_radius(rng, size, unit, p):
    """A law of the radius m, its `Measure`, and the `Measure` of E[m^−p; m > r] over r."""
    kind = rng.choice(["gamma", "uniform", "lognorm", "pareto", "atoms"])
    if kind == "gamma":
        a = rng.choice([0, log_uniform(rng, 0.3, 20)])
        law = stats.gamma(a + p, scale=size * unit)
        own = Measure(lambda m: (a + p - 1) * np.log(m / size) - m / size, [size * (a + p)], 0)
        return law, own, own._replace(log=lambda r: log_upper_gamma(a, r / size))
    law, own = draw_law(rng, kind, size, unit)

    def log(r):
        if kind == "atoms":
            m = np.array(own.knots, Long)
            return log_sum(np.where(m >= r[:, None], own.log(m) - p * np.log(m), -np.inf))
        if kind == "lognorm":
            return log_ndtr(-np.log(r / size) / law.args[0] - p * law.args[0])
        r = np.maximum(r, own.lower)
        if kind == "pareto":
            return -(law.args[0] + p) * np.log(r / size)
        room = np.log1p((own.upper - r) / r)
        return np.log(room if p == 1 else -np.expm1((1 - p) * room)) + (1 - p) * np.log(r)

    return law, own, Measure(log, own.knots, 0, own.upper)


def draw_prior(rng, extreme):
    """The unit, the constraint, the `prior` argument and the prior's `Measure`."""
    kinds = ["norm", "t", "laplace", "gamma", "lognorm", "beta", "uniform", "atoms", "poisson"]
    kind, size = rng.choice([*kinds, "boundary", "two peaks"]), draw_size(rng, extreme)
    unit = 1.0 if kind == "poisson" else draw_unit(rng, extreme)
    if kind == "boundary":
        lower = rng.normal()
        ends = lower, lower + size
        measure = Measure(np.zeros_like, list(ends), *ends, atomic=True)
        return unit, bw.Between(*np.multiply(ends, unit)), kind, measure
    law, measure = draw_law(rng, kind, size, unit)
    inverse = law.ppf if hasattr(law, "ppf") else law.icdf
    ends = inverse(np.sort(rng.random(2))) / unit + np.array([-0.01, 0.01]) * size
    ends = np.where(rng.random(2) < 0.5, ends, [-math.inf, math.inf])
    return unit, bw.Between(*ends * unit), law, measure.within(*ends)


def draw_bound(rng, extreme):
    """As `draw_prior`, then the bound's `Measure` and the ends of the set that a bound gives."""
    unit, size, sign = draw_unit(rng, extreme), draw_size(rng, extreme), rng.choice([-1, 0, 1])
    if not sign:
        law, own, half = draw_radius(rng, size, unit, 1)
        knots = [0, *half.knots, *np.negative(half.knots)]
        measure = Measure(lambda v: half.log(np.abs(v)), knots, -half.upper, half.upper)
        return unit, bw.Near(law), "uniform", measure, own, sign
    kind = rng.choice(["norm", "logistic", "expon", "uniform", "pareto", "atoms"])
    law, own = draw_law(rng, kind, size, unit)

    def log(v):
        z = (v - own.knots[0]) / size
        if kind == "atoms":
            m = np.array(own.knots, Long)
            return log_sum(np.where(sign * (v[:, None] - m) >= 0, own.log(m), -np.inf))
        if kind in ("norm", "logistic"):
            return log_ndtr(sign * z) if kind == "norm" else -np.logaddexp(0, -sign * z)
        if kind == "uniform":
            return np.log(np.minimum((v - own.lower if sign > 0 else own.upper - v) / size, 1))
        above = -np.maximum(z, 0) if kind == "expon" else -law.args[0] * np.log(np.maximum(z, 1))
        return np.log(-np.expm1(above)) if sign > 0 else above

    measure = Measure(log, own.knots, *((own.lower, np.inf) if sign > 0 else (-np.inf, own.upper)))
    return unit, (bw.AtLeast if sign > 0 else bw.AtMost)(law), "uniform", measure, own, sign


def draw_samples(rng):
    """se1, se2 and corr, then the standard error of d, and the slope and the noise of θ1 on δ."""
    se1, se2 = rng.uniform(0.5, 2), rng.choice([0, log_uniform(rng, 1e-2, 10)])
    corr = rng.choice([0, rng.uniform(-0.95, 0.95)])
    variance = Long(se1) ** 2 + Long(se2) ** 2 - 2 * Long(corr) * se1 * se2
    slope = (Long(se1) ** 2 - Long(corr) * se1 * se2) / variance if se2 else 1.0
    return se1, se2, corr, np.sqrt(variance), slope, se1 * se2 * np.sqrt((1 - corr**2) / variance)


def draw_tail(rng):
    tail = rng.uniform(0, 0.5) if rng.random() < 0.6 else log_uniform(rng, 1e-10, 0.1)
    return tail, rng.choice([-1, 1])


def moment_errors(law, exact, unit):
    floor = max(exact.std, 1e-15 * abs(exact.mean))
    return {
        "mean": error(law.mean() / unit, exact.mean, floor),
        "std": error(law.std() / unit, exact.std, 1e-6 * abs(exact.mean)),
    }


def tail_errors(rng, law, exact, unit):
    """At a random quantile. Beside an end, a probability is held to what rounding it allows."""
    tail, sign = draw_tail(rng)
    y = (law.ppf(tail) if sign > 0 else law.isf(tail)) / unit
    found, size = exact.tail(y, sign), max(abs(y), exact.std)
    ours = (law.cdf if sign > 0 else law.sf)(y * unit)
    if hasattr(law, "pmf"):
        mass = np.exp(exact.logpdf(y))
        ends = (found - mass, found) if sign > 0 else (found, found + mass)
        return {
            "pmf": error(law.pmf(y * unit), mass),
            "cdf, sf": error(ours, found),
            "ppf, isf": error(np.clip(tail, *ends), tail),
        }
    logs = [exact.logpdf(y + k * 1e-14 * size) for k in (-1, 0, 1)]
    density, smooth = np.exp(np.nanmax(logs)), np.ptp(logs) < 1e-9
    return {
        "logpdf": error(law.logpdf(y * unit) + math.log(unit), logs[1], 1.0) if smooth else 0.0,
        "cdf, sf": error(ours, found, 1e-3 * size * density),
        "ppf, isf": float(abs(found - tail) / max(density * size, tail)),
    }


def shortest_error(ends, level, exact):
    """How far the probability is from the level, and how much shorter a neighbour would be."""
    lower, upper = ends
    size = max(abs(lower), abs(upper), exact.std)
    tails = exact.tail(lower, 1), exact.tail(upper, -1)
    step = 1e-9 * size
    heights = np.exp([[exact.logpdf(end + k * step) for k in (-1, 1)] for end in ends])
    heights = np.nan_to_num(heights, nan=0.0, posinf=1e300)
    miss = abs(1 - sum(tails) - level) / max(heights.max() * size, 1)
    # The gain is of second order in the difference between the heights.
    down = (heights[0, 0] / heights[1, 0] - 1) * (tails[0] > 1e-7)
    up = (heights[1, 1] / heights[0, 1] - 1) * (tails[1] > 1e-7)
    return float(max(miss, np.nanmax([down, up, 0]) ** 2 * (upper - lower) / size))


def own_density(law, unit, *knots):
    """The product's density, to be integrated by the oracle once it has been checked at points."""
    mean, std = law.mean() / unit, law.std() / unit

    def log(y):
        return law.logpdf(y.astype(float) * unit) + Long(math.log(unit))

    lower, upper = np.clip(np.divide(law.support(), unit), mean - 60 * std, mean + 60 * std)
    return Measure(log, [mean, *knots], lower, upper, precision=(float(std), 1e-12))


def loss_errors(rng, fit, posterior, unit, se):
    """For one sample: how far the root of the expected slope is from the estimate."""
    mean, std = posterior.mean_and_std()
    size = max(std, 1e-6 * abs(mean), 1e-3 * se * posterior.atomic)
    a, p, under = rng.normal() or 1.0, rng.uniform(1.5, 5), log_uniform(rng, 0.3, 3)
    tilted = posterior.times(lambda v: -a * (v - mean) / se)
    linex = mean - se / a * (tilted.log_total() - posterior.log_total())

    def balance(d):
        costed = posterior.times(lambda v: (p - 1) * np.log(np.abs(v - d)), d)
        below, above = costed.within(-np.inf, d), costed.within(d, np.inf)
        return np.tanh((below.log_total() - above.log_total() - math.log(under)) / 2)

    d = Long(fit.estimate(bw.Power(p, under)) / unit)
    step = 1e-5 * size
    before, here, after = (balance(d + k * step) for k in (-1, 0, 1))
    miss = abs(here) * 2 * step / (after - before) if std else abs(d - mean)
    return {
        "Linex": error(fit.estimate(bw.Linex(a)) / unit, linex, max(size, 1e-3 * se)),
        "Power": float(miss / max(size, abs(d))),
    }


def fitted(rng, draw, extreme, samples=draw_samples):
    unit, constraint, prior, measure, *bound = draw(rng, extreme)
    se1, se2, corr, spread, slope, noise = samples(rng)
    d = rng.choice(measure.knots[:4]) * (rng.random() < 0.5) + draw_offset(rng, extreme)
    if len(measure.knots) > 1000:  # further out, a Poisson prior is refused
        d = min(d, 100.0)
    errors = {"se1": se1 * unit, "se2": se2 * unit, "corr": corr}
    fit = bw.TwoSample(**errors, difference=constraint, prior=prior).fit(d * unit, 0.0)
    return fit, unit, measure.seen(d, spread), (d - slope * d, slope, noise), d, spread, bound


@np.errstate(all="ignore")
def posterior_errors(draw, extreme, rng):
    fit, unit, posterior, line, *_ = fitted(rng, draw, extreme)
    law, exact = fit.posterior, Blurred(posterior, *line)
    errors = moment_errors(law, exact, unit) | tail_errors(rng, law, exact, unit)
    errors["estimate"] = error(fit.estimate() / unit, exact.mean, exact.std)
    if not hasattr(law, "pmf"):
        level = rng.choice([0.5, 0.9, 0.999])
        ends = np.divide(fit.interval(level, "shortest"), unit)
        errors["shortest"] = shortest_error(ends, level, exact)
    return errors


@np.errstate(all="ignore")
def prediction_errors(draw, extreme, rng):
    fit, unit, posterior, (shift, slope, noise), *_ = fitted(rng, draw, extreme)
    sd, alpha = log_uniform(rng, 0.03, 10), rng.choice([-1, 0, rng.uniform(-1, 0.95)])
    law, power = fit.predict(sd * unit, bw.Alpha(alpha)), 2 / (1 - alpha)
    exact = Blurred(posterior, shift, slope, np.hypot(noise, sd * power**0.5))
    errors = {}
    if power > 1:
        y = np.array([law.isf(draw_tail(rng)[0]), law.median()])
        ratio = power * (exact.logpdf(y[0] / unit) - exact.logpdf(y[1] / unit))
        errors["density ratio"] = error(-np.diff(law.logpdf(y))[0], ratio, 1.0)
        marks = law.ppf(np.linspace(0.02, 0.98, 5)) / unit
        exact = Blurred(own_density(law, unit, *marks))
        errors["total"] = float(abs(exact.total))
    return errors | moment_errors(law, exact, unit) | tail_errors(rng, law, exact, unit)


@np.errstate(all="ignore")
def other_quantity_errors(rng):
    """The second mean and the difference."""
    draw, extreme = rng.choice([draw_prior, draw_bound]), rng.random() < 0.4
    fit, unit, posterior, (shift, slope, noise), *_ = fitted(rng, draw, extreme)
    if noise and rng.random() < 0.6:
        law, exact = fit.of("second").posterior, Blurred(posterior, shift, slope - 1, noise)
    else:
        law, exact = fit.of("difference").posterior, Blurred(posterior)
    return moment_errors(law, exact, unit) | tail_errors(rng, law, exact, unit)


def one_sample(rng):
    se = rng.uniform(0.5, 2)
    return se, 0.0, 0.0, se, 1.0, 0.0


@np.errstate(all="ignore")
def estimate_errors(rng):
    draw, extreme = rng.choice([draw_prior, draw_bound]), rng.random() < 0.3
    fit, unit, posterior, _, _, se, _ = fitted(rng, draw, extreme, one_sample)
    return loss_errors(rng, fit, posterior, unit, se)


@np.errstate(all="ignore")
def bound_errors(rng):
    fit, unit, _, _, d, se, (own, sign) = fitted(rng, draw_bound, rng.random() < 0.3, one_sample)

    def log_evidence(m):
        if sign:
            return log_ndtr(sign * (d - m) / se)
        near, far = log_ndtr((m - abs(d)) / se), log_ndtr((-m - abs(d)) / se)
        nodes, weights = special.roots_legendre(20)
        logs = np.log(weights / se / math.tau**0.5) - ((m[:, None] * nodes - d) / se) ** 2 / 2
        return np.where(near - far < 1, log_sum(logs), near + np.log(-np.expm1(far - near) / m))

    own = own._replace(precision=(1e-13, 1e-13, 1e45))
    law, exact = fit.of("bound").posterior, Blurred(own.times(log_evidence, d, abs(d)))
    is_heavy = getattr(getattr(fit.model.uncertain_bound, "dist", None), "name", "") == "pareto"
    return tail_errors(rng, law, exact, unit) | (
        {} if is_heavy else moment_errors(law, exact, unit)
    )


@np.errstate(all="ignore")
def batch_errors(rng):
    """Rows of a batch that shares its nodes, and may be interpolated, against the oracle."""
    _, constraint, prior, measure, *_ = rng.choice([draw_prior, draw_bound])(rng, False)
    x = draw_offset(rng, True) + rng.normal(size=rng.choice([40, 5000])) * log_uniform(rng, 0.3, 10)
    x = np.minimum(x, 100.0) if len(measure.knots) > 1000 else x
    se = rng.choice([1.0, 1.2, 3.0]) ** rng.uniform(-1, 1, len(x))
    se2 = rng.choice([0, log_uniform(rng, 0.1, 3)])
    fit = bw.TwoSample(se1=se, se2=se2, difference=constraint, prior=prior).fit(x, 0.0)
    mean, std, errors = fit.estimate(), fit.posterior.std(), {"mean": 0.0, "std": 0.0}
    for row in x.argmin(), se.argmax(), 7:
        spread = np.hypot(se[row], Long(se2))
        slope = (se[row] / spread) ** 2
        line = x[row] * (1 - slope), slope, se[row] * se2 / spread
        exact = Blurred(measure.seen(x[row], spread), *line)
        errors["mean"] = max(errors["mean"], error(mean[row], exact.mean, se[row]))
        errors["std"] = max(errors["std"], error(std[row], exact.std, 1e-6 * se[row]))
    return errors


def flat_errors(rng):
    """Priors that are flat in disguise, against the scalar models, far past the oracle's range.

    Errors are in standard deviations, or in millionths of the estimate if those are larger.
    Under a density they are divided by g·b/1e9 where that exceeds 1, as docs/priors.md warns.
    """
    unit, rows = draw_unit(rng, True), rng.choice([1, 40])
    m, far = log_uniform(rng, 1e-8, 1e6) * unit, log_uniform(rng, 1e-3, 1e9) * unit
    x = rng.choice([-1, 1]) * (far + m * rng.integers(2)) + unit * rng.normal(size=rows)
    se2 = rng.choice([0, log_uniform(rng, 1e-3, 100) * unit]) * (abs(x[0]) < 1e4 * unit)
    model = partial(bw.TwoSample, se1=unit * rng.uniform(0.7, 1.5, rows), se2=se2)
    atom, kind = stats.rv_discrete(values=([m], [1.0])), rng.integers(4)
    flat = model(difference=bw.Near(m) if kind else bw.AtLeast(m)).fit(x, 0)
    if kind == 3:
        fit = model(difference=bw.Ball(m)).fit(x[:, None], 0).of(0)
    else:
        constraint = (bw.AtLeast(atom), bw.Near(atom), bw.AtLeast(-m))[kind]
        prior = stats.uniform(-m, 2 * m) if kind == 2 else "uniform"
        fit = model(difference=constraint, prior=prior).fit(x, 0)
    sd, loss = log_uniform(rng, 1e-2, 10) * unit, bw.Alpha(rng.choice([-1, 0]))
    results = {
        "estimate": (lambda one: one.estimate(), 0),
        "Power": (lambda one: one.estimate(bw.Power(3)), 0),
        "std": (lambda one: one.posterior.std(), 0),
        "ppf": (lambda one: one.posterior.ppf(1e-4), 0),
        "prediction's isf": (lambda one: one.predict(sd, loss).isf(0.01), sd),
    }
    size = np.maximum(flat.posterior.std(), 1e-6 * np.abs(flat.estimate()))
    limit = max(1.0, (far / unit) * (m / unit) / 1e9) if kind == 2 else 1.0
    return {
        name: float(np.max(np.abs(result(fit) - result(flat)) / (size + more))) / limit
        for name, (result, more) in results.items()
    }


FAMILIES = [
    *(
        Family(
            f"{what}, {name}, {regime}", partial(errors, draw, regime == "extreme"), *sizes, limit
        )
        for what, errors, sizes in [
            ("posterior", posterior_errors, (250, 8)),
            ("prediction", prediction_errors, (80, 2)),
        ]
        for name, draw in [("other priors", draw_prior), ("uncertain bounds", draw_bound)]
        for regime, limit in [("ordinary", 1e-9), ("extreme", 1e-7)]
    ),
    Family("of(), under any prior", other_quantity_errors, 400, 3, 1e-8),
    Family("estimates under any prior", estimate_errors, 150, 4, 1e-7),
    Family("posterior of a bound", bound_errors, 300, 10, 1e-7),
    Family("batches under any prior", batch_errors, 60, 2, 1e-9),
    Family("flat priors in disguise", flat_errors, 600, 8, 1e-6),
]
