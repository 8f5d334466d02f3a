"""One and two samples: whole calls on a million rows, each with its own standard error."""

import math
import time

import numpy as np
from scipy import stats

import boundwise as bw
from benchmarks import baselines
from benchmarks.harness import compare, seconds, threads

ROWS = 1_000_000
FEW = 200
POSITIVE = bw.AtLeast(0)
DF = 5.0


def sample(rows, shift=0.0, seed=None):
    """Fresh inputs: truths near the bound, moved by `shift` standard errors."""
    rng = np.random.default_rng(seed)
    se, se2 = rng.uniform(0.5, 2, (2, rows))
    x2 = rng.normal(0, se2)
    x = rng.uniform(0, 2, rows) + rng.normal(shift * se, se)
    sd = rng.uniform(0.5, 2, rows)
    y = np.maximum(x, 0) + rng.normal(0, sd)
    return x, se, x2, se2, sd, y, rng.uniform(1e-6, 1 - 1e-6, rows)


def jobs(x, se, x2, se2, sd, y, q):
    """For each job, our whole call and the baseline's."""

    def one(within=POSITIVE, df=math.inf):
        return bw.OneSample(se=se, within=within, df=df).fit(x)

    def future(*loss):
        return bw.TwoSample(se1=se, se2=se2, difference=POSITIVE).fit(x, x2).predict(sd, *loss)

    two = x, se, x2, se2, sd
    return {
        "posterior mean": (lambda: one().estimate(), lambda: baselines.posterior_mean(x, se)),
        "posterior mean, two bounds": (
            lambda: one(bw.Between(0, 2)).estimate(),
            lambda: baselines.posterior_mean_between(x, se, 0, 2),
        ),
        "Student posterior mean": (
            lambda: one(df=DF).posterior.mean(),
            lambda: baselines.posterior_mean_student(x, se, DF),
        ),
        "shortest interval": (
            lambda: one().interval(0.95, "shortest"),
            lambda: baselines.shortest_interval(x, se, 0.95),
        ),
        "Student shortest interval": (
            lambda: one(df=DF).interval(0.95, "shortest"),
            lambda: baselines.shortest_interval_student(x, se, DF, 0.95),
        ),
        "predictive logpdf": (
            lambda: future().logpdf(y),
            lambda: baselines.predictive_logpdf(y, *two),
        ),
        "predictive logpdf, Hellinger": (
            lambda: future(bw.Hellinger()).logpdf(y),
            lambda: baselines.predictive_logpdf_hellinger(y, *two),
        ),
        "predictive cdf": (lambda: future().cdf(y), lambda: baselines.predictive_cdf(y, *two)),
        "predictive ppf": (lambda: future().ppf(q), lambda: baselines.predictive_ppf(q, *two)),
    }


def scipy_stats_rivals(x, se, y, q):
    """SciPy has the truncated normal, and the predictive law only for data on the bound."""
    x, se, y, q = x[:FEW], se[:FEW], y[:FEW], q[:FEW]

    def cut():
        return stats.truncnorm(-x / se, np.inf, x, se)

    return {
        "posterior mean": lambda: cut().mean(),
        "shortest interval": lambda: cut().interval(0.95),
        "predictive logpdf": lambda: stats.skewnorm.logpdf(y, 1 / se),
        "predictive cdf": lambda: stats.skewnorm.cdf(y, 1 / se),
        "predictive ppf": lambda: stats.skewnorm.ppf(q, 1 / se),
    }


def against_baselines():
    data = sample(ROWS)
    others = scipy_stats_rivals(data[0], data[1], data[5], data[6])
    ratios = []
    for job, (ours, baseline) in jobs(*data).items():
        rivals = {"baseline": (baseline, ROWS)}
        if job in others:
            rivals["scipy.stats"] = others[job], FEW
        ratios.append(compare(job, ours, ROWS, rivals))
    print(f"  geometric mean of the baseline ratios: {stats.gmean(ratios):.1f}")


def small_inputs():
    def ours():
        return bw.OneSample(se=1.3, within=bw.AtLeast(0)).fit(-0.5).estimate()

    def rival():
        return stats.truncnorm.mean(0.5 / 1.3, np.inf, -0.5, 1.3)

    compare("one value: model, fit and estimate", ours, 1, {"scipy.stats": (rival, 1)})
    for job, (call, baseline) in jobs(*sample(100)).items():
        compare(f"100 rows: {job}", call, 100, {"baseline": (baseline, 100)})


def far_tails():
    rows = ROWS // 10
    ordinary, far = jobs(*sample(rows)), jobs(*sample(rows, shift=-40))
    with threads(1):
        for job in ordinary:
            ratio = seconds(far[job][0]) / seconds(ordinary[job][0])
            print(f"  {job}, 40 errors outside: {ratio:.1f}× the time of ordinary rows")


def scaling():
    small, large = jobs(*sample(ROWS)), jobs(*sample(10 * ROWS))
    for job in "posterior mean", "shortest interval", "predictive cdf":
        with threads(1):
            alone, tenth = (seconds(j[job][0], time.perf_counter) for j in (large, small))
            expected = large[job][0]()
        with threads(2):
            both = seconds(large[job][0], time.perf_counter)
            same = np.array_equal(large[job][0](), expected)
        print(
            f"  {job}, ten million rows: {alone / tenth:.1f}× the time of a million; "
            f"two cores {alone / both:.2f}× one, {'identical' if same else 'DIFFERENT'} results"
        )


def main():
    against_baselines()
    small_inputs()
    far_tails()
    scaling()
