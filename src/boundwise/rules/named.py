"""The rules that users can ask for."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from boundwise._checks import Values, one_of, positive
from boundwise._immutable import Immutable

NAMES = ("bayes", "mle", "mre", "dual")


class Stein(Immutable):
    """A `base` rule, with James–Stein shrinkage of the part that the constraint says nothing about.

    For two samples of vectors in three or more dimensions.
    """

    _shown = ("base",)
    base: "Rule"

    def __init__(self, base: "Rule" = "bayes") -> None:
        self._set(base=checked_rule(base))


class PlugIn(Immutable):
    """Predict with a normal density about the estimate of the rule `centre`.

    `expand` multiplies the variance of the future value. `"safe"` picks the largest multiplier
    that is no more than the best one for any truth that the constraint allows.
    """

    _shown = ("centre", "expand")
    centre: "Rule"
    expand: Values | str

    def __init__(self, centre: "Rule" = "mle", expand: ArrayLike | str = 1.0) -> None:
        if isinstance(expand, str):
            self._set(expand=one_of("expand", expand, ["safe"]))
        else:
            self._set(expand=positive("expand", expand))
        self._set(centre=checked_rule(centre))


Rule: TypeAlias = str | Stein | PlugIn | Callable[[Any], Any]


def checked_rule(rule: Any) -> Rule:
    if isinstance(rule, Stein | PlugIn) or callable(rule):
        checked: Rule = rule
        return checked
    return one_of("rule", rule, NAMES)
