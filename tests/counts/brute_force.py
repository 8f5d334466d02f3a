"""Posteriors by plain Gauss–Legendre sums over the natural parameters."""

import numpy as np
from scipy import optimize, special

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_OFFSETS = np.geomspace(1e-7, 120, 44)
_OFFSETS = np.r_[-_OFFSETS[::-1], 0, _OFFSETS]


def panels(edges):
    """Nodes and weights between sorted edges, along the last axis."""
    half = np.diff(edges)[..., None] / 2
    nodes = edges[..., :-1, None] + half * (1 + _NODES)
    return nodes.reshape(*edges.shape[:-1], -1), (half * _WEIGHTS).reshape(*edges.shape[:-1], -1)


class Sample:
    """The posterior kernel of one count's natural parameter."""

    def __init__(self, count, size, binomial, pseudo):
        self.a, self.size, self.binomial = count + pseudo, size, binomial
        self.b = size - count + pseudo
        self.mode = np.log(max(self.a, 1e-30) / (max(self.b, 1e-30) if binomial else size))

    def log_kernel(self, eta):
        if self.binomial:
            return self.a * special.log_expit(eta) + self.b * special.log_expit(-eta)
        v = eta - np.log(max(self.a, 1) / self.size)
        return self.a * v - max(self.a, 1) * np.expm1(v)

    def value(self, eta):
        return special.expit(eta) if self.binomial else np.exp(eta)


def two_samples(first, second, lower, upper, cuts=()):
    """Values of the first natural parameter, and their posterior probabilities."""
    with np.errstate(divide="ignore"):
        lower, upper = np.log(lower), np.log(upper)

    def best_second(eta):
        return np.clip(second.mode, eta - upper, eta - lower)

    def profile(eta):
        return -first.log_kernel(eta) - second.log_kernel(best_second(eta))

    mode = optimize.minimize_scalar(profile, bounds=(-40, 40), options={"xatol": 1e-10}).x
    centres = [c for c in (mode, second.mode + lower, second.mode + upper) if abs(c) < 40]
    edges = np.r_[np.add.outer(centres, _OFFSETS).ravel(), np.arange(-30, 30), cuts]
    edges = np.unique(edges)
    eta, weights = panels(edges)
    keep = profile(eta) < profile(mode) + 80
    eta, weights = eta[keep], weights[keep]
    column = eta[:, None]
    other, inner = panels(np.clip(best_second(column) + _OFFSETS, column - upper, column - lower))
    log_joint = first.log_kernel(column) + second.log_kernel(other)
    weights = weights * (np.exp(log_joint - log_joint.max()) * inner).sum(axis=1)
    return eta, weights / weights.sum()


def one_sample(count, exposure, background, lower, upper, pseudo, cuts=()):
    """Values of the signal, and their posterior probabilities."""
    base = lower + background
    peak = np.clip((count + pseudo) / exposure - base, 1 / exposure, None)
    peak = min(peak, upper - lower)
    edges = np.r_[np.log(peak) + _OFFSETS, np.arange(-60, 20), np.log(np.subtract(cuts, lower))]
    v, weights = panels(np.unique(np.minimum(edges, np.log(upper - lower))))
    excess = np.exp(v)
    growth = np.log((base + excess) / (base + peak))
    log_kernel = v + (count + pseudo - 1) * growth - exposure * (excess - peak)
    weights = weights * np.exp(log_kernel - log_kernel.max())
    return lower + excess, weights / weights.sum()


def moments(values, weights):
    mean = weights @ values
    return mean, np.sqrt(weights @ (values - mean) ** 2)
