"""The exact posterior when each row of the matrix is a scalar problem of its own."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from boundwise._numerics.runner import run
from boundwise._truncated import cloud, interval, uncorrelated
from boundwise._truncated.batch import Batch, Moments, Sample, log_student
from boundwise._truncated.interval import Cut
from boundwise._truncated.selection import Recipe, as_given
from boundwise._truncated.uncorrelated import Split
from boundwise.distributions.base import Distribution
from boundwise.distributions.combined import Either
from boundwise.distributions.contrasts import Contrasts
from boundwise.distributions.skewed import GeneralisedSkewNormal, GeneralisedSkewStudent
from boundwise.distributions.truncated import truncated

_ENTRIES_AT_ONCE = 2**20


def _splits(matrix: Any, batch: Batch) -> Iterator[tuple[slice, Split]]:
    step = max(1, _ENTRIES_AT_ONCE // batch.x.shape[1] ** 2)
    for start in range(0, len(batch.x), step):
        rows = slice(start, start + step)
        yield rows, uncorrelated.split(matrix, batch.take(rows))


def _mean_and_roots(parts: Split) -> tuple[Any, Any]:
    """The mean, and a factor of the covariance. An infinite moment counts as zero here."""
    law, df = truncated(parts.cut), parts.cut.df
    mean, std, noise = law.mean(), law.std(), np.ones((1, 1))
    if df is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            noise = np.sqrt((df + (mean - parts.cut.centre) ** 2 + std**2) / (df - 1))
    mean, std, noise = (np.where(np.isfinite(part), part, 0.0) for part in (mean, std, noise))
    roots = np.concatenate([parts.loadings * std[:, None], parts.free * noise[:, None]], axis=-1)
    return parts.origin + np.einsum("rij,rj->ri", parts.loadings, mean), roots


def moments(matrix: Any, batch: Batch) -> Moments:
    found = Moments(*np.empty((2, *batch.x.shape)), *np.zeros((2, len(batch.x))))
    for rows, parts in _splits(matrix, batch):
        found.mean[rows], roots = _mean_and_roots(parts)
        found.std[rows] = np.hypot.reduce(roots, axis=-1)
        cut, equal = parts.cut, batch.lower[rows] == batch.upper[rows]
        logs = run(interval.log_mass, cut)
        if equal.any():
            density = log_student(cut.centre**2, math.inf if cut.df is None else cut.df, 1)
            logs = np.where(equal, density - np.log(parts.lengths), logs)
            gram = np.where(
                equal[:, None] & equal[..., None], matrix @ matrix.T, np.eye(len(matrix))
            )
            found.log_integral[rows] = 0.5 * np.linalg.slogdet(gram)[1]
        found.log_integral[rows] += logs.sum(axis=1)
    return found


def cov(matrix: Any, batch: Batch) -> Any:
    found = np.empty((*batch.x.shape, batch.x.shape[1]))
    for rows, parts in _splits(matrix, batch):
        roots = _mean_and_roots(parts)[1]
        found[rows] = roots @ roots.mT
    return found


def draws(matrix: Any, batch: Batch, counts: Any, rng: np.random.Generator) -> Any:
    most, size = counts.max(initial=0), batch.x.shape[1]
    found = np.empty((len(counts), most, size))
    for rows, parts in _splits(matrix, batch):
        cut = parts.cut
        offsets = truncated(cut)._draw((most, *cut.centre.shape), rng)
        noise = rng.standard_normal((most, len(cut.centre), size))
        if cut.df is not None and batch.df_each is None:
            squares = cut.df + (offsets - cut.centre) ** 2
            noise *= np.sqrt(squares / rng.chisquare(cut.df + 1, squares.shape))
        found[rows] = offsets.swapaxes(0, 1) @ parts.loadings.mT + parts.origin[:, None]
        found[rows] += noise.swapaxes(0, 1) @ parts.free.mT
    return found[np.arange(most) < counts[:, None]]


def box_samples(row: Batch) -> Iterator[Sample]:
    """Evenly spread points of one row whose matrix is the identity, with `df_each`."""
    law, size = truncated(Cut(row.x, row.se, row.lower, row.upper, row.df_each)), row.x.shape[1]
    for uniforms in cloud.lattice_blocks(size + 1):
        theta = law._quantile(uniforms[1:].T, 1.0)
        yield Sample(theta, np.ones(len(theta)), None, np.zeros((size, 0)), uniforms[0])


def contrast(matrix: Any, batch: Batch, jobs: Contrasts) -> Distribution | None:
    """None if some contrast depends on several rows of the matrix."""
    rows, places = np.unique(jobs.row, return_inverse=True)
    parts = uncorrelated.split(matrix, batch.take(rows))
    laws = uncorrelated.contrast(
        parts, places, jobs.weights, jobs.sd * np.sqrt(jobs.power), jobs.power
    )
    if laws is None:
        return None
    law, cut = laws
    family = GeneralisedSkewNormal if law.df is None else GeneralisedSkewStudent
    smooth = family._unchecked(Recipe(as_given, law._replace(rest=np.maximum(law.rest, 1e-100))))
    sharp = law.rest == 0
    if sharp.all():
        return truncated(cut)
    return Either(sharp, truncated(cut), smooth) if sharp.any() else smooth
