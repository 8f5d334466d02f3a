"""Risk and coverage: by formula where the experiment has one, and by simulation otherwise."""

import numbers
from typing import Any, ClassVar

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.extremes import extremes
from boundwise.distributions.base import Seed, Shape
from boundwise.losses import Alpha, PointLoss
from boundwise.models.experiments import scores
from boundwise.models.experiments.base import Experiment, Request
from boundwise.models.experiments.choice import experiment_of
from boundwise.models.experiments.question import Question
from boundwise.models.fit import checked_coverage, require_loss
from boundwise.risk import simulation
from boundwise.risk.results import Coverage, Risk
from boundwise.rules.named import PlugIn, Rule, Stein, checked_rule


def as_rule(rule: Any, loss: PointLoss | Alpha) -> Rule | None:
    """Checked, and written as a `PlugIn` if it is a point rule under a density loss."""
    require_loss(loss)
    if rule is None:
        return None
    checked = checked_rule(rule)
    is_point = checked == "mle" or isinstance(checked, Stein)
    return PlugIn(checked) if is_point and isinstance(loss, Alpha) else checked


def _checked(question: Question, other_use: str) -> Question:
    if question.predicts and question.sd is None:
        raise TypeError("A prediction needs sd, the standard deviation of a future value.")
    if question.sd is not None and not question.predicts:
        raise TypeError(f"sd is for predictions, so it needs {other_use}.")
    if question.dimension is not None:
        _require_count("dimension", question.dimension)
    return question


def _require_count(name: str, value: Any) -> None:
    if not (isinstance(value, numbers.Integral) and 0 < int(value) <= 2**30):
        raise ValueError(f"{name} must be a whole number from 1 to 2**30, but got {value!r}.")


class Measure:
    """What `RiskOf` and `CoverageOf` share: the same draws at every call."""

    experiment: Experiment
    _is_chance: ClassVar[bool] = False

    def __init__(self, draws: int | None, rng: Seed) -> None:
        if draws is not None:
            _require_count("draws", draws)
        self._draws, self._rng = draws, rng
        self._seed: int | None = None

    def _simulate(
        self, scorer: scores.Scorer, at: Values, shape: Shape
    ) -> list[simulation.Replicates]:
        if self._seed is None:
            self._seed = simulation.seed_of(self._rng)
        return scores.replicate_means(
            self.experiment, scorer, at, shape, self._draws, self._seed, self._is_chance
        )


class RiskOf(Measure):
    """The risk of the question's first rule, over that of the second if there is one."""

    def __init__(
        self,
        model: Any,
        loss: PointLoss | Alpha,
        question: Question,
        draws: int | None = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(draws, rng)
        self.loss, self.rules = loss, [as_rule(rule, loss) for rule in question.rules]
        question = Question(self.rules, isinstance(loss, Alpha), *question[2:])
        self.experiment = experiment_of(model, _checked(question, "a density loss such as KL()"))

    def of_coordinates(self) -> "RiskOf":
        model, question = self.experiment.of_coordinates()
        return RiskOf(model, self.loss, question, self._draws, self._rng)

    @np.errstate(all="ignore")
    def exact(self, at: Any) -> Risk | None:
        """None unless every rule has a formula."""
        at, shape = self.experiment.truths(at)
        risks = []
        for rule in self.rules:
            if (risk := self.experiment.exact_risk(at, self.loss, rule)) is None:
                return None
            risks.append(risk)
        (value, error), *rival = risks
        if rival:
            value = value / rival[0].value
            error = (error + np.abs(value) * rival[0].error) / rival[0].value
        elif isinstance(self.loss, Alpha):
            value = value if extremes(value)[0] >= 0 else np.maximum(value, 0.0)
            if self.loss.factor != 1:
                value, error = value * self.loss.factor, error * self.loss.factor
        # A risk that is the same at every truth still has a row for each, missing where that is.
        is_vector = self.experiment.is_vector
        if np.shape(value) != shape[: len(shape) - is_vector] or np.isnan(np.add.reduce(at, None)):
            missing = np.broadcast_to(0.0 * at, shape)
            value = value + (missing.sum(axis=-1) if is_vector else missing)
        return Risk(at, value, error + 1e-15 * abs(value))

    def __call__(self, at: Any) -> Risk:
        return (self.exact(at) if self._draws is None else None) or self._simulated(at)

    @np.errstate(all="ignore")
    def _simulated(self, at: Any) -> Risk:
        at, shape = self.experiment.truths(at)
        means = self._simulate(scores.losses(self.experiment, self.loss, self.rules), at, shape)
        if len(means) == 2:
            return Risk(at, *means[0].over(means[1]), "simulated")
        factor = self.loss.factor if isinstance(self.loss, Alpha) else 1.0
        value, error = means[0].pooled()
        return Risk(at, factor * value, factor * error, "simulated")


class CoverageOf(Measure):
    _is_chance = True

    def __init__(
        self, model: Any, request: Request, question: Question, draws: int | None, rng: Seed
    ) -> None:
        super().__init__(draws, rng)
        level, kind, side = checked_coverage(
            request.level, request.kind, request.side, request.rule
        )
        rule = as_rule(request.rule, request.loss)
        self.request = Request(level, kind, side, request.loss, rule)
        question = question._replace(rules=[rule], predicts=kind == "prediction")
        self.experiment = experiment_of(model, _checked(question, "kind='prediction'"))

    def of_coordinates(self) -> "CoverageOf":
        model, question = self.experiment.of_coordinates()
        request = self.request._replace(rule=question.rules[0])
        return CoverageOf(model, request, question, self._draws, self._rng)

    def without_length(self, at: Values) -> Risk:
        if self._draws is None and (exact := self.experiment.exact_coverage(at, self.request)):
            return Risk(at, *exact[0])
        return self(at)

    @np.errstate(all="ignore")
    def __call__(self, at: Any) -> Coverage:
        at, shape = self.experiment.truths(at)
        if self._draws is None and (exact := self.experiment.exact_coverage(at, self.request)):
            (value, error), length = exact[0], exact[1]()
            missing = np.where(np.isnan(length.value + at), np.nan, np.zeros(shape))
            lengths = length.value + missing, length.error + missing
            missing = missing.sum(axis=-1) if self.request.kind == "simultaneous" else missing
            return Coverage(at, np.clip(value, 0.0, 1.0) + missing, error + missing, *lengths)
        fewest = self._draws or simulation.FEWEST_DRAWS
        scorer = scores.hits_and_lengths(self.experiment, self.request, at, fewest)
        hits, spans = self._simulate(scorer, at, shape)
        # Seeing no miss does not show that there is none.
        return Coverage(at, *hits.pooled(resolution=1.0), *spans.pooled(), "simulated")
