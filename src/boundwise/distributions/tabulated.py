"""Distributions whose log weight is a NumPy function, which may have any number of peaks."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values, as_floats
from boundwise._errors import UnsupportedError
from boundwise._immutable import cached_property
from boundwise._numerics import panels
from boundwise._numerics.batches import CHUNK, over_rows
from boundwise._numerics.cumulative import Cumulative, table_of
from boundwise._numerics.engine.arguments import map_rows, missing_rows, pick, shape_of
from boundwise._numerics.panels import Law, Layout
from boundwise._numerics.steps import Steps
from boundwise.distributions.base import Distribution, Interval, Shape

_MOST_KEPT = 64


class Placed(NamedTuple):
    """The outcome is location + scale·v, where v has the `law`. The scale is not negative."""

    law: Any
    location: Values = 0.0
    scale: Values = 1.0


class Tabulated(Distribution):
    """Every method by quadrature on `panels`, or by sums if the law is atomic."""

    _parameters: Placed

    @classmethod
    def _unchecked(cls, parameters: Placed) -> "Tabulated":
        found = super()._unchecked(parameters)
        is_misfiled = cls is not Atomic and found._outline.atomic
        return Atomic._unchecked(parameters) if is_misfiled else found

    @cached_property
    def _outline(self) -> Layout:
        """The law's layout, for its ends, its step and whether it is atomic."""
        law = self._parameters.law
        with np.errstate(all="ignore"):
            layout: Layout = map_rows(lambda a: np.asarray(a)[..., None], law).layout()
        lower, upper, step = ((part + np.zeros(1))[..., 0] for part in (*layout[:2], layout.step))
        return Layout(lower, upper, [], step, atomic=layout.atomic)

    @cached_property
    def _log_total(self) -> Values:
        return panels.log_total(self._parameters.law)

    def _outcome(self, v: Values) -> Values:
        law, location, scale = self._parameters
        v = np.clip(v, self._outline.lower, self._outline.upper)
        return np.where(missing_rows(law), np.nan, location + scale * v)[()]

    @np.errstate(all="ignore")
    def _variable(self, y: Values) -> Values:
        return (y - self._parameters.location) / self._parameters.scale

    @cached_property
    def _table(self) -> Cumulative | Steps | None:
        """Kept for a few rows, which are likely to be asked many questions."""
        law = self._parameters.law
        shape = shape_of(law)
        if not 0 < math.prod(shape) <= _MOST_KEPT or missing_rows(law).any():
            return None
        with np.errstate(all="ignore"):
            flat = map_rows(lambda a: np.broadcast_to(a, shape).ravel() if np.ndim(a) else a, law)
            return table_of(flat)

    def _ask(self, method: str, *queries: Values, outputs: int = 1, unit: Values = 1.0) -> Any:
        """A method of `Cumulative` or `Steps`, with one table for all the queries about a row."""
        law, kept = self._parameters.law, self._table
        shape, own = shape_of((law, queries)), shape_of(law)
        rows = math.prod(own)
        repeats, identity = math.prod(shape) // max(rows, 1), np.arange(rows).reshape(own)

        def from_kept(row: Any, *asked: Any) -> Any:
            return getattr(kept, method)(*np.broadcast_arrays(np.array(row, int, ndmin=1), *asked))

        def afresh(part: Law, row: Any, *asked: Any) -> Any:
            if np.ndim(row) and shape_of(part):
                _, first, row = np.unique(row, return_index=True, return_inverse=True)
                part = pick(part, first)
            else:
                row = np.arange(math.prod(shape_of(part)))
            return getattr(table_of(part), method)(*np.broadcast_arrays(row, *asked))

        smooth = not self._outline.atomic  # an interpolated atom would be off by a rounding error
        chunk = CHUNK * min(max(repeats, 1 if smooth else 4), 16)
        ask = partial(over_rows, outputs=outputs, unit=unit, chunk=chunk)
        if kept is not None:
            return ask(from_kept, identity, *queries, most_varying=int(rows == 1 and smooth))
        if repeats <= 1:
            # A grid of two bounds would hold empty ranges, for which there is no table.
            varying = 1 if np.ndim(self._outline.lower) and np.ndim(self._outline.upper) else 2
            return ask(afresh, law, 0.0, *queries, most_varying=varying * smooth)
        order = np.argsort(np.broadcast_to(identity, shape), axis=None, kind="stable")
        place: Any = np.unravel_index(order, shape)
        grouped = map_rows(lambda a: np.broadcast_to(a, shape)[place], (law, identity, *queries))
        results: Values = np.empty((outputs, *shape))
        results[:, *place] = ask(afresh, *grouped, most_varying=0)
        return results[0] if outputs == 1 else tuple(results)

    @np.errstate(all="ignore")
    def _log_density(self, y: Values) -> Values:
        v, (law, _, scale) = self._variable(y), self._parameters
        outside = (v < self._outline.lower) | (v > self._outline.upper) | np.isinf(v)
        log_weight = np.where(outside, -math.inf, law.log(np.where(outside, np.nan, v)))
        return log_weight - self._log_total - np.log(scale)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return np.minimum(self._ask("log_tail", self._variable(y), sign, unit=0.01), 0.0)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return self._outcome(self._ask("quantile", probability, sign, unit=self._outline.step))

    def _shortest(self, level: Values) -> Interval:
        ends = self._ask("shortest", level, outputs=2, unit=self._outline.step)
        return Interval(*map(self._outcome, ends))

    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._outcome(self._ask("rough_quantile", rng.random(size), unit=self._outline.step))

    def mean(self) -> Values:
        return self._outcome(over_rows(_mean, self._parameters.law, unit=self._outline.step))

    def std(self) -> Values:
        law, location, scale = self._parameters
        return scale * over_rows(_spread, law, unit=0.0) + 0 * location

    def support(self) -> Interval:
        return Interval(self._outcome(self._outline.lower), self._outcome(self._outline.upper))


class Atomic(Tabulated):
    """A distribution on separate points."""

    def pmf(self, x: ArrayLike) -> Values:
        """The probability of exactly `x`."""
        y = as_floats("x", x)
        return np.exp(self._ask("log_mass_near", self._variable(y), self._slack(y)))

    def _slack(self, y: Values) -> Values:
        """How far from its atom an outcome's variable may be, after rounding there and back."""
        _, location, scale = self._parameters
        exact = ((location == 0) & (scale == 1)) | np.isinf(y)
        return np.where(exact, 0.0, 5e-16 * (np.abs(y) + np.abs(location)) / scale)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return np.minimum(self._ask("log_tail", self._variable(y) + self._slack(y), sign), 0.0)

    def _log_density(self, y: Values) -> Values:
        raise UnsupportedError("A discrete distribution has no density. Use pmf or cdf.")

    def support(self) -> Interval:
        return Interval(self._quantile(0.0, 1.0), self._quantile(0.0, -1.0))


def _mean(law: Law) -> Values:
    nodes = panels.nodes_of(law, 1)
    mean = nodes.mean(nodes.points)
    return np.where(nodes.divergent, np.copysign(math.inf, mean), mean)


def _spread(law: Law) -> Values:
    nodes = panels.nodes_of(law, 2)
    offsets = nodes.points - nodes.by_line(nodes.mean(nodes.points))
    return np.where(nodes.divergent, math.inf, np.sqrt(nodes.mean(offsets * offsets)))
