"""Intervals, tests, limits and estimates of one and two normal samples."""

import math

import mpmath as mp
import numpy as np
from scipy import special

import boundwise as bw
from tests.accuracy import oracle
from tests.accuracy.families.scalar import draw_setting, quantile_error
from tests.accuracy.family import Family, error, log_uniform
from tests.accuracy.long_double import Integral, Long, bisect, from_mp, root_error
from tests.accuracy.rule_oracle import Pair, chance_above, worst_miss

LEVELS = [0.55, 0.8, 0.95, 0.999, 1 - 1e-9]


def draw_df(rng, low=0.5, high=1e4):
    return None if rng.random() < 0.5 else log_uniform(rng, low, high)


def critical(miss, df):
    """Newton's steps from SciPy's value."""
    t = mp.mpf(-special.stdtrit(df or math.inf, float(miss)))
    df = df and mp.mpf(df)
    for _ in range(2):
        t += (oracle.sf(t, df) - miss) / oracle.pdf(t, df)
    return t


def interval_errors(rng):
    """Of one sample, which is also reached as a difference and beside an exact second mean."""
    (se, x, lower, upper), df = draw_setting(rng), draw_df(rng)
    level, side = rng.choice([0.2, *LEVELS]), rng.choice(["both", "lower", "upper"])
    power = rng.choice([0, 0, 2]) if df else 0
    shared, within = {"df": df or math.inf, "prior_power": power}, bw.Between(lower, upper)
    pair = bw.TwoSample(se1=se, se2=0, difference=within, **shared).fit(x, 0)
    fits = [bw.OneSample(se=se, within=within, **shared).fit(x), pair, pair.of("difference")]
    fit, scale = fits[rng.integers(3)], se * (mp.sqrt(df / (mp.mpf(df) + power)) if df else 1)
    exact = oracle.Truncated(x, scale, lower, upper, df and mp.mpf(df) + power)
    spread = float(np.diff(fit.posterior.interval(0.5))[0])
    miss = (1 - mp.mpf(level)) / (2 if side == "both" else 1)
    low, high = fit.interval(level, "equal-tailed", side)
    errors = {
        "equal-tailed, limits": max(
            low != lower if side == "upper" else quantile_error(exact, low, miss, "cdf", spread),
            high != upper if side == "lower" else quantile_error(exact, high, miss, "sf", spread),
        )
    }
    low, high = fit.interval(level, "shortest", side)  # the scalar sweep checks it
    half = critical(miss, df) * se
    hull = min(low, np.clip(x - half, lower, upper)), max(high, np.clip(x + half, lower, upper))
    pairs = zip(fit.interval(level, side=side), hull, strict=True)
    errors["default"] = max(error(a, b, spread) for a, b in pairs)
    return errors


def pvalue_errors(rng):
    (unit, d, lower, upper), df = draw_setting(rng), draw_df(rng)
    se2, corr = unit * log_uniform(rng, 1e-3, 1e3) * rng.integers(2), rng.uniform(-0.99, 0.99)
    within = bw.Between(lower, upper)
    fit = bw.TwoSample(se1=unit, se2=se2, corr=corr, difference=within, df=df or math.inf).fit(d, 0)
    se1, se2, df = mp.mpf(unit), mp.mpf(se2), df and mp.mpf(df)
    spread = mp.sqrt(se1**2 - 2 * se1 * se2 * corr + se2**2)
    ends = (lower - mp.mpf(d)) / spread, (mp.mpf(d) - upper) / spread
    past = max(ends)
    exact = oracle.sf(past, df) + oracle.sf(-min(ends), df) if past > 0 else 1
    errors = {"conflict_pvalue": error(fit.conflict_pvalue, exact, 1e-250)}
    if upper - lower == math.inf:
        errors["null_pvalue"] = error(
            fit.null_pvalue, oracle.sf(-past, df) if past < 0 else 1, 1e-250
        )
    return errors


def unified_errors(rng):
    (se, x, lower, upper), level = draw_setting(rng), rng.choice(LEVELS)
    fit = bw.OneSample(se=se, within=bw.Between(lower, upper)).fit(x)
    z, least, most = (mp.mpf(value) / se for value in (x, lower, upper))

    def spare(mean):
        squared = (z - mean) ** 2 - (z - np.clip(z, least, most)) ** 2
        reaches = [
            mp.sqrt(squared) if room**2 >= squared else (squared / room + room) / 2
            for room in (mean - least, most - mean)
            if room > 0
        ]
        return sum(map(oracle.sf, reaches)) / (1 - mp.mpf(level)) - 1

    ends = fit.interval(level, "unified")
    errors, size = [], (mp.mpf(ends.upper) - ends.lower) / se
    for end, inwards in zip(ends, (1, -1), strict=True):
        at, step = mp.mpf(end) / se, inwards * size * 1e-12
        if end in (lower, upper):
            errors.append(float(spare(at + step) < 0))
        else:
            errors.append(
                abs(spare(at) * step / (spare(at + step) - spare(at))) / max(abs(at), size)
            )
    return {"unified": float(max(errors))}


def draw_pair(rng, furthest=1e4):
    """The two-sample arguments of `Pair`, with θ1 near zero, where doubles resolve its spread."""
    se1, d, lower, upper = draw_setting(rng, furthest)
    se2, corr = se1 * log_uniform(rng, 1e-3, 1e3), rng.choice([0, rng.uniform(-0.99, 0.99)])
    x2 = -float(Pair(d, se1, 0, se2, corr, lower, upper).mle)
    return d + x2, se1, x2, se2, corr, lower, upper


def fit_of(x1, se1, x2, se2, corr, lower, upper, df=None, power=0.0):
    options = {"difference": bw.Between(lower, upper), "df": df or math.inf, "prior_power": power}
    return bw.TwoSample(se1=se1, se2=se2, corr=corr, **options).fit(x1, x2)


def blend_size(arguments, spread):
    """A location is no better than the rounding of the two estimates that it blends."""
    return max(spread, 1e-3 * max(abs(arguments[0]), abs(arguments[2])))


def default_interval_errors(rng):
    """The half-width is the least that keeps the level at the worst truth."""
    arguments, level = draw_pair(rng, 30), rng.choice([*LEVELS[:4], 1 - 1e-6])
    side, pair, se = rng.choice(["both", "lower", "upper"]), Pair(*arguments), arguments[1]
    fit, (lower, upper) = fit_of(*arguments), arguments[-2:]
    errors = {"mle": error(fit.estimate(rule="mle"), pair.mle, blend_size(arguments, se))}
    centred = fit_of(0.0, se, 0.0, *arguments[3:])
    low, high = centred.interval(level, side=side)
    c, width = (high if side == "upper" else -low) / se, (upper - lower) / float(pair.spread)
    rho = float(pair.rho) * (-1 if side == "upper" else 1) * (1 if lower == 0 else -1)

    def spare(c):
        miss = worst_miss(float(c), width, rho, float(pair.rest), side == "both")
        return math.log(miss / (1 - level))

    errors["half-width"] = root_error(spare, c, 1e-6 * min(c, pair.rest), c)
    moved = np.array([low, high]) + pair.mle
    pairs = zip(fit.interval(level, side=side), moved, strict=True)
    errors["ends"] = max(error(a, b, blend_size(arguments, se)) for a, b in pairs)
    return errors


def credible_errors(rng):
    arguments, df, level = draw_pair(rng), draw_df(rng, 1.5), rng.choice(LEVELS[:4])
    fit, exact = fit_of(*arguments, df), Pair(*arguments).posterior(df)
    size = blend_size(arguments, float(np.diff(fit.posterior.interval(0.5))[0]))
    limit = fit.interval(level, "shortest", "upper").upper
    line = -math.inf, math.inf
    return {
        "limit": exact.quantile_error(limit, 1 - level, -1, size),
        "shortest": exact.shortest_error(fit.interval(level, "shortest"), level, line, size),
    }


def power_errors(rng):
    """Of two samples."""
    arguments, df, power = draw_pair(rng), draw_df(rng, 1.5), rng.choice([0, 1.5])
    p, under = (
        rng.choice([1, 2, log_uniform(rng, 0.5, 6)]),
        rng.choice([1, log_uniform(rng, 0.1, 10)]),
    )
    fit = fit_of(*arguments, df, power if df else 0.0)
    law = Pair(*arguments).posterior(df, power + p)
    spread = float(np.diff(fit.posterior.interval(0.5))[0])

    def imbalance(d):
        def pull(sign):
            def log_f(s):
                v, log_slope = law.variable(d + sign * spread * np.exp(s))
                return p * s + law.log_f(v) + log_slope

            return Integral(log_f, -30 / p - 5, 25 if df else 5).log

        return pull(-1) - pull(1) - math.log(under)

    estimate = fit.estimate(bw.Power(p, under))
    size = blend_size(arguments, spread)
    return {"Power": root_error(imbalance, estimate, 1e-6 * spread, size)}


def draw_smooth_loss(rng, rest, exponential=True):
    """A loss, and its slope after a normal error of size `rest`, both up to a factor."""
    if exponential and rng.random() < 0.5:
        a = rng.choice([-1, 1]) * log_uniform(rng, rng.choice([1e-3, 1e-12]), 2)
        return bw.Linex(a), lambda t: np.expm1(np.minimum(a * t + (a * rest) ** 2 / 2, 700))
    gamma = log_uniform(rng, 0.03, rng.choice([100, 1e24]))
    return bw.ReflectedNormal(gamma), lambda t: t * np.exp(-t * t / (2 * (gamma + rest**2)))


def smooth_loss_errors(rng, own):
    """LINEX and reflected normal loss, built in or wrapped as the user's own."""
    arguments, df = draw_pair(rng), draw_df(rng, 1.0, 1e3)
    if rng.random() < 0.5:
        se, x, lower, upper = draw_setting(rng, 1e6)
        arguments = x, se, 0.0, 0.0, 0.0, lower, upper
    fit, pair = fit_of(*arguments, df), Pair(*arguments)
    loss, slope = draw_smooth_loss(rng, float(pair.rest))
    spread = float(np.diff(fit.posterior.interval(0.5))[0])
    estimate = fit.estimate(bw.Loss(loss) if own else loss)
    size = blend_size(arguments, spread) if arguments[3] else spread
    miss = pair.estimate_error(estimate, slope, spread, df, 0.0, lambda t: -t / 2)
    return {type(loss).__name__: float(miss / max(size, abs(estimate)))}


def noise_errors(rng):
    (se, x, lower, upper), df = draw_setting(rng, 1e6), log_uniform(rng, 1, 100)
    nu, p, m = log_uniform(rng, 3, 30), log_uniform(rng, 0.7, 3), rng.uniform(-0.4, 3)
    noise, log_generator = [
        (bw.noise.Student(nu), lambda t: -(nu + df + 1) / 2 * np.log1p(t / nu)),
        (bw.noise.ExponentialPower(p), lambda t: -(t**p) / 2),
        (bw.noise.Laplace(), lambda t: -np.sqrt(t) / 2),
        (bw.noise.Kotz(m), lambda t: m * np.log(t) - t / 2),
        (bw.noise.Spherical(lambda t: -t - t * t), lambda t: -t - t * t),
    ][kind := rng.integers(5)]
    loss, slope = draw_smooth_loss(rng, 0.0, exponential=kind > 2)
    power, rule = rng.choice([0, 1.0]), rng.choice(["bayes", "bayes", "mre"])
    within = bw.Between(lower, upper)
    fit = bw.OneSample(se=se, within=within, df=df, prior_power=power, noise=noise).fit(x)
    estimate, spread = fit.estimate(loss, rule), float(np.diff(fit.posterior.interval(0.5))[0])
    if rule == "mre":
        lower, upper, power, spread = -math.inf, math.inf, 0.0, se
    pair = Pair(x, se, 0.0, 0.0, 0.0, lower, upper)
    miss = pair.estimate_error(estimate, slope, spread, df, power, log_generator)
    return {rule: float(miss / max(spread, abs(estimate)))}


def plug_in_errors(rng):
    arguments, alpha = draw_pair(rng), rng.choice([-1, 0, 1, rng.uniform(-1, 1)])
    x1, se1, x2, _, _, lower, upper = arguments
    fit, pair, sd = fit_of(*arguments), Pair(*arguments), se1 * log_uniform(rng, 0.03, 30)
    size, expand = blend_size(arguments, se1), log_uniform(rng, 0.5, 5)
    plugged, mre = (
        fit.predict(sd, rule=bw.PlugIn("mle", expand)),
        fit.predict(sd, bw.Alpha(alpha), "mre"),
    )
    width = math.hypot(sd, se1 * math.sqrt((1 - alpha) / 2))
    errors = {
        "PlugIn": max(
            error(plugged.mean(), pair.mle, size), error(plugged.std(), sd * expand**0.5)
        ),
        "mre": max(error(mre.mean(), x1, size), error(mre.std(), width)),
    }
    if upper - lower == math.inf:  # on the bound, the MLE of δ has half of the raw risk
        safe = fit.predict(sd, rule=bw.PlugIn("mle", "safe")).std()
        errors["safe"] = error(safe, np.hypot(sd, se1 * np.sqrt(1 - pair.rho**2 / 2)))
    # The error's variance once the reflected normal loss has reweighted it.
    ratio = (sd / se1) ** 2
    kept = (4 * ratio + (1 - alpha) ** 2) / (4 * ratio + 2 * (1 - alpha))
    spread = float(pair.spread * np.sqrt(1 - pair.rho**2 * (1 - kept)))
    d = mp.mpf(x1) - x2
    move = from_mp(oracle.Truncated(d, spread, lower, upper).mean() - d)
    dual = fit.predict(sd, bw.Alpha(alpha), "dual")
    centre = x1 + se1 * pair.rho * move / pair.spread
    return errors | {"dual": max(error(dual.mean(), centre, size), error(dual.std(), width))}


def log_chance_below(threshold, shift, df):
    """Of a non-central t."""

    def log_scale(y):
        return df * (y - np.expm1(2 * y) / 2)

    def log_f(y):
        return log_scale(y) + special.log_ndtr((threshold * np.exp(y) - shift).astype(float))

    return Integral(log_f, reach=150).log - Integral(log_scale, reach=150).log


def limit_errors(rng):
    se, df = log_uniform(rng, 1e-100, 1e100), draw_df(rng, 1, 1e12)
    alpha, beta = (log_uniform(rng, rng.choice([1e-3, 1e-12]), 0.4) for _ in range(2))
    sign, x = rng.choice([-1, 1]), se * rng.normal(2, 3)
    within = bw.AtLeast(0) if sign > 0 else bw.AtMost(0)
    fit = bw.OneSample(se=se, within=within, df=df or math.inf).fit(sign * x)
    limits, t = fit.limits(alpha=alpha, beta=beta), critical(mp.mpf(alpha), df)
    errors = {"decision_threshold": error(sign * limits.decision_threshold, t * se)}
    errors["detected"] = float(limits.detected != (x > t * se))
    limit, z = sign * limits.detection_limit / se, critical(mp.mpf(beta), None)
    if df is not None:

        def spare(shift):
            return log_chance_below(from_mp(t), shift, Long(df)) - math.log(beta)

        return errors | {"limit, finite df": root_error(spare, limit, 1e-6 * limit, limit)}
    errors["detection_limit"] = error(limit, t + z)
    gross, blank = np.floor([log_uniform(rng, 0.5, 1e9) for _ in range(2)])
    time, blank_time, factor = (log_uniform(rng, 1e-3, 1e5) for _ in range(3))
    relative = rng.choice([0, rng.uniform(0, 1.2) / float(z)])
    times = {"gross_time": time, "background_time": blank_time, "alpha": alpha, "beta": beta}
    found = bw.counting_limits(
        gross, blank, calibration=factor, calibration_se=relative * factor, **times
    ).detection_limit
    # (limit − threshold)² = z²·variance(limit) is a quadratic.
    at_zero = max(blank, 1) / mp.mpf(blank_time) * (1 / mp.mpf(time) + 1 / mp.mpf(blank_time))
    a, b = 1 - (z * relative) ** 2, t * mp.sqrt(at_zero) + z * z / (2 * time)
    exact = factor * (b + mp.sqrt(b * b - a * (t * t - z * z) * at_zero)) / a
    errors["counting_limits"] = error(found, exact) if a > 0 else float(found != math.inf)
    return errors


def replicate_errors(rng):
    unit, count = log_uniform(rng, 1e-200, 1e200), int(log_uniform(rng, 2, 300))
    values = unit * (rng.normal(0, 1, count) + rng.choice([0, log_uniform(rng, 1, 1e12)]))
    padded = rng.permutation(np.r_[values, np.full(rng.integers(3), np.nan)])
    fit = bw.OneSample.fit_replicates(padded, within=bw.AtLeast(0))
    mean = mp.fsum(values) / count
    sd = mp.sqrt(mp.fsum((value - mean) ** 2 for value in values) / (count - 1))
    return {
        "mean": error(fit.raw, mean, sd),
        "se": error(fit.model.se, sd / mp.sqrt(count)),
        "df": abs(fit.model.df - (count - 1)),
    }


def borrowing_errors(rng):
    se = log_uniform(rng, 1e-50, 1e50)
    other_se, arm_se = se * log_uniform(rng, 0.03, 10), se * log_uniform(rng, 0.1, 10)
    x, other, arm = se * rng.normal(0, 2, 3)
    m, alpha, sign = (
        se * log_uniform(rng, 0.01, 10),
        log_uniform(rng, 1e-5, 0.2),
        rng.choice([-1, 1]),
    )
    trial = {"treatment": arm, "treatment_se": arm_se, "alpha": alpha}
    trial["claim"] = "higher" if sign > 0 else "lower"
    sweep = bw.borrow(x, se, other, other_se, tolerance=m, **trial)
    row = {name: values[0] for name, values in sweep.columns.items()}
    pair = Pair(x, se, other, other_se, 0, -m, m)
    delta = oracle.Truncated(mp.mpf(x) - other, float(pair.spread), -m, m)
    k = float(pair.rho * se / pair.spread)
    mean, sd = x + k * (delta.mean() - delta.x), mp.hypot(k * delta.std(), float(pair.rest) * se)
    errors = {
        "estimate, effect": max(
            error(row["estimate"], mean, sd), error(row["effect"], arm - mean, sd)
        ),
        "posterior_sd": max(
            error(row["posterior_sd"], sd), error(row["effect_sd"], mp.hypot(sd, arm_se))
        ),
    }
    # The effect's error is the arm's, less that of the control's restricted MLE.
    total = math.hypot(se, arm_se)
    rho, rest = float(pair.rho) * se / total, math.hypot(float(pair.rest) * se, arm_se) / total
    width = 2 * m / float(pair.spread)

    def p_value(tolerance):
        observed = sign * float(arm - Pair(x, se, other, other_se, 0, -tolerance, tolerance).mle)
        return worst_miss(observed / total, width * tolerance / m, rho, rest, False)

    def probability(tolerance, sign):
        law = Pair(x, se, other, other_se, 0, -tolerance, tolerance).posterior()
        scores = lambda v: (sign * (arm - law.outcome(v)) / arm_se).astype(float)  # noqa: E731
        return np.exp(law.log_average(lambda v: special.log_ndtr(scores(v))))

    errors["p_value"] = error(row["p_value"], p_value(m), 1e-6)
    errors["probability"] = error(row["probability"], probability(m, sign), 1e-12)
    errors["type_i"] = error(row["type_i"], alpha)
    errors["tipping_points"] = max(
        [0.0]
        + [error(p_value(point), alpha) for point in sweep.tipping_points()]
        + [error(probability(point, -sign), alpha) for point in sweep.tipping_points("posterior")]
    )
    c = bisect(lambda c: alpha - worst_miss(float(c), width, rho, rest, False), 0, 10, 45)
    share, effect = rng.random(), total * rng.uniform(0, 4)
    room = np.array([[share], [1 - share]]) * width
    power = chance_above(float(c) - effect / total, *room, -sign * rho, rest)[0]
    errors["claim_rate"] = error(sweep.claim_rate(m, m * (2 * share - 1), sign * effect), power)
    return errors


def _family(name, errors, count, quick, limit):
    return Family(name, np.errstate(all="ignore")(errors), count, quick, limit, oracle.DIGITS)


FAMILIES = [
    _family("intervals of one sample", interval_errors, 2000, 40, 1e-11),
    _family("p-values", pvalue_errors, 3000, 60, 1e-11),
    _family("unified intervals", unified_errors, 2000, 40, 1e-11),
    _family("default intervals of two samples", default_interval_errors, 1500, 30, 1e-9),
    _family("credible intervals of two samples", credible_errors, 150, 3, 1e-10),
    _family("power losses of two samples", power_errors, 100, 2, 1e-10),
    _family("smooth losses", lambda rng: smooth_loss_errors(rng, False), 1500, 20, 1e-10),
    _family("your own loss", lambda rng: smooth_loss_errors(rng, True), 200, 3, 1e-7),
    _family("other noise", noise_errors, 250, 4, 1e-7),
    _family("plug-in, mre and dual densities", plug_in_errors, 1500, 30, 1e-11),
    _family("ISO 11929 limits", limit_errors, 1000, 20, 1e-9),
    _family("fit_replicates", replicate_errors, 1000, 20, 1e-13),
    _family("borrow", borrowing_errors, 80, 2, 1e-8),
]
