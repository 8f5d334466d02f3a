"""``boundwise risk``."""

# ruff: noqa: B008 (Cyclopts needs the defaults, which are frozen)

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import boundwise as bw
from boundwise.cli.decision import LOSSES, Coverage, Rule, loss_help, parse_loss
from boundwise.cli.messages import tell
from boundwise.cli.options import RESULTS, Bounds
from boundwise.cli.output import Output
from boundwise.cli.setting import Setting, Truths
from boundwise.cli.terminal import View

_POINTS_TO_DRAW = 201


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class _Question(Coverage):
    loss: Annotated[str, Parameter(help=loss_help(LOSSES), metavar="NAME")] = "squared"
    rule: Literal["bayes", "mle", "mre", "dual"] = "bayes"
    """`mre` ignores the constraint."""
    versus: Rule | None = None
    """The rival. By default the rule that this one improves on, which is usually `mre`."""
    expand: Annotated[float | Literal["safe"] | None, Parameter(metavar="NUMBER|safe")] = None
    """Predict with a normal density about the rule's estimate, with its variance times this."""
    sd: float | None = None
    """The standard deviation of the future observation, for a density loss."""
    size: float = 1
    """For counts: the future exposure or number of trials."""
    interval: Literal["confidence", "shortest", "equal-tailed", "unified", "prediction"] | None = (
        None
    )
    """Give the coverage and the length of this kind of interval, in place of a risk."""

    def chosen_rule(self) -> Any:
        return self.rule if self.expand is None else bw.PlugIn(self.rule, self.expand)

    def future(self, predicts: bool, family: str) -> dict[str, Any]:
        if predicts and family == "normal" and self.sd is None:
            raise ValueError("A prediction needs --sd, the standard deviation of a future value.")
        if not predicts and (self.sd, self.size, self.expand) != (None, 1, None):
            raise ValueError(
                "--sd, --size and --expand are for predictions. "
                "Add a density loss such as --loss kl, or --interval prediction."
            )
        return {"sd": self.sd, "size": self.size}


class _RiskCurve:
    """A rule's risk beside its rival's."""

    reference = 1.0

    def __init__(self, model: Any, question: _Question, family: str) -> None:
        self._model, self._loss = model, parse_loss(question.loss)
        self._future = question.future(isinstance(self._loss, bw.Alpha), family)
        self._rule = question.chosen_rule()
        sd = None if question.sd is None else question.sd / question.size**0.5
        found = model.guarantee(self._loss, self._rule, sd, versus=question.versus)
        self._rival, self.note = found.rival, str(found)
        self.label = question.rule + ("" if question.expand is None else ", expanded")
        rival = self._rival if isinstance(self._rival, str) else self._rival.centre
        self.ylabel = f"{question.loss} risk, relative to {rival}"

    def result(self, at: Any) -> Any:
        return self._model.risk(at, self._loss, self._rule, versus=self._rival, **self._future)

    def columns(self, ratio: Any) -> dict[str, Any]:
        own, rival = (
            self._model.risk(ratio.at, self._loss, rule, **self._future).value
            for rule in (self._rule, self._rival)
        )
        return {"risk": own, "rival_risk": rival, "ratio": ratio.value, "error": ratio.error}


class _CoverageCurve:
    """How often an interval holds the truth."""

    ylabel = "coverage"

    def __init__(self, model: Any, question: _Question, family: str, kind: str) -> None:
        self._model, self.reference, self.label = model, question.level, question.named(kind)
        self._options = question.future(kind == "prediction", family)
        self._options |= {"level": question.level, "kind": kind, "side": question.side}
        self.note = f"How often the {self.label} holds its target."
        if question.versus is not None:
            raise ValueError("--versus compares risks, so it does not go with --interval.")
        if kind == "prediction":
            loss = bw.KL() if question.loss == "squared" else parse_loss(question.loss)
            if not isinstance(loss, bw.Alpha):
                raise ValueError("--interval prediction needs a density loss, such as --loss kl.")
            self._options |= {"loss": loss, "rule": question.chosen_rule()}
        elif (question.loss, question.rule) != ("squared", "bayes"):
            raise ValueError(f"The {kind} interval does not depend on --loss or --rule.")
        elif question.side == "both":
            self.note = str(model.guarantee(kind=kind))

    def result(self, at: Any) -> Any:
        return self._model.coverage(at, **self._options)

    def columns(self, coverage: Any) -> dict[str, Any]:
        return {"coverage": coverage.value, "length": coverage.length, "error": coverage.error}


def risk(
    *,
    setting: Setting = Setting(),
    bounds: Bounds = Bounds(),
    question: _Question = _Question(),
    truths: Truths = Truths(),
    output: Output = Output(),
) -> None:
    """Show what using the constraint gains, and what it costs when it is wrong.

    For example:

        boundwise risk --se 1 --other-se 1 --at-least 0 --loss kl --sd 1 --plot risk.png
        boundwise risk --se 1 --at-least 0 --interval shortest
        boundwise risk --family poisson --background 3 --rule mle
    """
    within = bounds.for_model(setting.family, setting.is_pair).constraint()
    model = setting.model(within)
    curve: _RiskCurve | _CoverageCurve
    if question.interval is None:
        curve = _RiskCurve(model, question, setting.family)
    else:
        curve = _CoverageCurve(model, question, setting.family, question.interval)
    # An interval for the constrained quantity itself never covers a truth outside.
    is_cut = question.interval not in (None, "prediction") and not setting.is_pair
    at = truths.values(setting, within, is_cut)
    result = curve.result(setting.truths(at))

    def draw(_: Any, ax: Any) -> None:
        x, drawn = at, result
        if result.method == "exact" and truths.at is None and at.size < _POINTS_TO_DRAW:
            x = truths.values(setting, within, is_cut, _POINTS_TO_DRAW)
            drawn = curve.result(setting.truths(x))
        labels = {"xlabel": f"true {setting.quantity}", "ylabel": curve.ylabel}
        series = {curve.label: drawn}
        bw.plots.curves(x, series, reference=curve.reference, within=within, ax=ax, **labels)

    columns = {"at": at, "allowed": within.contains(at), **curve.columns(result)}
    output.deliver(columns, View([f"at is the true {setting.quantity}.", curve.note]), draw)
    if not output.on_terminal:
        tell(curve.note)
