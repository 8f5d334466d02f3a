"""Vectors under linear constraints: whole public calls, for each row."""

import daqp
import numpy as np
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


def main():
    rng = np.random.default_rng(0)
    for size, own_errors in (5, False), (20, False), (20, True):
        isotonic_batch(rng, size, own_errors)
    leaves = np.eye(20)[1:] - np.eye(20)[0]
    projection_batch(rng, "tree order, 20 groups", bw.Tree(0), np.eye(20), leaves)
    signs = np.eye(8)
    projection_batch(rng, "signs of 8 correlated estimates", bw.AtLeast(0), signs + 0.5, signs)
