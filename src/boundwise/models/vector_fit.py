"""What the fits of one or two samples of vectors share, and the fit under a `Box`."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.engine.arguments import take_rows
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.extremes import extremes
from boundwise._problem import Problem, of_difference, of_second
from boundwise.distributions.base import Distribution, Interval, Shape
from boundwise.distributions.coordinates import Independent, checked_index, is_index, total
from boundwise.distributions.joint import JointDistribution
from boundwise.distributions.truncated import normal_about
from boundwise.losses import Alpha, PointLoss
from boundwise.models.fit import Fit
from boundwise.models.model import Model
from boundwise.models.scalar_fit import ScalarFit
from boundwise.models.summary import Summary
from boundwise.noise import NORMAL
from boundwise.rules import densities, dual, estimates, pvalues, vectors
from boundwise.rules.any_prior import errors_of, raw_difference
from boundwise.rules.named import PlugIn, Rule, Stein
from boundwise.rules.optimal import equivariant_estimate


def for_each_coordinate(value: Values) -> Values:
    """A number for each row, with an axis to broadcast along the vector."""
    return value[..., None] if np.ndim(value) else value


class VectorFit(Fit):
    """The last axis of the `Problem` is the vector. A loss is summed over the coordinates."""

    _problem: Problem
    _dimension: int

    def __init__(
        self, model: Model, problem: Problem, full: Shape, labels: Sequence[Any] | None
    ) -> None:
        self._set(model=model, _problem=problem, _labels=labels)
        self._set(shape=full[:-1], _dimension=full[-1])

    @property
    def raw(self) -> Values:
        return estimates.raw_estimate(self._problem)

    def of(self, what: Any) -> Fit:
        other = self._problem.other
        if not isinstance(what, str):
            return self._part(what)
        if other is None:
            self._refuse(f"of({what!r})")
        if checks.one_of("what", what, ["first", "second", "difference"]) == "first":
            return self
        problem = self._problem
        return self._about(
            of_second(problem, other) if what == "second" else of_difference(problem)
        )

    def summary(self, level: float = 0.95) -> Summary:
        table = super().summary(level)
        columns = {**table.columns, "conflict_p": for_each_coordinate(table["conflict_p"])}
        return Summary(table.title, columns, None if self.shape else table.labels, table.notes)

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if math.prod(self.shape) * self._dimension <= 1000 else None

    @property
    def conflict_pvalue(self) -> Values:
        return self._conflict_at(self._gap)

    def _screened_conflicts(self, threshold: float) -> Values:
        """Only the furthest row, and those that two bounds leave in doubt, need their p-value."""
        gap, clear = self._gap, -NormalDist().inv_cdf(threshold)
        if not (furthest := extremes(gap)[1]) > clear:
            return 1.0
        # The distance exceeds its part in one direction, and is at most the length of the error.
        most = np.exp(-0.5 * np.maximum(gap - math.sqrt(self._dimension), 0.0) ** 2)
        doubtful = (gap > clear) & (most >= threshold)
        doubtful = doubtful | (np.arange(gap.size) == np.argmax(gap == furthest)).reshape(gap.shape)
        return np.where(doubtful, self._conflict_at(np.where(doubtful, gap, np.nan)), most)

    @property
    @abstractmethod
    def _gap(self) -> Values:
        """How many standard errors the data lie outside the constraint."""

    @abstractmethod
    def _conflict_at(self, gap: Values) -> Values:
        """The p-value of data that far outside, which costs little where `gap` is NaN."""

    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values:
        if isinstance(rule, Stein):
            correction = vectors.stein_correction(self._problem, self._dimension)
            return self.estimate(loss, rule.base) + correction
        if rule == "mre":
            return equivariant_estimate(self._problem, loss, NORMAL)
        return self._constrained_estimate(loss, rule)

    def _interval(self, level: Values, kind: str, side: str) -> Interval:
        level = for_each_coordinate(level)
        if kind == "simultaneous":  # Šidák's level, which is exact for independent coordinates
            level, kind = level ** (1 / self._dimension), "confidence"
        return self._coordinate_intervals(level, kind, side)

    def _predict(self, future: Values, loss: Alpha, rule: Any) -> JointDistribution:
        checks.common_shape(fit=self.shape, sd=future)
        sd = for_each_coordinate(future)
        if rule == "mre":
            return Independent(densities.mre_density(self._problem, sd, loss.n))
        if rule == "dual":
            return Independent(self._dual_density(sd, loss))
        if isinstance(rule, PlugIn):
            is_safe = isinstance(rule.expand, str)
            expand = self._safe_multiplier(future, rule.centre) if is_safe else rule.expand
            sd = sd * for_each_coordinate(expand) ** 0.5
            return Independent(normal_about(self.estimate(rule=rule.centre), sd))
        if loss.n == math.inf:
            return Independent(normal_about(self.estimate(), sd))
        return self._bayes_density(future, loss.n)

    def _dual_density(self, sd: Values, loss: Alpha) -> Distribution:
        """The mre density, moved to the posterior mean for somewhat smaller errors."""
        problem, other = self._problem, self._problem.other
        shrinkage = dual.dual_shrinkage(loss, problem.se, sd, errors_of(problem).rho)
        other = other and other._replace(se=other.se * shrinkage)
        centre = self._about(problem._replace(se=problem.se * shrinkage, other=other)).estimate()
        return normal_about(centre, densities.mre_scale(problem.se, sd, loss.n))

    @abstractmethod
    def _safe_multiplier(self, sd: Values, centre: Rule) -> Values: ...

    @abstractmethod
    def _about(self, problem: Problem) -> Fit:
        """The same kind of fit, of another problem with the same constraint."""

    @abstractmethod
    def _part(self, which: Any) -> Fit: ...

    @abstractmethod
    def _constrained_estimate(self, loss: PointLoss, rule: str) -> Values: ...

    @abstractmethod
    def _coordinate_intervals(self, level: Values, kind: str, side: str) -> Interval: ...

    @abstractmethod
    def _bayes_density(self, sd: Values, power: float) -> JointDistribution: ...


class BoxFit(VectorFit):
    """The coordinates are independent scalar problems."""

    @cached_property
    def _scalars(self) -> ScalarFit:
        return ScalarFit(self.model, self._problem, (*self.shape, self._dimension))

    @cached_property
    def posterior(self) -> JointDistribution:
        return Independent(self._scalars.posterior)

    @cached_property
    @np.errstate(over="ignore")
    def _gap(self) -> Values:
        def squared(rows: Problem) -> Values:
            return total(pvalues.distance_outside(rows) ** 2)

        return np.sqrt(in_blocks(squared, self._problem, axes=1))

    def _pvalue(self, statistic: Values) -> Values:
        problem = self._problem
        ends, spread = (problem.lower, problem.upper), errors_of(problem).spread
        pvalue = partial(vectors.box_pvalue, self._dimension)
        return in_blocks(pvalue, for_each_coordinate(statistic), *ends, spread, axes=1)

    def _conflict_at(self, gap: Values) -> Values:
        if self._dimension == 1:
            return self._scalars.conflict_pvalue[..., 0][()]
        return self._pvalue(gap * gap)

    @property
    def null_pvalue(self) -> Values:
        problem, d = self._problem, raw_difference(self._problem)
        pvalues.require_half_line(problem, "null_pvalue, in each coordinate,")
        depth = np.maximum(np.minimum(d - problem.lower, problem.upper - d), 0.0)
        return self._pvalue(((depth / errors_of(problem).spread) ** 2).sum(axis=-1))

    @property
    def log_mass(self) -> Values:
        return self._scalars.log_mass.sum(axis=-1)

    def _about(self, problem: Problem) -> Fit:
        return BoxFit(self.model, problem, self._scalars.shape, self._labels)

    def _safe_multiplier(self, sd: Values, centre: Rule) -> Values:
        from boundwise.risk.expansion import safe_multiplier  # it needs the risk engine

        each = safe_multiplier(self._problem, for_each_coordinate(sd), centre)
        return np.mean(each, axis=-1) if np.ndim(each) else each

    def _part(self, which: Any) -> Fit:
        if not is_index(which):
            self._refuse("A contrast under a Box (use Estimates for it)")
        index = ..., checked_index(which, self._dimension)
        problem = take_rows(self._problem, self._scalars.shape, index)
        return ScalarFit(self.model, problem, self.shape, self._labels if self.shape else None)

    def _constrained_estimate(self, loss: PointLoss, rule: str) -> Values:
        return self._scalars.estimate(loss, rule)

    def _coordinate_intervals(self, level: Values, kind: str, side: str) -> Interval:
        return self._scalars.interval(level, kind, side)

    def _bayes_density(self, sd: Values, power: float) -> JointDistribution:
        return Independent(densities.bayes_density(self._problem, for_each_coordinate(sd), power))
