"""Each built-in loss and the unified interval, against a loop of SciPy's quad and brentq."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

import boundwise as bw
from benchmarks.harness import compare
from benchmarks.scalar import DF, POSITIVE, sample

ROWS = 20_000
LOOPED = 30
TIGHT = {"epsabs": 0, "epsrel": 1e-10}


def normal_cdf(z):
    return 0.5 * math.erfc(-z / math.sqrt(2))


def by_quadrature(pull):
    """The d ≥ 0 at which `pull(d, mu, z)`, integrated over mu ≥ 0, is zero."""

    def estimate(z):
        def slope(d):
            pieces = (0, d), (d, math.inf)
            return sum(quad(lambda mu: pull(d, mu, z), *ends, **TIGHT)[0] for ends in pieces)

        return brentq(slope, 1e-9, abs(z) + 4, xtol=1e-11)

    return estimate


def known(derivative):
    return by_quadrature(lambda d, mu, z: derivative(d - mu) * math.exp(-0.5 * (mu - z) ** 2))


def student_power(p, under=1.0):
    def pull(d, mu, z):
        return power(p, under)(d - mu) * (DF + (mu - z) ** 2) ** (-(DF + p + 1) / 2)

    return by_quadrature(pull)


def student_linex(z):
    def slope(d):
        def over_precision(v):
            tilted = math.exp((d - z) * v + 0.5 - DF * v * v / 2) * normal_cdf(z * v - 1)
            return v**DF * (tilted - math.exp(-DF * v * v / 2) * normal_cdf(z * v))

        return quad(over_precision, 0, math.inf, epsabs=1e-14, epsrel=1e-10)[0]

    return brentq(slope, 0, abs(z) + 4, xtol=1e-11)


def power(p, under=1.0):
    return lambda t: t ** (p - 1) if t > 0 else -under * (-t) ** (p - 1)


def unified(z):
    def excess(theta):
        c = abs(z - theta) if z >= 0 else math.sqrt(theta * (theta - 2 * z))
        e = c if c <= theta else (c * c + theta * theta) / (2 * theta)
        return (
            quad(lambda u: math.exp(-u * u / 2), -e, c, **TIGHT)[0] / math.sqrt(2 * math.pi) - 0.95
        )

    lower = brentq(excess, 1e-2, z, xtol=1e-11) if z > 1.7 else 0.0
    return lower, brentq(excess, max(z, 1e-2), abs(z) + 4, xtol=1e-11)


def student_reflected(d, mu, z):
    return (d - mu) * (DF + (mu - z) ** 2 + (d - mu) ** 2) ** (-(DF + 3) / 2)


RIVALS = [
    (bw.Absolute(), known(power(1)), student_power(1)),
    (bw.Power(0.5), known(power(0.5)), student_power(0.5)),
    (bw.Power(1.5, under=3), known(power(1.5, 3)), student_power(1.5, 3)),
    (bw.Power(2, under=3), known(power(2, 3)), student_power(2, 3)),
    (bw.Linex(1), known(math.expm1), student_linex),
    (
        bw.ReflectedNormal(1),
        known(lambda t: t * math.exp(-t * t / 2)),
        by_quadrature(student_reflected),
    ),
]


def main():
    x, se, *_ = sample(ROWS)
    z = (x / se)[:LOOPED].tolist()

    def fit(df=math.inf):
        return bw.OneSample(se=se, within=POSITIVE, df=df).fit(x)

    def against(job, ours, rival):
        compare(job, ours, ROWS, {"quad and brentq": (lambda: list(map(rival, z)), LOOPED)})

    for loss, *rivals in RIVALS:
        for df, rival in zip([math.inf, DF], rivals, strict=True):
            against(f"{loss!r}, df {df:g}", lambda df=df, loss=loss: fit(df).estimate(loss), rival)
    against("unified interval", lambda: fit().interval(0.95, "unified"), unified)
    huber = bw.Loss(lambda t: np.where(abs(t) < 1, t * t / 2, abs(t) - 0.5))
    for df in math.inf, DF:
        one = bw.OneSample(se=1, within=POSITIVE, df=df).fit(0.5)
        compare(
            f"Huber's loss as your own, one row, df {df:g}",
            lambda one=one: one.estimate(huber),
            1,
            {},
        )
