"""The fit of one weighted sum of the parameters of `Estimates`."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise.distributions.base import Distribution, Interval
from boundwise.distributions.truncated import normal_about
from boundwise.losses import Alpha, PointLoss
from boundwise.models.fit import Fit
from boundwise.noise import NORMAL
from boundwise.rules import densities
from boundwise.rules.intervals import credible
from boundwise.rules.linear import bayes, equivariant, intervals
from boundwise.rules.linear.chi_bar import PValue
from boundwise.rules.linear.problem import LinearProblem
from boundwise.rules.named import PlugIn, Stein
from boundwise.rules.optimal import equivariant_estimate


class LinearFit(Fit):
    """What the fits of a whole vector and of a contrast share."""

    _default_rule: ClassVar[str] = "mle"
    _problem: LinearProblem

    @property
    @abstractmethod
    def _conflict_test(self) -> PValue: ...

    @property
    @abstractmethod
    def _null_test(self) -> PValue: ...

    @property
    def conflict_pvalue(self) -> Values:
        return self._for_each_row(self._conflict_test.value)

    @property
    def conflict_pvalue_error(self) -> Values:
        """The standard error of `conflict_pvalue`, which is 0 unless it is simulated."""
        return self._for_each_row(self._conflict_test.error)

    @property
    def null_pvalue(self) -> Values:
        return self._for_each_row(self._null_test.value)

    @property
    def null_pvalue_error(self) -> Values:
        """The standard error of `null_pvalue`, which is 0 unless it is simulated."""
        return self._for_each_row(self._null_test.error)

    def _for_each_row(self, values: Values) -> Values:
        return values + np.zeros(self.shape)

    def _require_offered(self, choice: Any) -> None:
        if isinstance(choice, Stein) or choice in ("dual", "unified"):
            self._refuse(repr(choice))
        if isinstance(choice, PlugIn) and isinstance(choice.expand, str):
            self._refuse("expand='safe'")


class ContrastFit(LinearFit):
    """weights @ θ. Its tests and `log_mass` are those of the whole vector."""

    _whole: LinearFit
    _weights: Any

    def __init__(self, whole: LinearFit, weights: Any, future_sd: Values | None) -> None:
        shape = np.broadcast_shapes(whole.shape, weights.shape[:-1])
        self._set(model=whole.model, shape=shape, _problem=whole._problem, _whole=whole)
        self._set(_weights=weights, _future_sd=future_sd)

    @property
    def raw(self) -> Values:
        return np.vecdot(self._weights, self._problem.x)

    @cached_property
    def posterior(self) -> Distribution:
        law: Distribution = self._whole.posterior.marginal(self._weights)
        return law

    @property
    def _conflict_test(self) -> PValue:
        return self._whole._conflict_test

    @property
    def _null_test(self) -> PValue:
        return self._whole._null_test

    @property
    def log_mass(self) -> Values:
        return self._for_each_row(self._whole.log_mass)

    def _conflict_message(self) -> str | None:
        return self._whole._conflict_message()

    def _guarantee_note(self) -> str | None:
        """None, because what is known of the whole vector need not hold for one contrast."""
        return None

    def _repr_html_(self) -> str | None:
        """None, because a notebook calls this unasked and the posterior may take seconds."""
        return None

    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values:
        self._require_offered(rule)
        problem, weights = self._problem, self._weights
        if rule == "mle":
            return np.vecdot(weights, problem.mle)
        if rule == "mre":
            alone = equivariant.contrast_alone(problem, weights, problem.x)
            return equivariant_estimate(alone, loss, NORMAL)
        return bayes.contrast_estimate(problem, self._whole.posterior, weights, loss)

    def _interval(self, level: Values, kind: str, side: str) -> Interval:
        self._require_offered(kind)
        if kind == "simultaneous":
            self._refuse("A simultaneous band of a contrast, unlike that of the whole vector,")
        if kind == "confidence":
            return intervals.contrast_confidence(self._problem, self._weights, level, side)
        return credible(self.posterior, level, kind, side)

    def _predict(self, future: Values, loss: Alpha, rule: Any) -> Distribution:
        self._require_offered(rule)
        checks.common_shape(fit=self.shape, sd=future)
        problem, weights = self._problem, self._weights
        if isinstance(rule, PlugIn):
            centre = self.estimate(rule=rule.centre)
            return normal_about(centre, future * np.sqrt(rule.expand))
        if rule == "bayes":
            law: Distribution = self._whole.posterior.predictive(weights, future, loss.n)
            return law
        centre = problem.x if rule == "mre" else equivariant.default_centre(problem)
        alone = equivariant.contrast_alone(problem, weights, centre)
        return densities.mre_density(alone, future, loss.n)
