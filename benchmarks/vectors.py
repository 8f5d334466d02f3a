"""Balls, other priors and uncertain bounds, against vectorised SciPy."""

import warnings

import numpy as np
from scipy import special, stats

import boundwise as bw
from benchmarks.harness import compare

ROWS, FEW = 200_000, 10_000
DIMENSION, RADIUS, SD = 3, 2.0, 0.7
NODES, WEIGHTS = special.roots_legendre(64)


def ball_mass(squares, variance, dimension=DIMENSION):
    return special.chndtr(RADIUS**2 / variance, dimension, squares / variance)


def ball_mean(x, se):
    squares = np.einsum("ij,ij->i", x, x)
    return x * (ball_mass(squares, se**2, DIMENSION + 2) / ball_mass(squares, se**2))[:, None]


def ball_log_density(x, se, y, power):
    """The normaliser is closed at power 1, and otherwise 64 nodes on the length's density."""
    variance = SD**2 + se**2 / power
    share = se**2 / (power * variance)
    blur, kappa = power * share * SD**2, share * np.sqrt(variance)
    squares, seen = np.einsum("ij,ij->i", x, x), x + (share * (y - x).T).T
    if power == 1:
        total = ball_mass(squares, se**2)
    else:
        centre, kappa, edge = np.sqrt(squares)[:, None], np.c_[kappa], np.c_[blur]
        top = centre / kappa + 8
        lengths = top * (NODES + 1) / 2
        density = lengths * stats.ncx2.pdf(lengths**2, DIMENSION, (centre / kappa) ** 2) * top
        total = (density * ball_mass((kappa * lengths) ** 2, edge) ** power) @ WEIGHTS
    plain = ((y - x) ** 2).sum(axis=1) / variance + DIMENSION * np.log(2 * np.pi * variance)
    return power * np.log(ball_mass((seen**2).sum(axis=1), blur)) - np.log(total) - plain / 2


def prior_mean(x, se, prior):
    """64 fixed nodes over the likelihood, which is enough only for a wide and smooth prior."""
    lower, upper = np.maximum(x - 8 * se, 0)[:, None], (np.maximum(x, 0) + 8 * se)[:, None]
    values = lower + (upper - lower) * (NODES + 1) / 2
    weights = prior.pdf(values) * np.exp(-0.5 * ((values - x[:, None]) / np.c_[se]) ** 2)
    return (weights * values) @ WEIGHTS / (weights @ WEIGHTS)


def bound_mean(x, se, bound):
    """64 fixed nodes over the bound of a half-line."""
    m = bound.mean() + 7 * bound.std() * NODES
    z, weights = (x[:, None] - m) / np.c_[se], WEIGHTS * bound.pdf(m)
    return x + se * (np.exp(-0.5 * z * z) @ weights) / (special.ndtr(z) @ weights) / np.sqrt(
        2 * np.pi
    )


def jobs(x, y, se):
    """Each job's name, our call and SciPy's."""
    first, prior, bound = x[:, 0].copy(), stats.t(3), stats.norm(0, 0.5)

    def ball():
        return bw.OneSample(se=se, within=bw.Ball(RADIUS)).fit(x)

    def scalar(**options):
        return bw.OneSample(se=se, **options).fit(first).estimate()

    return {
        "ball, posterior mean": (lambda: ball().estimate(), lambda: ball_mean(x, se)),
        "ball, KL logpdf": (
            lambda: ball().predict(SD).logpdf(y),
            lambda: ball_log_density(x, se, y, 1),
        ),
        "ball, Hellinger logpdf": (
            lambda: ball().predict(SD, bw.Hellinger()).logpdf(y),
            lambda: ball_log_density(x, se, y, 2),
        ),
        "boundary prior, mean": (
            lambda: scalar(within=bw.Near(1), prior="boundary"),
            lambda: np.tanh(first / se**2),
        ),
        "Student prior, mean": (
            lambda: scalar(within=bw.AtLeast(0), prior=prior),
            lambda: prior_mean(first, se, prior),
        ),
        "uncertain bound, mean": (
            lambda: scalar(within=bw.AtLeast(bound)),
            lambda: bound_mean(first, se, bound),
        ),
    }


def main():
    warnings.simplefilter("ignore", bw.ConflictWarning)
    rng = np.random.default_rng(0)
    x, y = 0.5 + rng.normal(size=(2, ROWS, DIMENSION))
    for title, se in (
        ("one standard error", np.float64(1)),
        ("one each", rng.uniform(0.8, 1.2, ROWS)),
    ):
        print(f"Vectors and priors, {title} for the rows")

        def sized(rows, se=se):
            return jobs(x[:rows], y[:rows], se[:rows] if se.ndim else se)

        for name, (ours, theirs) in sized(FEW).items():
            np.testing.assert_allclose(ours(), theirs(), atol=1e-6, err_msg=name)
            compare(name, sized(ROWS)[name][0], ROWS, {"SciPy": (theirs, FEW)})
    print("Vectors and priors, 100 rows with a standard error each")
    for name, (ours, theirs) in sized(100).items():
        compare(name, ours, 100, {"SciPy": (theirs, 100)})
    print("Coordinates of one vector")
    for name, radius, distance in ("ball", RADIUS, 1), ("uncertain radius", stats.gamma(3), 1000):
        fit = bw.OneSample(se=1.0, within=bw.Ball(radius)).fit(distance * x[0])
        future = fit.predict(SD, bw.Hellinger())
        compare(
            f"{name}, credible interval", lambda f=fit: f.of(0).interval(0.9, "shortest"), 1, {}
        )
        compare(f"{name}, Hellinger quantile", lambda f=future: f.marginal(0).ppf(0.9), 1, {})


if __name__ == "__main__":
    main()
