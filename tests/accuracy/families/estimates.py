"""The estimates, intervals, tests and default predictions of `Estimates`."""

import itertools
import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import statsmodels.api as sm
from scipy import optimize, special, stats

import boundwise as bw
from tests.accuracy.family import Family, error, log_uniform

NAMES = [f"b{i}" for i in range(40)]


def correlations(rng, size, closest):
    factor = rng.standard_normal((size, size)) * log_uniform(rng, closest, 1) ** rng.random(size)
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    return (1 - closest**2) * factor @ factor.T + closest**2 * np.eye(size)


def as_text(matrix, lower, upper):
    lines = []
    for row, low, high in zip(matrix.tolist(), lower.tolist(), upper.tolist(), strict=True):
        total = " + ".join(f"{weight!r} * {name}" for weight, name in zip(row, NAMES, strict=False))
        lines.append(
            f"{low!r} <= " * (low > -math.inf) + total + f" <= {high!r}" * (high < math.inf)
        )
    return "; ".join(lines)


def solved_problem(rng, most):
    """Data are made from their own MLE: it is the point at which these multipliers balance them."""
    size, kind = rng.integers(2, most + 1), rng.integers(4)
    every, unit, eye = np.arange(size), log_uniform(rng, 1e-100, 1e100), np.eye(size)
    se, mle = log_uniform(rng, 1, 1e3) ** rng.uniform(-1, 1, size), np.zeros(size)
    if kind < 3:
        parent = [every - 1, 0 * every, rng.integers(0, np.maximum(every, 1))][kind]
        matrix = rng.choice([-1, 1]) * (eye - eye[parent])[1:]
        for i in every[1:]:
            mle[i] = mle[parent[i]] + matrix[i - 1, i] * rng.integers(2) * rng.random()
        matrix = np.r_[
            matrix, (eye * rng.choice([-1, 1], size))[rng.random(size) < rng.choice([0, 0.3])]
        ]
    else:
        matrix, mle = rng.integers(-2, 3, (rng.integers(1, 2 * size), size)) / se, rng.normal(0, se)
        matrix = matrix[matrix.any(axis=1)] if matrix.any() else eye
    values, reach = matrix @ mle, np.linalg.norm(matrix * se, axis=1)
    binds, is_pair = rng.random(len(matrix)) < 0.5, (kind < 3) & (np.arange(len(matrix)) < size - 1)
    binds = np.where(is_pair, values == 0, binds & (binds.cumsum() < size))
    lower = np.where(is_pair, 0.0, values - ~binds * reach * rng.random(len(matrix)))
    upper = np.where(
        is_pair | (rng.random(len(matrix)) < 0.7), np.inf, values + reach * rng.integers(1, 3)
    )
    corr = correlations(rng, size, 0.03) if rng.random() < 0.4 else eye
    forces = binds * rng.random(len(matrix)) * log_uniform(rng, 1e-3, 1e6) / reach
    x = mle - se * (corr @ (se * (forces @ matrix)))
    ends = unit * lower, unit * upper
    within = as_text(matrix, *ends) if rng.random() < 0.3 else bw.Polyhedron(matrix, *ends)
    errors = {"se": unit * se} if corr is eye else {"cov": corr * np.outer(unit * se, unit * se)}
    arguments = {"within": within, "names": NAMES[:size], **errors}
    return (
        arguments,
        unit * x,
        unit * mle,
        unit * se,
        corr,
        (matrix * se / reach[:, None], lower / reach, upper / reach),
    )


def projections(rng):
    """In standard errors, for each one that the data are large."""
    arguments, x, mle, se, _, _ = solved_problem(rng, rng.choice([6, 40]))
    found = bw.Estimates(**arguments).fit(x).estimate()
    return {"MLE": np.abs((found - mle) / se).max() / max(1, np.abs(x / se).max())}


def intervals(rng):
    """Against their definitions, with ranges from linear programmes."""
    arguments, x, _, se, corr, (matrix, lower, upper) = solved_problem(rng, 5)
    size, level, df = len(x), 1 - log_uniform(rng, 1e-9, 0.4), log_uniform(rng, 1, 1e4)
    df = rng.choice([df, np.inf])
    fit, side = bw.Estimates(**arguments, df=df).fit(x), rng.choice(["both", "lower", "upper"])
    mle, t = fit.estimate() / se, stats.t(df).isf((1 - level) / (2 if side == "both" else 1))
    weights = rng.standard_normal(size) if rng.random() < 0.5 else rng.random(len(matrix)) @ matrix
    rows = optimize.LinearConstraint(matrix, lower, upper)
    least = [
        optimize.milp(s * weights, constraints=rows, bounds=(-np.inf, np.inf)) for s in (1, -1)
    ]
    allowed = [
        s * (r.fun if r.status == 0 else -np.inf) for s, r in zip((1, -1), least, strict=True)
    ]
    centres, spread = (
        np.sort([weights @ (x / se), weights @ mle]),
        math.sqrt(weights @ corr @ weights),
    )
    ends = centres + np.where([side == "upper", side == "lower"], np.inf, t * spread) * [-1, 1]
    exact, found = (
        np.clip(ends, *allowed),
        np.array(fit.of(weights / se).interval(level, side=side)),
    )
    misses = [error(a, b, spread + np.abs(x / se).max()) for a, b in zip(found, exact, strict=True)]
    sd = se * rng.uniform(0.1, 3, size)
    scale, y = corr + np.diag((sd / se) ** 2), x / se + 3 * rng.standard_normal(size)
    law = (
        stats.multivariate_t(x / se, scale, df)
        if df < np.inf
        else stats.multivariate_normal(x / se, scale)
    )
    future, floor = fit.predict(sd, rule="mre"), max(1, np.abs(x / se).max())
    one = stats.t(df, weights @ (x / se), math.sqrt(weights @ scale @ weights))
    return {
        "contrast's interval": max(misses),
        "predicted logpdf": abs(future.logpdf(y * se) + np.log(se).sum() - law.logpdf(y))
        / floor
        / size,
        "predicted contrast": abs(
            future.marginal(weights / se).cdf(weights @ y) - one.cdf(weights @ y)
        )
        / floor,
    }


def student_isf(tail, df):
    """With a Newton step, since the quantiles of SciPy 1.15 are good only to 1e-11."""
    t = stats.t.isf(tail, df)
    return t + (stats.t.sf(t, df) - tail) / stats.t.pdf(t, df)


def bands(rng):
    """Under a simple order: the min–max formula, and Šidák's band made monotone."""
    size, level, df = rng.integers(1, 12), rng.uniform(0.5, 0.999), log_uniform(rng, 1, 1e3)
    se = log_uniform(rng, 1, 100) ** rng.uniform(-1, 1, size)
    x, floor = (
        np.sort(rng.standard_normal(size)) + 0.3 * se * rng.standard_normal(size),
        rng.normal(),
    )
    means = {
        (a, b): np.average(x[a:b], weights=se[a:b] ** -2)
        for a, b in itertools.combinations(range(size + 1), 2)
    }
    mle = [
        max(min(means[a, b] for b in range(i + 1, size + 1)) for a in range(i + 1))
        for i in range(size)
    ]
    mle, fit = (
        np.maximum(mle, floor),
        bw.Estimates(within=bw.Increasing() & bw.AtLeast(floor), se=se, df=df).fit(x),
    )
    half, wide = (se * student_isf((1 - each) / 2, df) for each in (level, level ** (1 / size)))
    for centre in x, mle:
        low, high = (
            np.maximum.accumulate(np.maximum(centre - wide, floor)),
            np.minimum.accumulate((centre + wide)[::-1])[::-1],
        )
        if np.all(low <= high):
            break
    band = np.minimum(low, mle), np.maximum(high, mle)
    return {
        "interval": np.abs(
            (fit.interval(level) - np.maximum([mle - half, mle + half], floor)) / half
        ).max(),
        "band": np.abs((np.array(fit.interval(level, "simultaneous")) - band) / wide).max(),
    }


def orthant(cov):
    if len(cov) < 2:
        return 0.5 ** len(cov)
    spread = np.sqrt(cov.diagonal())
    law = stats.multivariate_normal(cov=cov / np.outer(spread, spread), seed=0)
    return law.cdf(0 * spread)


def mixed_tail(statistic, weights, df):
    """P(χ²/s² ≥ statistic), where χ² has j degrees with probability weights[j]."""
    if not statistic:
        return 1
    if df == np.inf:
        tails = [
            mp.gammainc(j / 2, statistic / 2, regularized=True) for j in range(1, len(weights))
        ]
    else:
        y = mp.mpf(df) / (df + mp.mpf(statistic))
        tails = [mp.betainc(df / 2, j / 2, 0, y, regularized=True) for j in range(1, len(weights))]
    return mp.fdot(weights[1:], tails)


def pvalue_errors(fit, x, cov, weights, df, null_fit):
    """`weights` are the chances that 0, 1, ... inequalities bind."""
    mle = fit.estimate()
    found = (step @ np.linalg.solve(cov, step) for step in (x - mle, mle - null_fit))
    conflict, null = (value * (value > 1e-18) for value in found)  # less than that is rounding
    return [
        (fit.conflict_pvalue, mixed_tail(conflict, weights, df), fit.conflict_pvalue_error),
        (fit.null_pvalue, mixed_tail(null, weights[::-1], df), fit.null_pvalue_error),
    ]


def simple_laws(rng):
    """Equal weights give Stirling's numbers for an order, and binomial ones for signs."""
    size, df = int(log_uniform(rng, 2, 60)), rng.choice([np.inf, log_uniform(rng, 0.3, 1e5)])
    x, is_order = (
        rng.standard_normal(size) * log_uniform(rng, 0.01, 20 / size**0.5),
        rng.integers(2),
    )
    weights = [mp.binomial(size, j) / 2**size for j in range(size + 1)]
    if is_order:
        weights = [abs(mp.stirling1(size, size - j)) / mp.factorial(size) for j in range(size)]
    fit = bw.Estimates(within=bw.Increasing() if is_order else bw.AtLeast(0), se=1, df=df).fit(x)
    found = pvalue_errors(fit, x, np.eye(size), weights, df, x.mean() * is_order)
    name = "order" if is_order else "signs"
    return {
        f"{name}, {test}": error(p, exact)
        for test, (p, exact, _) in zip(("conflict", "null"), found, strict=True)
    }


def general_laws(rng):
    """Kudô's weights from SciPy's orthant probabilities. The errors are absolute."""
    size, df = rng.integers(2, 6), rng.choice([np.inf, log_uniform(rng, 1, 100)])
    cov, weights = correlations(rng, size, 0.1), np.zeros(size + 1)
    for held in map(np.array, itertools.product([False, True], repeat=size)):
        first, second = (
            np.linalg.inv(cov[held][:, held]),
            np.linalg.inv(np.linalg.inv(cov)[~held][:, ~held]),
        )
        weights[held.sum()] += orthant(first) * orthant(second)
    x = np.linalg.cholesky(cov) @ rng.standard_normal(size)
    fit = bw.Estimates(within=bw.AtLeast(0), cov=cov, df=df).fit(x)
    return {
        "p-values": max(
            abs(p - exact) for p, exact, _ in pvalue_errors(fit, x, cov, weights, df, 0)
        )
    }


def tree_laws(rng):
    """With equal errors, a set pools with the root if it would alone and the rest lie above."""
    size, z = rng.integers(3, 16), np.linspace(-9, 9, 721)
    pools = [1.0]
    for n in range(1, size):
        above = [
            stats.norm.pdf(z) * special.ndtr(-z / math.sqrt(j + 1)) ** (n - j) for j in range(n)
        ]
        weights = [math.comb(n, j) * pools[j] * np.trapezoid(above[j], z) for j in range(n)]
        pools.append(1 - sum(weights))
    x = rng.standard_normal(size)
    fit = bw.Estimates(within=bw.Tree(0), se=1).fit(x)
    found = pvalue_errors(fit, x, np.eye(size), [*weights, pools[-1]], np.inf, x.mean())
    if size <= 8:
        return {"computed × 100,000": 1e5 * max(abs(p - exact) for p, exact, _ in found)}
    return {"simulated ÷ error": max(abs(p - exact) / (se + 1e-12) for p, exact, se in found)}


def raw_data(rng):
    """Groups against exact sums, and a regression against a refit without the offending term."""
    count, unit = rng.integers(2, 6), log_uniform(rng, 1e-150, 1e150)
    groups = rng.permutation(np.repeat(np.arange(count), rng.integers(2, 30, count)))
    values = unit * (rng.standard_normal(len(groups)) + log_uniform(rng, 1e-3, 1e12))
    fit, errors = bw.Estimates.fit_groups(values, groups, within=bw.Increasing()), {}
    own = list(map(Fraction, values[groups == 1]))
    mean = sum(own) / len(own)
    variance = (
        sum((value - mean) ** 2 for value in own) / (len(own) - 1) / len(own) / Fraction(unit) ** 2
    )
    errors["group's mean"] = error(fit.raw[1], float(mean), unit)
    errors["group's se"] = error(fit.model.se[1], unit * math.sqrt(variance))
    design = (
        rng.standard_normal((30, 3))
        @ correlations(rng, 3, 0.1)
        * log_uniform(rng, 1, 1e3) ** rng.uniform(-1, 1, 3)
    )
    results = sm.OLS(rng.standard_normal(30), design).fit()
    fit = bw.Estimates.fit_results(
        results, within="x3 >= 0" if results.params[2] < 0 else "x3 <= 0"
    )
    refit = np.r_[np.linalg.lstsq(design[:, :2], results.model.endog)[0], 0]
    errors["regression"] = np.abs((fit.estimate() - refit) / results.bse).max()
    errors["its conflict p-value"] = error(fit.conflict_pvalue, results.pvalues[2] / 2)
    return errors


FAMILIES = [
    Family("Restricted MLEs of up to 40 parameters", projections, 3000, 60, 1e-9),
    Family("Intervals of contrasts, and default predictions", intervals, 1000, 20, 1e-8),
    Family("Intervals and bands of a simple order", bands, 1000, 20, 1e-11),
    Family("Tests of up to 60 equal groups", simple_laws, 600, 15, 1e-7),
    Family("Tests of correlated signs", general_laws, 60, 2, 2e-5),
    Family("Tests of a tree", tree_laws, 60, 3, 4.0),
    Family("fit_groups and fit_results", raw_data, 1000, 10, 1e-9),
]
