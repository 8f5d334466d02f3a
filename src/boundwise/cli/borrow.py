"""``boundwise borrow``."""

# ruff: noqa: B008 (Cyclopts needs the defaults, which are frozen)

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import boundwise as bw
from boundwise.cli.messages import tell
from boundwise.cli.options import CONSTRAINT, MODEL, RESULTS
from boundwise.cli.output import Output
from boundwise.cli.terminal import View

_TREATMENT = Group("Treatment arm", sort_key=3)


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class _Study:
    value: float
    """The current estimate."""
    se: float
    """Its standard error."""
    other: float
    """The earlier estimate."""
    other_se: float
    """Its standard error."""
    n: float | None = None
    """The current sample size, to give the gain as a number of observations."""
    tolerance: Annotated[
        list[float] | None, Parameter(group=CONSTRAINT, consume_multiple=True, json_list=False)
    ] = None
    """How far the two true values may differ. By default a grid from 0 to next to no borrowing."""
    level: Annotated[float, Parameter(group=RESULTS)] = 0.95
    """The probability of the intervals."""


@Parameter(name="*", group=_TREATMENT)
@dataclass(frozen=True, kw_only=True)
class _Arm:
    treatment: float | None = None
    """The estimate of an arm to compare with the current one."""
    treatment_se: float | None = None
    """Its standard error."""
    claim: Literal["higher", "lower"] | None = None
    """What is to be shown of the treatment arm's true value."""
    alpha: float = 0.025
    """The one-sided type I error."""
    power_at: float | None = None
    """The size of effect to give the power for. By default it is 80% without borrowing."""


def borrow(*, study: _Study, arm: _Arm = _Arm(), output: Output = Output()) -> None:
    """Show how a result depends on how close an earlier one is trusted to be.

    For example:

        boundwise borrow --value -63.1 --se 13.9 --other -44.77 --other-se 3.4
    """
    sweep = bw.borrow(**vars(study), **vars(arm))
    parts = sweep._parts if output.on_terminal else [(sweep.columns, sweep.notes)]
    for number, (columns, notes) in enumerate(parts):
        draw = None if number else lambda _, ax: sweep.plot(ax=ax)
        output.deliver(dict(columns), View(notes), draw)
    for note in () if output.on_terminal else sweep.notes:
        tell(note)
