"""The Bayes estimate under a posterior that has peaks, atoms or poles, by quadrature on `panels`.

The search runs in the posterior's own variable of integration v, in which it has no poles.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics import panels
from boundwise._numerics.batches import over_rows
from boundwise._numerics.cumulative import Cumulative, table_of
from boundwise._numerics.engine.arguments import map_rows, pick
from boundwise._numerics.engine.lanes import Kernel
from boundwise._numerics.engine.runner import run
from boundwise._numerics.panels import Law, Layout
from boundwise._numerics.roots import solve
from boundwise._numerics.steps import Steps
from boundwise.distributions.base import Distribution
from boundwise.distributions.bounded import Bounded
from boundwise.distributions.combined import Either
from boundwise.distributions.tabulated import Tabulated
from boundwise.losses import Linex, PointLoss, Power, ReflectedNormal, is_squared
from boundwise.rules.expected_loss import minimise, require_existence

_STARTS = np.r_[0.01, np.arange(1, 8) / 8, 0.99]
_DIFFERENCE = 1e-4  # of the spread: a central difference then finds the minimum to about 1e-8
_FAR_TAIL = 100.0  # a finite expectation's integrand falls by the time that v has gone this far


class _Cost(NamedTuple):
    """The loss is of `rate` times the error in t = `outcome(v)`."""

    loss: PointLoss
    rate: Any
    outcome: Callable[[Any], Any] = np.positive

    def log(self, decision: Any, v: Any) -> Any:
        error = (self.outcome(decision) - self.outcome(v)) * self.rate
        result = np.log(np.maximum(self.loss(error) - self.loss(0.0), 0.0))
        if isinstance(self.loss, Linex):
            return np.where(result == math.inf, self.loss.a * error, result)
        return result


class _Costed(NamedTuple):
    """A law times the cost of a `decision`."""

    law: Law
    cost: _Cost
    decision: Any

    def log(self, v: Any) -> Any:
        return self.law.log(v) + self.cost.log(self.decision, v)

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
    """A law times exp(slope·(outcome(v) − about))."""

    law: Law
    outcome: Callable[[Any], Any]
    slope: Any
    about: Any

    def log(self, v: Any) -> Any:
        return self.law.log(v) + self.slope * (self.outcome(v) - self.about)

    def layout(self) -> Layout:
        return self.law.layout()


class _Unimodal(NamedTuple):
    """The compiled weight of a `Density`."""

    integrand: Kernel
    arguments: Any
    peak: Any
    step: Any
    lower: Any
    upper: Any
    noise: Any

    def log(self, v: Any) -> Any:
        return run(self.integrand, v, self.arguments, outputs=2)[0]

    def layout(self) -> Layout:
        marks = self.peak + self.step * np.array([-3.0, 0.0, 3.0])
        return Layout(self.lower, self.upper, [marks], 4 * self.step, self.noise)


def is_mean_or_quantile(loss: PointLoss) -> bool:
    return is_squared(loss) or (isinstance(loss, Power) and loss.p == 1)


@np.errstate(all="ignore")
def least_loss(posterior: Distribution, loss: PointLoss, sigma: Values) -> Values:
    """The estimate with the least expected loss((estimate − truth)/sigma)."""
    if is_mean_or_quantile(loss) or not isinstance(posterior, Either | Tabulated | Bounded):
        return minimise(posterior, loss, sigma)
    if isinstance(posterior, Either):
        options = (least_loss(option, loss, sigma) for option in posterior._options)
        return np.where(posterior._parameters, *options)[()]
    if isinstance(posterior, Bounded):
        return _under_bounded(posterior, loss, sigma)
    law, _, scale = posterior._parameters
    cost = _Cost(loss, np.where(sigma > 0, np.divide(scale, sigma), 1.0))
    unit = posterior._outline.step * (1.0 if isinstance(loss, Linex) else 1e4)
    return posterior._outcome(over_rows(_best, law, cost, unit=unit, chunk=64, most_varying=1))


def _under_bounded(posterior: Bounded, loss: PointLoss, sigma: Values) -> Values:
    density, outcome = posterior._density, posterior._from_variable
    (peak, step), weight = density._peak, density._weight
    location, scale = posterior._location_and_scale()
    rounding = 4e-15 * outcome(peak) / (outcome(peak) - outcome(peak - step))
    if isinstance(loss, Linex):  # the tilt may all but cancel the tail, far beyond the peak
        rounding = rounding + np.minimum(1e-11 * abs(loss.a) * scale / sigma * outcome(peak), 1e-3)
    ends = weight.lower, weight.upper
    law = _Unimodal(*density._integrand(), peak, step, *ends, weight.noise + rounding)
    cost = _Cost(loss, scale / sigma, outcome)
    require_existence(np.where(_diverges(law, cost), np.nan, peak), peak, loss)
    best = over_rows(_best, law, cost, chunk=64, most_varying=0)
    return np.clip(location + scale * best, *posterior.support())


def _diverges(law: _Unimodal, cost: _Cost) -> Any:
    """Whether weight times cost still rises at the furthest point where the cost is a double."""
    v = law.peak + np.geomspace(np.minimum(law.step, 1.0), _FAR_TAIL, 40)
    # The cost gets a little extra, so that a tie counts as a rise.
    heights = law.log(v) + (1 + 1e-9) * cost.log(law.peak, v)
    last = np.maximum((heights < math.inf).sum(axis=0, keepdims=True) - 1, 1)
    rises = np.take_along_axis(heights[1:] > heights[:-1], last - 1, axis=0)[0]
    return rises & (law.upper == math.inf)


def _best(law: Law, cost: _Cost) -> Values:
    """The best t, for flat rows."""
    law = map_rows(lambda a: a + np.zeros(np.shape(cost.rate)), law)
    if isinstance(cost.loss, Linex):
        return _linex(law, cost.outcome, -cost.loss.a * cost.rate)
    return cost.outcome(_search(law, cost))


def _linex(law: Law, outcome: Callable[[Any], Any], slope: Values) -> Values:
    nodes = panels.nodes_of(law)
    points = outcome(nodes.points)
    mean = nodes.mean(points)
    slope = slope + 0 * mean
    tilted = _Exponential(law, outcome, slope, mean)
    growth = panels.total_between(tilted) - panels.total_between(law)
    # A weak tilt leaves little but rounding in that difference of logs.
    exponents = nodes.by_line(slope) * (points - nodes.by_line(mean))
    weak = np.log1p(nodes.mean(np.expm1(exponents) - exponents))
    return mean + np.where(growth < 1e-6, weak, growth) / slope


def _search(law: Law, cost: _Cost) -> Values:
    """The best of several quantiles of v, moved downhill to where the expected loss is flat."""
    layout, loss = panels.layout_of(law)[0], cost.loss
    grows_slowly = isinstance(loss, ReflectedNormal) or (isinstance(loss, Power) and loss.p <= 4)
    is_copied = grows_slowly and not isinstance(law, _Unimodal)
    each, table = np.arange(len(layout.step)), table_of(law, 4 if is_copied else 0)
    if is_copied and isinstance(table, Cumulative):
        law = _Polynomials(table.rough_log_density, table.edges, each)

    def log_cost(decisions: Values) -> Values:
        live = ~np.isnan(decisions)
        row, result = np.nonzero(live)[1], np.full(decisions.shape, np.nan)
        if row.size:
            costed = _Costed(pick(law, row), pick(cost, row), decisions[live])
            result[live] = panels.total_between(costed)
        return result

    if isinstance(loss, Power) and loss.p > 1 and not layout.atomic:
        return _balance(law, cost._replace(loss=Power(loss.p - 1, loss.under, loss.over)), table)
    row, probability = np.tile(each, len(_STARTS)), np.repeat(_STARTS, len(each))
    starts = table.rough_quantile(row, probability).reshape(len(_STARTS), -1)
    costs = log_cost(starts)
    guess, least = starts[costs.argmin(axis=0), each], costs.min(axis=0)
    spread = 0.5 * (starts[-2] - starts[1])
    if layout.atomic:
        spread = np.maximum(spread, 0.1 * np.minimum(layout.step, 1 / cost.rate))

    def slope(point: Values, _: None) -> tuple[Values, float]:
        before, after = log_cost(point + np.outer([-1, 1], _DIFFERENCE * spread))
        return (after - before) / (2 * _DIFFERENCE), math.nan

    start = np.where(spread > 0, guess, np.nan)
    best = solve(slope, None, start, 0.2 * spread, layout.lower, layout.upper, 1e-6)
    return np.where(log_cost(best[None])[0] <= least + 1e-11, best, guess)


def _balance(law: Law, pull: _Cost, table: Cumulative | Steps) -> Values:
    """For a convex loss: where the slopes that `pull` gives are equal on the two sides."""
    layout = panels.layout_of(law)[0]
    each = np.arange(len(layout.step))
    low, middle, high = (table.rough_quantile(each, np.full(len(each), p)) for p in (0.1, 0.5, 0.9))

    def imbalance(point: Values, _: None) -> tuple[Values, float]:
        live, result = np.flatnonzero(~np.isnan(point)), np.full(point.shape, np.nan)
        if live.size:
            costed = _Costed(pick(law, live), pick(pull, live), point[live])
            below = panels.total_between(costed, upper=point[live])
            result[live] = np.clip(below - panels.total_between(costed, point[live]), -50, 50)
        return result, math.nan

    return solve(imbalance, None, middle, 0.2 * (high - low), layout.lower, layout.upper, 1e-8)
