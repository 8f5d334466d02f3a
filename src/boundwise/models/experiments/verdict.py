"""Find the result that applies to a model, or else search its risk curve for a violation."""

from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._immutable import brief
from boundwise.losses import Alpha, PointLoss
from boundwise.models.experiments import searches
from boundwise.models.experiments.choice import experiment_of
from boundwise.models.experiments.measures import RiskOf, as_rule
from boundwise.models.experiments.question import Question
from boundwise.models.fit import INTERVAL_KINDS
from boundwise.risk import guarantees
from boundwise.risk.case import Case
from boundwise.risk.results import Guarantee, Risk, Status
from boundwise.rules.named import PlugIn, Rule, Stein

_UNKNOWN = "No result covers this model, loss and rule."


def _natural_rival(rule: Rule, prior: str) -> Rule:
    """The rule that this one was made to improve on."""
    if isinstance(rule, PlugIn) and not np.all(rule.expand == 1.0):
        return PlugIn(rule.centre)
    centre = rule.centre if isinstance(rule, PlugIn) else rule
    if isinstance(centre, Stein):
        return PlugIn(centre.base) if isinstance(rule, PlugIn) else centre.base
    return "mle" if prior == "boundary" and rule == "bayes" else "mre"


def of_rule(
    model: Any,
    loss: PointLoss | Alpha,
    rule: Rule | None,
    versus: Rule | None,
    question: Question,
    may_search: bool = True,
) -> Guarantee:
    asked = as_rule(rule, loss)
    if isinstance(loss, PointLoss) and (isinstance(asked, PlugIn) or asked == "dual"):
        raise UnsupportedError(f"The rule {rule!r} gives a density: use it with a density loss.")
    predicts = isinstance(loss, Alpha)
    sd = question.sd if predicts else None
    if predicts and question.truth and sd is None:
        raise TypeError(
            "With truth, a guarantee needs sd, the standard deviation of a future value."
        )
    question = question._replace(predicts=predicts, sd=sd)
    try:
        setting = experiment_of(model, question).setting()
    except UnsupportedError:
        return Guarantee("unknown", versus or "mre", "No dominance is claimed for this model.")
    rule = asked or setting.default_rule(loss)
    rival = _natural_rival(rule, setting.prior) if versus is None else versus

    def largest_safe_multiplier(centre: Rule) -> Values:
        if sd is None:
            raise TypeError(
                "This guarantee depends on sd, the standard deviation of a future value."
            )
        return searches.expansion(model, sd, centre, question.dimension).c0

    case = Case(setting, loss, rule, as_rule(rival, loss), largest_safe_multiplier)
    result = next((result for result in guarantees.OF_RULES if result.applies(case)), None)
    if result and result.status:
        return Guarantee(result.status, rival, result.statement, result.conditions, result.source)
    statement = result.statement if result else ""
    if may_search and setting.is_known and (sd is not None or isinstance(loss, PointLoss)):
        found = _search(
            RiskOf(model, loss, question._replace(rules=[asked, rival])), rival, statement
        )
        if found:
            return found
    needs_sd = (
        " Give sd to search for a violation." if isinstance(loss, Alpha) and sd is None else ""
    )
    return Guarantee("unknown", rival, (statement or _UNKNOWN) + needs_sd * setting.is_known)


def _search(ratio: RiskOf, rival: Rule, context: str) -> Guarantee | None:
    """Only an exact risk can show that there is no violation."""

    if any(isinstance(getattr(rule, "centre", rule), Stein) for rule in ratio.rules):
        return None

    def exact(at: Values) -> Risk:
        if (risk := ratio.exact(at)) is None:
            raise LookupError
        return risk

    try:
        ratio.experiment.span("A search")
    except UnsupportedError:
        return None
    try:
        at, (worst, error) = searches.extreme(ratio.experiment, exact, -1.0, "A search", 4)
    except LookupError:
        return None
    fails = np.any(worst - 1 > 3 * error + 1e-9)
    # Missing rows say nothing, and nor does a ratio whose error could hide a real loss.
    if not fails and (np.all(np.isnan(worst)) or np.any(worst + 3 * error > 1.001)):
        return None
    found = f"The largest ratio of the two risks is {brief(worst[()])}, at {brief(at[()])}."
    source = "a search of the exact risks over the constraint"
    status: Status = "fails" if fails else "numerical"
    return Guarantee(status, rival, f"{context} {found}".lstrip(), "this model only", source)


def of_interval(model: Any, kind: str) -> Guarantee:
    checks.one_of("kind", kind, INTERVAL_KINDS)
    try:
        setting = experiment_of(model, Question()).setting()
    except UnsupportedError:
        return Guarantee("unknown", None, "See coverage() for this model.")
    for result in guarantees.OF_INTERVALS:
        if result.status and result.applies(setting, kind):
            return Guarantee(
                result.status, None, result.statement, result.conditions, result.source
            )
    return Guarantee("unknown", None, "No result covers this interval. See coverage().")
