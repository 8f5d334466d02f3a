"""``boundwise estimate``."""

# ruff: noqa: B008 (Cyclopts needs the defaults, which are frozen)

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

import boundwise as bw
from boundwise.cli.decision import Decision
from boundwise.cli.options import RESULTS, Bounds, Model
from boundwise.cli.output import Output, Prefix
from boundwise.cli.reading import File, Reading


def estimate(
    file: File,
    /,
    *,
    model: Model,
    bounds: Bounds = Bounds(),
    decision: Decision = Decision(),
    limits: Annotated[bool, Parameter(group=RESULTS)] = False,
    reading: Reading = Reading(),
    output: Output = Output(),
    prefix: Prefix = "",
) -> None:
    """Estimate the true value behind each row.

    For example:

        boundwise estimate masses.csv --value m2 --se se --at-least 0
        boundwise estimate blanks.xlsx --value reading --group sample --at-least 0 --limits
        boundwise estimate pairs.csv --value x1 --se se1 --other x2 --other-se se2 --near 0.02

    Parameters
    ----------
    limits
        Also give ISO 11929's best estimate, intervals, decision threshold and detection limit.
    """
    options = model.keywords(bounds) | decision.keywords()
    view, picture = model.shown("estimate", decision.label, decision.promise(), prefix)
    if model.other is None:
        picture = replace(picture, allowed=bounds.ends())
    with reading.open(file, model, bounds) as table:
        result = bw.tables.estimate(table, limits=limits, prefix=prefix, **options)
        output.deliver(result, view, picture)
