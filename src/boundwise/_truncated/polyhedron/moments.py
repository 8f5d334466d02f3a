"""Average simulated points until their standard errors are small enough."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.engine.threads import in_slices
from boundwise._truncated.polyhedron.frame import Frame
from boundwise._truncated.polyhedron.markov import CHAINS
from boundwise._truncated.polyhedron.tilt import Tilted

_REPLICATES = 16


class Goal(NamedTuple):
    tolerance: float
    most_points: float
    at_once: int


class Summary(NamedTuple):
    mean: Any
    cov: Any
    log_integral: Any
    error: Any
    points: Any


def _watched(frame: Frame, cov_of_u: Any, noise: float) -> tuple[Any, Any]:
    """Weights on u that give standardised parameters and rows, and the variance that noise adds.

    A row can be far narrower than the parameters in it, so it needs watching too.
    """
    weights = np.r_[frame.loadings, frame.rows]
    free = np.r_[(frame.free**2).sum(axis=1), np.zeros(len(frame.rows))]
    variance = ((weights @ cov_of_u) * weights).sum(axis=1) + noise * free
    varies = variance > 0
    return weights[varies] / np.sqrt(variance[varies, None]), free[varies] / variance[varies]


def _in_user_units(frame: Frame, mean: Any, cov: Any, noise: float) -> tuple[Any, Any]:
    """From the moments of u, and the mean of (σ/σ̂)²."""
    spread = frame.loadings @ cov @ frame.loadings.T + noise * frame.free @ frame.free.T
    return frame.origin + frame.loadings @ mean, spread


def _standard_error(replicates: Any) -> float:
    """The largest one among the means of the columns."""
    return float(np.max(replicates.std(axis=0, ddof=1), initial=0.0) / math.sqrt(len(replicates)))


def _products(points: Any) -> Any:
    """points @ points.T, in blocks too small for BLAS to start threads, which would fight ours."""
    length = math.gcd(points.shape[1], 16 if len(points) > 60 else 64)
    blocks = points.reshape(len(points), -1, length).swapaxes(0, 1)
    return (blocks @ blocks.swapaxes(1, 2)).sum(axis=0)


def by_weights(proposal: Tilted, goal: Goal, rng: np.random.Generator) -> Summary:
    """Shifted copies of one lattice, which grows until their means, spreads and masses agree."""
    size, has_variance = proposal.size, proposal.tail_index > 2
    shifts = rng.random((_REPLICATES, size + 1))
    sums, noises = np.zeros((_REPLICATES, size + 1, size + 1)), np.zeros(_REPLICATES)
    # Without a variance to measure errors by, only a large sample is safe.
    done, count = 0, 512 if has_variance else 2**15

    def extend(first: int, last: int) -> None:
        for copy in range(first, last):
            for start in range(done, count, goal.at_once):
                stop = min(start + goal.at_once, count)
                u, weights, scale = proposal.evenly(start, stop, shifts[copy])
                points = np.vstack([u, np.ones(stop - start)])
                points *= np.sqrt(weights)
                sums[copy] += _products(points)
                noises[copy] += weights @ scale**2

    while True:
        in_slices(extend, _REPLICATES)
        unit = sums[:, -1, -1].mean()
        masses, total, noise = (
            sums[:, -1, -1] / unit,
            sums.mean(axis=0) / unit,
            noises.mean() / unit,
        )
        mean = total[-1, :-1]
        cov = total[:-1, :-1] - np.outer(mean, mean)
        log_integral = proposal.log_total + math.log(unit / count)
        weights, free = _watched(proposal.frame, cov, noise)
        centred = np.c_[weights, -weights @ mean]
        error = _standard_error(sums[:, -1] @ centred.T / unit)
        worst = max(error, _standard_error(masses) / max(1.0, abs(log_integral)))
        if has_variance:
            squares = ((centred @ sums) * centred).sum(axis=-1) + np.outer(noises, free)
            # Spreads converge more slowly, and matter less for the narrow rows.
            own = (squares / unit - masses[:, None])[:, : len(weights) - len(proposal.frame.rows)]
            worst = max(worst, 0.5 * _standard_error(own))
        if worst <= goal.tolerance or count * _REPLICATES >= goal.most_points:
            moments = _in_user_units(proposal.frame, mean, cov, noise)
            return Summary(*moments, log_integral, error, count * _REPLICATES)
        done, count = count, 2 * count


def by_chains(frame: Frame, walk: Iterator[Any], goal: Goal, log_integral: float) -> Summary:
    """Each step's expectation has mean zero, which makes it a control variate."""
    size, done, noise = len(frame.centre), 0, 0.0
    firsts, drifts = np.zeros((2, size, CHAINS))
    second, sweeps = np.zeros((size, size)), max(16, math.ceil(0.25 / goal.tolerance**2 / CHAINS))
    while True:
        for _ in range(sweeps - done):
            u, drift, scale = next(walk)
            firsts, drifts, second = firsts + u, drifts + drift, second + u @ u.T
            noise += scale @ scale
        count, means = sweeps * CHAINS, firsts.T / sweeps
        cov = second / count - np.outer(means.mean(axis=0), means.mean(axis=0))
        controls = np.c_[np.ones(CHAINS), drifts.T / drifts.std(axis=1).clip(1e-300)]
        fit = np.linalg.lstsq(controls, means)[0]
        error = _standard_error((means - controls @ fit) @ _watched(frame, cov, noise / count)[0].T)
        if error <= goal.tolerance or 3 * count >= goal.most_points:
            return Summary(
                *_in_user_units(frame, fit[0], cov, noise / count), log_integral, error, count
            )
        growth = min(max(1.05 * (error / goal.tolerance) ** 2, 1.1), 2.0)
        done, sweeps = sweeps, math.ceil(sweeps * growth)
