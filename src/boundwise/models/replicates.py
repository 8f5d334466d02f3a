"""Reduce raw replicates to what a model needs."""

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values


@np.errstate(invalid="ignore", divide="ignore")
def mean_and_spread(values: ArrayLike) -> tuple[Values, Values, Values]:
    """The count, mean and standard deviation along the last axis. All NaN for an empty row."""
    replicates = np.atleast_1d(checks.finite("values", _padded(values)))
    present = ~np.isnan(replicates)
    count = np.where(present.any(axis=-1), present.sum(axis=-1), np.nan)[()]
    advice = "Give its standard error to OneSample(se=...) instead."
    checks.refuse(count == 1, "A standard error needs at least 2 replicates", count, advice=advice)
    # Measured from one of them and rescaled, equal replicates cancel exactly and none overflows.
    origin = np.fmax.reduce(replicates, axis=-1, keepdims=True, initial=np.nan)
    offsets = np.where(present, replicates - origin, 0.0)
    unit = -offsets.min(axis=-1, keepdims=True, initial=0.0)
    constant = (unit[..., 0] == 0) & (count > 0)
    rule = "The replicates must differ to give a standard error"
    checks.refuse(constant, rule, origin[..., 0], advice=advice)
    mean = (offsets / unit).sum(axis=-1) / count
    squares = np.where(present, offsets / unit - mean[..., None], 0.0) ** 2
    sd = unit[..., 0] * np.sqrt(squares.sum(axis=-1) / (count - 1))
    return count, origin[..., 0] + unit[..., 0] * mean, sd


def _padded(values: ArrayLike) -> ArrayLike:
    """Lists of replicates need not be equally long."""
    if isinstance(values, list | tuple) and values and all(np.ndim(row) == 1 for row in values):
        rows = [checks.as_floats("values", row) for row in values]
        table = np.full((len(rows), max(map(len, rows))), np.nan)
        lengths = np.array([len(row) for row in rows])
        table[np.arange(table.shape[1]) < lengths[:, None]] = np.concatenate(rows)
        return table
    return values
