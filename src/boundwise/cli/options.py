"""Options that several subcommands share: the constraint, the model and the interval."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import boundwise as bw
from boundwise.cli.picture import Picture
from boundwise.cli.sources import Column, Columns, Ends, Source
from boundwise.cli.terminal import View

CONSTRAINT = Group("Constraint", sort_key=1)
MODEL = Group("Model", sort_key=2)
COUNTS = Group("Counts", sort_key=3)
RESULTS = Group("Results", sort_key=4)


@Parameter(name="*", group=CONSTRAINT)
@dataclass(frozen=True, kw_only=True)
class Bounds:
    """What is known of the true value, or with a second sample of the first minus the second."""

    at_least: Source = None
    """The true value is at least this. With a second sample, the first minus the second is."""
    at_most: Source = None
    """It is at most this."""
    between: Ends = None
    """It lies between these two."""
    near: Source = None
    """It is within this distance of 0."""

    def chosen(self) -> tuple[Any, tuple[float | str, ...]] | None:
        """The kind of constraint and its arguments, if one is given."""
        ends = tuple(end for end in (self.at_least, self.at_most) if end is not None)
        if bool(ends) + (self.between is not None) + (self.near is not None) > 1:
            raise ValueError("Give only one of --at-least/--at-most, --between and --near.")
        if self.near is not None:
            return bw.Near, (self.near,)
        if self.between is not None or len(ends) == 2:
            return bw.Between, self.between or ends
        return ((bw.AtMost if self.at_least is None else bw.AtLeast), ends) if ends else None

    def for_model(self, family: str, is_pair: bool) -> "Bounds":
        """These bounds, or the default of a model that has one."""
        if family != "normal" and self.near is not None:
            raise ValueError("--near does not apply to counts. Use --between, as in 0.8 1.25.")
        is_rate = family == "poisson" and not is_pair
        return Bounds(at_least=0.0) if is_rate and self.chosen() is None else self

    def ends(self) -> tuple[float, float] | None:
        """The lower and upper bound, if they are the same for every row."""
        chosen = self.chosen()
        if chosen is None or any(isinstance(bound, str) for bound in chosen[1]):
            return None
        constraint = self.constraint()
        return constraint.lower, constraint.upper

    def constraint(self, *, columns: bool = False) -> Any:
        """The constraint object. With `columns`, a bound may name a column of a table."""
        if (chosen := self.chosen()) is None:
            raise ValueError("Give a constraint: --at-least, --at-most, --between or --near.")
        kind, bounds = chosen
        names = [bound for bound in bounds if isinstance(bound, str)]
        if names and not columns:
            raise ValueError(f"A bound must be a number here, not {names[0]!r}.")
        return bw.tables.ByRow(kind, *bounds) if names else kind(*bounds)


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class Model:
    """The columns and numbers that describe each row's measurement."""

    value: Column
    """The measured values."""
    se: Source = None
    """Their standard error."""
    df: Source = None
    """Its degrees of freedom, if it is estimated."""
    group: Columns = None
    """Rows with the same label are replicates, which give their own error. May be repeated."""
    other: Source = None
    """A second measurement, related to the first by the constraint."""
    other_se: Source = None
    """Its standard error."""
    corr: Source = None
    """The correlation of the two errors."""
    prior_power: float | None = None
    """Changes the prior on an estimated error from 1/σ to 1/σ^(1 + this)."""
    prior: str | None = None
    """`uniform` or `boundary`; for counts, `jeffreys` or `flat`."""
    family: Annotated[Literal["normal", "poisson", "binomial"], Parameter(group=COUNTS)] = "normal"
    """With two counts, the constraint is on their rate ratio or odds ratio."""
    exposure: Annotated[Source, Parameter(group=COUNTS)] = None
    """The time or size over which a Poisson count was taken."""
    other_exposure: Annotated[Source, Parameter(group=COUNTS)] = None
    """That of the second count."""
    background: Annotated[Source, Parameter(group=COUNTS)] = None
    """The known background rate under a single Poisson count."""
    trials: Annotated[Source, Parameter(group=COUNTS)] = None
    """The number of trials of a binomial count."""
    other_trials: Annotated[Source, Parameter(group=COUNTS)] = None
    """That of the second count."""

    def keywords(self, bounds: Bounds) -> dict[str, Any]:
        """The arguments of `bw.tables.estimate` and `predict`."""
        bounds = bounds.for_model(self.family, self.other is not None)
        return vars(self) | {"within": bounds.constraint(columns=True)}

    def shown(self, centre: str, interval: str, promise: str, prefix: str) -> tuple[View, Picture]:
        """The table and the picture of this model's results, whose first column is `centre`."""
        groups = self.group or []
        sources = [*groups, self.value, self.se, self.other, self.other_se]
        needed = [source for source in sources if isinstance(source, str)]
        raw = self.value if self.family == "normal" else None  # a count is no estimate of a rate
        raw = prefix + "mean" if groups else raw
        view = View([promise], "n" if groups else centre, needed, prefix)
        return view, Picture(raw, centre, interval, self.value, groups, prefix)
