"""One or two samples under a constraint on a single number."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise.distributions.base import Shape
from boundwise.losses import Alpha, PointLoss
from boundwise.models.experiments.base import Experiment, Request, Span, Trial, quietly, rebuilt
from boundwise.models.fit import Fit
from boundwise.models.samples import TwoSample
from boundwise.noise import Normal
from boundwise.risk import coverage, divergence, point, radius, unknown_scale
from boundwise.risk.case import Setting
from boundwise.risk.chebyshev import Approx, Function
from boundwise.risk.polar import DF_RANGE
from boundwise.risk.sampling import Sampling
from boundwise.rules.named import PlugIn, Rule


def _correlation(name: str, value: Any) -> Values:
    return checks.within_range(name, value, "above -1 and below 1", lambda r: abs(r) < 1)


class ScalarExperiment(Experiment):
    """For two samples θ2 is 0, since no built-in rule's risk depends on it."""

    def __init__(
        self,
        model: Any,
        sd: Values,
        size: Values,
        truth: Mapping[str, Any] | None,
        **others: Values,
    ) -> None:
        self.is_pair = isinstance(model, TwoSample)
        super().__init__(model, sd, size, truth, **others)
        self.constraint = model.difference if self.is_pair else model.within
        self.prior = "uniform"
        self.is_known = not np.any(model.df < math.inf)
        stated = {name: getattr(model, name) for name in self._checks()}
        self.errors = stated | {name: self.truth[name] for name in stated.keys() & self.truth}
        lower, upper = self._bounds()
        true = {f"truth[{name!r}]": value for name, value in self.truth.items()}
        scale = {"df": model.df, "prior_power": model.prior_power, "sd": self.sd}
        self.rows = checks.common_shape(
            **stated, lower=lower, upper=upper, **scale, **true, **others
        )
        self.stated = self._sampling(stated)
        self.true = self._sampling(self.errors) if self.truth else self.stated
        self.se = self.true.se

    def _checks(self) -> dict[str, Any]:
        if self.is_pair:
            return {"se1": checks.positive, "se2": checks.non_negative, "corr": _correlation}
        return {"se": checks.positive}

    def _bounds(self) -> tuple[Values, Values]:
        return self.constraint.lower, self.constraint.upper

    def _sampling(self, errors: Mapping[str, Values]) -> Sampling:
        return Sampling.of(*(*errors.values(), 0.0, 0.0)[:3], *self._bounds(), self.rows)

    def truths(self, at: Any, rules: list[Rule | None]) -> tuple[Values, Shape]:
        at = checks.finite("at", at)
        return at, checks.common_shape(at=at, **{"the model": np.broadcast_to(0.0, self.rows)})

    def span(self, what: str) -> Span:
        return Span(self.true.lower, self.true.upper, self.true.spread)

    def setting(self) -> Setting:
        lower, upper = self._bounds()
        inwards = np.isinf(upper) * 1.0 - np.isinf(lower)
        is_half_line = np.all((inwards != 0) | np.isnan(upper - lower))
        return Setting(
            "half-line" if is_half_line else "interval",
            self.prior,
            self.is_known,
            not np.any(self.stated.noise > 0),
            inwards,
            self.model.prior_power,
            self.model.noise,
            self._excess_spread() if self.truth else None,
        )

    def _excess_spread(self) -> Values:
        """σU − σV, which says whether wrong variances can spoil the gain from the future value."""
        if self.sd is None:
            return math.inf
        beta, after = divergence.after_seeing(self.stated, self.sd)
        later = divergence.true_spread_after(beta, self.true, self.true_sd) / after
        return later - self.true.spread / self.stated.spread

    def fit_at(self, d: Values) -> Fit:
        """The fit with x1 = d and x2 = 0."""
        with quietly():
            fit: Fit = self.model.fit(d, 0.0) if self.is_pair else self.model.fit(d)
        return fit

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
        return Trial(model.fit(*data), target, self.true.se, scale)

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
            return Approx(unknown_scale.student_risk(self.true.se, self.sd, model.df, 0.0))
        if rule == "bayes" and self.prior == "uniform":
            return unknown_scale.bayes_risk_under_kl(
                at, self.sd, self.true, model.df, model.prior_power
            )
        return None

    def _point_risk(self, at: Values, loss: PointLoss, rule: Rule) -> Approx | None:
        def estimate(d: Values) -> Values:
            return self.fit_at(d).estimate(loss, rule)

        true, model = self.true, self.model
        if self.is_known or (rule == "mle" and isinstance(model.noise, Normal)):
            return self._expected(estimate, point.cost_of(loss, true.noise / true.se), at)
        if rule == "mre" and self._df_is_moderate:
            at = true.anchor  # its risk is the same everywhere
        elif not self._scales_about_a_bound:
            return None
        return unknown_scale.point_risk(
            estimate, loss, at, true, model.df, model.noise, rule != "mre"
        )

    def _expected(self, estimate: Function, cost: point.Cost, at: Values) -> Approx:
        return point.expected_cost(estimate, cost, at, self.true)

    def _centre_of(self, loss: Alpha, rule: Rule) -> Function:
        if isinstance(rule, PlugIn):
            return lambda d: self.fit_at(d).estimate(rule=rule.centre)
        return lambda d: self.fit_at(d).predict(self.sd, loss, rule).mean()

    def _width_of(self, loss: Alpha, rule: Rule) -> Values:
        return self.fit_at(self.true.anchor).predict(self.sd, loss, rule).std()

    def _log_density_at_x(self, loss: Alpha) -> Function:
        return lambda d: self.fit_at(d).predict(self.sd, loss, "bayes").logpdf(d)

    def _density_risk(self, at: Values, loss: Alpha, rule: Rule) -> Approx | None:
        stated, true, sd, true_sd = self.stated, self.true, self.sd, self.true_sd
        if rule != "mre" and (rule != "bayes" or loss.alpha == 1):
            centre, width = self._centre_of(loss, rule), self._width_of(loss, rule)
            return divergence.of_normal(
                loss, lambda cost: self._expected(centre, cost, at), width, true_sd, true
            )
        # The error of x itself is all noise, with mean 0.
        width, free = np.hypot(sd, stated.se / math.sqrt(loss.n)), replace(true, noise=true.se)
        mre = divergence.of_normal(loss, lambda cost: Approx(cost.of(0.0)), width, true_sd, free)
        if rule == "mre":
            return mre
        if self.prior != "uniform" or (self.truth and loss.alpha > -1):
            return None
        if loss.alpha == -1:
            return divergence.of_bayes_under_kl(at, mre.value, stated, sd, true, true_sd)
        return divergence.of_bayes(loss, self._log_density_at_x(loss), at, sd, true)

    def exact_coverage(self, at: Values, request: Request) -> tuple[Approx, Approx] | None:
        rule = request.rule
        if callable(rule.centre if isinstance(rule, PlugIn) else rule):
            return None

        def ends(d: Values) -> Any:
            return request.of(self.fit_at(d), self.sd)

        sd, model = 0.0 if self.sd is None else self.true_sd, self.model
        if self.is_known:
            return coverage.with_known_scale(ends, at, self.true, sd, self.prior == "uniform")
        if self._scales_about_a_bound:
            return coverage.with_estimated_scale(ends, at, self.true, sd, model.df, model.noise)
        return None
