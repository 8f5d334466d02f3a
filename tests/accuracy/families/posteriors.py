"""The posteriors of `Estimates`. Errors of locations and spreads are in standard deviations.

Where a result is simulated, "÷ error" is its miss in units of the error that it reports.
"""

import math
import warnings

import numpy as np
from scipy import integrate, special, stats

import boundwise as bw
from tests.accuracy.family import Family, log_uniform
from tests.accuracy.order_oracle import Tree, integrals

LEVELS = np.array([1e-4, 0.03, 0.5, 0.9])


def random_tree(rng, most, farthest, **degrees):
    size = rng.integers(2, most + 1)
    every = np.arange(size)
    shapes = [every - 1, 0 * every, rng.integers(0, np.maximum(every, 1)), rng.integers(every + 1)]
    parent = np.maximum(shapes[rng.integers(4)], 0)
    se = log_uniform(rng, 1, 30) ** rng.uniform(-1, 1, size)
    x = rng.standard_normal(size) * np.minimum(se, log_uniform(rng, 0.3, 30) * se.min())
    x *= log_uniform(rng, 0.3, farthest) / np.abs(x / se.min()).max()
    lower, upper = np.full(size, -np.inf), np.full(size, np.inf)
    edge, width = se.min() * rng.standard_normal(), se.min() * log_uniform(rng, 1e-3, 10)
    some = rng.random((2, size)) < rng.choice([0, 0.3, 1], (2, 1))
    own = rng.integers(2) * width * rng.random((2, size))
    lower[some[0]], upper[some[1]] = (edge - own[0])[some[0]], (edge + width + own[1])[some[1]]
    if "df_each" in degrees:
        degrees = {"df_each": np.array([log_uniform(rng, *degrees["df_each"]) for _ in x])}
    return Tree(x, se, parent, lower, upper, **degrees)


def comparisons(tree):
    return (np.eye(len(tree.x)) - np.eye(len(tree.x))[tree.parent])[
        tree.parent < np.arange(len(tree.x))
    ]


def fitted(tree, rng):
    """In a random order, direction and unit. Returns the fit, that order, and the signed unit."""
    order = rng.permutation(len(tree.x))
    unit = rng.choice([-1, 1]) * 2.0 ** rng.integers(-150, 150)
    within = bw.Box(*np.sort(unit * np.array([tree.lower, tree.upper]), axis=0)[:, order])
    if len(rows := comparisons(tree)):
        within &= bw.Polyhedron(np.sign(unit) * rows[:, order], 0)
    degrees = {"df": tree.df} if tree.df_each is None else {"df_each": tree.df_each[order]}
    model = bw.Estimates(within=within, se=abs(unit) * tree.se[order], **degrees)
    return model.fit(unit * tree.x[order]), np.argsort(order), unit


def precision(tree, t, root):
    """In proportion to the mean of (σ̂/σ)², given each group's value."""
    if tree.df_each is None:
        return root**2
    return 1 / (tree.df_each[:, None] + ((t - tree.x[:, None]) / tree.se[:, None]) ** 2)


def worst(misses):
    return float(np.max(np.abs(misses)))


def order_errors(tree, rng):
    fit, place, unit = fitted(tree, rng)
    size, posterior = len(tree.x), fit.posterior
    i, has_variance = rng.integers(size), tree.df_each is None or tree.df_each.min() > 3
    one = fit.of(np.sign(unit) * np.eye(size)[place[i]])
    points, centre = one.posterior.ppf(LEVELS) / abs(unit), fit.estimate(rule="bayes")[place] / unit
    ends = np.array(one.interval(0.9, "shortest")) / abs(unit)
    spread = posterior.std()[place] / abs(unit)
    if not has_variance:
        spread = np.ptp(fit.interval(0.68, "equal-tailed"), axis=0)[place] / abs(2 * unit)
    sd, future = spread[i] * log_uniform(rng, 0.5, 5), centre[i] + spread[i] * rng.normal(0, 2)
    sds, y = tree.se * rng.uniform(1, 3, size), centre + spread * rng.standard_normal(size)

    def measure(integrate, t, root):
        offset, weight = t - centre[:, None], precision(tree, t, root)
        found = [integrate(v) for v in (1, offset, offset**2, weight, weight * offset)]
        found.append(integrate(offset, np.where(np.arange(size)[:, None] == i, offset, 1)))
        found.append(integrate(special.ndtr(np.array((future - t) * root / sd, float))))
        noise = stats.norm.pdf(y[:, None], t.astype(float), sds[:, None] / root)
        return [*found, integrate(1, noise), *(integrate(below=p) for p in [*points, *ends])]

    found = integrals(tree, measure, np.r_[points, ends])
    first, second, weight, weighted, product, predicted, joint = (found[1:8] / found[0]).astype(
        float
    )
    below, log_mass = (found[8:, i] / found[0, i]).astype(float), float(np.log(found[0, 0]))
    errors = {
        "log_mass": abs(fit.log_mass - log_mass) / max(1, -log_mass),
        "Bayes estimate": worst(weighted / weight / spread),
        "ppf, as probability": worst(below[:4] - LEVELS),
        "cdf": worst(one.posterior.cdf(points * abs(unit)) - below[:4]),
        "shortest, its level": abs(below[5] - below[4] - 0.9),
    }
    if has_variance:
        cov = posterior.cov()[place[i], place] / unit**2
        errors["mean"] = worst((posterior.mean()[place] / unit - centre - first) / spread)
        errors["std"] = worst(np.sqrt(second - first**2) / spread - 1)
        errors["cov"] = worst((cov - product + first * first[i]) / spread / spread[i])
    if tree.df_each is None:
        law, back = one.predict(sd * abs(unit), rule="bayes"), np.argsort(place)
        errors["predicted cdf"] = abs(law.cdf(future * abs(unit)) - predicted[i])
        law = fit.predict(sds[back] * abs(unit), rule="bayes")
        own = law.logpdf(y[back] * unit) + size * math.log(abs(unit))
        errors["joint predicted logpdf"] = abs(own - math.log(joint[0])) / max(1, -log_mass)
    return errors


def known(rng):
    return order_errors(random_tree(rng, 8, 30), rng)


def pooled(rng):
    return order_errors(random_tree(rng, 4, 8, df=log_uniform(rng, 6, 300)), rng)


def separate(rng):
    return order_errors(random_tree(rng, 6, 1e4, df_each=(rng.choice([1, 3.5]), 60)), rng)


def far_outside(rng):
    """All groups pool, and the gaps are independent and exponential to within 1/distance²."""
    size = int(log_uniform(rng, 2, 300))
    every = np.arange(size)
    parent = np.maximum(
        [every - 1, 0 * every, rng.integers(0, np.maximum(every, 1))][rng.integers(3)], 0
    )
    se, far = log_uniform(rng, 1, 10) ** rng.uniform(-1, 1, size), log_uniform(rng, 1e7, 1e12)
    x, below = -far * rng.uniform(1, 2, size), np.eye(size)
    for child in every[1:]:
        below[child] += below[parent[child]]
    rates = -x / se**2 @ below
    fit, place, unit = fitted(Tree(x, se, parent, 0 * x, np.full(size, np.inf)), rng)
    std = np.sqrt(below @ rates**-2)
    return {
        "mean": worst((fit.posterior.mean()[place] / unit - below @ (1 / rates)) / std),
        "std": worst(fit.posterior.std()[place] / abs(unit) / std - 1),
        "root's cdf": abs(
            fit.of(np.eye(size)[place[0]] / unit).posterior.sf(1 / rates[0]) - 1 / math.e
        ),
    }


def nearly_normal(rng):
    """Two groups with many degrees of freedom each, which meet far from both estimates."""
    se, far = log_uniform(rng, 1, 3) ** rng.uniform(-1, 1, 2), log_uniform(rng, 10, 2000)
    df = far**2 * np.array([log_uniform(rng, 3, 1e9) for _ in se])
    fit = bw.Estimates(within=bw.Increasing(), se=se, df_each=df).fit([far, 0])
    whole = np.linspace(0, far, 40 * int(far)) + np.linspace(-30, 30, 40 * int(far))

    def log_factor(t, i):
        return -(df[i] + 1) / 2 * np.log1p(((t - far * (1 - i)) / se[i]) ** 2 / df[i])

    top = whole[np.argmax(log_factor(whole, 0) + log_factor(whole, 1))]
    t, (nodes, weights) = top + np.linspace(-40, 40, 1601), special.roots_legendre(100)
    gaps = (
        (nodes + 1)
        / 2
        * min(60 * se[1] ** 2 / max(top, 1e-9) * (1 + top**2 / se[1] ** 2 / df[1]), 60)
    )
    shares = special.softmax(
        log_factor(t, 0)[:, None] + log_factor(t[:, None] + gaps, 1) + np.log(weights)
    ).sum(axis=1)
    mean = shares @ t
    std = math.sqrt(shares @ (t - mean) ** 2)
    return {
        "mean": abs(fit.posterior.mean()[0] - mean) / std,
        "std": abs(fit.posterior.std()[0] / std - 1),
    }


def wide_tree(rng):
    """Given the root, the leaves are independent."""
    size, upper = int(log_uniform(rng, 5, 400)), rng.choice([np.inf, 2.0])
    se, x = rng.uniform(0.5, 2, size), rng.normal(0, log_uniform(rng, 0.1, 3), size)
    x[0] += rng.choice([-1, 1]) * log_uniform(rng, 0.1, 300)

    def logs(t):
        a, b = (special.log_ndtr((x[1:] - end) / se[1:]) for end in (t[:, None], upper))
        return stats.norm.logpdf(t, x[0], se[0]) + (a + np.log(-np.expm1(b - a))).sum(axis=1)

    low, high = min(x) - 25, min(max(x) + 25, upper)
    nodes, weights = special.roots_legendre(200)
    for _ in range(3):
        t, half = low + (high - low) * (nodes + 1) / 2, (high - low) / 2
        found = logs(t)
        kept = np.flatnonzero(found > found.max() - 40)
        low, high = np.r_[low, t, high][[kept[0], kept[-1] + 2]]
    shares, log_mass = (
        special.softmax(found + np.log(weights)),
        special.logsumexp(found, b=weights * half),
    )
    mean = shares @ t
    std = math.sqrt(shares @ (t - mean) ** 2)
    fit = bw.Estimates(within=bw.Tree(0) & bw.AtMost(upper), se=se).fit(x)
    return {
        "mean": abs(fit.posterior.mean()[0] - mean) / std,
        "std": abs(fit.posterior.std()[0] / std - 1),
        "log_mass": abs(fit.log_mass - log_mass) / max(1, -log_mass),
    }


def losses(rng):
    """The miss is one Newton step on the expected loss."""
    degrees = [{}, {"df": log_uniform(rng, 8, 100)}, {"df_each": (3, 60)}][
        rng.choice(3, p=[0.5, 0.1, 0.4])
    ]
    tree = random_tree(rng, 4, 8, **degrees)
    fit, place, unit = fitted(tree, rng)
    i, a, gamma = rng.integers(len(tree.x)), rng.uniform(-2, 2), log_uniform(rng, 0.3, 10)
    one = fit.of(np.sign(unit) * np.eye(len(tree.x))[place[i]])
    slopes = {
        bw.Linex(a): lambda u: (np.expm1(a * u), a * np.exp(a * u)),
        bw.ReflectedNormal(gamma): lambda u: (
            np.array([u, 1 - u * u / gamma]) * np.exp(-u * u / gamma / 2)
        ),
        bw.Power(4): lambda u: (u**3, 3 * u * u),
    }
    best = [one.estimate(loss, "bayes") / abs(unit) for loss in slopes]

    def measure(integrate, t, root):
        roots, weights = np.full((1, len(t)), root), np.ones(1)
        if tree.df_each is not None:
            squares, weights = special.roots_genlaguerre(40, (tree.df_each[i] - 1) / 2)
            roots = np.sqrt(2 * squares[:, None] * precision(tree, t, root)[i].astype(float))
        found, roots = [], roots / tree.se[i]
        for d, slope in zip(best, slopes.values(), strict=True):
            first, second = slope(np.clip(np.array(d - t, float) * roots, -300, 300))
            found += [integrate(weights @ v)[i] for v in (first * roots, second * roots**2)]
        return found

    first, second = integrals(tree, measure).reshape(-1, 2).T
    spread = np.ptp(one.posterior.interval(0.68)) / 2 / abs(unit)
    steps = np.abs(first / second / spread).astype(float)
    kind = next(iter(degrees), "known")
    if degrees and isinstance(fit.posterior, bw.distributions.PolyhedralPosterior):
        kind, steps = "drawn ÷ 5000", steps / 5000
    return {
        f"{type(loss).__name__}, {kind}": step for loss, step in zip(slopes, steps, strict=True)
    }


def polyhedra(rng):
    """An order in other coordinates, with a redundant row, is a general correlated problem."""
    degrees = {"df": log_uniform(rng, 6, 300)} if rng.random() < 0.1 else {}
    tree = random_tree(rng, 4 if degrees else 8, 8 if degrees else 30, **degrees)
    size, i = len(tree.x), rng.integers(len(tree.x))
    turn = np.linalg.qr(rng.standard_normal((size, size)))[0] * rng.uniform(0.5, 2, size) / tree.se
    back, rows = np.linalg.inv(turn), comparisons(tree)
    rows = np.r_[rows, [rows.sum(axis=0)], np.eye(size)]
    count = len(rows) - size
    ends = np.r_[np.zeros(count), tree.lower], np.r_[np.full(count, np.inf), tree.upper]
    cov = (turn * tree.se) @ (turn * tree.se).T
    model = bw.Estimates(within=bw.Polyhedron(rows @ back, *ends), cov=cov, **degrees)
    fit = model.fit(turn @ tree.x, rng=rng)
    posterior, law = fit.posterior, fit.of(back[i]).posterior
    centre, points = back @ posterior.mean(), law.ppf(LEVELS[1:])

    def measure(integrate, t, _):
        offset = t - centre[:, None]
        found = [integrate(v) for v in (1, offset, offset**2)]
        return found + [integrate(below=p) for p in points]

    found = integrals(tree, measure, points)
    (first, second, *below), log_mass = (
        (found[1:] / found[0]).astype(float),
        float(np.log(found[0, 0])),
    )
    std, miss = np.sqrt(second - first**2), worst(turn @ first / posterior.std())
    missed = worst(np.array(below)[:, i] - LEVELS[1:])
    draws = back @ posterior.rvs(2000, rng=rng).T
    return {
        "mean": miss,
        "mean ÷ error ÷ 1000": miss / (posterior.error + 1e-7) / 1000,
        "std": worst(np.sqrt(np.diag(back @ posterior.cov() @ back.T)) / std - 1),
        "log_mass": abs(fit.log_mass - log_mass) / max(1, -log_mass),
        "contrast's cdf": missed,
        "cdf ÷ error ÷ 1000": missed / (law.error + 1e-7) / 1000,
        "draws' z ÷ 1000": worst((draws.mean(axis=1) - centre - first) / std) * 2000**0.5 / 1000,
    }


def differences(rng):
    """That of two ordered groups is a cut normal law, which is found here from draws."""
    se = log_uniform(rng, 1, 10) ** rng.uniform(-1, 1, 2)
    gap, scale = rng.choice([-1, 0.3]) * log_uniform(rng, 0.1, 20), math.hypot(*se)
    fit = bw.Estimates(within=bw.Increasing(), se=se).fit([0, gap * scale])
    law, exact = fit.of([-1, 1]).posterior, stats.truncnorm(-gap, np.inf, gap * scale, scale)
    points = exact.ppf([1e-6, 1e-3, 0.02, 0.16, 0.5, 0.84, 0.98])
    misses = law.pdf(points) / exact.pdf(points) - 1
    ends = np.array(fit.of([-1, 1]).interval(0.95, "shortest"))
    loss = bw.Linex(rng.uniform(-1.5, 1.5))
    alone = bw.OneSample(se=scale, within=bw.AtLeast(0)).fit(gap * scale)
    return {
        "cdf": worst(law.cdf(points) - exact.cdf(points)),
        "pdf": worst(misses[2:]),
        "pdf at the bound": worst(misses[:2]) * (gap < 2),
        "Linex": abs(fit.of([-1, 1]).estimate(loss, "bayes") - alone.estimate(loss)) / exact.std(),
        "shortest": worst(ends - alone.interval(0.95, "shortest")) / exact.std(),
    }


def wedges(rng):
    """Two Student estimates between two lines, which needs Markov chains."""
    df, slopes = rng.uniform(3, 12, 2), rng.choice([-1, 1], 2) * rng.uniform(0.3, 3, 2)
    x = rng.standard_normal(2) * log_uniform(rng, 0.5, 100)
    within = bw.Polyhedron(np.c_[-slopes, [1, 1]], 0)
    fit = bw.Estimates(within=within, se=1, df_each=df).fit(x, rng=rng, tolerance=0.005)
    t = np.unique(np.c_[[0, x[0], *(x[1] / slopes)]] + np.sinh(np.linspace(-15, 15, 3000)))
    edge = np.outer(slopes, t).max(axis=0)
    density = stats.t.pdf(t - x[0], df[0]) * stats.t.sf(edge - x[1], df[1])
    mass, first, second = (integrate.trapezoid(density * t**n, t) for n in range(3))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mean = fit.posterior.mean()[0]
    miss = abs(mean - first / mass) / math.sqrt(second / mass - (first / mass) ** 2)
    if any("several modes" in str(warning.message) for warning in caught):
        return {"mean if it warns": miss}
    return {
        "mean": miss,
        "mean ÷ error ÷ 100": miss / fit.posterior.error / 100,
        "log_mass": abs(fit.log_mass - math.log(mass)) / max(1, -math.log(mass)),
    }


FAMILIES = [
    Family("Orders, trees and boxes, known errors", known, 400, 8, 1e-8),
    Family("The same, pooled df from 6", pooled, 30, 1, 1e-8),
    Family("The same, df_each from 1", separate, 400, 4, 1e-8),
    Family("Up to 300 groups, 1e7 to 1e12 errors outside", far_outside, 200, 6, 1e-8),
    Family("Two groups far outside, df_each up to 1e15", nearly_normal, 300, 4, 1e-6),
    Family("Trees of up to 400 groups", wide_tree, 200, 6, 1e-8),
    Family("Bayes estimates under other losses", losses, 80, 3, 1e-6),
    Family("Simulated polyhedra", polyhedra, 120, 4, 0.006),
    Family("Differences, from draws", differences, 100, 3, 0.05),
    Family("Polyhedra with df_each", wedges, 40, 2, 0.05),
]
