"""The rival for ordered means: a compiled Gibbs sampler, and effective sample sizes."""

import math

import numba
import numpy as np


@numba.njit(cache=True)
def _cut_normal(rng, a, b):
    """A standard normal draw in [a, b], by Robert's choice among three kinds of rejection."""
    sign = 1.0
    if b < 0:
        a, b, sign = -b, -a, -1.0
    top = max(a, 0.0)
    if (b - a) * (top + 0.8) < 1.8:
        while True:
            z = a + (b - a) * rng.random()
            if 2 * rng.standard_exponential() >= z * z - top * top:
                return sign * z
    if a < 0.25:
        while True:
            z = rng.standard_normal()
            z = abs(z) if a >= 0 else z
            if a <= z <= b:
                return sign * z
    rate = 0.5 * (a + math.sqrt(a * a + 4))
    while True:
        z = a + rng.standard_exponential() / rate
        if z <= b and 2 * rng.standard_exponential() >= (z - rate) ** 2:
            return sign * z


@numba.njit(cache=True)
def ordered_means(x, se, sweeps, rng):
    """The average of that many sweeps, from the sorted data."""
    theta, total = np.sort(x), np.zeros(len(x))
    for _ in range(sweeps):
        for i in range(len(x)):
            low = theta[i - 1] if i else -math.inf
            high = theta[i + 1] if i + 1 < len(x) else math.inf
            theta[i] = x[i] + se[i] * _cut_normal(rng, (low - x[i]) / se[i], (high - x[i]) / se[i])
            total[i] += theta[i]
    return total / sweeps


def effective_size(draws):
    """The least among the columns, by Geyer's initial positive sequence."""
    centred = draws - draws.mean(axis=0)
    power = np.abs(np.fft.rfft(centred, 2 * len(draws), axis=0)) ** 2
    covariances = np.fft.irfft(power, axis=0)[: len(draws) // 2 * 2]
    pairs = (covariances[::2] + covariances[1::2]) / covariances[0]
    times = 2 * (pairs * np.logical_and.accumulate(pairs > 0)).sum(axis=0) - 1
    return len(draws) / times.max()
