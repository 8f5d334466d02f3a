"""The options for a loss, a rule and an interval, and the names that losses go by."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import boundwise as bw
from boundwise.cli.options import RESULTS

# Each name, with its arguments after colons. The last two of `power` are optional.
POINT_LOSSES = {
    "squared": "Squared",
    "absolute": "Absolute",
    "power:P[:UNDER:OVER]": "Power",
    "linex:A": "Linex",
    "reflected-normal:GAMMA": "ReflectedNormal",
}
DENSITY_LOSSES = {
    "kl": "KL",
    "reverse-kl": "ReverseKL",
    "hellinger": "Hellinger",
    "alpha:ALPHA": "Alpha",
}
LOSSES = POINT_LOSSES | DENSITY_LOSSES

_CREDIBLE = ("shortest", "equal-tailed")

Tests = Annotated[
    bool,
    Parameter(
        group=RESULTS,
        help="Also give `null_p`, which tests for no trend or effect against the constraint, "
        "and `conflict_p`, which tests the constraint itself.",
    ),
]
Rule = Literal["bayes", "mle", "mre"]
Side = Literal["both", "upper", "lower"]


def loss_help(known: dict[str, str]) -> str:
    """The text of a `--loss` option."""
    return f"One of {', '.join(f'`{form}`' for form in known)}."


def parse_loss(text: str, known: dict[str, str] = LOSSES) -> Any:
    """The loss that a word such as ``absolute`` or ``linex:0.5`` names."""
    name, *words = text.strip().lower().replace("_", "-").split(":")
    form = next((form for form in known if form.partition(":")[0] == name), None)
    if form is None:
        raise ValueError(f"--loss must be one of {', '.join(known)}, not {text!r}.")
    misspelled = ValueError(f"Write --loss {text} as {form}, with numbers for the capitals.")
    if len(words) not in (form.count(":"), form.partition("[")[0].count(":")):
        raise misspelled
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        raise misspelled from None
    weights = dict(zip(("under", "over"), numbers[1:], strict=False))
    return getattr(bw, known[form])(*numbers[:1], **weights)


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class Coverage:
    """How much an interval holds."""

    level: float = 0.95
    """The level of the interval."""
    side: Side = "both"
    """`upper` or `lower` gives a one-sided limit."""

    def named(self, kind: str) -> str:
        """Such as "95% confidence interval"."""
        shape = "interval" if self.side == "both" else f"{self.side} limit"
        return f"{100 * self.level:g}% {kind} {shape}"


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class Decision(Coverage):
    """Which estimate and which interval."""

    interval: Literal["confidence", "shortest", "equal-tailed", "unified", "simultaneous"] = (
        "confidence"
    )
    """`shortest` and `equal-tailed` are credible intervals; `unified` is Feldman and Cousins'."""
    loss: Annotated[str, Parameter(help=loss_help(POINT_LOSSES), metavar="NAME")] = "squared"
    rule: Rule | None = None
    """By default `bayes` for single values, `mle` for several. `mre` ignores the constraint."""

    def keywords(self) -> dict[str, Any]:
        """The arguments of the functions in `bw.tables`."""
        return vars(self) | {"loss": parse_loss(self.loss, POINT_LOSSES)}

    @property
    def label(self) -> str:
        """The name of the interval."""
        return self.named("credible" if self.interval in _CREDIBLE else self.interval)

    def promise(self) -> str:
        """One line on what the interval does and does not guarantee."""
        if self.interval in _CREDIBLE:
            return (
                f"{self.label}: a posterior probability. "
                "Near a bound it can cover the truth less often than that."
            )
        every = "all true values at once" if self.interval == "simultaneous" else "the true value"
        return (
            f"{self.label}: covers {every} at least "
            f"{100 * self.level:g}% of the time, provided that the constraint holds."
        )
