"""The fits of Poisson and binomial counts."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import InvalidRowError, UnsupportedError
from boundwise._immutable import cached_property
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, floor, where
from boundwise._numerics.engine.runner import largest
from boundwise.distributions.base import Distribution, Interval
from boundwise.distributions.repeated import repeat
from boundwise.losses import Alpha, PointLoss, Power
from boundwise.models.fit import Fit
from boundwise.models.model import Model
from boundwise.rules import intervals
from boundwise.rules.counts import classical, densities, fourfold
from boundwise.rules.counts.limits import poisson_limits
from boundwise.rules.counts.problem import Counts
from boundwise.rules.counts.unified import feldman_cousins
from boundwise.rules.least_loss import is_mean_or_quantile, least_loss
from boundwise.rules.limits import Limits
from boundwise.rules.named import PlugIn, Stein
from boundwise.rules.power_loss import of_rate

LARGEST_COUNT = 1e10


@jitable
def _unfit(x: Lanes, least: Lanes) -> Lanes:
    return where((x < least) | (x > LARGEST_COUNT) | (x > floor(x)), 1.0, 0.0)


def whole(name: str, value: Any, least: int = 0) -> Values:
    """A checked count, or number of trials. It is not a copy."""
    numbers = checks.as_floats(name, value)
    if largest(_unfit, numbers, float(least)) > 0:
        rule = f"{name} must be a whole number from {least} to {LARGEST_COUNT:g}"
        checks.refuse(_unfit(numbers, least), rule, numbers)
    return numbers


def future_size(problem: Counts, sd: ArrayLike | None, size: Values) -> Values:
    if sd is not None:
        raise UnsupportedError("A future count has a size, its exposure or trials, and no sd.")
    return whole("size", size, 1) if problem.first.is_binomial else size


class CountFit(Fit):
    """Results about the signal of one count, or about the first rate or proportion of two."""

    _problem: Counts
    _most_likely = staticmethod(classical.maximum_likelihood)
    _posterior_of: Any = staticmethod(densities.posterior)
    _confidence = staticmethod(classical.confidence)

    def __init__(self, model: Model, problem: Counts, labels: Sequence[Any] | None = None) -> None:
        shape = np.shape(problem.first.count)
        self._set(model=model, _problem=problem, shape=shape, _labels=labels)

    @cached_property
    def _distinct(self) -> tuple[Self, Any] | None:
        found = self._problem.distinct()
        return found and (type(self)(self.model, found[0]), found[1])

    def _once_each(self, result: Callable[[Self], Any], *arguments: Values) -> Any:
        """`result` of this fit, worked out once for each outcome if the rows share all else."""
        if self._distinct is None or any(map(np.ndim, arguments)):
            return result(self)
        distinct, which = self._distinct
        try:
            return repeat(result(distinct), which)
        except InvalidRowError as error:
            raise error.at(checks.row_at(int(np.argmax(which == error.row)), self.shape)) from None

    def _numbers(self, result: Callable[..., Any], *arguments: Values) -> Any:
        """As `_once_each`, for a `result(fit, *arguments)` that is an array or an interval."""

        def of_fit(fit: Self) -> Any:
            def some(rows: Counts, *given: Values) -> Any:
                return result(fit if rows is fit._problem else type(fit)(fit.model, rows), *given)

            return in_blocks(some, fit._problem, *arguments)

        return self._once_each(of_fit, *arguments)

    @property
    def raw(self) -> Values:
        return self._problem.first.count / self._problem.first.size - self._problem.background

    @cached_property
    def posterior(self) -> Distribution:
        posterior: Distribution = self._once_each(lambda fit: fit._posterior_of(fit._problem))
        return posterior

    @property
    def conflict_pvalue(self) -> Values:
        return self._once_each(lambda fit: fourfold.conflict_pvalue(fit._problem))

    def _screened_conflicts(self, threshold: float) -> Values:
        return fourfold.screened(self._problem, threshold)

    @property
    def null_pvalue(self) -> Values:
        # The exact one-sided test of a bound is the conflict test of the opposite constraint.
        _, _, lower, upper, _, background = self._problem
        # One count may have no background, and then its bound is a rate of 0.
        has_lower = (lower + background > 0) | ((upper == math.inf) & self._problem.is_lone)
        if np.any((has_lower == (upper < math.inf)) & ~np.isnan(lower + upper + background)):
            raise UnsupportedError("null_pvalue needs exactly one bound, as in AtLeast or AtMost.")
        ends = np.where(has_lower, -background, upper), np.where(has_lower, lower, math.inf)
        opposite = self._problem._replace(lower=ends[0][()], upper=ends[1][()])
        return CountFit(self.model, opposite).conflict_pvalue

    @property
    def log_mass(self) -> Values:
        self._problem.unconstrained.require_proper("the flat prior without the constraint")
        return self._numbers(lambda fit: densities.log_mass(fit._problem))

    def of(self, what: Any) -> Fit:
        """The fit of the `"second"` rate or proportion, or of the constrained `"ratio"`.

        `"difference"` is that ratio too, whose log is the difference of the natural parameters.
        """
        problem = self._problem
        if problem.is_lone:
            self._refuse(f"of({what!r})")
        what = checks.one_of("what", what, ["first", "second", "ratio", "difference"])
        if what == "second":
            problem = problem.swapped()
        kind = CountFit if what in ("first", "second") else RatioFit
        return kind(self.model, problem, self._labels)

    def limits(self, level: float = 0.95, *, alpha: float = 0.05, beta: float = 0.05) -> Limits:
        """ISO 11929's quantities for one count, from the Poisson law and not the normal one.

        Parameters
        ----------
        level
            The probability of the two coverage intervals.
        alpha, beta
            The most that the chance of a false detection may be, and the chance of missing a true
            value at the detection limit.
        """
        if not self._problem.is_lone or np.any(self._problem.upper < math.inf):
            self._refuse("limits(), which is for one count with a lower bound alone,")
        given = {"level": level, "alpha": alpha, "beta": beta}
        chances = [checks.probability(name, value) for name, value in given.items()]
        return poisson_limits(self._problem, self.posterior, *chances)

    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values:
        if isinstance(rule, Stein):
            self._refuse("Stein")
        if rule != "bayes":
            return self.raw if rule == "mre" else self._most_likely(self._problem)
        if is_mean_or_quantile(loss):
            return self._numbers(lambda fit: least_loss(fit.posterior, loss, 1.0))
        spreads = type(self) is CountFit and not np.any(self._problem.lower == self._problem.upper)
        if isinstance(loss, Power) and loss.p > 1 and spreads:
            law, binomial = self._posterior_of, self._problem.first.is_binomial
            return self._numbers(lambda fit: of_rate(law(fit._problem), loss, binomial))
        # These bound their own memory, and may have to name a row.
        return self._once_each(lambda fit: least_loss(fit.posterior, loss, 1.0))

    def _interval(self, level: Values, kind: str, side: str) -> Interval:
        checks.common_shape(fit=self._problem.first.count, level=level)
        if kind == "simultaneous":
            self._refuse("A simultaneous band, which is for vectors,")
        if kind == "unified":
            if not self._problem.is_lone or side != "both":
                self._refuse("A unified interval, which is for one count and side='both',")
            checks.refuse(level <= 0.5, "level must be above 0.5 for a unified interval", level)

        def ends(fit: CountFit, level: Values) -> Interval:
            if kind == "unified":
                return feldman_cousins(fit._problem, level)
            if kind == "confidence":
                return fit._confidence(fit._problem, level, side)
            return intervals.credible(fit.posterior, level, kind, side)

        return Interval(*self._numbers(ends, level))

    def _future(self, sd: ArrayLike | None, size: Values) -> Values:
        checks.common_shape(fit=self._problem.first.count, size=size)
        return future_size(self._problem, sd, size)

    def _predict(self, future: Values, loss: Alpha, rule: Any) -> Any:
        if isinstance(rule, PlugIn):
            if isinstance(rule.expand, str) or np.any(rule.expand != 1):
                self._refuse("expand, since a count's mean fixes its variance,")
            centre = checks.as_floats("centre", self.estimate(rule=rule.centre))
            return densities.plug_in(self._problem, future, centre)
        if rule == "dual":
            self._refuse("The dual rule")
        if abs(loss.alpha) != 1:
            self._refuse(f"A prediction under {loss!r}, unlike KL() and ReverseKL(),")
        if rule == "mre":
            self._problem.unconstrained.require_proper("the flat prior without the constraint")
        best = densities.posterior_predictive if loss.alpha < 0 else densities.natural_plug_in

        def prediction(fit: CountFit) -> Distribution:
            return best(fit._problem.unconstrained if rule == "mre" else fit._problem, future)

        return self._once_each(prediction, future)


class RatioFit(CountFit):
    """Results about the ratio of two rates, or the odds ratio of two proportions."""

    _most_likely = staticmethod(classical.most_likely_ratio)
    _posterior_of = staticmethod(densities.posterior_of_ratio)
    _confidence = staticmethod(classical.confidence_for_ratio)

    @property
    def raw(self) -> Values:
        return classical.raw_ratio(self._problem)

    def _future(self, sd: ArrayLike | None, size: Values) -> Values:
        self._refuse("predict() of a ratio")
