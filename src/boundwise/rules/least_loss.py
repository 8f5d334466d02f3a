"""The Bayes estimate under a `Tabulated` posterior, which may have several peaks or be discrete."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics import panels
from boundwise._numerics.batches import over_rows, pick
from boundwise._numerics.cumulative import Cumulative, table_of
from boundwise._numerics.panels import Law, Layout
from boundwise._numerics.roots import solve
from boundwise._numerics.runner import map_rows
from boundwise.distributions.combined import Either
from boundwise.losses import Linex, PointLoss, Power, ReflectedNormal
from boundwise.rules.expected_loss import weighted_median

_STARTS = np.r_[0.01, np.arange(1, 8) / 8, 0.99]
_DIFFERENCE = 1e-4  # of the spread: a central difference then finds the minimum to about 1e-8


class _Costed(NamedTuple):
    """A law times the loss of a `decision`. One unit of its variable is `rate` standard errors."""

    law: Law
    loss: PointLoss
    rate: Any
    decision: Any

    def log(self, v: Any) -> Any:
        cost = self.loss((self.decision - v) * self.rate) - self.loss(0.0)
        return self.law.log(v) + np.log(np.maximum(cost, 0.0))

    def layout(self) -> Layout:
        layout = self.law.layout()
        kink = [] if layout.atomic else [self.decision]
        return layout._replace(landmarks=[*layout.landmarks, *kink], noise=layout.noise + 1e-13)


class _Polynomials(NamedTuple):
    """A cheap copy of a law, for losses to which its far tails do not matter."""

    log_density: Any
    edges: Any
    row: Any

    def log(self, v: Any) -> Any:
        return self.log_density(self.row, v)

    def layout(self) -> Layout:
        edges = self.edges(self.row)
        return Layout(edges[:, :1], edges[:, -1:], [edges], 1.0)


class _Exponential(NamedTuple):
    """A law times exp(slope·(v − about))."""

    law: Law
    slope: Any
    about: Any

    def log(self, v: Any) -> Any:
        return self.law.log(v) + self.slope * (v - self.about)

    def layout(self) -> Layout:
        return self.law.layout()


def least_loss(posterior: Any, loss: PointLoss, sigma: Values) -> Values:
    """The estimate with the least expected loss((estimate − truth)/sigma)."""
    if isinstance(loss, Power) and loss.p == 1:
        return weighted_median(posterior, loss)
    if isinstance(loss, Power) and loss.p == 2 and loss.under == loss.over:
        return posterior.mean()
    if isinstance(posterior, Either):
        options = (least_loss(option, loss, sigma) for option in posterior._options)
        return np.where(posterior._parameters, *options)[()]
    law, _, scale = posterior._parameters
    with np.errstate(all="ignore"):
        rate = np.where(sigma > 0, np.divide(scale, sigma), 1.0)
    solver, unit = (_linex, 1.0) if isinstance(loss, Linex) else (_search, 1e4)
    unit = unit * posterior._outline.step

    def best(rows: Law, rates: Values) -> Values:
        return solver(map_rows(lambda a: a + np.zeros(np.shape(rates)), rows), loss, rates)

    return posterior._outcome(over_rows(best, law, rate, unit=unit, chunk=64, most_varying=1))


def _linex(law: Law, loss: Any, rate: Values) -> Values:
    nodes = panels.nodes_of(law)
    mean = nodes.mean(nodes.points)
    slope = -loss.a * rate + 0 * mean
    growth = panels.total_between(_Exponential(law, slope, mean)) - panels.total_between(law)
    # A weak tilt leaves little but rounding in that difference of logs.
    exponents = nodes.by_line(slope) * (nodes.points - nodes.by_line(mean))
    weak = np.log1p(nodes.mean(np.expm1(exponents) - exponents))
    return mean + np.where(growth < 1e-6, weak, growth) / slope


def _search(law: Law, loss: PointLoss, rate: Values) -> Values:
    """The best of several quantiles, moved downhill to where the expected loss is flat."""
    layout = panels.layout_of(law)[0]
    each, table = np.arange(len(layout.step)), table_of(law)
    grows_slowly = isinstance(loss, ReflectedNormal) or (isinstance(loss, Power) and loss.p <= 4)
    if grows_slowly and isinstance(table, Cumulative):
        law = _Polynomials(table.rough_log_density, table.edges, each)

    def log_cost(decisions: Values) -> Values:
        live = ~np.isnan(decisions)
        row, result = np.nonzero(live)[1], np.full(decisions.shape, np.nan)
        if row.size:
            costed = _Costed(pick(law, row), loss, pick(rate, row), decisions[live])
            result[live] = panels.total_between(costed)
        return result

    row, probability = np.tile(each, len(_STARTS)), np.repeat(_STARTS, len(each))
    starts = table.rough_quantile(row, probability).reshape(len(_STARTS), -1)
    costs = log_cost(starts)
    guess, least = starts[costs.argmin(axis=0), each], costs.min(axis=0)
    spread = 0.5 * (starts[-2] - starts[1])
    if layout.atomic:
        spread = np.maximum(spread, 0.1 * np.minimum(layout.step, 1 / rate))

    def slope(point: Values, _: None) -> tuple[Values, float]:
        before, after = log_cost(point + np.outer([-1, 1], _DIFFERENCE * spread))
        return (after - before) / (2 * _DIFFERENCE), math.nan

    start = np.where(spread > 0, guess, np.nan)
    best = solve(slope, None, start, 0.2 * spread, layout.lower, layout.upper, 1e-6)
    return np.where(log_cost(best[None])[0] <= least + 1e-11, best, guess)
