"""The chance that each number of a few independent inequalities binds, by Kudô's formula."""

import itertools
import math
from typing import Any

import numpy as np

from boundwise._numerics.quadrature import gauss_legendre
from boundwise.constraints.projection import as_lines, unit_rows

_NODES, _WEIGHTS = gauss_legendre(20)
# A nearly singular matrix puts a square root at the end of the path, so nodes crowd there.
_PATH, _STEPS = 1 - _NODES**3, 3 * _NODES**2 * _WEIGHTS


def binding_probabilities(normals: Any, equalities: int) -> Any:
    """For (..., m, k) unit normals, of which some equalities come first: those of 0, ..., m."""
    factor = in_own_span(normals)[..., equalities:, equalities:]
    count = factor.shape[-1]
    factor = as_lines(factor, factor.shape[:-2], axes=2)
    found = np.zeros((len(factor), equalities + count + 1))
    weights, at_once = found[:, equalities:], 1024 if count < 6 else 4
    dearest = [(count - 1) // 2, (count + 1) // 2] if count else []
    for first, binding in itertools.product(range(0, len(factor), at_once), range(count + 1)):
        if binding not in dearest:
            weights[first : first + at_once, binding] = _chance(factor[first:][:at_once], binding)
    for binding in dearest:  # the chances of even and of odd numbers each sum to a half
        weights[:, binding] = 0.5 - weights[:, binding % 2 :: 2].sum(axis=1)
    return np.maximum(found, 0.0)


def in_own_span(normals: Any) -> Any:
    """The same rows, turned so that each needs just one more dimension than those before it."""
    return np.asarray(np.linalg.qr(normals.mT, mode="r")).mT


def _chance(factor: Any, binding: int) -> Any:
    """A set binds if its multipliers are positive, and the other rows hold once it is fitted."""
    every = range(factor.shape[-1])
    sets = itertools.combinations(every, binding)
    turned = in_own_span(factor[:, np.array([[*s, *sorted({*every} - {*s})] for s in sets], int)])
    parts = np.linalg.inv(turned[..., :binding, :binding]).mT, turned[..., binding:, binding:]
    units = (unit_rows(part)[0] for part in parts)
    held, free = (_orthant(np.moveaxis(unit @ unit.mT, (-2, -1), (0, 1))) for unit in units)
    return (held * free).sum(axis=-1)


def _orthant(corr: Any) -> Any:
    """P(all are positive), for correlations on the first two axes.

    Beyond three, it integrates Plackett's derivative while the first one's correlations grow.
    """
    size = len(corr)
    angles = np.arcsin(np.clip(corr[np.triu_indices(size, 1)], -1, 1))
    if size <= 3:
        return 0.5**size * (1 + angles.sum(axis=0) * (2 / math.pi))
    total = 0.5 * _orthant(corr[1:, 1:])
    for j in range(1, size):
        rest, angle = np.delete(np.arange(size), [0, j]), angles[j - 1, ..., None]
        grown = _PATH * np.sinc(angle * _PATH / math.pi) / np.sinc(angle / math.pi)
        second = corr[j, rest, ..., None]
        first = grown * corr[0, rest, ..., None] - np.sin(angle * _PATH) * second
        first /= np.cos(angle * _PATH)
        cov = (
            corr[rest[:, None], rest, ..., None] - second * second[:, None] - first * first[:, None]
        )
        spread = np.sqrt(np.maximum(np.einsum("ii...->i...", cov), 1e-16))
        cov = np.clip(cov / (spread * spread[:, None]), -1, 1)
        total = total + angles[j - 1] / (2 * math.pi) * np.vecdot(_orthant(cov), _STEPS)
    return total
