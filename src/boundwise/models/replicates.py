"""Reduce raw replicates to what a model needs."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._numerics.engine.compiler import compiled
from boundwise._numerics.engine.threads import in_slices


def mean_and_spread(values: ArrayLike) -> tuple[Values, Values, Values]:
    """The count, mean and standard deviation along the last axis. All NaN for an empty row."""
    replicates = np.atleast_1d(checks.finite("values", _padded(values)))
    shape = replicates.shape[:-1]
    rows = replicates.reshape(math.prod(shape), replicates.shape[-1])
    rows.flags.writeable = False  # or else it would be another type to compile for
    results = np.full((3, len(rows)), np.nan)
    in_slices(lambda start, stop: _summarise(rows, results, start, stop), len(rows), 1024)
    count, mean, sd = results.reshape(3, *shape)
    advice = "Give its standard error to OneSample(se=...) instead."
    checks.refuse(count == 1, "A standard error needs at least 2 replicates", count, advice=advice)
    checks.refuse(
        sd == 0, "The replicates must differ to give a standard error", mean, advice=advice
    )
    return count, mean, sd


@compiled
def _summarise(rows: Any, results: Any, start: int, stop: int) -> None:
    for i in range(start, stop):
        count, least, most = 0, math.inf, -math.inf
        for x in rows[i]:
            if x == x:
                count, least, most = count + 1, min(least, x), max(most, x)
        if not count:
            continue
        # Measured from their middle and rescaled, equal replicates cancel and none overflows.
        origin, unit = 0.5 * least + 0.5 * most, max(0.5 * most - 0.5 * least, 1e-300)
        mean = squares = 0.0
        for x in rows[i]:
            mean += (x - origin) / unit if x == x else 0.0
        mean /= count
        for x in rows[i]:
            squares += ((x - origin) / unit - mean) ** 2 if x == x else 0.0
        results[0, i], results[1, i] = count, origin + unit * mean
        results[2, i] = unit * math.sqrt(squares / (count - 1))


def _padded(values: ArrayLike) -> ArrayLike:
    """Lists of replicates need not be equally long."""
    if isinstance(values, list | tuple) and values and all(np.ndim(row) == 1 for row in values):
        rows = [checks.as_floats("values", row) for row in values]
        table = np.full((len(rows), max(map(len, rows))), np.nan)
        lengths = np.array([len(row) for row in rows])
        table[np.arange(table.shape[1]) < lengths[:, None]] = np.concatenate(rows)
        return table
    return values
