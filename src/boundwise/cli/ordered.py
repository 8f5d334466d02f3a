"""``boundwise ordered``."""

# ruff: noqa: B008 (Cyclopts needs the defaults, which are frozen)

import csv
import functools
import operator
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import boundwise as bw
from boundwise.cli.decision import Decision, Tests
from boundwise.cli.options import CONSTRAINT, MODEL
from boundwise.cli.output import Output, Prefix
from boundwise.cli.picture import Picture
from boundwise.cli.reading import File, Reading
from boundwise.cli.sources import Column, Columns, Source
from boundwise.cli.terminal import View

_Group = Annotated[str | None, Parameter(metavar="GROUP")]


@Parameter(name="*", group=CONSTRAINT)
@dataclass(frozen=True, kw_only=True)
class _Shape:
    increasing: bool = False
    """The means do not fall from one group to the next."""
    decreasing: bool = False
    """They do not rise."""
    umbrella: _Group = None
    """They rise as far as this group, and then fall."""
    smallest: _Group = None
    """No mean is below that of this group, such as a control."""
    largest: _Group = None
    """No mean is above that of this group."""
    within: Annotated[str | None, Parameter(metavar="TEXT", allow_leading_hyphen=True)] = None
    """Linear constraints in the groups' names, such as `low <= mid <= high`."""
    at_least: float | None = None
    """A lower bound on every mean."""
    at_most: float | None = None
    """An upper bound on every mean."""

    def constraint(self) -> Any:
        """All that were given, together."""
        if self.increasing and self.decreasing:
            raise ValueError("Give --increasing or --decreasing, not both.")
        kinds: list[tuple[Any, Any]] = [
            (self.increasing or None, lambda _: bw.Increasing()),
            (self.decreasing or None, lambda _: bw.Decreasing()),
            (self.umbrella, bw.Umbrella),
            (self.smallest, bw.Tree),
            (self.largest, functools.partial(bw.Tree, reverse=True)),
            (self.within, str),
            (self.at_least, bw.AtLeast),
            (self.at_most, bw.AtMost),
        ]
        if not (parts := [make(given) for given, make in kinds if given is not None]):
            raise ValueError("Give a constraint, such as --increasing, --decreasing or --within.")
        return functools.reduce(operator.and_, parts)


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class _Groups:
    value: Column
    """The observations, or with --se the mean of each group."""
    group: Column
    """The group of each row."""
    order: Annotated[str | None, Parameter(metavar="A,B,C")] = None
    """The groups from first to last, if they are not numbers."""
    by: Columns = None
    """Fit each series with its own label by itself. May be repeated."""
    se: Source = None
    """The standard error of each mean."""
    df: Source = None
    """With --se: a number for one pooled variance, or a column for each group's own."""
    equal_var: bool = False
    """Pool the groups' variances. If they differ, the intervals lose their level."""

    def keywords(self) -> dict[str, Any]:
        if self.order is None:
            return vars(self)
        labels = next(csv.reader([self.order.replace("\n", " ")], skipinitialspace=True), [])
        return vars(self) | {"order": [label.strip() for label in labels]}


def ordered(
    file: File,
    /,
    *,
    groups: _Groups,
    shape: _Shape = _Shape(),
    decision: Decision = Decision(),
    tests: Tests = False,
    reading: Reading = Reading(),
    output: Output = Output(),
    prefix: Prefix = "",
) -> None:
    """Estimate the means of groups that are known to lie in some order.

    For example:

        boundwise ordered doses.csv --value total --group conc --decreasing
        boundwise ordered trial.csv --value y --group arm --order placebo,low,high --increasing
        boundwise ordered growth.csv --value cm --se se --group age --by sex --increasing
    """
    options = groups.keywords() | decision.keywords() | {"within": shape.constraint()}
    labels = [*(groups.by or ()), groups.group]
    view = View([decision.promise()], "n", labels, prefix)
    picture = Picture(prefix + "mean", "estimate", decision.label, groups.value, labels, prefix)
    with reading.open(file, groups) as table:
        result = bw.tables.ordered(table, tests=tests, prefix=prefix, **options)
        output.deliver(result, view, picture)
