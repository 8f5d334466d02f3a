"""The laws of contrasts, from weighted points that stand for a vector posterior."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from boundwise._truncated import cloud
from boundwise._truncated.batch import Batch, Sample
from boundwise._truncated.cloud import Cloud
from boundwise.distributions.contrasts import Contrasts, Source, in_parts

_AT_ONCE = 32  # contrasts that share one pass over a row's points

Samples = Callable[[int], Iterator[Sample]]


def _clouds(
    batch: Batch, rows: Any, weights: Any, parts: Any, samples: Samples
) -> Iterator[tuple[int, Cloud]]:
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
    for job, found in _clouds(batch, jobs.row, jobs.weights, jobs.noise_parts, samples):
        sd, power = jobs.sd[job], jobs.power[job]
        low, origin, high = cloud.quantiles(found.points, found.weights, [0.16, 0.5, 0.84])
        typical = math.exp(found.weights @ np.log(found.scale))
        spread = math.hypot(0.5 * (high - low), typical * found.blur[0] / found.scale[0])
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
        error = cloud.standard_error(found, sd / unit, np.array([-1.0, 0.0, 1.0]))
        numbers[:, job] = origin, unit, scale, 0.0, origin + unit * mean, std, error
        limits = (ends[job] - origin) / unit
        kernels[job] = cloud.log_kernel(found, sd / unit, power, limits, heavy[job])

    def log_density(job: Any, y: Any) -> Any:
        logs = -0.5 * y * y
        for one in kernels.keys() & set(job.tolist()):
            logs[job == one] = kernels[one](y[job == one])
        return logs

    return Source(log_density, *numbers)


def by_precision(batch: Batch, rows: Any, weights: Any, samples: Samples) -> tuple[Any, Any]:
    """Each contrast's mean when weighted by (σ̂/σ)², and the mean of that weight."""
    centre, precision = np.empty((2, len(rows)))
    for job, found in _clouds(batch, rows, weights, weights * batch.se[rows], samples):
        tilted = found.weights / found.scale**2
        centre[job], precision[job] = np.average(found.points, weights=tilted, returned=True)
    return centre, precision


def least_loss(
    batch: Batch, rows: Any, weights: Any, se: Any, loss: Callable[[Any], Any], samples: Samples
) -> Any:
    """For each contrast, the d with the least mean of loss((d − truth)/σ). `se` is its σ̂."""
    from scipy.optimize import minimize_scalar

    def mean_loss(d: float, offsets: Any, slopes: Any, shares: Any) -> Any:
        return shares @ loss((d - offsets) * slopes)

    best = np.empty(len(rows))
    for job, found in _clouds(batch, rows, weights, weights * batch.se[rows], samples):
        kept = found.weights > 0
        truth, shares = (found.points + found.blur * found.normal)[kept], found.weights[kept]
        low, best[job], high = cloud.quantiles(truth, shares, [0.25, 0.5, 0.75])
        if low < high:
            terms = (truth - best[job]) / (high - low), (high - low) / se[job] / found.scale[kept]
            with np.errstate(over="ignore", invalid="ignore"):
                step = minimize_scalar(mean_loss, (-0.2, 0.2), args=(*terms, shares), tol=1e-4).x
            best[job] = np.clip(best[job] + (high - low) * step, truth.min(), truth.max())
    return best
