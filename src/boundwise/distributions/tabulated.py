"""Distributions whose log weight is a NumPy function, which may have any number of peaks."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values, as_floats
from boundwise._errors import UnsupportedError
from boundwise._numerics import panels
from boundwise._numerics.batches import CHUNK, over_rows, pick
from boundwise._numerics.cumulative import Cumulative, Steps
from boundwise._numerics.panels import Law, Layout
from boundwise._numerics.runner import map_rows, missing_rows, shape_of
from boundwise.distributions.base import Distribution, Interval, Shape


class Placed(NamedTuple):
    """The outcome is location + scale·v, where v has the `law`. The scale is not negative."""

    law: Any
    location: Values = 0.0
    scale: Values = 1.0


class Tabulated(Distribution):
    """Every method by quadrature on `panels`, or by sums if the law is atomic."""

    _parameters: Placed

    @cached_property
    def _outline(self) -> Layout:
        """The law's layout, for its ends, its step and whether it is atomic."""
        law = self._parameters.law
        with np.errstate(all="ignore"):
            layout: Layout = map_rows(lambda a: np.asarray(a)[..., None], law).layout()
        lower, upper, step = ((layout[i] + np.zeros(1))[..., 0] for i in (0, 1, 3))
        return Layout(lower, upper, [], step, atomic=layout.atomic)

    @cached_property
    def _log_total(self) -> Values:
        return panels.log_total(self._parameters.law)

    def _outcome(self, v: Values) -> Values:
        law, location, scale = self._parameters
        return np.where(missing_rows(law), np.nan, location + scale * v)[()]

    @np.errstate(all="ignore")
    def _variable(self, y: Values) -> Values:
        return (y - self._parameters.location) / self._parameters.scale

    def _ask(self, method: str, *queries: Values, outputs: int = 1, unit: Values = 1.0) -> Any:
        """A method of `Cumulative` or `Steps`, with one table for all the queries about a row."""
        law, kind = self._parameters.law, Steps if self._outline.atomic else Cumulative
        shape, own = shape_of((law, queries)), shape_of(law)
        repeats = math.prod(shape) // max(math.prod(own), 1)

        def answer(rows: Law, identity: Any, *asked: Any) -> Any:
            row = np.arange(math.prod(shape_of(rows)))
            if np.ndim(identity) and shape_of(rows):
                _, first, row = np.unique(identity, return_index=True, return_inverse=True)
                rows = pick(rows, first)
            result = getattr(kind(rows), method)(*np.broadcast_arrays(row, *asked))
            return result[0] if method == "inverse" else result

        options = {"outputs": outputs, "unit": unit, "chunk": CHUNK * min(max(repeats, 1), 16)}
        if repeats <= 1 or math.prod(own) == 1:
            return over_rows(answer, law, 0.0, *queries, **options)
        identity = np.broadcast_to(np.arange(math.prod(own)).reshape(own), shape)
        order = np.unravel_index(np.argsort(identity, axis=None, kind="stable"), shape)
        grouped = map_rows(lambda a: np.broadcast_to(a, shape)[order], (law, identity, *queries))
        results = np.empty((outputs, *shape))
        results[:, *order] = over_rows(answer, *grouped, **options)
        return results[0] if outputs == 1 else tuple(results)

    def pmf(self, x: ArrayLike) -> Values:
        """The probability of exactly `x`, which is 0 unless the distribution is discrete."""
        v = self._variable(as_floats("x", x))
        if self._outline.atomic:
            return np.exp(self._ask("log_mass_at", v))
        return np.where(missing_rows((self._parameters, v)), np.nan, 0.0)[()]

    @np.errstate(all="ignore")
    def _log_density(self, y: Values) -> Values:
        if self._outline.atomic:
            raise UnsupportedError("A discrete distribution has no density. Use pmf or cdf.")
        v, (law, _, scale) = self._variable(y), self._parameters
        outside = (v < self._outline.lower) | (v > self._outline.upper) | np.isinf(v)
        log_weight = np.where(outside, -math.inf, law.log(np.where(outside, np.nan, v)))
        return log_weight - self._log_total - np.log(scale)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return self._ask("log_tail", self._variable(y), sign, unit=0.01)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return self._outcome(self._ask("quantile", probability, sign, unit=self._outline.step))

    def _shortest(self, level: Values) -> Interval:
        ends = self._ask("shortest", level, outputs=2, unit=self._outline.step)
        return Interval(*map(self._outcome, ends))

    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._outcome(self._ask("inverse", rng.random(size), unit=self._outline.step))

    def mean(self) -> Values:
        return self._outcome(over_rows(_mean, self._parameters.law, unit=self._outline.step))

    def std(self) -> Values:
        law, location, scale = self._parameters
        return scale * over_rows(_spread, law, unit=0.0) + 0 * location

    def support(self) -> Interval:
        if self._outline.atomic:
            return Interval(self._quantile(0.0, 1.0), self._quantile(0.0, -1.0))
        return Interval(self._outcome(self._outline.lower), self._outcome(self._outline.upper))


def _mean(law: Law) -> Values:
    nodes = panels.nodes_of(law, 1)
    mean = nodes.mean(nodes.points)
    return np.where(nodes.divergent, np.copysign(math.inf, mean), mean)


def _spread(law: Law) -> Values:
    nodes = panels.nodes_of(law, 2)
    offsets = nodes.points - nodes.by_line(nodes.mean(nodes.points))
    return np.where(nodes.divergent, math.inf, np.sqrt(nodes.mean(offsets * offsets)))
