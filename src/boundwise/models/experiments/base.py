"""A model, together with the law that really makes its data."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise.distributions.base import Interval, Shape
from boundwise.losses import Alpha, PointLoss
from boundwise.models.experiments.question import Question
from boundwise.models.fit import Fit
from boundwise.risk.averaging.adaptive import Approx
from boundwise.risk.case import Setting
from boundwise.risk.coverage import Covered
from boundwise.rules.named import PlugIn, Rule


def rebuilt(model: Any, **changes: Any) -> Any:
    """The same model with some of its arguments changed."""
    names = inspect.signature(type(model)).parameters.keys() - changes.keys()
    return type(model)(**{name: getattr(model, name) for name in names}, **changes)


class Trial(NamedTuple):
    """A fit of made-up data with draws along its first axis, and what it should have found.

    `scale` is the factor by which the estimate of a standard error is off.
    """

    fit: Fit
    target: Values
    scale: Values


class Span(NamedTuple):
    """The allowed truths as a range of numbers, and a distance over which risks change."""

    lower: Values
    upper: Values
    unit: Values


class Request(NamedTuple):
    """An interval of a fit, or with `kind="prediction"` of its prediction."""

    level: Values
    kind: str
    side: str
    loss: Alpha
    rule: Rule | None

    def of(self, fit: Fit, sd: Values) -> Interval:
        if self.kind != "prediction":
            lower, upper = fit.interval(self.level, self.kind, self.side)
            if getattr(fit.model, "prior", "uniform") == "uniform":
                return Interval(lower, upper)
            # An end may sit on an atom of the prior, which it must not miss by rounding.
            slack = 1e-14 * (np.abs(fit.raw) + np.minimum(np.abs(lower), np.abs(upper)))
            return Interval(lower - slack, upper + slack)
        prediction = fit.predict(sd, self.loss, self.rule)
        if not hasattr(prediction, "marginal"):
            return self.central(prediction)
        count = np.shape(fit.raw)[-1]
        parts = [self.central(prediction.marginal(index)) for index in range(count)]
        return Interval(*(np.stack(ends, axis=-1) for ends in zip(*parts, strict=True)))

    def central(self, prediction: Any) -> Interval:
        tail = (1 - self.level) / (2 if self.side == "both" else 1)
        lower = prediction.ppf(0 * tail if self.side == "upper" else tail)
        return Interval(lower, prediction.isf(0 * tail if self.side == "lower" else tail))


class Experiment(ABC):
    """`truth` replaces standard errors of the model, or `sd`, by the true ones.

    `sd` is None unless something is predicted, and allows for `size`.
    """

    is_vector: ClassVar[bool] = False
    se: Values
    """The true standard error of x or x1."""
    rows: Shape = ()
    """The shape that the model and the question broadcast to."""
    coordinates: "Experiment | None" = None
    """The same experiment as rows of scalars, if its coordinates are independent."""

    def __init__(self, model: Any, question: Question) -> None:
        self.model, self.question = model, question
        truth, predicts = question.truth, question.sd is not None
        self.truth = {} if truth is None else self._checked_truth(truth, predicts)
        self.sd: Values = None
        if question.sd is not None:
            root = checks.positive("size", question.size) ** 0.5
            self.sd = checks.positive("sd", question.sd) / root
            if "sd" in self.truth:
                self.truth["sd"] = self.truth["sd"] / root
        self.true_sd: Values = self.truth.get("sd", self.sd)
        self.by_row = {"sd": self.sd}
        for name, rule in zip(("expand", "the rival's expand"), question.rules, strict=False):
            if isinstance(rule, PlugIn):
                self.by_row[name] = rule.expand
        for name, value in self.truth.items():
            self.by_row[f"truth[{name!r}]"] = value

    def _checked_truth(self, truth: Mapping[str, Any], predicts: bool) -> dict[str, Values]:
        if not isinstance(truth, Mapping):
            raise TypeError(f"truth must be a mapping such as {{'se': 2.0}}, but got {truth!r}.")
        allowed = self._checks() | ({"sd": checks.positive} if predicts else {})
        for name in truth:
            checks.one_of("Each key of truth", name, allowed)
        return {name: allowed[name](f"truth[{name!r}]", value) for name, value in truth.items()}

    @abstractmethod
    def _checks(self) -> dict[str, Any]:
        """How to check each argument of the model that `truth` may replace."""

    @abstractmethod
    def truths(self, at: Any) -> tuple[Values, Shape]:
        """The checked truths, and the shape of the data of one draw."""

    @abstractmethod
    def scores_needed(self, shape: Shape) -> int:
        """How many standard normal numbers make the data of one draw."""

    @abstractmethod
    def trial(self, scores: Any, at: Values, shape: Shape) -> Trial: ...

    @abstractmethod
    def setting(self) -> Setting:
        """The facts that decide which guarantees apply."""

    def exact_risk(self, at: Values, loss: PointLoss | Alpha, rule: Rule | None) -> Approx | None:
        """None if it has to be simulated."""
        return None

    def exact_coverage(self, at: Values, request: Request) -> Covered | None:
        """The coverage and the expected length, or None if they have to be simulated."""
        return None

    def intervals(
        self, request: Request, at: Values, draws: int
    ) -> Callable[[Fit, Values], Interval]:
        """How to find the intervals of at least `draws` data sets about `at`."""
        return request.of

    def of_coordinates(self) -> tuple[Any, Question]:
        """The model and the question to search: rows of scalars, if it has `coordinates`."""
        return self.model, self.question

    def span(self, what: str) -> Span:
        raise UnsupportedError(
            f"{what} is not available for {self.model!r}, whose truths do not lie along one line. "
            "Pass the truths that matter to risk() or coverage()."
        )

    def truths_along(self, positions: Values) -> Values:
        """The truths at those positions in the `span`."""
        return positions
