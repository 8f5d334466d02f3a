"""The law of a weighted sum of a vector posterior's coordinates, with or without noise."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.arguments import take_rows
from boundwise._numerics.table import LogDensity, Table, heavy_reach, joined, tabulate
from boundwise._truncated.batch import Batch, Moments
from boundwise._truncated.interval import Cut
from boundwise.distributions.base import Distribution, Shape
from boundwise.distributions.combined import Either, Shifted
from boundwise.distributions.piecewise import Entry, Piecewise
from boundwise.distributions.truncated import truncated


class Contrasts(NamedTuple):
    """Jobs: weights @ θ in a `row` of the batch, plus noise `sd`, predicted at that `power`.

    With `df_each`, each coordinate's σ/σ̂ scales its own one of the `noise_parts`.
    """

    row: Any
    weights: Any
    sd: Any
    power: Any
    noise_parts: Any

    def take(self, jobs: Any) -> "Contrasts":
        return Contrasts._make(part[jobs] for part in self)


class Source(NamedTuple):
    """For each job, the density of (y − origin)/unit before it is raised to the power.

    `unit` is 0 for a single point. `scale`, `reach` and `marks` are as in `tabulate`, and `mean`
    and `std` are those of y at power 1, and `error` is as in `Marginal`.
    """

    log_density: LogDensity
    origin: Any
    unit: Any
    scale: Any
    reach: Any
    mean: Any
    std: Any
    error: Any
    marks: Any = np.empty((0, 2))


class Marginal(Shifted):
    """The law of a contrast, which is missing in the rows where `error` is."""

    error: Values
    """The standard error of its probabilities near the centre. 0 if nothing is simulated."""

    def __init__(self, base: Distribution, error: Values) -> None:
        super().__init__(base, 0 * error)
        self._set(error=error)

    def _take(self, shape: Shape, index: Any) -> Self:
        return type(self)(self._base._take(shape, index), take_rows(self.error, shape, index))


def in_parts(indices: Any, most: int) -> list[Any]:
    return np.split(indices, range(most, len(indices), most))


def own_tail_indices(jobs: Contrasts, batch: Batch, of_coordinates: Any) -> tuple[Any, Any]:
    """With `df_each`, bounds on those of each contrast, below and above, and of its noise."""
    weights = jobs.weights[..., None]
    each = np.where(weights != 0, of_coordinates[jobs.row], math.inf)
    # Given its group's value, a scale has one more degree of freedom.
    noise = np.where(weights != 0, np.minimum(batch.df_each[jobs.row, :, None] + 1, each), math.inf)
    return np.where(weights < 0, each[..., ::-1], each).min(axis=1), noise.min(axis=(1, 2))[:, None]


@np.errstate(invalid="ignore")
def agreeing(source: Source, jobs: Contrasts, moments: Moments) -> Source:
    """With the moments that the vector's own imply, where they do."""
    used = jobs.weights != 0
    mean = np.where(used, jobs.weights * moments.mean[jobs.row], 0.0).sum(axis=1)
    std = np.where(used, np.abs(jobs.weights) * moments.std[jobs.row], 0.0).sum(axis=1)
    return source._replace(
        mean=np.where(np.isfinite(mean), mean, source.mean),
        std=np.where((used.sum(axis=1) == 1) & (jobs.sd == 0), std, source.std),
    )


def tabulated(
    sources: Iterable[tuple[Any, Source]], power: Any, ends: Any, index: Any, heavy: Any
) -> tuple[Distribution, Any]:
    """The laws and their errors. `index` is the order of the first infinite moment on each side."""
    # Beyond the second moment the index is only bounded below.
    reach = heavy_reach(np.where(heavy, np.minimum(index.min(axis=1), 2 * power), math.inf))
    tables, order, numbers = [], [], np.empty((5, len(power)))
    for some, source in sources:
        tables.append(_table(source, power[some], ends[some], reach[some], heavy[some]))
        order.append(some)
        numbers[:, some] = source.origin, source.unit, source.mean, source.std, source.error
    table, rows = joined(tables), np.argsort(np.concatenate(order))
    origin, unit, mean, std, error = numbers
    mean = np.where(power == 1, mean, origin + unit * table.mean[rows])
    std = np.where(power == 1, std, unit * np.sqrt(table.variance[rows]))
    point, (mean, std) = unit == 0, where_finite(mean, std, index)
    law = Piecewise(
        table, Entry(rows * 1.0, origin, unit + point, ends[:, 0], ends[:, 1], mean, std)
    )
    points = truncated(Cut(origin, 1.0, origin, origin, None))
    return Either(point, points, law) if point.any() else law, error


def _table(source: Source, power: Any, ends: Any, reach: Any, heavy: Any) -> Table:
    point = source.unit[:, None] == 0
    limits = (ends - source.origin[:, None]) / (source.unit[:, None] + point)
    return tabulate(
        lambda job, y: power[job, None] * source.log_density(job, y),
        source.scale,
        np.maximum(reach, source.reach),
        source.marks,
        np.where(point, [-math.inf, math.inf], limits),
        heavy,
        3e-14 * power,
    )


def where_finite(mean: Any, std: Any, index: Any) -> tuple[Any, Any]:
    """The moments, or infinity where a tail is too heavy for them."""
    below, above = np.moveaxis(index, -1, 0)
    mean = np.where(above <= 1, math.inf, np.where(below <= 1, -math.inf, mean))
    return mean, np.where(np.minimum(below, above) <= 2, math.inf, std)


def placed(law: Distribution, errors: Any, present: Any) -> Marginal:
    """A line of rows, spread over the places that are `present`. The others are missing."""
    places = np.maximum(present.cumsum() - 1, 0).reshape(present.shape)
    return Marginal(law._take(law.shape, places), np.where(present, errors[places], math.nan)[()])
