"""The columns that `estimate` and `predict` take from a fit."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import boundwise as bw
from boundwise._checks import one_of
from boundwise.models.fit import INTERVAL_KINDS, SIDES
from boundwise.tables._rows import Rows, Source

Side = Literal["both", "lower", "upper"]
CONFLICT = "conflict_p"
FLAGS = ("detected",)
"""The columns that hold yes or no. All others hold numbers."""

_LIMITS = (
    *("best_estimate", "uncertainty", "symmetric_lower", "symmetric_upper"),
    *("shortest_lower", "shortest_upper", "decision_threshold", "detection_limit", "detected"),
)


@dataclass(frozen=True)
class Choices:
    """The loss, the rule and the interval that the user chose."""

    loss: Any
    rule: Any
    level: float
    side: Side

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {self.level!r}.")
        one_of("side", self.side, SIDES)

    @property
    def decision(self) -> dict[str, Any]:
        """The keywords of `fit.estimate` and `fit.predict`, which have defaults of their own."""
        return {"rule": self.rule} | ({} if self.loss is None else {"loss": self.loss})


@dataclass(frozen=True)
class Estimation(Choices):
    """An estimate with its interval."""

    interval: Any
    limits: bool = False
    reads = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("interval", self.interval, INTERVAL_KINDS)

    @property
    def names(self) -> tuple[str, ...]:
        usual = ("estimate", "posterior_sd", "lower", "upper", "mle", CONFLICT)
        return usual + (_LIMITS if self.limits else ())

    def estimate_and_interval(self, fit: "bw.Fit") -> list[Any]:
        """The estimate, the lower end and the upper end."""
        return [fit.estimate(**self.decision), *fit.interval(self.level, self.interval, self.side)]

    def columns(self, fit: "bw.Fit", rows: Rows) -> list[Any]:
        estimate, lower, upper = self.estimate_and_interval(fit)
        spread, mle = fit.posterior.std(), fit.estimate(rule="mle")
        values = [estimate, spread, lower, upper, mle, fit.conflict_pvalue]
        if self.limits:
            found = fit.limits(self.level)
            values += [found.best_estimate, found.uncertainty, *found.symmetric, *found.shortest]
            values += [found.decision_threshold, found.detection_limit, found.detected]
        return values


@dataclass(frozen=True)
class VectorEstimation:
    """An estimate and an interval for each of several parameters, and tests of them all."""

    estimation: Estimation
    tests: bool

    @property
    def names(self) -> tuple[str, ...]:
        return ("estimate", "lower", "upper") + (("null_p", CONFLICT) if self.tests else ())

    def columns(self, fit: "bw.Fit") -> list[Any]:
        """The values, each with the parameters on its last axis."""
        values = self.estimation.estimate_and_interval(fit)
        if self.tests:
            values += [np.asarray(p)[..., None] for p in (fit.null_pvalue, fit.conflict_pvalue)]
        return list(np.broadcast_arrays(*values))


@dataclass(frozen=True)
class Prediction(Choices):
    """The distribution of a future observation."""

    future: dict[str, Source]
    """The keyword of `fit.predict` that describes the observation: `sd` or `size`."""
    exceeds: Source | None

    @property
    def reads(self) -> list[str]:
        return [
            source for source in (*self.future.values(), self.exceeds) if isinstance(source, str)
        ]

    @property
    def names(self) -> tuple[str, ...]:
        tail = () if self.exceeds is None else ("p_exceeds",)
        return ("prediction", "prediction_sd", "lower", "upper", *tail, CONFLICT)

    def columns(self, fit: "bw.Fit", rows: Rows) -> list[Any]:
        future: dict[str, Any] = {
            name: rows.resolve(source) for name, source in self.future.items()
        }
        law = fit.predict(**future, **self.decision)
        if self.side == "both":
            ends = law.interval(self.level)
        elif self.side == "upper":
            ends = (law.support()[0], law.ppf(self.level))
        else:
            ends = (law.isf(self.level), law.support()[1])
        tail = [] if self.exceeds is None else [law.sf(rows.resolve(self.exceeds))]
        # A missing p-value is what marks a row without a result.
        conflict_p = np.where(np.isnan(*future.values()), np.nan, fit.conflict_pvalue)
        return [law.mean(), law.std(), *ends, *tail, conflict_p]


Report = Estimation | Prediction
"""Each `reads` columns besides the model's, and turns a fit into `columns` with these `names`."""
