"""`project` and `contains` of each named constraint, and the restricted MLE under it."""

import itertools
import math
from fractions import Fraction

import mpmath as mp
import numpy as np

import boundwise as bw
from tests.accuracy.families.estimates import solved_problem
from tests.accuracy.family import Family, error, log_uniform


def draw_order(rng, size):
    """A constraint, and its pairs (smaller, larger)."""
    at, steps = int(rng.integers(size)), list(itertools.pairwise(range(size)))
    return [
        (bw.Increasing(), steps),
        (bw.Decreasing(), [(j, i) for i, j in steps]),
        (bw.Tree(at), [(at, i) for i in range(size)]),
        (bw.Tree(at, reverse=True), [(i, at) for i in range(size)]),
        (bw.Umbrella(at), [(i, j) if i < at else (j, i) for i, j in steps]),
    ][rng.integers(5)]


def isotonic(x, se, pairs):
    """The max–min formula over all upper and lower sets, in exact arithmetic."""
    every = range(len(x))
    subsets = [frozenset(s) for n in range(len(x) + 1) for s in itertools.combinations(every, n)]
    uppers = [s for s in subsets if all(j in s for i, j in pairs if i in s)]
    weights, values = [Fraction(each) ** -2 for each in se], list(map(Fraction, x))
    means = {
        s: float(sum(weights[i] * values[i] for i in s) / sum(weights[i] for i in s))
        for s in subsets[1:]
    }
    return np.array(
        [
            max(min(means[a - b] for b in uppers if i not in b) for a in uppers if i in a)
            for i in every
        ]
    )


def order_errors(rng):
    size, unit = rng.integers(2, 7), log_uniform(rng, 1e-150, 1e150)
    within, pairs = draw_order(rng, size)
    x = unit * rng.normal(rng.choice([0, 1e6]), 1, size).round(rng.choice([0, 15]))
    se, ends = unit * log_uniform(rng, 1, 1e6) ** rng.uniform(-1, 1, size), (-math.inf, math.inf)
    if rng.random() < 0.4:
        ends = x.mean() + unit * np.sort(rng.normal(size=2))
        within &= bw.Between(*ends)
    nearest, mle = (np.clip(isotonic(x, each, pairs), *ends) for each in ([1] * size, se))
    holds = all(x[i] <= x[j] for i, j in pairs) and ends[0] <= x.min() and x.max() <= ends[1]
    found, size = within.project(x), max(unit, *abs(x))
    return {
        "project": abs(found - nearest).max() / size,
        "MLE": abs(bw.Estimates(within=within, se=se).fit(x).estimate() - mle).max() / size,
        "contains": float(within.contains(x) != holds or not within.contains(found)),
    }


def polyhedron_errors(rng):
    """The problem has a known MLE, which is a projection once its errors are whitened."""
    _, x, mle, se, corr, (matrix, lower, upper) = solved_problem(rng, rng.choice([6, 40]))
    root = np.linalg.cholesky(corr)
    x, nearest = (np.linalg.solve(root, point / se) for point in (x, mle))
    unit = log_uniform(rng, 1e-100, 1e100)
    within = bw.Polyhedron(matrix @ root, unit * lower, unit * upper)
    found, size = within.project(unit * x), max(1, *abs(x))
    is_outside = abs(x - nearest).max() > 1e-9 * size
    return {
        "project": abs(found / unit - nearest).max() / size,
        "contains": float(is_outside and within.contains(unit * x)),
    }


def ball_errors(rng):
    """And boxes."""
    size, unit = int(log_uniform(rng, 1, 300)), log_uniform(rng, 1e-250, 1e250)
    x = unit * rng.normal(size=size) * log_uniform(rng, 1, 1e20) ** rng.uniform(-1, 1, size)
    length = mp.norm(x.tolist())
    radius = float(length) * log_uniform(rng, 1, rng.choice([2, 1e20])) ** rng.uniform(-1, 1)
    ball, shrink = bw.Ball(radius), min(radius / length, 1)
    centre, tolerance = unit * rng.normal(size=size), unit * log_uniform(rng, 1e-3, 1e3)
    ends = centre - tolerance, centre + tolerance
    clipped = np.array([sorted(three)[1] for three in zip(x, *ends, strict=True)])
    box, near = bw.Box(*ends), bw.Near(tolerance, of=centre)
    verdicts = [
        ball.contains(x) == (length <= radius),
        box.contains(x) == all(x == clipped),
        *(near.contains(x) == (x == clipped)),
    ]
    return {
        "Ball": max(error(a, shrink * b) for a, b in zip(ball.project(x), x, strict=True)),
        "Box, Near": max(map(error, [*box.project(x), *near.project(x)], [*clipped] * 2)),
        "contains": float(not all(verdicts)),
    }


FAMILIES = [
    Family("named orders", order_errors, 2000, 20, 1e-8),
    Family("projection on a polyhedron", polyhedron_errors, 2000, 20, 1e-8),
    Family("projection on a ball or box", ball_errors, 2000, 20, 1e-8),
]
