"""The fit of one or two normal samples under a constraint on a single number."""

from collections.abc import Callable, Sequence
from typing import Any

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._problem import Problem, of_difference, of_second
from boundwise.distributions.base import Distribution, Interval, Shape
from boundwise.distributions.truncated import normal_about
from boundwise.losses import Alpha, PointLoss
from boundwise.models.fit import Fit
from boundwise.models.model import Model
from boundwise.noise import NORMAL, Noise, Normal
from boundwise.rules import densities, dual, estimates, intervals, pvalues
from boundwise.rules.limits import Limits, characteristic_limits
from boundwise.rules.named import PlugIn, Stein
from boundwise.rules.optimal import bayes_estimate, equivariant_estimate


class ScalarFit(Fit):
    """A `Problem`, with the prior flat on the constraint."""

    _problem: Problem
    _noise: Noise

    def __init__(
        self,
        model: Model,
        problem: Problem,
        shape: Shape,
        labels: Sequence[Any] | None = None,
        noise: Noise = NORMAL,
    ) -> None:
        self._set(model=model, _problem=problem, shape=shape, _labels=labels, _noise=noise)

    @property
    def raw(self) -> Values:
        return estimates.raw_estimate(self._problem)

    @cached_property
    def posterior(self) -> Distribution:
        return densities.posterior(self._problem)

    @property
    def conflict_pvalue(self) -> Values:
        return pvalues.conflict_pvalue(self._problem)

    @property
    def null_pvalue(self) -> Values:
        return pvalues.null_pvalue(self._problem)

    @property
    def log_mass(self) -> Values:
        return densities.log_mass(self._problem)

    def of(self, what: Any) -> Fit:
        other = self._problem.other
        if other is None:
            self._refuse(f"of({what!r})")
        if checks.one_of("what", what, ["first", "second", "difference"]) == "first":
            return self
        problem = (
            of_second(self._problem, other) if what == "second" else of_difference(self._problem)
        )
        return ScalarFit(self.model, problem, self.shape, self._labels, self._noise)

    def limits(
        self,
        level: float = 0.95,
        *,
        alpha: float = 0.05,
        beta: float = 0.05,
        uncertainty: Callable[[Any], Any] | None = None,
    ) -> Limits:
        """ISO 11929's quantities, for one sample on a half-line.

        Parameters
        ----------
        level
            The probability of the two coverage intervals.
        alpha, beta
            The chances of a false detection, and of missing a true value at the detection limit.
        uncertainty
            The standard uncertainty as a function of the true value, if it is not always `se`.
            It is called with one true value for each row.
        """
        if self._problem.other is not None:
            self._refuse("limits(), except through of('difference'),")
        if self._problem.estimated is not None and not isinstance(self._noise, Normal):
            self._refuse("limits() with noise other than normal")
        given = {"level": level, "alpha": alpha, "beta": beta}
        level, alpha, beta = (checks.probability(name, value) for name, value in given.items())
        return characteristic_limits(self._problem, self.posterior, level, alpha, beta, uncertainty)

    def _may_conflict(self, threshold: float) -> bool:
        return pvalues.may_conflict(self._problem, threshold)

    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values:
        if isinstance(rule, Stein):
            self._refuse("Stein, which needs two samples in three or more dimensions,")
        if rule == "mle":
            return estimates.maximum_likelihood(self._problem)
        optimal = bayes_estimate if rule == "bayes" else equivariant_estimate
        return optimal(self._problem, loss, self._noise)

    def _interval(self, level: Values, kind: str, side: str) -> Interval:
        if kind == "unified":
            return intervals.feldman_cousins(self._problem, level, side)
        if kind == "simultaneous":
            self._refuse("A simultaneous band, which is for vectors,")
        if kind == "confidence":
            return intervals.confidence(self._problem, self._posterior_of_difference, level, side)
        return intervals.credible(self.posterior, level, kind, side)

    def _posterior_of_difference(self) -> Distribution:
        return densities.posterior_of_difference(self._problem)

    def _predict(self, future: Values, loss: Alpha, rule: Any) -> Distribution:
        if not isinstance(self._noise, Normal):
            self._refuse("predict() with noise other than normal")
        checks.common_shape(fit=self.shape, sd=future)
        if isinstance(rule, PlugIn):
            centre, expand = self.estimate(rule=rule.centre), rule.expand
            if isinstance(expand, str):
                from boundwise.risk.expansion import safe_multiplier  # it needs the risk engine

                expand = safe_multiplier(self._problem, future, rule.centre)
            return normal_about(centre, future * expand**0.5)
        if rule == "dual":
            return dual.dual_density(self._problem, future, loss)
        density = densities.mre_density if rule == "mre" else densities.bayes_density
        return density(self._problem, future, loss.n)
