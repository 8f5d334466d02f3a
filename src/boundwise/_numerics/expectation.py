"""Integrals on `panels` of plain NumPy functions, whose rows are the last axes of their points."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.engine.arguments import map_rows, shape_of
from boundwise._numerics.panels import Layout

Function = Callable[[Any], Any]

_REACH = 100.0  # a finite mean has settled by the time that its variable has gone this far


class _Weight(NamedTuple):
    function: Callable[[Any, Any], Any]
    row: Any
    extent: tuple[Any, ...]

    def log(self, v: Any) -> Any:
        return self.function(self.row[:, 0], v)

    def layout(self) -> Layout:
        lower, upper, step, noise, *marks = self.extent
        return Layout(lower, upper, marks, step, noise)


def log_integral(log_weight: Function, layout: Layout) -> Any:
    """For each row of the layout, whose fields broadcast."""
    extent = (layout.lower, layout.upper, layout.step, layout.noise, *layout.landmarks)
    if 0 in (shape := shape_of(extent)):
        return np.empty(shape)

    def on_lines(row: Any, v: Any) -> Any:
        """Rows with fewer panels than the others are padded with NaN."""
        order = np.argsort(row)
        rank = (np.arange(row.size) - np.searchsorted(row[order], row[order]))[np.argsort(order)]
        points = np.full((rank.max(initial=0) + 1, v.shape[1], math.prod(shape)), np.nan)
        points[rank, :, row] = v
        return log_weight(points.reshape(-1, *shape)).reshape(points.shape)[rank, :, row]

    flat = map_rows(lambda column: np.broadcast_to(column, shape).ravel(), extent)
    return panels.total_between(_Weight(on_lines, np.arange(flat[0].size), flat)).reshape(shape)


def log_mean(log_density: Function, cost: Function, layout: Layout) -> tuple[Any, Any]:
    """log E cost(V), and whether each of its two tails makes it infinite. V is mostly near 0."""
    ends = np.maximum(layout.lower, -_REACH), np.minimum(layout.upper, _REACH)
    shape = shape_of((*ends, layout.noise, *layout.landmarks))
    overflows = np.zeros((2, *shape), bool)

    def log_product(v: Any) -> Any:
        log_weight, log_cost = log_density(v), np.log(cost(v))
        matters = (log_cost == math.inf) & (log_weight > -700)
        overflows[:] |= np.stack([matters & (v < 0), matters & (v >= 0)]).any(axis=1)
        useless = (log_cost == math.inf) | overflows.any(axis=0)
        return np.where(useless, -math.inf, log_weight + log_cost)

    total = log_integral(log_product, layout._replace(lower=ends[0], upper=ends[1]))
    far = log_product(np.multiply.outer([-_REACH, _REACH], np.ones(shape)))
    return total, overflows | (far > np.maximum(total + math.log(1e-10), -700))
