"""``boundwise estimate``."""

# ruff: noqa: B008 (Cyclopts needs the defaults, which are frozen)

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

import boundwise as bw
from boundwise.cli.decision import Decision
from boundwise.cli.options import RESULTS, Bounds, Model
from boundwise.cli.output import Output, Plot, Prefix
from boundwise.cli.reading import File, Reading
from boundwise.cli.terminal import View

_MEASURED = (
    *("mean", "se", "estimate", "posterior_sd", "lower", "upper", "mle", "best_estimate"),
    *("uncertainty", "symmetric_lower", "symmetric_upper", "shortest_lower", "shortest_upper"),
    *("decision_threshold", "detection_limit"),
)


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
    plot: Plot = None,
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
    view = View(
        notes=[decision.promise()],
        measured=_MEASURED,
        uncertainty=["posterior_sd", "se"] if model.group else ["posterior_sd"],
        conflict="conflict_p",
        first_result="n" if model.group else "estimate",
        needed=model.columns,
    )
    picture = model.picture(plot, "estimate", decision.label, prefix)
    if model.other is None:
        picture = replace(picture, allowed=bounds.ends())
    with reading.open(file) as table:
        result = bw.tables.estimate(table, limits=limits, prefix=prefix, **options)
        output.deliver(picture.added_to(result), view.prefixed(prefix))
