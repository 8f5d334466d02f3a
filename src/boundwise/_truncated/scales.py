"""A cut multivariate Student law as a mixture of cut normal ones, over the root r = σ̂/σ.

The trapezoid rule in log r converges geometrically, because the weight is smooth and unimodal.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

KNOWN = 1e15
"""From this many degrees of freedom on, the scale counts as known."""

_NEGLIGIBLE = 27.0
_DEPTH = 150.0  # in log r
_BLOCK = np.arange(1, 7)
_MAX_SEARCHES = 300

Evaluate = Callable[[Any, Any], Any]
"""For rows and roots, one line of results each. The last is the log mass at that root."""


class Mixture(NamedTuple):
    """Nodes in order of their rows. Those of a row start at `firsts[row]`, and share 1."""

    row: Any
    root: Any
    share: Any
    results: Any
    firsts: Any
    log_total: Any

    def sum(self, values: Any) -> Any:
        """The weighted sum over each row's nodes."""
        return np.add.reduceat((self.share * values.T).T, self.firsts[:-1])


def mixture(evaluate: Evaluate, df: Any, tail_index: Any) -> Mixture:
    """Nodes that serve for every moment, up to the second, of order below `tail_index`."""
    known, student = np.flatnonzero(df >= KNOWN), np.flatnonzero(df < KNOWN)
    results = evaluate(known, np.ones(len(known)))
    if not len(student):
        ones, firsts = np.ones(len(df)), np.arange(len(df) + 1)
        return Mixture(known, ones, ones, results, firsts, results[:, -1])
    parts = [(known, np.zeros(len(known)), results[:, -1], results)]

    def weigh(rows: Any, u: Any) -> tuple[Any, Any]:
        results = evaluate(np.repeat(rows, u.shape[1]), np.exp(u.ravel()))
        return _log_prior(u, df[rows, None]) + results[:, -1].reshape(u.shape), results

    centre, step = _peak(weigh, student, df)
    top, order = np.full(len(df), -math.inf), np.clip(np.ceil(tail_index) - 1, 0, 2)
    for side in -1, 1:
        rows, passed = student, -1 if side < 0 else 0
        while len(rows):
            offset = side * step[rows, None] * (passed + _BLOCK)
            u = centre[rows, None] + offset
            log_weight, results = weigh(rows, u)
            sized = log_weight + np.log(step[rows, None])
            parts.append((np.repeat(rows, len(_BLOCK)), u.ravel(), sized.ravel(), results))
            top[rows] = np.maximum(top[rows], log_weight.max(axis=1))
            last = log_weight[:, -1] - order[rows] * np.minimum(offset[:, -1], 0.0)
            rows = rows[(last > top[rows] - _NEGLIGIBLE) & (np.abs(offset[:, -1]) < _DEPTH)]
            passed += len(_BLOCK)
    row, u, log_weight, results = map(np.concatenate, zip(*parts, strict=True))
    ranks = np.lexsort((u, row))
    row, u, log_weight, results = row[ranks], u[ranks], log_weight[ranks], results[ranks]
    firsts = np.searchsorted(row, np.arange(len(df) + 1))
    log_total = np.logaddexp.reduceat(log_weight, firsts[:-1])
    share = np.exp(log_weight - log_total[row])
    share /= np.add.reduceat(share, firsts[:-1])[row]
    return Mixture(row, np.exp(u), share, results, firsts, log_total)


def prior_nodes(df: float) -> tuple[Any, Any]:
    """Roots and their probabilities, where nothing is cut."""
    u = 1.5 * _step(df) * np.arange(-80, 20)
    logs = _log_prior(u, df)
    kept = logs > logs.max() - np.where(u < 0, 0.5, 2) * _NEGLIGIBLE
    return np.exp(u[kept]), np.exp(logs[kept]) / np.exp(logs[kept]).sum()


def _peak(weigh: Callable[[Any, Any], Any], rows: Any, df: Any) -> tuple[Any, Any]:
    """Near the top of the log weight, and a step for it, by fitting a·u − b·exp(2u)/2."""
    centre, shape = np.zeros(len(df)), df.copy()
    for _ in range(_MAX_SEARCHES):
        h = _step(shape[rows])
        before, here, after = weigh(rows, centre[rows, None] + np.outer(h, [-1, 0, 1]))[0].T
        b = np.maximum((2 * here - before - after) / (2 * np.sinh(h) ** 2), 1e-300)
        a = np.maximum((after - before + b * np.sinh(2 * h)) / (2 * h), 1e-3 * b)
        shift = np.minimum(0.5 * (np.log(a) - np.log(b)), 1.5)
        centre[rows] += shift
        shape[rows] = np.where(np.abs(shift) < 1.0, np.maximum(a, df[rows]), shape[rows])
        rows = rows[np.abs(shift) > 2 * _step(shape[rows])]
        if not len(rows):
            break
    return centre, _step(shape)


def _step(shape: Any) -> Any:
    return 1 / np.sqrt(3.5 * shape + 25.0)


def _log_prior(u: Any, df: Any) -> Any:
    """The log density of log r, where df·r² is chi-squared."""
    from scipy.special import gammaln

    half = 0.5 * df
    stirling = 0.5 * np.log(half / (2 * math.pi)) - 1 / (12 * half)
    constant = np.where(half > 1e3, stirling, half * (np.log(half) - 1) - gammaln(half))
    return math.log(2) + constant + half * (2 * u - np.expm1(2 * u))
