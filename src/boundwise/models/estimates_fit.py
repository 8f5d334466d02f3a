"""The fit of a vector under linear constraints."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._immutable import cached_property
from boundwise._numerics.engine.blocks import join_blocks
from boundwise.constraints.parameters import Parameters
from boundwise.distributions.base import Distribution, Interval
from boundwise.distributions.coordinates import Independent
from boundwise.distributions.joint import JointDistribution
from boundwise.losses import Alpha, PointLoss, is_squared
from boundwise.models.contrast_fit import ContrastFit, LinearFit
from boundwise.models.contrasts import is_labelled, named_weights
from boundwise.models.fit import Fit
from boundwise.models.model import Model
from boundwise.models.regression import Covariates
from boundwise.models.summary import Summary
from boundwise.noise import NORMAL
from boundwise.rules.intervals import credible
from boundwise.rules.linear import bayes, equivariant, intervals, pvalues
from boundwise.rules.linear.chi_bar import PValue
from boundwise.rules.linear.problem import LinearProblem
from boundwise.rules.named import PlugIn, Stein
from boundwise.rules.optimal import equivariant_estimate

_MOST_ROWS = 128


class EstimatesFit(LinearFit):
    """Estimates and intervals have the parameters on their last axis. Tests are one a row."""

    _parameters: Parameters
    _covariates: Covariates | None = None

    def __init__(self, model: Model, problem: LinearProblem, parameters: Parameters) -> None:
        self._set(model=model, _problem=problem, shape=problem.shape, _parameters=parameters)
        self._set(_labels=None if problem.shape else parameters.names)

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names of the parameters, if they have any."""
        return self._parameters.names

    @property
    def raw(self) -> Values:
        return self._problem.x.copy()

    @cached_property
    def posterior(self) -> bayes.Posterior:
        return bayes.posterior(self._problem)

    @cached_property
    def _conflict_test(self) -> PValue:
        return pvalues.conflict_pvalue(self._problem)

    @cached_property
    def _null_test(self) -> PValue:
        return pvalues.null_pvalue(self._problem)

    @property
    def log_mass(self) -> Values:
        return self.posterior.log_mass

    def of(self, what: Any) -> Fit:
        """The scalar fit of one parameter, or of a weighted sum of them.

        `what` is a position, a name, text such as `"high - low"`, a mapping from names to weights,
        or an array with the weights on its last axis. After `fit_results`, a mapping or data frame
        holds new covariates instead, and the fit is that of the linear predictor at each row.
        """
        covariates = self._covariates
        new = covariates.design(what) if covariates and is_labelled(what) else what
        weights, sd = named_weights(new, self._parameters), None
        checks.common_shape(fit=self._problem.x, weights=weights)
        if self._future_sd is not None:  # that of the same sum of one new value from each group
            sd = np.hypot.reduce(weights * self._future_sd, axis=-1, initial=0.0)
        elif covariates and np.ndim(new):
            sd = covariates.residual_sd
        return ContrastFit(self, weights, sd)

    def summary(self, level: float = 0.95) -> Summary:
        columns = {"raw": self.raw, "se": self._problem.errors.se, "mle": self.estimate()}
        notes = [f"Each interval covers every allowed truth at least {100 * level:g}% of the time."]
        try:
            columns |= {"bayes": self.estimate(rule="bayes"), "posterior_sd": self.posterior.std()}
        except UnsupportedError as error:
            notes.append(f"There is no posterior. {error}")
        columns["lower"], columns["upper"] = self.interval(level)
        tests = {"conflict_p": self._conflict_test}
        try:
            tests["null_p"] = self._null_test
        except UnsupportedError as error:
            notes.append(str(error))
        for name, test in tests.items():
            columns[name] = np.asarray(test.value)[..., None]
            if largest := np.fmax.reduce(test.error, axis=None, initial=0.0):
                notes.append(f"{name} is simulated, with a standard error of {largest:.1g}.")
        columns = {name: np.broadcast_to(c, self._problem.x.shape) for name, c in columns.items()}
        notes += filter(None, [self._conflict_message(), self._guarantee_note()])
        return Summary(repr(self.model), columns, self._labels, notes)

    def _repr_html_(self) -> str | None:
        """Only where it is quick: a notebook calls this unasked."""
        few = self._problem.x.size <= 50 and self._problem.is_simple_order
        return self.summary()._repr_html_() if few else None

    def _may_conflict(self, threshold: float) -> bool:
        return bool(np.any(self._screened_conflicts(threshold) < threshold))

    def _screened_conflicts(self, threshold: float) -> Values:
        return pvalues.screened_conflicts(self._problem, threshold)

    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values:
        self._require_offered(rule)
        if rule == "mle":
            return self._problem.mle.copy()
        if rule == "mre":
            return equivariant_estimate(equivariant.each_alone(self._problem), loss, NORMAL)
        if is_squared(loss):
            return bayes.estimate(self._problem, self.posterior, loss)
        return self._in_blocks(lambda fit: bayes.estimate(fit._problem, fit.posterior, loss))

    def _in_blocks(self, result: Callable[["EstimatesFit"], Any]) -> Any:
        """A long batch, a few rows at a time: the law of a parameter is a table for each row."""

        def of_block(index: Any) -> Any:
            if not index:
                return result(self)
            return result(EstimatesFit(self.model, self._problem.take(index), self._parameters))

        return join_blocks(of_block, self.shape, _MOST_ROWS)

    def _interval(self, level: Values, kind: str, side: str) -> Interval:
        self._require_offered(kind)
        if kind == "confidence":
            return intervals.confidence(self._problem, level, side)
        if kind == "simultaneous":
            return intervals.simultaneous(self._problem, level, side)

        def of_fit(fit: EstimatesFit) -> Interval:
            each = map(fit.posterior.marginal, bayes.axes(fit._problem, np.ndim(level)))
            ends = zip(*(credible(law, level, kind, side) for law in each), strict=True)
            return Interval(*map(bayes.side_by_side, ends))

        return of_fit(self) if np.ndim(level) else Interval._make(self._in_blocks(of_fit))

    def _predict(self, future: Values, loss: Alpha, rule: Any) -> JointDistribution:
        self._require_offered(rule)
        problem = self._problem
        shape = checks.common_shape(fit=problem.x, sd=future)
        if isinstance(rule, PlugIn):
            centre = self.estimate(rule=rule.centre)
            return equivariant.joint_normal(centre, future * np.sqrt(rule.expand))
        if rule != "bayes":
            centre = problem.x if rule == "mre" else equivariant.default_centre(problem)
            return equivariant.joint_density(problem, centre, future, loss.n)
        if loss.n == 1:
            joint: JointDistribution = self.posterior.joint_predictive(future)
            return joint
        if loss.n < math.inf:
            if not problem.is_box or not (problem.errors.known or problem.errors.separate):
                self._refuse(
                    f"The Bayes density of a whole vector under {loss!r}, unlike that of of(),"
                )
            # The parameters are independent, so the joint density is a product.
            each_alone = self.posterior[..., None]
            return Independent(each_alone.predictive(np.eye(shape[-1]), future, loss.n))
        sds = np.moveaxis(np.broadcast_to(future, shape), -1, 0)
        each: list[Distribution] = [
            self.posterior.predictive(i, sd, loss.n) for i, sd in enumerate(sds)
        ]
        moments = np.stack([(law.mean(), law.std()) for law in each], axis=-1)
        return equivariant.joint_normal(*moments)
