"""The laws of contrasts, from weighted points that stand for a vector posterior."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from boundwise._errors import warn_caller
from boundwise._truncated import cloud
from boundwise._truncated.batch import Batch, Sample
from boundwise._truncated.cloud import Cloud
from boundwise.distributions.contrasts import Contrasts, Source, in_parts

_FEW = 32  # points at each end, which should not decide an estimate
_AT_ONCE = 32  # contrasts that share one pass over a row's points

Clouds = Iterator[tuple[int, Cloud]]
"""Each with the number of its job."""

Samples = Callable[[int], Iterator[Sample]]


def clouds(batch: Batch, rows: Any, weights: Any, parts: Any, samples: Samples) -> Clouds:
    from scipy.special import ndtri

    for row in np.unique(rows):
        own, jobs = batch.take([row]), np.flatnonzero(rows == row)
        for some in in_parts(jobs, _AT_ONCE):
            shares, rng, found = parts[some] ** 2, np.random.default_rng(0), []
            shares[~shares.any(axis=1)] = 1.0
            for sample in samples(row):
                scale = own.draw_scales(sample.theta, rng) if sample.scale is None else sample.scale
                if scale.ndim == 2:
                    scale = np.sqrt(shares @ scale.T**2 / shares.sum(axis=1, keepdims=True))
                points = weights[some] @ sample.theta.T
                found.append((points, sample.weights, scale + 0 * points, sample.uniform))
            points, mass, scale, uniform = (np.hstack(part) for part in zip(*found, strict=True))
            blur, normal = np.linalg.norm(weights[some] @ sample.free, axis=1), ndtri(uniform)
            for i, job in enumerate(some):
                yield job, Cloud(points[i], mass / mass.sum(), blur[i] * scale[i], scale[i], normal)


def sampled(batch: Batch, jobs: Contrasts, ends: Any, samples: Samples) -> Source:
    """The density of each job. `ends` are those of its support."""
    kernels: dict[int, Any] = {}
    numbers, heavy = np.zeros((7, len(ends))), batch.is_heavy()[jobs.row]
    for job, found in clouds(batch, jobs.row, jobs.weights, jobs.noise_parts, samples):
        sd, power = jobs.sd[job], jobs.power[job]
        origin, spread = cloud.centre_and_spread(found.points, found.weights)
        typical = math.exp(found.weights @ np.log(found.scale))
        spread = math.hypot(spread, typical * found.blur[0] / found.scale[0])
        unit = math.hypot(spread, sd * typical)
        size = np.abs(jobs.weights[job]) @ batch.se[jobs.row[job]] + abs(origin)
        if not sd and (unit <= 1e-14 * size or ends[job, 0] >= ends[job, 1]):
            numbers[:, job] = origin, 0.0, 1.0, 0.0, origin, 0.0, 0.0
            continue
        found = found._replace(points=(found.points - origin) / unit, blur=found.blur / unit)
        mean = found.weights @ found.points
        squares = (found.points - mean) ** 2 + found.blur**2 + (sd / unit * found.scale) ** 2
        std = unit * math.sqrt(found.weights @ squares)
        scale = math.hypot(spread / math.sqrt(power), sd * typical) / unit
        limits = (ends[job] - origin) / unit
        kernels[job], error = cloud.log_kernel(found, sd / unit, power, limits, heavy[job])
        numbers[:, job] = origin, unit, scale, 0.0, origin + unit * mean, std, error

    def log_density(job: Any, y: Any) -> Any:
        logs = -0.5 * y * y
        for one in kernels.keys() & set(job.tolist()):
            logs[job == one] = kernels[one](y[job == one])
        return logs

    return Source(log_density, *numbers)


def by_precision(jobs: Clouds, count: int) -> tuple[Any, Any]:
    """Each contrast's mean when weighted by (σ̂/σ)², and the mean of that weight."""
    centre, precision = np.empty((2, count))
    for job, found in jobs:
        tilted = found.weights / found.scale**2
        centre[job], precision[job] = np.average(found.points, weights=tilted, returned=True)
    return centre, precision


@np.errstate(over="ignore", invalid="ignore")
def least_loss(jobs: Clouds, se: Any, loss: Callable[[Any], Any]) -> Any:
    """For each contrast, the d with the least mean of loss((d − truth)/σ). `se` is its σ̂."""
    from scipy.optimize import minimize_scalar

    def mean_loss(d: float, offsets: Any, slopes: Any, shares: Any) -> Any:
        return shares @ loss((d - offsets) * slopes)

    best, is_doubtful = np.empty(len(se)), False
    for job, found in jobs:
        kept = found.weights > 0
        truth, shares = (found.points + found.blur * found.normal)[kept], found.weights[kept]
        low, best[job], high = cloud.quantile_function(truth, shares)([0.25, 0.5, 0.75])
        if low < high:
            # From 10, so that the search's relative tolerance is an absolute one.
            offsets = 10 + (truth - best[job]) / (high - low)
            terms = np.array([offsets, (high - low) / se[job] / found.scale[kept], shares])
            step = minimize_scalar(mean_loss, (9.8, 10.2), args=tuple(terms), tol=1e-8).x
            best[job] = np.clip(best[job] + (high - low) * (step - 10), truth.min(), truth.max())
            # Without its outermost few points, the mean loss should still be least within a step.
            ranks = ((step - offsets) * terms[1]).argpartition([_FEW, -_FEW])
            terms[2, np.r_[ranks[:_FEW], ranks[-_FEW:]]] = 0.0
            is_doubtful |= any(
                mean_loss(step + h, *terms) < mean_loss(step, *terms) for h in (-0.05, 0.05)
            )
    if is_doubtful:
        warn_caller(
            f"The estimate under {loss!r} depends on farther tails of the posterior than were "
            "followed, and may be well off. Use a loss that grows more slowly."
        )
    return best
