"""Distributions that are held as a table of polynomials."""

from typing import Any, NamedTuple, Self

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.arguments import take_rows
from boundwise._numerics.engine.threads import in_slices
from boundwise._numerics.table import Table
from boundwise._numerics.table_lookup import LOG_DENSITY, LOG_TAIL, QUANTILE, look_up
from boundwise.distributions.base import Distribution, Interval, Shape


class Entry(NamedTuple):
    """The law of origin + unit·t, for t from one `row` of a table. A missing row is NaN."""

    row: Values
    origin: Values
    unit: Values
    lower: Values
    upper: Values
    mean: Values
    std: Values


class Piecewise(Distribution):
    """Its tails beyond a probability of about 1e-11 are extrapolated."""

    _parameters: Entry
    _table: Table

    def __init__(self, table: Table, entry: Entry) -> None:
        self._set(_table=table, _parameters=entry)

    def _take(self, shape: Shape, index: Any) -> Self:
        return type(self)(self._table, take_rows(self._parameters, shape, index))

    def _look_up(self, values: Values, task: int, sign: float) -> Values:
        shape = np.broadcast_shapes(self.shape, np.shape(values))
        rows, results = (
            np.array(np.broadcast_to(a, shape), np.float64, order="C").reshape(-1)
            for a in (self._parameters.row, values)
        )
        job = self._table, rows, results, task, int(sign < 0)
        in_slices(lambda start, stop: look_up(*job, start, stop), len(rows), 1024)
        return results.reshape(shape)[()]

    @np.errstate(over="ignore")
    def _standard(self, y: Values) -> Values:
        return (y - self._parameters.origin) / self._parameters.unit

    def _log_density(self, y: Values) -> Values:
        entry = self._parameters
        inside = self._look_up(self._standard(y), LOG_DENSITY, 1.0) - np.log(entry.unit)
        return np.where((y < entry.lower) | (y > entry.upper), -np.inf, inside)[()]

    def _log_tail(self, y: Values, sign: float) -> Values:
        entry = self._parameters
        t = np.where(y <= entry.lower, -np.inf, self._standard(y))
        return self._look_up(np.where(y >= entry.upper, np.inf, t), LOG_TAIL, sign)

    @np.errstate(over="ignore")
    def _quantile(self, probability: Values, sign: float) -> Values:
        entry = self._parameters
        y = entry.origin + entry.unit * self._look_up(probability, QUANTILE, sign)
        return np.clip(y, entry.lower, entry.upper)

    def mean(self) -> Values:
        return self._parameters.mean + 0.0

    def std(self) -> Values:
        return self._parameters.std + 0.0

    def support(self) -> Interval:
        return Interval(self._parameters.lower + 0.0, self._parameters.upper + 0.0)
