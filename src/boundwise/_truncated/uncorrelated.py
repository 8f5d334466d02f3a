"""Closed forms where the rows of the matrix are independent, so that each is a scalar law."""

from typing import Any, NamedTuple

import numpy as np

from boundwise._truncated.batch import Batch
from boundwise._truncated.interval import Cut
from boundwise._truncated.scales import KNOWN
from boundwise._truncated.selection import Selection
from boundwise.constraints.projection import unit_rows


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


def split(matrix: Any, batch: Batch) -> Split:
    spread = _spread(batch)
    normals, lengths = unit_rows(matrix @ spread)
    values, loadings = batch.x @ matrix.T, spread @ normals.mT
    top = np.clip(values, batch.lower, batch.upper)
    origin = batch.x
    for _ in range(3):  # the later steps take out the rounding of a long first one
        origin = origin + np.einsum("rij,rj->ri", loadings, (top - origin @ matrix.T) / lengths)
    free = spread - loadings @ normals
    free[np.abs(free) < 1e-14 * batch.se[..., None]] = 0.0
    df = np.minimum(batch.df, 1e100)[:, None] if (batch.df < KNOWN).any() else batch.df_each
    centre, lower, upper = ((part - top) / lengths for part in (values, batch.lower, batch.upper))
    return Split(origin, loadings, free, Cut(centre, 1.0, lower, upper, df), lengths)


def contrast(
    parts: Split, rows: Any, weights: Any, noise: Any, power: Any
) -> tuple[Selection, Cut] | None:
    """Each contrast's law with `noise`, and its law if nothing blurs it.

    None if some contrast depends on several rows of the matrix.
    """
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
    blur = np.hypot(np.where(np.abs(across) > 1e-13 * np.abs(slope), across, 0.0), noise)
    total = np.maximum(np.hypot(slope, blur), 1e-300)
    law = Selection(origin, total, slope / total, blur / total, -centre, -lower, upper, power, df)
    ends = origin + np.sort(slope * np.where(slope == 0, 0.0, [lower, upper]), axis=0)
    return law, Cut(origin + slope * centre, total, ends[0], ends[1], df)
