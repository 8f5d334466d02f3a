"""``boundwise predict``."""

# ruff: noqa: B008 (Cyclopts needs the defaults, which are frozen)

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import boundwise as bw
from boundwise.cli.decision import DENSITY_LOSSES, Coverage, loss_help, parse_loss
from boundwise.cli.options import RESULTS, Bounds, Model, Source
from boundwise.cli.output import Output, Plot, Prefix
from boundwise.cli.reading import File, Reading
from boundwise.cli.terminal import View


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
    plot: Plot = None,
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
    view = View(
        notes=[promise],
        measured=["mean", "se", "prediction", "prediction_sd", "lower", "upper"],
        uncertainty=["prediction_sd", "se"] if model.group else ["prediction_sd"],
        conflict="conflict_p",
        first_result="n" if model.group else "prediction",
        needed=model.columns,
    )
    picture = model.picture(plot, "prediction", future.named("prediction"), prefix)
    with reading.open(file) as table:
        result = bw.tables.predict(table, prefix=prefix, **options)
        output.deliver(picture.added_to(result), view.prefixed(prefix))
