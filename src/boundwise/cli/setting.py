"""A model given by numbers alone, and the true values at which to study it."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from boundwise.cli.options import COUNTS, MODEL

TRUTHS = Group("True values", sort_key=5)
_MOST_POINTS = 10_000

Count = Annotated[float | None, Parameter(group=COUNTS)]


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class Setting:
    """What is known before the data."""

    se: float | None = None
    """The standard error of the measurement."""
    other_se: float | None = None
    """That of a second one. The constraint is then on the first minus the second."""
    corr: float | None = None
    """The correlation of the two errors."""
    df: float | None = None
    """The degrees of freedom of the standard errors, if they are estimated."""
    prior_power: float | None = None
    """Changes the prior on an estimated error from 1/σ to 1/σ^(1 + this)."""
    prior: str | None = None
    """`uniform` or `boundary`; for counts, `jeffreys` or `flat`."""
    family: Annotated[Literal["normal", "poisson", "binomial"], Parameter(group=COUNTS)] = "normal"
    """With two counts, the constraint is on their rate ratio or odds ratio."""
    exposure: Count = None
    """The time or size over which a Poisson count is taken."""
    other_exposure: Count = None
    """That of the second count."""
    background: Count = None
    """The known background rate under a single Poisson count."""
    trials: Count = None
    """The number of trials of a binomial count."""
    other_trials: Count = None
    """That of the second count."""
    other_true: Count = None
    """The true rate or proportion behind the second count."""

    @property
    def is_pair(self) -> bool:
        others = self.other_se, self.other_exposure, self.other_trials, self.other_true
        return self.family == "binomial" or any(other is not None for other in others)

    @property
    def is_ratio(self) -> bool:
        return self.is_pair and self.family != "normal"

    @property
    def quantity(self) -> str:
        """What the constraint is on."""
        names = {"normal": ("value", "difference"), "poisson": ("signal", "rate ratio")}
        return names.get(self.family, ("", "odds ratio"))[self.is_pair]

    def model(self, within: Any) -> Any:
        from boundwise.tables._model import ColumnModel

        options: Any = vars(self) | {"other": 0.0 if self.is_pair else None}
        if (options.pop("other_true") is not None) != self.is_ratio:
            raise ValueError("--other-true goes with two counts, which cannot do without it.")
        return ColumnModel.of("", within, options).build(lambda number: number)

    def unit(self, bound: float) -> float:
        """The standard error of the raw estimate, at a truth on the bound."""
        if self.se is None:
            exposure = self.exposure or 1.0
            return math.sqrt(max((bound + (self.background or 0.0)) * exposure, 1.0)) / exposure
        other, corr = self.other_se or 0.0, self.corr or 0.0
        return math.hypot(self.se - corr * other, other * math.sqrt(1 - corr * corr))

    def truths(self, at: Any) -> Any:
        """The argument of `model.risk` for these values of the constrained quantity."""
        import numpy as np

        if self.other_true is None:
            return at
        first = at * self.other_true
        if self.family == "binomial":
            first = first / (first + 1 - self.other_true)
        return np.stack(np.broadcast_arrays(first, self.other_true), axis=-1)


@Parameter(name="*", group=TRUTHS)
@dataclass(frozen=True, kw_only=True)
class Truths:
    """Values of the constrained quantity."""

    at: Annotated[list[float] | None, Parameter(consume_multiple=True, json_list=False)] = None
    """These values, which may lie outside the constraint."""
    range: Annotated[
        tuple[float, float] | None, Parameter(metavar="FIRST LAST", json_list=False)
    ] = None
    """Evenly spaced values. By default they start a standard error outside the constraint."""
    points: int = 21
    """How many."""

    def values(self, setting: Setting, within: Any, inside: bool, points: int | None = None) -> Any:
        import numpy as np

        if self.at is not None and self.range is not None:
            raise ValueError("Give only one of --at and --range.")
        if not 2 <= self.points <= _MOST_POINTS:
            raise ValueError(f"--points must be from 2 to {_MOST_POINTS:,}, not {self.points}.")
        if not all(map(math.isfinite, self.at or self.range or ())):
            raise ValueError("--at and --range take finite numbers.")
        if self.at:
            return np.array(self.at, float)
        usual = _usual_range(setting, within.lower, within.upper)
        first, last = self.range or (within.project(usual) if inside else usual)
        values = np.linspace(first, last, points or self.points)
        # A value that is a bound but for rounding must not fall outside the constraint.
        nearest = within.project(values)
        return np.where(np.abs(values - nearest) < 1e-12 * abs(last - first), nearest, values)


def _usual_range(setting: Setting, lower: float, upper: float) -> tuple[float, float]:
    if setting.is_ratio:
        if upper == math.inf:
            return (lower / 2, 3 * lower) if lower > 0 else (0.0, 4.0)
        return max(lower, 0.0) / 2, 1.5 * upper
    least = -math.inf if setting.family == "normal" else 0.0 - (setting.background or 0.0)
    lower = max(lower, least)
    bound = next((end for end in (lower, upper) if math.isfinite(end)), 0.0)
    unit = setting.unit(bound)
    first = lower - unit if lower > -math.inf else bound - 4 * unit
    return max(first, least), upper + unit if upper < math.inf else bound + 4 * unit
