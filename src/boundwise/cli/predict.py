"""``boundwise predict``."""

# ruff: noqa: B008 (Cyclopts needs the defaults, which are frozen)

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import boundwise as bw
from boundwise.cli.decision import DENSITY_LOSSES, Coverage, loss_help, parse_loss
from boundwise.cli.options import RESULTS, Bounds, Model
from boundwise.cli.output import Output, Prefix
from boundwise.cli.reading import File, Reading
from boundwise.cli.sources import Source


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class _Future(Coverage):
    sd: Source = None
    """The standard deviation of the future observation. With --group, that of the replicates."""
    size: Source = None
    """For counts: the future exposure or number of trials."""
    exceeds: Source = None
    """Also give the probability of an observation above this."""
    loss: Annotated[str, Parameter(help=loss_help(DENSITY_LOSSES), metavar="NAME")] = "kl"
    rule: Literal["bayes", "mle", "mre", "dual"] = "bayes"
    """`mle` takes that estimate for the truth, and `mre` ignores the constraint."""

    def keywords(self) -> dict[str, Any]:
        return vars(self) | {"loss": parse_loss(self.loss, DENSITY_LOSSES)}


def predict(
    file: File,
    /,
    *,
    model: Model,
    bounds: Bounds = Bounds(),
    future: _Future = _Future(),
    reading: Reading = Reading(),
    output: Output = Output(),
    prefix: Prefix = "",
) -> None:
    """Predict a future observation for each row.

    For example:

        boundwise predict sites.csv --value x --se se --at-least 0 --sd 0.5 --exceeds 3
        boundwise predict blanks.csv --value reading --group sample --at-least 0 --side upper
    """
    options = model.keywords(bounds) | future.keywords()
    promise = (
        f"{future.named('prediction')}: holds that share of the predictive distribution. "
        "It is for a future observation, not for the true value."
    )
    view, picture = model.shown("prediction", future.named("prediction"), promise, prefix)
    with reading.open(file, model, bounds, future) as table:
        result = bw.tables.predict(table, prefix=prefix, **options)
        output.deliver(result, view, picture)
