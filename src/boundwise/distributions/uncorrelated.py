"""The exact posterior when each row of the matrix is a scalar problem of its own."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.engine.runner import run
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._truncated import cloud, interval
from boundwise._truncated.batch import Batch, Moments, Sample, log_student
from boundwise._truncated.interval import Cut
from boundwise._truncated.scales import KNOWN
from boundwise._truncated.selection import Recipe, Selection, as_given
from boundwise.constraints.projection import unit_rows
from boundwise.distributions.base import Distribution
from boundwise.distributions.combined import Either
from boundwise.distributions.contrasts import Contrasts
from boundwise.distributions.skewed import GeneralisedSkewNormal, GeneralisedSkewStudent
from boundwise.distributions.truncated import truncated

_ENTRIES_AT_ONCE = 2**20


class Split(NamedTuple):
    """θ = origin + loadings @ w + free @ (noise), with a line for each row of the batch.

    w follows `cut`: the standardised rows of the matrix, less their values at the MLE.
    """

    origin: Any
    loadings: Any
    free: Any
    cut: Cut
    lengths: Any


def _spread(batch: Batch) -> Any:
    return batch.se[..., None] * (np.eye(batch.x.shape[1]) if batch.root is None else batch.root)


def applies(matrix: Any, batch: Batch) -> bool:
    if batch.df_each is not None:
        return np.array_equal(matrix, np.eye(matrix.shape[1]))
    if len(matrix) == 1:
        return True
    if len(matrix) > matrix.shape[1] or (batch.df < KNOWN).any():
        return False
    if batch.root is None:
        return bool((np.count_nonzero(matrix, axis=0) <= 1).all())
    normals = unit_rows(matrix @ _spread(batch))[0]
    return bool((np.abs(normals @ normals.mT - np.eye(len(matrix))) < 1e-14).all())


def _split(matrix: Any, batch: Batch) -> Split:
    spread = _spread(batch)
    normals, lengths = unit_rows(matrix @ spread)
    values, loadings = batch.x @ matrix.T, spread @ normals.mT
    top = np.clip(values, batch.lower, batch.upper)
    origin = batch.x
    for _ in range(3):  # the later steps take out the rounding of a long first one
        origin = origin + np.einsum("rij,rj->ri", loadings, (top - origin @ matrix.T) / lengths)
    free = spread - loadings @ normals
    free[np.abs(free) < 1e-14 * batch.se[..., None]] = 0.0
    df = np.minimum(batch.df, LARGEST_DF)[:, None] if (batch.df < KNOWN).any() else batch.df_each
    centre, lower, upper = ((part - top) / lengths for part in (values, batch.lower, batch.upper))
    return Split(origin, loadings, free, Cut(centre, 1.0, lower, upper, df), lengths)


def _splits(matrix: Any, batch: Batch) -> Iterator[tuple[slice, Split]]:
    step = max(1, _ENTRIES_AT_ONCE // batch.x.shape[1] ** 2)
    for start in range(0, len(batch.x), step):
        rows = slice(start, start + step)
        yield rows, _split(matrix, batch.take(rows))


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
    distinct, rows = np.unique(jobs.row, return_inverse=True)
    parts, weights = _split(matrix, batch.take(distinct)), jobs.weights
    loadings, free = (
        part[rows] if len(part) > 1 else part for part in (parts.loadings, parts.free)
    )
    along, across = (weights[:, None] @ loadings)[:, 0], (weights[:, None] @ free)[:, 0]
    sizes, across = (np.abs(weights)[:, None] @ np.abs(loadings))[:, 0], np.hypot.reduce(across, 1)
    if (np.count_nonzero(np.abs(along) > 1e-14 * sizes, axis=1) > 1).any():
        return None
    at, cut = (rows, np.abs(along).argmax(axis=1)), parts.cut
    slope, origin = along[np.arange(len(rows)), at[1]], (weights * parts.origin[rows]).sum(axis=1)
    centre, lower, upper = cut.centre[at], cut.lower[at], cut.upper[at]
    df = None if cut.df is None else np.broadcast_to(cut.df, cut.centre.shape)[at]
    blur = np.hypot(
        np.where(np.abs(across) > 1e-13 * np.abs(slope), across, 0.0), jobs.sd * np.sqrt(jobs.power)
    )
    total = np.maximum(np.hypot(slope, blur), 1e-300)
    law = Selection(
        origin, total, slope / total, blur / total, -centre, -lower, upper, jobs.power, df
    )
    ends = origin + np.sort(slope * np.where(slope == 0, 0.0, [lower, upper]), axis=0)
    cut = Cut(origin + slope * centre, total, ends[0], ends[1], df)
    family = GeneralisedSkewNormal if law.df is None else GeneralisedSkewStudent
    smooth = family._unchecked(Recipe(as_given, law._replace(rest=np.maximum(law.rest, 1e-100))))
    sharp = law.rest == 0
    if sharp.all():
        return truncated(cut)
    return Either(sharp, truncated(cut), smooth) if sharp.any() else smooth
