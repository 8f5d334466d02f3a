"""The fit of one or two samples of vectors under a `Ball`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.engine.arguments import map_rows
from boundwise._numerics.engine.runner import run
from boundwise._problem import Problem, theta_at
from boundwise._truncated import ball
from boundwise._truncated.priors.components import SMALLEST_RADIUS
from boundwise._truncated.priors.mixtures import MEAN, Latent, Mixture, Prior, Single
from boundwise._truncated.priors.tilted import Tilted
from boundwise.constraints.ball import length
from boundwise.distributions.base import Distribution, Interval, Shape
from boundwise.distributions.coordinates import one_contrast
from boundwise.distributions.radial import Radial
from boundwise.losses import Alpha, PointLoss, is_squared
from boundwise.models.ball_contrast import BallContrastFit
from boundwise.models.fit import Fit
from boundwise.models.model import Model
from boundwise.models.prior_fit import BoundFit
from boundwise.models.vector_fit import VectorFit
from boundwise.rules import any_prior, intervals, vectors
from boundwise.rules.any_prior import Blurred, Errors, Sharp
from boundwise.rules.least_loss import least_loss
from boundwise.rules.named import Rule


def _not_a_point(radius: Values, spread: Values) -> Values:
    """A radius that all rows share stays one number, unless it is too small for some."""
    if np.all(radius >= SMALLEST_RADIUS * np.fmax.reduce(spread, axis=None, initial=0.0)):
        return radius
    return np.maximum(radius, SMALLEST_RADIUS * spread)


class BallFit(VectorFit):
    """The problem's bounds are minus and plus the radius, or the largest one that is allowed."""

    _prior: Prior
    _model: Problem
    _errors: Errors
    _radius: Values
    _difference: Values
    _distance: Values

    def __init__(
        self,
        model: Model,
        problem: Problem,
        full: Shape,
        labels: Sequence[Any] | None,
        prior: Prior,
    ) -> None:
        super().__init__(model, problem, full, labels)
        by_row = (any_prior.model_of(problem), problem.upper)
        blank, radius = map_rows(lambda a: a[..., 0][()] if np.ndim(a) else a, by_row)
        errors = any_prior.errors_of(blank)
        self._set(_model=blank)
        if isinstance(prior, Single):
            prior = prior._replace(m=_not_a_point(prior.m, errors.spread))
        d = any_prior.raw_difference(problem)
        self._set(_prior=prior, _errors=errors, _radius=radius, _difference=d, _distance=length(d))

    def _standardised(self, function: Any, first: Values, second: Values) -> Values:
        spread = self._errors.spread
        return function(first / spread, second / spread, float(self._dimension))

    @property
    def _gap(self) -> Values:
        return np.maximum(self._distance - self._radius, 0.0) / self._errors.spread

    def _conflict_at(self, gap: Values) -> Values:
        """The least favourable truth is on the surface."""
        beyond = np.where(gap > 0, self._distance, np.nan)
        chance = self._standardised(ball.mass_outside, beyond, self._radius)
        return np.where(gap == 0, 1.0, chance)[()]

    @property
    def log_mass(self) -> Values:
        result = self._standardised(partial(run, ball.log_mass), self._radius, self._distance)
        nearly_all = result > -0.01
        radius = np.where(nearly_all, self._radius, np.nan)
        lost = self._standardised(ball.mass_outside, radius, self._distance)
        return np.where(nearly_all, np.log1p(-lost), result)[()]

    @np.errstate(all="ignore")
    def _towards_data(self, size: Values) -> Values:
        """A vector of that length in the direction of d, or of the first axis if d is 0."""
        if self._dimension == 1:  # where the result can be exact
            return np.sign(self._difference + (self._difference == 0)) * np.asarray(size)[..., None]
        vector = self._difference * np.asarray(size / self._distance)[..., None]
        if np.any(self._distance == 0):
            first_axis = np.asarray(size)[..., None] * np.eye(1, self._dimension)[0]
            vector = np.where(np.asarray(self._distance == 0)[..., None], first_axis, vector)
        return vector

    def _theta(self, size: Values) -> Values:
        """The estimate of θ if δ has this length."""
        delta, problem = self._towards_data(size), self._problem
        if problem.other is None:
            return delta
        return run(theta_at, delta, problem)

    def _joint(self, source: Sharp | Blurred, power: float) -> Radial:
        law = Tilted(self._prior, self._distance, source, power, self._dimension)
        return Radial(law, self._theta(law.nearest), self._towards_data(np.sign(law.widths.kappa)))

    @cached_property
    def posterior(self) -> Radial:
        se, spread, _, rest = self._errors
        if np.any(se == 0):
            self._refuse("The posterior of a vector that is known exactly")
        if np.all(rest == 0):
            any_prior.require_density(self._prior)
            return self._joint(Sharp(spread), 1.0)
        # Among rows with two estimates, an exact second mean gets an error that rounding hides.
        return self._joint(Blurred(self._model, 1e-9 * se * (rest == 0)), 1.0)

    def _bayes_density(self, sd: Values, power: float) -> Radial:
        return self._joint(Blurred(self._model, sd), min(power, any_prior.LARGEST_POWER))

    def _latent(self) -> Latent:
        return Latent(cast(Mixture, self._prior), self._distance, self._errors.spread)

    def of(self, what: Any) -> Fit:
        if isinstance(what, str) and what == "bound" and isinstance(self._prior, Mixture):
            return BoundFit(self, self._latent())
        return super().of(what)

    def _about(self, problem: Problem) -> Fit:
        full = (*self.shape, self._dimension)
        return BallFit(self.model, problem, full, self._labels, self._prior)

    def _dual_density(self, sd: Values, loss: Alpha) -> Distribution:
        if isinstance(self._prior, Mixture) or self._prior.is_atomic():
            self._refuse("The dual rule")
        return super()._dual_density(sd, loss)

    def _safe_multiplier(self, sd: Values, centre: Rule) -> Values:
        from boundwise.models.experiments.searches import safe_multiplier  # it needs the models

        return safe_multiplier(self.model, self._errors, sd, centre, self._dimension)

    def _part(self, which: Any) -> Fit:
        return BallContrastFit(self, one_contrast(which, self._dimension))

    def _constrained_estimate(self, loss: PointLoss, rule: str) -> Values:
        if rule == "mle":
            return self._theta(np.minimum(self._distance, self._radius) + 0 * self._errors.spread)
        if is_squared(loss):
            return self._theta(self._prior.seen(self._distance, self._errors.spread, MEAN))
        return least_loss(self.posterior._coordinates(), loss, self._problem.se)

    def _coordinate_intervals(self, level: Values, kind: str, side: str) -> Interval:
        if kind == "unified":
            self._refuse("A unified interval")
        if kind != "confidence":
            return intervals.credible(self.posterior._coordinates(), level, kind, side)
        return vectors.about_raw_and_mle(self._problem, self.estimate(rule="mle"), level, side)
