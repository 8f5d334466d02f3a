"""Constraints as matrices, and brute-force draws to compare with."""

import numpy as np


def chain_rows(size, lower=-np.inf, upper=np.inf):
    matrix = np.r_[np.diff(np.eye(size), axis=0), np.eye(size)[[0, -1]]]
    return matrix, np.r_[np.zeros(size - 1), lower, -np.inf], np.r_[np.full(size, np.inf), upper]


def ends_of(constraint):
    """Of a reference case, in which null is an infinite end."""
    lower, upper = (np.array(constraint[end], float) for end in ("lower", "upper"))
    return np.where(np.isnan(lower), -np.inf, lower), np.where(np.isnan(upper), np.inf, upper)


def rows_of(case):
    constraint = case["constraint"]
    if constraint["kind"] == "increasing":
        return chain_rows(len(case["x"]), *ends_of(constraint))
    return constraint["matrix"], *ends_of(constraint)


def reference_errors(posterior, case):
    expect = case["expect"]
    spread = np.array(expect["posterior_sd"])
    return {
        "mean": np.max(np.abs(posterior.mean() - expect["posterior_mean"]) / spread),
        "sd": np.max(np.abs(posterior.std() / spread - 1)),
        "log_mass": abs(posterior.log_mass - expect["log_mass"]) / max(1, -expect["log_mass"]),
    }


def by_rejection(x, cov, matrix, lower, upper, df=np.inf, df_each=None, count=1_000_000):
    """Accepted draws of θ, their σ/σ̂, and the log of the share that was accepted."""
    rng = np.random.default_rng(1)
    degrees = np.minimum([df], 1e12) if df_each is None else np.array(df_each)
    scale = np.sqrt(degrees / rng.chisquare(degrees, (count, len(degrees))))
    theta = x + scale * (rng.standard_normal((count, len(x))) @ np.linalg.cholesky(cov).T)
    values = theta @ np.transpose(matrix)
    inside = np.all((lower <= values) & (values <= upper), axis=1)
    return theta[inside], scale[inside], np.log(inside.mean())


def assert_same_law(draws, others):
    """Column by column, at five standard errors of the distribution function."""
    levels = np.array([0.02, 0.2, 0.5, 0.8, 0.98])[:, None]
    below = (draws[:, None] <= np.quantile(others, levels[:, 0], axis=0)).mean(axis=0)
    error = np.sqrt(levels * (1 - levels) * (1 / len(draws) + 1 / len(others)))
    assert np.max(np.abs(below - levels) / error) < 5
