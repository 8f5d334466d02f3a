"""One or two samples of vectors, under a `Box` or a `Ball`."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.extremes import extremes
from boundwise.constraints.ball import length
from boundwise.constraints.elementwise import Between
from boundwise.distributions.base import Interval, Shape
from boundwise.losses import Alpha, PointLoss, is_squared
from boundwise.models.experiments.base import Request, Span, Trial, rebuilt
from boundwise.models.experiments.question import Question
from boundwise.models.experiments.samples import SampleExperiment
from boundwise.models.experiments.scalar import ScalarExperiment
from boundwise.models.fit import Fit
from boundwise.models.vector_fit import for_each_coordinate
from boundwise.risk import divergence
from boundwise.risk.averaging import surface
from boundwise.risk.averaging.adaptive import Approx, Function
from boundwise.risk.averaging.lengths import RadialSampling
from boundwise.risk.averaging.sampling import Sampling
from boundwise.risk.case import Setting
from boundwise.risk.coverage import Covered
from boundwise.rules.intervals import credible
from boundwise.rules.named import PlugIn, Rule, Stein


class VectorExperiment(SampleExperiment):
    """Stein's rule shrinks towards the origin, so its truths are pairs (θ1, θ2)."""

    is_vector = True

    def __init__(self, model: Any, question: Question) -> None:
        super().__init__(model, question)
        centres = (rule.centre if isinstance(rule, PlugIn) else rule for rule in question.rules)
        self._needs_both = self.is_pair and any(isinstance(rule, Stein) for rule in centres)
        self.se, self.true_sd = for_each_coordinate(self.se), for_each_coordinate(self.true_sd)

    def truths(self, at: Any) -> tuple[Values, Shape]:
        spread = for_each_coordinate(self.true.spread)
        at = checks.finite("at", at) if self._needs_both else self._resolvable(at, spread)
        if self._needs_both and (np.ndim(at) < 2 or len(at) != 2):
            raise ValueError(
                "The risk of Stein depends on both means, so at must be the pair (θ1, θ2) of "
                f"vectors, but has shape {np.shape(at)}."
            )
        for one in at if self._needs_both else ():
            self._resolvable(one, spread)
        if not np.ndim(at) or not at.shape[-1]:
            raise ValueError(f"at must have the coordinates on its last axis, but got {at}.")
        model = self._data_shape()
        return at, checks.common_shape(at=at[0] if self._needs_both else at, **{"the model": model})

    def _data_shape(self) -> Shape:
        return (*self.rows, 1)

    def scores_needed(self, shape: Shape) -> int:
        return (1 + self.is_pair) * shape[-1]

    def trial(self, scores: Any, at: Values, shape: Shape) -> Trial:
        first, second = at if self._needs_both else (at, 0.0)
        z = scores.reshape(len(scores), -1, *(1,) * (len(shape) - 1), shape[-1])
        spread, slope, noise = map(
            for_each_coordinate, (self.true.spread, self.true.slope, self.true.noise)
        )
        error = np.broadcast_to(spread * z[:, 0], (len(scores), *shape))
        if not self.is_pair:
            return Trial(self.model.fit(first + error), first, 1.0)
        other = (slope - 1) * error + noise * z[:, 1]
        return Trial(self.model.fit(first + error + other, second + other), first, 1.0)

    def exact_risk(self, at: Values, loss: PointLoss | Alpha, rule: Rule | None) -> Approx | None:
        centre = rule.centre if isinstance(rule, PlugIn) else rule
        return None if self._needs_both or callable(centre) else self._exact_risk(at, loss, rule)

    @abstractmethod
    def _exact_risk(
        self, at: Values, loss: PointLoss | Alpha, rule: Rule | None
    ) -> Approx | None: ...


class BoxExperiment(VectorExperiment):
    """Its `coordinates` are independent scalar experiments."""

    coordinates: ScalarExperiment

    def __init__(self, model: Any, question: Question) -> None:
        super().__init__(model, question)
        errors = {name: for_each_coordinate(getattr(model, name)) for name in self._checks()}
        sides = {self.constrained: Between(self.constraint.lower, self.constraint.upper)}
        each = rebuilt(model, **errors, **sides, df=math.inf, prior_power=0.0)
        truth = {name: for_each_coordinate(value) for name, value in self.truth.items()}
        question = question._replace(
            sd=for_each_coordinate(self.sd),
            size=1.0,
            truth=truth | ({"sd": self.true_sd} if "sd" in truth else {}),
            rules=[self._for_each(rule) for rule in question.rules],
        )
        self.coordinates = ScalarExperiment(each, question)

    def _bounds(self) -> tuple[Values, Values]:
        sides = np.broadcast_shapes(
            np.shape(self.constraint.lower), np.shape(self.constraint.upper)
        )
        return np.broadcast_to(-math.inf, sides[:-1]), math.inf

    def _data_shape(self) -> Shape:
        return np.broadcast_shapes(self.coordinates.rows, (*self.rows, 1))

    def setting(self) -> Setting:
        return replace(self.coordinates.setting(), shape="box")

    def _for_each(self, rule: Rule | None, at: Values = None) -> Rule | None:
        """With `at`, "safe" becomes the one multiplier that all coordinates share."""
        if not isinstance(rule, PlugIn) or (isinstance(rule.expand, str) and at is None):
            return rule
        expand = rule.expand
        if isinstance(expand, str):
            width = self.fit_at(np.zeros(at.shape[-1])).predict(self.sd, rule=rule).std()
            expand = (width[..., 0] / self.sd) ** 2
        return PlugIn(rule.centre, for_each_coordinate(expand))

    def of_coordinates(self) -> tuple[Any, Question]:
        at, each = np.zeros(self._data_shape()), self.coordinates
        rules = [self._for_each(rule, at) for rule in self.question.rules]
        for rule in rules:
            centre = rule.centre if isinstance(rule, PlugIn) else rule
            if callable(centre) or isinstance(centre, Stein):
                raise UnsupportedError(
                    f"The rule {rule!r} may tie the coordinates of a Box together, so they cannot "
                    "be searched one by one. Pass the truths that matter to risk() or coverage()."
                )
        return each.model, each.question._replace(rules=rules)

    def _apart(self, at: Values) -> list[tuple[ScalarExperiment, Values]]:
        """Many truths go one coordinate at a time, so that they share all that they can."""
        whole, count = self.coordinates, at.shape[-1]
        if self.rows or whole.rows != (count,) or at.size < 32 * count:
            return [(whole, at)]
        sides = np.broadcast_arrays(self.constraint.lower, self.constraint.upper)
        models = (
            rebuilt(whole.model, **{self.constrained: Between(*ends)})
            for ends in zip(*sides, strict=True)
        )
        return [
            (ScalarExperiment(model, whole.question), at[..., [j]])
            for j, model in enumerate(models)
        ]

    def _exact_risk(self, at: Values, loss: PointLoss | Alpha, rule: Rule | None) -> Approx | None:
        at = np.broadcast_to(at, np.broadcast_shapes(at.shape, self._data_shape()))
        rule = self._for_each(rule, at)
        parts = [(each.exact_risk(own, loss, rule), own) for each, own in self._apart(at)]
        if any(found is None for found, _ in parts):
            return None
        value, error = _side_by_side(parts)
        if isinstance(loss, Alpha) and abs(loss.alpha) < 1:
            return divergence.of_product(loss, Approx(value, error))
        return Approx(value.sum(axis=-1), error.sum(axis=-1))

    def exact_coverage(self, at: Values, request: Request) -> Covered | None:
        shape = np.broadcast_shapes(at.shape, self._data_shape())
        at, each = (
            np.broadcast_to(at, shape),
            request._replace(rule=self._for_each(request.rule, at)),
        )
        if is_band := request.kind == "simultaneous":
            each = each._replace(level=request.level ** (1 / shape[-1]), kind="confidence")
        parts: Any = [(one.exact_coverage(own, each), own) for one, own in self._apart(at)]
        if any(found is None for found, _ in parts):
            return None
        value, error = _side_by_side([(found[0], own) for found, own in parts])
        covered = (
            Approx(value.prod(axis=-1), error.sum(axis=-1)) if is_band else Approx(value, error)
        )
        return covered, lambda: _side_by_side([(found[1](), own) for found, own in parts])


def _side_by_side(parts: list[tuple[Any, Values]]) -> Approx:
    """Results about some coordinates each, with their truths, joined along the last axis."""
    shaped = (np.broadcast_arrays(*found, at)[:2] for found, at in parts)
    return Approx(*(np.concatenate(pieces, axis=-1) for pieces in zip(*shaped, strict=True)))


class BallExperiment(VectorExperiment):
    def _bounds(self) -> tuple[Values, Values]:
        return 0.0, self.constraint.radius

    def setting(self) -> Setting:
        return replace(super().setting(), shape="ball")

    def span(self, what: str) -> Span:
        if self.question.dimension is None:
            raise UnsupportedError(
                f"{what} needs dimension, the number of coordinates of the Ball."
            )
        return Span(0.0, self.true.upper, self.true.spread)

    def truths_along(self, positions: Values) -> Values:
        return np.multiply.outer(positions, np.eye(1, self.question.dimension)[0])

    def intervals(
        self, request: Request, at: Values, draws: int
    ) -> Callable[[Fit, Values], Interval]:
        """A Bayes end is costly, but its distance from x is smooth in |d| and one cosine."""
        count, spread = at.shape[-1], self.true.spread
        is_bayes = request.kind == "prediction" and request.rule in (None, "bayes")
        if (
            self.rows
            or count == 1
            or not (is_bayes or request.kind in ("equal-tailed", "shortest"))
        ):
            return request.of
        low, high = extremes(length(at))

        def offsets(size: Values, cosine: Values) -> Any:
            d = np.zeros((size.size, cosine.size, count))
            d[..., 0], d[..., 1] = size * cosine, size * np.sqrt(1 - cosine**2)
            fit = self.fit_at(d)
            if is_bayes:
                ends = request.central(fit.predict(self.sd, request.loss).marginal(0))
            else:
                ends = credible(
                    fit.posterior.marginal(0), request.level, request.kind, request.side
                )
            return np.array(ends) - d[..., 0]

        window = max(low - 6 * spread, 0.0), high + (6 + math.sqrt(count)) * spread
        limits = 1e-5 * self.true.se, draws * at.size / 4
        if not low <= high or not (read := surface.fitted(offsets, *window, *limits)):
            return request.of

        def ends(fit: Any, _: Values) -> Interval:
            size = fit._distance[..., None]
            return Interval(*(fit.raw + end for end in read(size, fit._difference / size)))

        return ends

    def _exact_risk(self, at: Values, loss: PointLoss | Alpha, rule: Rule | None) -> Approx | None:
        if isinstance(loss, PointLoss) and not is_squared(loss):
            return None
        along = _AlongAnAxis(self.model, self.question._replace(dimension=at.shape[-1]))
        return along.exact_risk(length(at), loss, rule)


class _AlongAnAxis(ScalarExperiment):
    """A ball's rules turn with the data, so data on the first axis tell all about them."""

    def _bounds(self) -> tuple[Values, Values]:
        return 0.0, self.constraint.radius

    def _sampling(self, se1: Values, se2: Values = 0.0, corr: Values = 0.0) -> Sampling:
        return RadialSampling.of(
            se1, se2, corr, *self._bounds(), self.rows, self.question.dimension
        )

    def _on_axis(self, d: Values) -> Values:
        return np.multiply.outer(d, np.eye(1, self.true.dimension)[0])

    def fit_at(self, d: Values) -> Fit:
        return super().fit_at(self._on_axis(d))

    def _first(self, result: Values) -> Values:
        return result[..., 0][()]

    def _log_density_at_x(self, loss: Alpha) -> Function:
        return lambda d: self.fit_at(d).predict(self.sd, loss, "bayes").logpdf(self._on_axis(d))
