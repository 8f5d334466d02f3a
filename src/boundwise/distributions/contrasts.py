"""The scalar laws of a vector posterior: a weighted sum of its coordinates, with or without noise."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.table import LogDensity, heavy_reach, tabulate
from boundwise._truncated import cloud
from boundwise._truncated.batch import Batch, Sample
from boundwise._truncated.cloud import Cloud
from boundwise._truncated.interval import Cut
from boundwise.distributions.base import Distribution
from boundwise.distributions.combined import Either, Shifted
from boundwise.distributions.piecewise import Entry, Piecewise
from boundwise.distributions.truncated import Normal, truncated

_AT_ONCE = 32  # contrasts that share one pass over a row's points


class Contrasts(NamedTuple):
    """Jobs: weights @ θ in a `row` of the batch, plus noise `sd`, predicted at that `power`."""

    row: Any
    weights: Any
    sd: Any
    power: Any


Samples = Callable[[int], Iterator[Sample]]


class Source(NamedTuple):
    """For each job, the density of (y − origin)/unit before it is raised to the power.

    `unit` is 0 for a single point. `scale` and `reach` are as in `tabulate`, and `mean` and `std`
    are those of y at power 1.
    """

    log_density: LogDensity
    origin: Any
    unit: Any
    scale: Any
    reach: Any
    mean: Any
    std: Any


def _clouds(batch: Batch, rows: Any, weights: Any, samples: Samples) -> Iterator[tuple[int, Cloud]]:
    from scipy.special import ndtri

    for row in np.unique(rows):
        own, jobs = batch.take([row]), np.flatnonzero(rows == row)
        for some in np.split(jobs, range(_AT_ONCE, len(jobs), _AT_ONCE)):
            shares, rng, parts = (weights[some] * own.se) ** 2, np.random.default_rng(0), []
            shares[~shares.any(axis=1)] = 1.0
            for sample in samples(row):
                scale = own.draw_scales(sample.theta, rng) if sample.scale is None else sample.scale
                if scale.ndim == 2:
                    scale = np.sqrt(shares @ scale.T**2 / shares.sum(axis=1, keepdims=True))
                points = weights[some] @ sample.theta.T
                parts.append((points, sample.weights, scale + 0 * points, sample.uniform))
            points, mass, scale, uniform = (np.hstack(part) for part in zip(*parts, strict=True))
            blur, normal = np.linalg.norm(weights[some] @ sample.free, axis=1), ndtri(uniform)
            for i, job in enumerate(some):
                yield job, Cloud(points[i], mass / mass.sum(), blur[i] * scale[i], scale[i], normal)


def sampled(batch: Batch, jobs: Contrasts, ends: Any, samples: Samples) -> Source:
    """From weighted points."""
    kernels: dict[int, Any] = {}
    numbers, heavy = np.zeros((6, len(ends))), batch.is_heavy()[jobs.row]
    for job, found in _clouds(batch, jobs.row, jobs.weights, samples):
        sd, power = jobs.sd[job], jobs.power[job]
        low, origin, high = cloud.quantiles(found.points, found.weights, [0.16, 0.5, 0.84])
        typical = math.exp(found.weights @ np.log(found.scale))
        spread = math.hypot(0.5 * (high - low), typical * found.blur[0] / found.scale[0])
        unit = math.hypot(spread, sd * typical)
        size = np.abs(jobs.weights[job]) @ batch.se[jobs.row[job]] + abs(origin)
        if not sd and (unit <= 1e-14 * size or ends[job, 0] >= ends[job, 1]):
            numbers[:, job] = origin, 0.0, 1.0, 0.0, origin, 0.0
            continue
        found = found._replace(points=(found.points - origin) / unit, blur=found.blur / unit)
        mean = found.weights @ found.points
        squares = (found.points - mean) ** 2 + found.blur**2 + (sd / unit * found.scale) ** 2
        std = unit * math.sqrt(found.weights @ squares)
        scale = math.hypot(spread / math.sqrt(power), sd * typical) / unit
        numbers[:, job] = origin, unit, scale, 0.0, origin + unit * mean, std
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
    for job, found in _clouds(batch, rows, weights, samples):
        tilted = found.weights / found.scale**2
        centre[job], precision[job] = np.average(found.points, weights=tilted, returned=True)
    return centre, precision


def tabulated(source: Source, jobs: Contrasts, ends: Any, index: Any, heavy: Any) -> Distribution:
    """`index` is the order of each job's first infinite moment, below and above."""
    point = source.unit == 0
    origin, unit = source.origin, np.where(point, 1.0, source.unit)
    limits = np.where(
        point[:, None], [-math.inf, math.inf], (ends - origin[:, None]) / unit[:, None]
    )
    # Beyond the second moment the index is only bounded below.
    reach = heavy_reach(np.where(heavy, np.minimum(index.min(axis=1), 2 * jobs.power), math.inf))
    table = tabulate(
        lambda job, y: jobs.power[job, None] * source.log_density(job, y),
        source.scale,
        np.maximum(reach, source.reach),
        limits,
        heavy,
        3e-14 * jobs.power,
    )
    mean = np.where(jobs.power == 1, source.mean, origin + unit * table.mean)
    std = np.where(jobs.power == 1, source.std, unit * np.sqrt(table.variance))
    rows = np.arange(len(unit), dtype=float)
    law = Piecewise(table, Entry(rows, origin, unit, *ends.T, *where_finite(mean, std, index)))
    return Either(point, at_points(origin), law) if point.any() else law


def where_finite(mean: Any, std: Any, index: Any) -> tuple[Any, Any]:
    """The moments, or infinity where a tail is too heavy for them."""
    below, above = np.moveaxis(index, -1, 0)
    mean = np.where(above <= 1, math.inf, np.where(below <= 1, -math.inf, mean))
    return mean, np.where(np.minimum(below, above) <= 2, math.inf, std)


def placed(law: Distribution, present: Any) -> Distribution:
    """A line of rows, spread over the places that are `present`. The others are missing."""
    places = np.maximum(present.cumsum() - 1, 0).reshape(present.shape)
    spread = law._take(law.shape, places)
    return spread if present.all() else Shifted(spread, np.where(present, 0.0, math.nan))


def at_points(values: Values) -> Distribution:
    return truncated(Cut(values, 1.0, values, values, None))


def normal(centre: Values, sd: Values) -> Distribution:
    return Normal._unchecked(Cut(centre, sd, -math.inf, math.inf, None))
