"""Vectors under linear constraints: whole public calls, for each row."""

import math

import daqp
import numpy as np
from scipy import special
from scipy.optimize import isotonic_regression

import boundwise as bw
from benchmarks.harness import compare

ROWS = 100_000
RIVAL_ROWS = 2_000


def isotonic_batch(rng, size, own_errors):
    se = rng.uniform(0.5, 2, (ROWS, size) if own_errors else size)
    x = rng.normal(np.linspace(0, 3, size), se, (ROWS, size))
    weights = np.broadcast_to(se**-2, x.shape)[:RIVAL_ROWS].copy()

    def loop():
        return [isotonic_regression(row, weights=w).x for row, w in zip(x, weights, strict=False)]

    compare(
        f"isotonic fit, {size} groups{', errors by row' * own_errors}",
        lambda: bw.Estimates(within=bw.Increasing(), se=se).fit(x).estimate(),
        ROWS,
        {"a loop over SciPy's": (loop, RIVAL_ROWS)},
    )


def projection_batch(rng, job, within, cov, matrix):
    x = rng.multivariate_normal(np.zeros(len(cov)), cov, ROWS)
    precision, lower, upper = (
        np.linalg.inv(cov),
        np.zeros(len(matrix)),
        np.full(len(matrix), np.inf),
    )

    def loop():
        return [
            daqp.solve(precision, f, matrix, upper, lower)[0] for f in -x[:RIVAL_ROWS] @ precision
        ]

    compare(
        job,
        lambda: bw.Estimates(within=within, cov=cov).fit(x).estimate(),
        ROWS,
        {"a loop over DAQP": (loop, RIVAL_ROWS)},
    )


def trends(rng, size=5):
    x, levels = rng.standard_normal((ROWS, size)), np.arange(1, size)
    weights = np.poly(-levels)[::-1] / math.factorial(size)

    def loop():
        fits = np.array([isotonic_regression(row).x for row in x[:RIVAL_ROWS]])
        return special.chdtrc(levels, size * fits.var(axis=1)[:, None]) @ weights[1:]

    model = bw.Estimates(within=bw.Increasing(), se=1)
    rival = {"a loop over SciPy's": (loop, RIVAL_ROWS)}
    compare(f"test of a trend, {size} groups", lambda: model.fit(x).null_pvalue, ROWS, rival)
    compare("  the default intervals", lambda: model.fit(x).interval(), ROWS, {})
    tree = bw.Estimates(within=bw.Tree(0), se=1)
    compare("  one test of a tree", lambda: tree.fit(np.arange(size)).null_pvalue, 1, {})


def raw_values(rng, count=1_000_000):
    groups = rng.integers(0, 20, count) * 2.5
    values = groups + rng.standard_normal(count)

    def by_hand():
        _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        means = np.bincount(codes, values) / sizes
        squares = np.bincount(codes, (values - means[codes]) ** 2)
        return isotonic_regression(means, weights=sizes * (sizes - 1) / squares).x

    compare(
        "fit_groups, each value in 20 groups",
        lambda: bw.Estimates.fit_groups(values, groups, within=bw.Increasing()).estimate(),
        count,
        {"NumPy": (by_hand, count)},
    )


def main():
    rng = np.random.default_rng(0)
    for size, own_errors in (5, False), (20, False), (20, True):
        isotonic_batch(rng, size, own_errors)
    leaves = np.eye(20)[1:] - np.eye(20)[0]
    projection_batch(rng, "tree order, 20 groups", bw.Tree(0), np.eye(20), leaves)
    signs = np.eye(8)
    projection_batch(rng, "signs of 8 correlated estimates", bw.AtLeast(0), signs + 0.5, signs)
    trends(rng)
    raw_values(rng)
