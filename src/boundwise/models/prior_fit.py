"""The fit of a scalar under a prior other than the flat one, and that of an uncertain bound."""

import math
from collections.abc import Sequence
from typing import Any

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._problem import of_second
from boundwise._truncated.priors.components import Point
from boundwise._truncated.priors.mixtures import Latent
from boundwise.distributions.base import Distribution, Interval, Shape
from boundwise.distributions.tabulated import Placed, Tabulated
from boundwise.distributions.truncated import normal_about
from boundwise.losses import Alpha, PointLoss, is_squared
from boundwise.models.fit import Fit
from boundwise.models.model import Model
from boundwise.models.scalar_fit import ScalarFit
from boundwise.models.summary import Summary
from boundwise.rules import intervals
from boundwise.rules.any_prior import Informed, errors_of
from boundwise.rules.least_loss import is_mean_or_quantile, least_loss
from boundwise.rules.named import PlugIn, Stein


class PriorFit(ScalarFit):
    """What needs no prior is inherited, and with an uncertain bound uses the loosest one."""

    _informed: Informed

    def __init__(
        self, model: Model, informed: Informed, shape: Shape, labels: Sequence[Any] | None
    ) -> None:
        super().__init__(model, informed.problem, shape, labels)
        self._set(_informed=informed)

    @cached_property
    def posterior(self) -> Distribution:
        return self._informed.posterior()

    @property
    def _has_uncertain_bound(self) -> bool:
        return not isinstance(self._informed.prior.component, Point)

    def of(self, what: Any) -> Fit:
        problem, prior, sign = informed = self._informed
        if isinstance(what, str) and what == "bound" and self._has_uncertain_bound:
            return BoundFit(self, informed.latent())
        if problem.other is None or sign < 0:
            self._refuse(f"of({what!r})")
        names = ["first", "second", "difference", *["bound"] * self._has_uncertain_bound]
        if checks.one_of("what", what, names) == "second":
            informed = Informed(of_second(problem, problem.other), prior, -1.0)
        elif what == "difference":
            informed = informed.of_difference()
        return PriorFit(self.model, informed, self.shape, self._labels)

    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values:
        if rule != "bayes":
            return super()._estimate(loss, rule)
        if is_squared(loss):
            return self._informed.mean()
        return least_loss(self.posterior, loss, self._problem.se)

    def _posterior_of_difference(self) -> Distribution:
        if self._has_uncertain_bound:
            return super()._posterior_of_difference()
        return self._informed.of_difference().posterior()

    def _predict(self, future: Values, loss: Alpha, rule: Any) -> Distribution:
        if rule not in (None, "bayes"):
            if getattr(rule, "centre", None) == "bayes" and isinstance(rule.expand, str):
                from boundwise.models.experiments import searches  # it needs the models

                safe = searches.safe_multiplier(
                    self.model, errors_of(self._problem), future, "bayes"
                )
                rule = PlugIn("bayes", safe)
            return super()._predict(future, loss, rule)
        checks.common_shape(fit=self.shape, sd=future)
        if loss.n == math.inf:
            return normal_about(self.estimate(), future)
        return self._informed.density(future, loss.n)


class BoundFit(Fit):
    """The posterior of an uncertain bound. Only Bayesian results exist for it."""

    _whole: Fit
    _posterior: Distribution

    def __init__(self, whole: Fit, law: Latent) -> None:
        self._set(model=whole.model, shape=whole.shape, _labels=whole._labels)
        self._set(_whole=whole, _posterior=Tabulated._unchecked(Placed(law)))

    @property
    def raw(self) -> Values:
        self._refuse("A raw estimate of the bound")

    @property
    def posterior(self) -> Distribution:
        return self._posterior

    @property
    def conflict_pvalue(self) -> Values:
        return self._whole.conflict_pvalue

    def summary(self, level: float = 0.95) -> Summary:
        lower, upper = self.interval(level, "equal-tailed")
        law = self._posterior
        columns = {"bayes": law.mean(), "posterior_sd": law.std(), "lower": lower, "upper": upper}
        note = f"The interval is credible, with {100 * level:g}% of the posterior and equal tails."
        return Summary(f"The bound in {self.model!r}", columns, self._labels, [note])

    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values:
        if rule != "bayes":
            self._refuse(f"The rule {rule!r} for the bound")
        if is_mean_or_quantile(loss):
            return least_loss(self._posterior, loss, 1.0)
        self._refuse("An estimate of the bound under a loss other than squared or absolute")

    def _interval(self, level: Values, kind: str, side: str) -> Interval:
        if kind not in ("shortest", "equal-tailed"):
            self._refuse(f"A {kind} interval for the bound (use 'shortest' or 'equal-tailed')")
        return intervals.credible(self._posterior, level, kind, side)

    def _predict(self, future: Values, loss: Alpha, rule: Any) -> Any:
        self._refuse("A prediction of the bound")
