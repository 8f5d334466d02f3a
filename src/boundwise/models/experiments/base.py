"""A model, together with the law that really makes its data."""

import contextlib
import inspect
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import ConflictWarning, UnsupportedError
from boundwise.distributions.base import Interval, Shape
from boundwise.losses import Alpha, PointLoss
from boundwise.models.fit import Fit
from boundwise.risk.case import Setting
from boundwise.risk.chebyshev import Approx
from boundwise.rules.named import Rule

# Python keeps one list of warning filters, which two threads must not swap at once.
_FILTERS = threading.RLock()


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Data that were made up cannot conflict with anything."""
    with _FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConflictWarning)
        yield


def rebuilt(model: Any, **changes: Any) -> Any:
    """The same model with some of its arguments changed."""
    names = inspect.signature(type(model)).parameters.keys() - changes.keys()
    return type(model)(**{name: getattr(model, name) for name in names}, **changes)


class Trial(NamedTuple):
    """A fit of made-up data with draws along its first axis, and what it should have found.

    `se` is the true standard error, and `scale` the factor by which its estimate is off.
    """

    fit: Fit
    target: Values
    se: Values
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
            return fit.interval(self.level, self.kind, self.side)
        prediction = fit.predict(sd, self.loss, self.rule)
        if not hasattr(prediction, "marginal"):
            return self._central(prediction)
        count = np.shape(fit.raw)[-1]
        parts = [self._central(prediction.marginal(index)) for index in range(count)]
        return Interval(*(np.stack(ends, axis=-1) for ends in zip(*parts, strict=True)))

    def _central(self, prediction: Any) -> Interval:
        tail = (1 - self.level) / (2 if self.side == "both" else 1)
        lower = prediction.ppf(0 * tail if self.side == "upper" else tail)
        return Interval(lower, prediction.isf(0 * tail if self.side == "lower" else tail))


class Experiment(ABC):
    """`truth` replaces standard errors of the model, or `sd`, by the true ones.

    `sd` is None unless something is predicted. `others` are further arguments that have rows.
    """

    is_vector: ClassVar[bool] = False
    se: Values
    """The true standard error of x or x1."""
    rows: Shape
    """The shape that the model and all those arguments broadcast to."""

    def __init__(
        self,
        model: Any,
        sd: Values,
        size: Values,
        truth: Mapping[str, Any] | None,
        **others: Values,
    ) -> None:
        self.model, self.others = model, others
        self.truth = self._checked_truth({} if truth is None else truth, sd is not None)
        self.sd: Values = None
        self.true_sd: Values = None
        if sd is not None:
            root = np.sqrt(checks.positive("size", size))
            sd = checks.positive("sd", sd)
            self.sd, self.true_sd = sd / root, self.truth.get("sd", sd) / root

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
    def truths(self, at: Any, rules: list[Rule | None]) -> tuple[Values, Shape]:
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

    def exact_coverage(self, at: Values, request: Request) -> tuple[Approx, Approx] | None:
        """The coverage and the expected length, or None if they have to be simulated."""
        return None

    def span(self, what: str) -> Span:
        raise UnsupportedError(
            f"{what} is not available for {self.model!r}, whose truths do not lie along one line. "
            "Pass the truths that matter to risk() or coverage()."
        )

    def truths_along(self, positions: Values) -> Values:
        """The truths at those positions in the `span`."""
        return positions
