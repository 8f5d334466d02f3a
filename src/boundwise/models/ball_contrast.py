"""The fit of one coordinate or weighted sum of a vector in a ball."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._problem import Problem
from boundwise.constraints.ball import length
from boundwise.distributions.base import Distribution, Interval
from boundwise.losses import Alpha, PointLoss, is_squared
from boundwise.models.fit import Fit
from boundwise.models.scalar_fit import ScalarFit
from boundwise.rules import any_prior, intervals, vectors
from boundwise.rules.least_loss import least_loss
from boundwise.rules.named import PlugIn, Stein

if TYPE_CHECKING:
    from boundwise.models.ball_fit import BallFit


class BallContrastFit(Fit):
    """One coordinate or weighted sum, with the others integrated out."""

    _whole: "BallFit"
    _weights: Values
    _free: ScalarFit
    """The contrast's fit under no constraint."""

    def __init__(self, whole: "BallFit", weights: Values) -> None:
        free = Problem(whole.raw @ weights, whole._errors.se * length(weights), -math.inf, math.inf)
        self._set(
            model=whole.model, shape=whole.shape, _labels=whole._labels if whole.shape else None
        )
        self._set(_whole=whole, _weights=weights, _free=ScalarFit(whole.model, free, whole.shape))

    @property
    def raw(self) -> Values:
        return self._free.raw

    @cached_property
    def posterior(self) -> Distribution:
        return self._whole.posterior._projected(self._weights)

    @property
    def conflict_pvalue(self) -> Values:
        return self._whole.conflict_pvalue

    @property
    def log_mass(self) -> Values:
        return self._whole.log_mass

    def _guarantee_note(self) -> None:
        """The model's guarantee is about the whole vector."""

    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values:
        if rule == "mre" or isinstance(rule, Stein):
            return self._free.estimate(loss, rule)
        if rule == "mle" or is_squared(loss):
            return self._whole.estimate(loss, rule) @ self._weights
        return least_loss(self.posterior, loss, self._free._problem.se)

    def _interval(self, level: Values, kind: str, side: str) -> Interval:
        if kind in ("unified", "simultaneous"):
            self._refuse(f"A {kind} interval for one contrast")
        if kind != "confidence":
            return intervals.credible(self.posterior, level, kind, side)
        reach, other = self._whole._radius * length(self._weights), self._whole._problem.other
        if other is not None:
            se = other.se[..., 0] if np.ndim(other.se) else other.se
            other = other._replace(x=other.x @ self._weights, se=se)
        problem = self._free._problem._replace(lower=-reach, upper=reach, other=other)
        return vectors.about_raw_and_mle(problem, self.estimate(rule="mle"), level, side)

    def _predict(self, future: Values, loss: Alpha, rule: Any) -> Distribution:
        if rule == "dual" or isinstance(getattr(rule, "expand", None), str):
            self._refuse(f"The rule {rule!r}")
        if rule in (None, "bayes"):
            if loss.n < math.inf:
                power = min(loss.n, any_prior.LARGEST_POWER)
                sd = future * math.sqrt(power) / length(self._weights)
                return self._whole._bayes_density(sd, 1.0)._projected(self._weights, power)
            rule = PlugIn("bayes")
        if isinstance(rule, PlugIn):
            centre = self.estimate(rule=rule.centre)
            rule = PlugIn(lambda _: centre, rule.expand)
        return self._free._predict(future, loss, rule)
