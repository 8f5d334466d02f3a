"""Posteriors under a tree of comparisons, by running trapezoid sums in long doubles.

Every cell of a grid is cut into 1, 2, 4 and 8 parts, and Romberg's rule extrapolates to no width.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from tests.accuracy.long_double import Long

_PARTS = 1, 2, 4, 8


class Tree(NamedTuple):
    """θ[i] ≥ θ[parent[i]], where a parent comes first and a root is its own."""

    x: np.ndarray
    se: np.ndarray
    parent: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    df: float = np.inf
    df_each: np.ndarray | None = None


def _running(cells):
    return np.r_[0, np.cumsum(cells)]


def _pass(tree, t, factors):
    """Each group's share of the joint integral in the left and the right half of each cell."""
    halves = np.diff(t) / 2 * ((t[:-1] >= tree.lower[:, None]) & (t[1:] <= tree.upper[:, None]))
    subtree, beyond, outside = factors.copy(), np.ones_like(factors), np.ones_like(factors)
    roots = tree.parent == np.arange(len(factors))
    for i in range(len(factors))[::-1]:
        beyond[i] = _running((halves[i] * (subtree[i, 1:] + subtree[i, :-1]))[::-1])[::-1]
        if not roots[i]:
            subtree[tree.parent[i]] *= beyond[i]
    for i, p in enumerate(tree.parent):
        if roots[i]:
            outside[i] = np.prod(np.delete(beyond[:, 0], i)[np.delete(roots, i)])
            continue
        siblings = [j for j in np.flatnonzero(tree.parent == p) if j not in (i, p)]
        rest = factors[p] * outside[p] * beyond[siblings].prod(axis=0)
        outside[i] = _running(halves[p] * (rest[1:] + rest[:-1]))
    density = subtree * outside
    return halves * density[:, :-1], halves * density[:, 1:]


def _factors(tree, t, root):
    z, df = (t - tree.x[:, None]) / tree.se[:, None] * root, tree.df_each
    if df is None:
        return np.exp(-z * z / 2) * (root / tree.se[:, None] / np.sqrt(2 * np.pi))
    peak = 1 / (np.sqrt(df) * special.beta(0.5, df / 2) * tree.se)
    return peak[:, None] * np.exp(-(df[:, None] + 1) / 2 * np.log1p(z * z / df[:, None]))


@np.errstate(all="ignore")  # at a negligible value of the scale, everything may underflow
def _grid(tree, root, marks):
    """Cells in which nothing that carries mass changes much."""
    ends = np.r_[tree.lower, tree.upper]
    reach = np.arange(0.0, 16)
    if tree.df_each is not None:
        reach = np.sinh(np.arange(0, 4 + 33 / min(tree.df_each.min(), 1), 0.4))
    centres = np.r_[tree.x, ends[np.isfinite(ends)]]
    steps = np.outer(tree.se, np.r_[-reach[:12], reach[:12]]) / root + tree.x[:, None]
    outer = np.outer([-1, 1], reach * tree.se.max() / root) + np.c_[[centres.min(), centres.max()]]
    t = np.unique(np.r_[centres, steps.ravel(), outer.ravel(), marks]).astype(Long)
    for _ in range(40):
        factors = _factors(tree, t, root)
        left, right = _pass(tree, t, factors)
        mass = (left + right) / (left + right).sum(axis=1, keepdims=True)
        pairs = (left, right), (factors[:, 1:], factors[:, :-1])
        change = np.fmax(*(np.abs(a - b) / (a + b) for a, b in pairs)).astype(float)
        if tree.df_each is not None:  # little mass may hold much of the precision or variance
            squares = tree.df_each[:, None] + ((t[1:] - tree.x[:, None]) / tree.se[:, None]) ** 2
            weighted = mass / squares, mass * squares ** int(tree.df_each.min() > 3)
            mass = np.max([mass, *(w / w.sum(axis=1, keepdims=True) for w in weighted)], axis=0)
        split = ((change**8 * mass.astype(float) > 1e-9) | (mass > 0.06)).any(axis=0)
        if not split.any():
            return t
        t = np.unique(np.r_[t, (t[:-1] + t[1:])[split] / 2])
    raise AssertionError("The oracle's grid does not settle.")


def _roots(tree):
    """Values of σ̂/σ, and their prior probabilities."""
    if tree.df == np.inf:
        return [(1.0, 1.0)]
    half, step = tree.df / 2, 0.5 / np.sqrt(tree.df + len(tree.x) + 6)
    u = np.arange(-2 - 27 / (tree.df - 2), 2, step)
    logs = half * (np.log(half) + 2 * u - np.exp(2 * u)) - special.gammaln(half)
    kept = logs - (2 + len(tree.x) * (u < 0)) * u > -27
    return zip(np.exp(u[kept]), 2 * step * np.exp(logs[kept]), strict=True)


def integrals(tree, measure, marks=()):
    """`measure(integrate, t, root)`, extrapolated, and averaged over the scale.

    `integrate(values, times=1)` gives each group's integral of `values(t)` under the uncut density,
    of which each factor is multiplied by `times`. With `below` it stops at a mark.
    """
    total = 0.0
    for root, prior in _roots(tree):
        edges, table = _grid(tree, root, marks), []
        for parts in _PARTS:
            t = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(parts) / parts)
            t = np.r_[t.ravel(), edges[-1]]
            factors = _factors(tree, t, root)
            plain = _pass(tree, t, factors)

            def integrate(values=1, times=None, below=np.inf, t=t, factors=factors, plain=plain):
                left, right = plain if times is None else _pass(tree, t, factors * times)
                values = values + 0 * t
                cells = left * values[..., :-1] + right * values[..., 1:]
                return cells[:, t[1:] <= below].sum(axis=1)

            table.append(np.array(measure(integrate, t, root)))
        for order in range(1, len(_PARTS)):
            table = [b + (b - a) / (4**order - 1) for a, b in pairwise(table)]
        total = total + prior * table[0]
    return total
