"""One or two samples under a constraint on a single number."""

import math
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._problem import Other
from boundwise.constraints.elementwise import Between
from boundwise.distributions.base import Shape
from boundwise.losses import SQUARED, Alpha, PointLoss, is_squared
from boundwise.models.experiments.base import Request, Span, Trial, rebuilt
from boundwise.models.experiments.samples import SampleExperiment
from boundwise.models.fit import Fit
from boundwise.models.scalar_fit import ScalarFit
from boundwise.noise import Normal
from boundwise.risk import bayes_density, coverage, divergence, point, unknown_scale
from boundwise.risk.averaging import radius
from boundwise.risk.averaging.adaptive import Approx, Function
from boundwise.risk.averaging.polar import DF_RANGE
from boundwise.risk.coverage import Covered
from boundwise.rules.named import PlugIn, Rule


class ScalarExperiment(SampleExperiment):
    """For two samples θ2 is 0, since no named rule's risk depends on it."""

    def truths(self, at: Any) -> tuple[Values, Shape]:
        at = self._resolvable(at, self.true.spread)
        return at, self._shape_with(at)

    def _shape_with(self, at: Values) -> Shape:
        if not self.rows:
            return getattr(at, "shape", ())
        return checks.common_shape(at=at, **{"the model": self.rows})

    def span(self, what: str) -> Span:
        return Span(self.true.lower, self.true.upper, self.true.spread)

    @cached_property
    def _is_plain(self) -> bool:
        return self.prior == "uniform" and isinstance(self.constraint, Between)

    def fit_at(self, d: Values) -> Fit:
        if not self._is_plain:
            return super().fit_at(d)
        # Checking the data and looking for conflicts would cost more than the rule itself.
        model, shape = self.model, self._shape_with(d)
        errors = (model.se1, Other(0.0, model.se2, model.corr)) if self.is_pair else (model.se,)
        return ScalarFit(model, model._problem(d, *errors), shape, None, model.noise)

    def scores_needed(self, shape: Shape) -> int:
        return 1 + self.is_pair + (not self.is_known) + (not isinstance(self.model.noise, Normal))

    def trial(self, scores: Any, at: Values, shape: Shape) -> Trial:
        columns = iter(scores.T.reshape(scores.shape[1], -1, *(1,) * len(shape)))
        z, scale = next(columns), 1.0
        if not self.is_known:
            scale = unknown_scale.scale_ratio(self.model.df, next(columns))
        if not isinstance(self.model.noise, Normal):
            length = radius.quantiles(self.model.noise, self.model.df, next(columns))
            stretch = length / np.hypot(z, scale * np.sqrt(self.model.df))
            z, scale = z * stretch, np.maximum(scale * stretch, 1e-100)
        d = np.broadcast_to(at + self.true.spread * z, (len(scores), *shape))
        if not self.is_pair:
            return self._trial([d], at, scale)
        second = (self.true.slope - 1) * (d - at) + self.true.noise * next(columns)
        return self._trial([d + second, second], at, scale)

    def _trial(self, data: list[Values], target: Values, scale: Values) -> Trial:
        model = self.model
        if not self.is_known:
            names = ("se1", "se2") if self.is_pair else ("se",)
            model = rebuilt(model, **{name: getattr(model, name) * scale for name in names})
        return Trial(model.fit(*data), target, scale)

    @cached_property
    def _scales_about_a_bound(self) -> bool:
        """Whether the polar integrals apply to every named rule."""
        unbounded = not np.any(np.isfinite(self.true.upper - self.true.lower))
        return unbounded and self.prior == "uniform" and self._df_is_moderate

    @property
    def _df_is_moderate(self) -> bool:
        return not np.any((self.model.df < DF_RANGE[0]) | (self.model.df > DF_RANGE[1]))

    def exact_risk(self, at: Values, loss: PointLoss | Alpha, rule: Rule | None) -> Approx | None:
        rule = "bayes" if rule is None else rule
        if not isinstance(rule.centre if isinstance(rule, PlugIn) else rule, str):
            return None
        if isinstance(loss, PointLoss):
            return self._point_risk(at, loss, rule)
        if self.is_known:
            return self._density_risk(at, loss, rule)
        model = self.model
        if (
            loss.alpha > -1
            or self.truth
            or not (self._df_is_moderate and isinstance(model.noise, Normal))
        ):
            return None
        if rule == "mre":
            return Approx(
                unknown_scale.student_risk(self.true.se + self._gaps(), self.sd, model.df, 0.0)
            )
        if rule == "bayes" and self.prior == "uniform":
            return unknown_scale.bayes_risk_under_kl(
                at, self.sd, self.true, model.df, model.prior_power
            )
        return None

    def _point_risk(self, at: Values, loss: PointLoss, rule: Rule) -> Approx | None:
        def estimate(d: Values) -> Values:
            return self._first(self.fit_at(d).estimate(loss, rule))

        true, model = self.true, self.model
        if self.is_known or (rule == "mle" and isinstance(model.noise, Normal)):
            cost = point.cost_of(loss, math.sqrt(true.dimension) * true.noise / true.se)
            return self._expected_cost(estimate, cost, at, loss, rule)
        if rule == "mre" and self._df_is_moderate:
            at = true.anchor  # its risk is the same everywhere
        elif not self._scales_about_a_bound:
            return None
        return unknown_scale.point_risk(
            estimate, loss, at, true, model.df, model.noise, rule != "mre"
        )

    def _gaps(self) -> Values:
        """NaN in the rows where the model has a missing value, and 0 elsewhere."""
        return 0.0 * self._first(self.fit_at(self.true.anchor).raw)

    def _expected_cost(
        self, estimate: Function, cost: point.Cost, at: Values, loss: PointLoss, rule: Rule
    ) -> Approx:
        """`estimate` is that of `rule` under `loss`."""
        is_mle = rule == "mle"
        clips = is_mle and self._is_plain and self.model._estimated is None and not self.truth
        if clips and (risk := point.of_clipping(cost, at, self.true)):
            return risk
        is_quick = self._is_plain and (is_mle or is_squared(loss))
        return point.expected_cost(estimate, cost, at, self.true, is_quick, not is_mle)

    def _first(self, result: Values) -> Values:
        """The part of a fit's result that the formulas need."""
        return result

    def _log_density_at_x(self, loss: Alpha) -> Function:
        return lambda d: self.fit_at(d).predict(self.sd, loss, "bayes").logpdf(d)

    def _density_risk(self, at: Values, loss: Alpha, rule: Rule) -> Approx | None:
        stated, true, sd, true_sd = self.stated, self.true, self.sd, self.true_sd
        if rule == "mre":
            return divergence.of_mre(loss, stated.se + self._gaps(), sd, true, true_sd)
        if rule != "bayes" or loss.alpha == 1:
            return self._normal_density_risk(at, loss, rule)
        if self.prior == "uniform" and loss.alpha == -1:
            return bayes_density.under_kl(loss, at, stated, sd, true, true_sd)
        if self.prior == "uniform" and not self.truth:
            return bayes_density.under_alpha(loss, self._log_density_at_x(loss), at, sd, true)
        if not isinstance(self.constraint, Between):
            return None
        return divergence.of_any(
            loss, lambda d: self.fit_at(d).predict(sd, loss).logpdf, at, true_sd, true
        )

    def _normal_density_risk(self, at: Values, loss: Alpha, rule: Rule) -> Approx:
        def centre(d: Values) -> Values:
            fit = self.fit_at(d)
            if isinstance(rule, PlugIn):
                return self._first(fit.estimate(rule=rule.centre))
            return self._first(fit.predict(self.sd, loss, rule).mean())

        def expected(cost: point.Cost) -> Approx:
            named = rule.centre if isinstance(rule, PlugIn) else rule
            return self._expected_cost(centre, cost, at, SQUARED, named)

        if isinstance(rule, PlugIn) and not isinstance(rule.expand, str):
            width = self.sd * rule.expand**0.5
        else:
            width = self._first(self.fit_at(self.true.anchor).predict(self.sd, loss, rule).std())
        return divergence.of_normal(loss, expected, width, self.true_sd, self.true)

    def exact_coverage(self, at: Values, request: Request) -> Covered | None:
        rule = request.rule
        if callable(rule.centre if isinstance(rule, PlugIn) else rule):
            return None

        def ends(d: Values) -> Any:
            return request.of(self.fit_at(d), self.sd)

        sd, model = 0.0 if self.sd is None else self.true_sd, self.model
        if self.is_known:
            # A rule made for two correlated samples may fall as d rises.
            is_alone = not (self.truth and np.any(self.stated.noise > 0))
            monotone = self.prior == "uniform" and is_alone
            return coverage.with_known_scale(ends, at, self.true, sd, monotone)
        if self._scales_about_a_bound:
            return coverage.with_estimated_scale(ends, at, self.true, sd, model.df, model.noise)
        return None
