"""Posteriors under orders and polyhedra, against Gibbs samplers."""

import itertools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import boundwise as bw
from benchmarks import gibbs
from benchmarks.harness import compare, readable, seconds, threads
from boundwise.distributions.ordered import OrderedPosterior
from boundwise.distributions.polyhedral import PolyhedralPosterior

_DRAWS = 100_000
_TMVTNORM = """
suppressMessages(library(tmvtnorm))
folder <- commandArgs(TRUE)[1]
table <- unname(as.matrix(read.table(file.path(folder, "problem"))))
x <- table[1, ]; sigma <- table[-1, ]; k <- length(x); n <- as.integer(commandArgs(TRUE)[2])
set.seed(1)
best <- Inf
for (given in list(list(sigma = sigma), list(H = solve(sigma)))) for (round in 1:2) {
  options <- list(n, x, lower = rep(0, k), algorithm = "gibbs", burn.in.samples = 100)
  best <- min(best, sum(system.time(draws <- do.call(rtmvnorm, c(options, given)))[1:2]))
}
writeBin(as.vector(t(draws)), file.path(folder, "draws"))
cat(best)
"""


def ordered_data(size, rise):
    rng = np.random.default_rng(size)
    se = rng.uniform(0.5, 1.5, size)
    return np.linspace(0, rise, size) + se * rng.standard_normal(size), se


def against_gibbs(name, rise):
    """Gibbs runs until its worst group's standard error is 0.01 standard deviations."""
    (x, se), rng, trial = ordered_data(20, rise), np.random.default_rng(0), 20_000
    exact = OrderedPosterior(x, se)
    misses = [gibbs.ordered_means(x, se, trial, rng) - exact.mean() for _ in range(60)]
    sweeps = int(trial * (np.mean(np.square(misses), axis=0) / exact.std() ** 2).max() / 0.01**2)
    rival = {"compiled Gibbs": (lambda: gibbs.ordered_means(x, se, sweeps, rng), 1)}
    compare(f"mean of 20 ordered groups, {name}", lambda: OrderedPosterior(x, se).mean(), 1, rival)
    many = np.tile(x, (200, 1))
    compare("  the same, each of a batch", lambda: OrderedPosterior(many, se).mean(), 200, rival)


def by_size():
    for size in 10, 100, 1000, 10_000:
        x, se = ordered_data(size, 3.0)
        with threads(1):
            each = seconds(lambda x=x, se=se: OrderedPosterior(x, se).mean()) / size
        print(f"  {f'mean of {size:,} ordered groups, for each':<44}{readable(each):>10}")


def forests(size):
    x, se = ordered_data(size, 0.0)
    jobs = {
        "mean": lambda fit: fit.posterior.mean(),
        "shortest": lambda fit: fit.of(1).interval(kind="shortest"),
        "Linex": lambda fit: fit.of(1).estimate(bw.Linex(1), "bayes"),
    }
    sets = {"bounded tree": bw.Tree(0) & bw.Between(-3, 3), "umbrella": bw.Umbrella(size // 2)}
    for shape, errors, name in itertools.product(
        sets, ({}, {"df": 9 * size}, {"df_each": 9}), jobs
    ):
        model, job = bw.Estimates(within=sets[shape], se=se, **errors), jobs[name]
        label = f"{name}, {shape} of {size}, {next(iter(errors), 'known')}"
        compare(label, lambda model=model, job=job: job(model.fit(x)), 1, {})


def orthants(size):
    rng = np.random.default_rng(size)
    design = rng.standard_normal((2 * size, size))
    covariances = {
        "regression": np.linalg.inv(design.T @ design),
        "correlation 0.5": np.eye(size) + 1,
    }
    for name, cov in covariances.items():
        cov = 0.5 * (cov + cov.T)
        truth = np.sqrt(cov.diagonal()) * (np.arange(size) % 2)
        yield name, rng.multivariate_normal(truth, cov), cov


def tmvtnorm_seconds(x, cov):
    """For one effective draw, by the faster of its two Gibbs samplers. None if it is missing."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "problem", np.vstack([x, cov]))
        (folder / "run.R").write_text(_TMVTNORM)
        command = ["Rscript", folder / "run.R", folder, str(_DRAWS)]
        done = subprocess.run(command, capture_output=True, text=True)
        if "no package called" in done.stderr:
            return None
        done.check_returncode()
        draws = np.fromfile(folder / "draws").reshape(_DRAWS, -1)
    return float(done.stdout) / gibbs.effective_size(draws)


def against_tmvtnorm(size):
    for name, x, cov in orthants(size):

        def posterior(x=x, cov=cov):
            return PolyhedralPosterior(x, cov, np.eye(size), 0, np.inf)

        with threads(1):
            own = seconds(lambda: posterior().rvs(_DRAWS, rng=0)) / _DRAWS
        kind = "exact draw" if posterior().independent_draws else "Markov draw"
        rival = tmvtnorm_seconds(x, cov)
        beside = f"{rival / own:.1f}× tmvtnorm" if rival else "skipped R: tmvtnorm is not installed"
        print(f"  {f'{kind}, {size} signs, {name}':<44}{readable(own):>10}   {beside}", flush=True)
        compare("  their mean, to 0.001 sd", lambda: posterior().mean(), 1, {})


def main():
    against_gibbs("flat", 0.0)
    against_gibbs("rising 3 se", 3.0)
    against_gibbs("rising 20 se", 20.0)
    by_size()
    forests(50)
    against_tmvtnorm(10)
    against_tmvtnorm(50)
