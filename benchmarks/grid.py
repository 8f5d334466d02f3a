"""Every operation on arrays: its size, tails, shared parameters, memory and cores.

Each is a whole call, model and fit included, on up to a million rows and then on ten times as many.
A slow one gets fewer rows. To run some only: python -m benchmarks.grid "two samples" "cdf|ppf"
"""

import re
import sys
import time
import tracemalloc
import warnings
from functools import cached_property

import numpy as np
from scipy import stats

import boundwise as bw
from benchmarks.harness import readable, threads

POSITIVE = bw.AtLeast(0)
MOST_ROWS, MOST_SECONDS = 1_000_000, 0.06
BUFFERS = 30e6  # bytes that do not grow with the rows
PRIOR, BOUND = stats.lognorm(1.0), stats.norm(0, 0.3)


class Data:
    """Fresh inputs, each made when it is first used. `far` puts them 40 errors outside."""

    def __init__(self, rows, far=False, shared=False):
        self.shape, self.far, self.shared = (() if rows == 1 else (rows,)), far, shared
        self.rng = np.random.default_rng()

    def _parameter(self):
        return 1.3 if self.shared else self.rng.uniform(0.5, 2, self.shape)[()]

    se, se2, sd = (cached_property(make) for make in [_parameter] * 3)

    @cached_property
    def x(self):
        return self.rng.uniform(0, 2, self.shape) + self.rng.normal(
            -40 * self.far * self.se, self.se
        )

    @cached_property
    def x2(self):
        return self.rng.normal(0, self.se2, self.shape)

    @cached_property
    def y(self):
        return self.rng.normal(1, 1, self.shape)

    @cached_property
    def q(self):
        return self.rng.uniform(1e-6, 1 - 1e-6, self.shape)

    @cached_property
    def vector(self):
        se = np.asarray(self.se)[..., None]
        return self.rng.normal((1 - 40 * self.far * se) * np.arange(4) / 3, se, (*self.shape, 4))

    @cached_property
    def se_each(self):
        return self.se if self.shared else np.multiply.outer(self.se, np.ones(4))

    @cached_property
    def future_vector(self):
        return self.rng.normal(self.vector, 1)

    @cached_property
    def count(self):
        return self.rng.poisson(3 if self.far else 9, self.shape).astype(float)

    @cached_property
    def count2(self):
        return self.rng.binomial(200, 0.9 if self.far else 0.04, self.shape).astype(float)

    @property
    def bytes(self):
        return size_of(list(vars(self).values()))


def size_of(value):
    if isinstance(value, tuple | list):
        return sum(map(size_of, value))
    return getattr(value, "nbytes", 0)


def one(d, within=POSITIVE, **options):
    return bw.OneSample(se=d.se, within=within, **options).fit(d.x)


def two(d, within=POSITIVE, **options):
    return bw.TwoSample(se1=d.se, se2=d.se2, difference=within, **options).fit(d.x, d.x2)


def groups(d, within):
    return bw.Estimates(within=within, se=d.se_each).fit(d.vector)


MODELS = {
    "one sample": one,
    "one sample, df": lambda d: one(d, df=5),
    "two samples": two,
    "two samples, df": lambda d: two(d, df=5),
    "boundary prior": lambda d: one(d, bw.Between(0, 2), prior="boundary"),
    "SciPy prior": lambda d: one(d, prior=PRIOR),
    "uncertain bound": lambda d: one(d, bw.AtLeast(BOUND)),
    "ball": lambda d: bw.OneSample(se=d.se, within=bw.Ball(2)).fit(d.vector),
    "box": lambda d: bw.OneSample(se=d.se, within=bw.Box(0, np.inf)).fit(d.vector),
    "order": lambda d: groups(d, bw.Increasing()),
    "tree": lambda d: groups(d, bw.Tree(0)),
    "one count": lambda d: bw.OnePoisson(background=d.se * (900 if d.far else 4)).fit(d.count),
    "two counts": lambda d: bw.TwoPoisson(exposure1=d.se, exposure2=1, ratio=bw.AtLeast(1)).fit(
        d.count, d.count2
    ),
    "two proportions": lambda d: bw.TwoBinomial(n1=200, n2=200, odds_ratio=bw.AtLeast(1)).fit(
        d.count, d.count2
    ),
}


def future(fit, d, *loss):
    is_count = isinstance(fit.model, bw.OnePoisson | bw.TwoPoisson | bw.TwoBinomial)
    if is_count:
        return fit.predict(None, *loss, size=3)
    return fit.predict(
        np.asarray(d.sd)[..., None] if isinstance(fit.model, bw.Estimates) else d.sd, *loss
    )


def log_score(law, y):
    return law.logpmf(y) if hasattr(law, "logpmf") else law.logpdf(y)


def at_future(fit, d):
    return d.future_vector if "vector" in vars(d) else d.count if "count" in vars(d) else d.y


OPERATIONS = {
    "estimate": lambda fit, d: fit.estimate(),
    "mle": lambda fit, d: fit.estimate(rule="mle"),
    "absolute loss": lambda fit, d: fit.estimate(bw.Absolute(), "bayes"),
    "Linex loss": lambda fit, d: fit.estimate(bw.Linex(0.5), "bayes"),
    "interval": lambda fit, d: fit.interval(),
    "shortest interval": lambda fit, d: fit.interval(kind="shortest"),
    "unified interval": lambda fit, d: fit.interval(kind="unified"),
    "band": lambda fit, d: fit.interval(kind="simultaneous"),
    "conflict test": lambda fit, d: fit.conflict_pvalue,
    "null test": lambda fit, d: fit.null_pvalue,
    "log mass": lambda fit, d: fit.log_mass,
    "limits": lambda fit, d: fit.limits(),
    "posterior cdf": lambda fit, d: fit.posterior.cdf(d.q),
    "posterior sd": lambda fit, d: fit.posterior.std(),
    "posterior draws": lambda fit, d: fit.posterior.rvs(),
    "predictive logpdf": lambda fit, d: log_score(future(fit, d), at_future(fit, d)),
    "predictive cdf": lambda fit, d: future(fit, d).cdf(at_future(fit, d)),
    "predictive ppf": lambda fit, d: future(fit, d).ppf(d.q),
    "predictive mean": lambda fit, d: future(fit, d).mean(),
    "α logpdf": lambda fit, d: log_score(future(fit, d, bw.Alpha(0.3)), at_future(fit, d)),
}


def seconds(job, data, clock=time.process_time):
    """The best of a few calls. The first also makes the inputs, and may compile."""
    timings = []
    while len(timings) < 3 or (sum(timings[1:]) < 0.03 and len(timings) < 50):
        began = clock()
        job(data)
        timings.append(clock() - began)
    return min(timings)


def memory_ratio(job, data):
    """The peak of what the call allocates, less `BUFFERS`, over its inputs and outputs."""
    tracemalloc.start()
    result = job(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return max(peak - BUFFERS, 0) / (data.bytes + size_of(result))


def row(name, job):
    with threads(1):
        alone, rows = seconds(job, Data(1)), 100
        few = many = seconds(job, Data(rows))
        while rows < MOST_ROWS and 10 * (many - alone) < MOST_SECONDS:
            rows *= 10
            many = seconds(job, Data(rows))
        far, shared = (seconds(job, Data(rows, **{kind: True})) for kind in ("far", "shared"))
        large = Data(10 * rows)
        more = seconds(job, large)
    with threads(2):
        both, memory = seconds(job, large, time.perf_counter), memory_ratio(job, large)
    times = "".join(f"{readable(t):>10}" for t in (alone, few, many / rows, shared / rows))
    ratios = "".join(f"{r:8.1f}" for r in (far / many, more / many, memory, more / both))
    print(f"  {name:<36}{times}{rows:>11,}{ratios}", flush=True)


def main(*words):
    bytearray(30_000_000)  # as in `harness.seconds`
    times = "".join(f"{title:>10}" for title in ("one value", "100 rows", "a row", "shared"))
    ratios = "".join(f"{title:>8}" for title in ("far", "10×rows", "memory", "2 cores"))
    print(f"  {'':<36}{times}{'rows':>11}{ratios}")
    for model, fit in MODELS.items():
        for operation, call in OPERATIONS.items():
            name = f"{model}: {operation}"

            def job(d, fit=fit, call=call):
                return call(fit(d), d)

            if all(re.search(word, name) for word in words) and is_offered(job):
                row(name, job)


def is_offered(job):
    try:
        job(Data(1))
    except (bw.UnsupportedError, AttributeError):  # a vector has no cdf
        return False
    return True


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
