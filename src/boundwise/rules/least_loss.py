"""The Bayes estimate under a posterior that has peaks, atoms or poles, by quadrature on `panels`.

The search runs in the posterior's own variable of integration v, in which it has no poles.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics import panels
from boundwise._numerics.batches import over_rows
from boundwise._numerics.cumulative import Cumulative, table_of
from boundwise._numerics.engine.arguments import map_rows, pick
from boundwise._numerics.engine.lanes import Kernel
from boundwise._numerics.engine.runner import run
from boundwise._numerics.expectation import Function
from boundwise._numerics.panels import Law, Layout, Nodes
from boundwise._numerics.roots import solve
from boundwise.distributions.base import Distribution, Interval
from boundwise.distributions.bounded import Bounded
from boundwise.distributions.combined import Either
from boundwise.distributions.tabulated import Tabulated
from boundwise.losses import Linex, Loss, PointLoss, Power, ReflectedNormal, is_squared
from boundwise.rules.expected_loss import downhill, minimise, require_existence, rounding_of
from boundwise.rules.power_loss import balance

_STARTS = np.r_[0.01, np.arange(1, 8) / 8, 0.99]
_FAR_TAIL = 100.0  # a finite expectation's integrand falls by the time that v has gone this far


class _Cost(NamedTuple):
    """The loss is of `rate` times the error in t = `outcome(v)`."""

    loss: PointLoss
    rate: Any
    outcome: Function = np.positive

    def error(self, decision: Any, v: Any) -> Any:
        return (self.outcome(decision) - self.outcome(v)) * self.rate

    def log(self, error: Any) -> Any:
        result = np.log(np.maximum(self.loss(error) - self.loss(0.0), 0.0))
        if isinstance(self.loss, Linex):
            return np.where(result == math.inf, self.loss.a * error, result)
        return result


class _Weighted(NamedTuple):
    """A law times exp(`log_factor`) of the error of a `decision`."""

    law: Law
    log_factor: Function
    cost: _Cost
    decision: Any
    noise: Any = 1e-13

    def log(self, v: Any) -> Any:
        return self.law.log(v) + self.log_factor(self.cost.error(self.decision, v))

    def layout(self) -> Layout:
        layout = self.law.layout()
        marks = layout.landmarks if layout.atomic else [*layout.landmarks, self.decision]
        return layout._replace(landmarks=marks, noise=layout.noise + self.noise)

    def mean(self, nodes: Nodes, function: Function) -> Values:
        """Of a function of the error, for flat rows."""
        cost, decision = pick((self.cost, self.decision), nodes.row[:, None])
        return nodes.mean(function(cost.error(decision, nodes.points)))


class _Covered(NamedTuple):
    """A law on the panels that resolve it, so that no mass can hide beside the zero of a cost.

    With no `law` it is a cheap copy by polynomials, for losses to which far tails do not matter.
    """

    law: Law | None
    rough_log_density: Any
    edges: Any
    row: Any

    def log(self, v: Any) -> Any:
        return self.law.log(v) if self.law else self.rough_log_density(self.row, v)

    def layout(self) -> Layout:
        edges = self.edges(self.row)
        layout = self.law.layout() if self.law else Layout(edges[:, :1], edges[:, -1:], [], 1.0)
        return layout._replace(landmarks=[edges])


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
    heights = law.log(v) + (1 + 1e-9) * cost.log(cost.error(law.peak, v))
    last = np.maximum((heights < math.inf).sum(axis=0, keepdims=True) - 1, 1)
    rises = np.take_along_axis(heights[1:] > heights[:-1], last - 1, axis=0)[0]
    return rises & (law.upper == math.inf)


def _best(law: Law, cost: _Cost) -> Values:
    """The best t, for flat rows."""
    law = map_rows(lambda a: a + np.zeros(np.shape(cost.rate)), law)
    if isinstance(cost.loss, Linex):
        return _linex(law, cost, cost.loss.a)
    return cost.outcome(_search(law, cost))


def _linex(law: Law, cost: _Cost, a: float) -> Values:
    nodes = panels.nodes_of(law)
    tilted = _Weighted(law, lambda error: a * error, cost, nodes.mean(nodes.points))
    growth = panels.total_between(tilted) - panels.total_between(law)
    # A weak tilt leaves little but rounding in that difference of logs.
    weak = np.log1p(tilted.mean(nodes, lambda error: np.expm1(a * error)))
    growth = np.where(growth - tilted.mean(nodes, tilted.log_factor) < 1e-6, weak, growth)
    return cost.outcome(tilted.decision) - growth / (a * cost.rate)


def _search(law: Law, cost: _Cost) -> Values:
    """The lowest of the minima near several quantiles of v, and near its highest landmark."""
    (layout, marks), loss = panels.layout_of(law), cost.loss
    each, allowed = np.arange(len(marks)), Interval(layout.lower, layout.upper)
    grows_slowly = isinstance(loss, ReflectedNormal) or (isinstance(loss, Power) and loss.p <= 4)
    is_copied = grows_slowly and not isinstance(law, _Unimodal)
    table = table_of(law, 4 if is_copied else 0)
    starts = table.rough_quantile(np.tile(each, len(_STARTS)), np.repeat(_STARTS, len(each)))
    starts = starts.reshape(len(_STARTS), -1)
    middle, spread = starts[len(starts) // 2], 0.5 * (starts[-2] - starts[1])
    if isinstance(table, Cumulative):
        law = _Covered(None if is_copied else law, table.rough_log_density, table.edges, each)
    else:
        spread = np.maximum(spread, 0.1 * np.minimum(layout.step, 1 / cost.rate))
    typical = np.abs(cost.error(middle + spread, middle))
    noise = 1e-13 + (rounding_of(loss, typical) if isinstance(loss, Loss) else 0 * typical)

    def at_each(measure: Kernel, log_factor: Function, decisions: Values, *more: Values) -> Values:
        """`measure` of each weighted law. A decision that is NaN takes no time."""
        live, result = ~np.isnan(decisions), np.full(decisions.shape, np.nan)
        if (row := np.nonzero(live)[-1]).size:
            weighted = pick(_Weighted(law, log_factor, cost, 0.0, noise), row)
            result[live] = measure(weighted._replace(decision=decisions[live]), *pick(more, live))
        return result

    if isinstance(loss, Power) and loss.p > 1:  # which is convex
        pull = cost._replace(loss=Power(loss.p - 1))

        def log_pulls(point: Values, unit: Values, _: Values) -> Values:
            both = point + 0 * unit
            ends = np.sort([both, unit * math.inf], axis=0)
            return np.maximum(at_each(panels.total_between, pull.log, both, *ends), -1e300)

        return balance(log_pulls, allowed, middle, spread, loss)
    log_costs = partial(at_each, panels.total_between, cost.log)
    heights = panels.atoms(law, layout, marks)[0]
    if isinstance(loss, Power) and layout.atomic:  # the cost is concave between the atoms
        likely = marks.T[np.any(heights > heights.max(axis=1, keepdims=True) - 50, axis=0)]
        return likely[np.argmin([log_costs(atom) for atom in likely], axis=0), each]
    starts = np.sort([*starts, np.clip(marks[each, heights.argmax(axis=1)], *allowed)], axis=0)
    costs = log_costs(starts)
    changes = np.diff(costs, axis=0, prepend=math.inf, append=math.inf)
    dips = (changes[:-1] < 0) & ~(changes[1:] < 0)
    guesses = np.sort(np.where(dips, starts, np.nan), axis=0)[: dips.sum(axis=0).max(initial=1)]
    if isinstance(loss, ReflectedNormal):

        def slope(point: Values, _: None) -> tuple[Values, float]:
            """In proportion to the mean error, under the law times 1 less the loss."""
            mean = at_each(_mean_error, lambda t: -t * t / (2 * loss.gamma), point)
            return mean / np.minimum(typical, math.sqrt(loss.gamma)), math.nan

        found = solve(slope, None, guesses, 0.1 * spread, *allowed, 1e-8)
    else:
        found = downhill(log_costs, guesses, spread, allowed, marks if layout.atomic else None)
    costs = np.fmin([*log_costs(found), *(costs + 1e-11)], math.inf)
    return np.concatenate([found, starts])[costs.argmin(axis=0), each]


def _mean_error(law: _Weighted) -> Values:
    return law.mean(panels.nodes_of(law, 1), np.positive)
