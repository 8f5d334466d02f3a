"""The facts that decide which guarantees apply. Each holds for every row of the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise.losses import Alpha, Linex, PointLoss, Power, ReflectedNormal, is_squared
from boundwise.noise import NORMAL, ExponentialPower, Kotz, Noise, Normal, Student
from boundwise.rules.named import PlugIn, Rule, Stein


def always(condition: Any, values: Values) -> bool:
    """Whether the condition holds wherever the values are not missing."""
    return bool(np.all(condition | np.isnan(values)))


@dataclass(frozen=True)
class Setting:
    """Of a model.

    `shape` is "half-line", "interval", "box", "ball" or "polyhedron".
    `inwards` is 1 above a lower bound and −1 below an upper one. `excess_spread` is σU − σV if the
    variances are misspecified. `is_round` says that, in units of the standard errors, the errors
    are independent and all future values have one standard deviation.
    """

    shape: str
    prior: str = "uniform"
    is_known: bool = True
    is_one_sample: bool = True
    inwards: Values = 0.0
    prior_power: Values = 0.0
    noise: Noise = NORMAL
    excess_spread: Values | None = None
    is_round: bool = True
    is_pooled: bool = True
    default: Rule = "bayes"
    default_density: Rule = "bayes"

    def default_rule(self, loss: PointLoss | Alpha) -> Rule:
        return self.default_density if isinstance(loss, Alpha) else self.default

    @property
    def is_scalar(self) -> bool:
        return self.shape in ("half-line", "interval")

    @property
    def is_flat(self) -> bool:
        return self.prior == "uniform"

    @property
    def has_normal_noise(self) -> bool:
        return isinstance(self.noise, Normal)

    @property
    def has_regular_noise(self) -> bool:
        """f falls, and log f(exp u) is concave."""
        if isinstance(self.noise, Kotz):
            return self.noise.m <= 0
        return isinstance(self.noise, Normal | Student | ExponentialPower)

    @property
    def has_mixed_normal_noise(self) -> bool:
        if isinstance(self.noise, ExponentialPower):
            return self.noise.p <= 1
        return isinstance(self.noise, Normal | Student)

    def power_is(self, compare: Callable[[Values, float], Any]) -> bool:
        """How the prior's power l compares with 0."""
        return self.is_known or always(compare(self.prior_power, 0.0), self.prior_power)


def same(first: Rule | None, second: Rule | None) -> bool:
    if isinstance(first, PlugIn) and isinstance(second, PlugIn):
        expansions = np.atleast_1d(first.expand), np.atleast_1d(second.expand)
        return same(first.centre, second.centre) and np.array_equal(*expansions)
    if isinstance(first, Stein) and isinstance(second, Stein):
        return same(first.base, second.base)
    return first == second


@dataclass(frozen=True)
class Case:
    """A claim that `rule` is never worse than `rival`. `c0(centre)` is found only if needed."""

    setting: Setting
    loss: PointLoss | Alpha
    rule: Rule
    rival: Rule | None
    c0: Callable[[Rule], Values]

    @property
    def alpha(self) -> float:
        """NaN for a point loss."""
        return self.loss.alpha if isinstance(self.loss, Alpha) else np.nan

    @property
    def is_standard(self) -> bool:
        """Known and correct standard errors, with the loss measured in their units."""
        setting = self.setting
        return setting.is_known and setting.is_round and setting.excess_spread is None

    @property
    def flat_bayes_against_mre(self) -> bool:
        return self.setting.is_flat and (self.rule, self.rival) == ("bayes", "mre")

    @property
    def is_squared(self) -> bool:
        """Whether normal densities of one width, or estimates, are ranked by squared error."""
        return is_squared(self.loss) or abs(self.alpha) == 1

    @property
    def centres(self) -> tuple[Rule | None, Rule | None] | None:
        """Of two estimates, or of two normal densities of the same fixed width."""
        if isinstance(self.loss, PointLoss):
            return self.rule, self.rival
        # Under reverse KL the Bayes and mre densities are plug-ins themselves.
        rule, rival = (
            PlugIn(one) if self.alpha == 1 and one in ("bayes", "mre") else one
            for one in (self.rule, self.rival)
        )
        if not (isinstance(rule, PlugIn) and isinstance(rival, PlugIn)):
            return None
        fixed = not isinstance(rule.expand, str) and np.array_equal(rule.expand, rival.expand)
        return (rule.centre, rival.centre) if fixed else None

    @property
    def multiplier(self) -> Values | str | None:
        """That of a plug-in density whose rival is the same one without it."""
        if isinstance(self.rule, PlugIn) and same(PlugIn(self.rule.centre), self.rival):
            return self.rule.expand
        return None

    def expands_safely(self) -> bool:
        c: Values = self.multiplier
        if isinstance(c, str) or not isinstance(self.rule, PlugIn):
            return True
        return always(c >= 1, c) and not np.any(c > self.c0(self.rule.centre))

    @property
    def on_a_half_line(self) -> bool:
        """The Bayes estimate of one sample against the mre one, as in the second paper."""
        setting = self.setting
        one = setting.is_one_sample or is_squared(self.loss)
        correct = setting.excess_spread is None
        return setting.shape == "half-line" and one and correct and self.flat_bayes_against_mre

    @property
    def degree(self) -> float:
        """The p of a power loss, and otherwise NaN."""
        return self.loss.p if isinstance(self.loss, Power) else np.nan

    def leans(self, compare: Callable[[Values, float], Any]) -> bool:
        """How the extra cost of erring away from the bound, not towards it, compares with 0."""
        if isinstance(self.loss, Power):
            extra = self.loss.over - self.loss.under
        elif isinstance(self.loss, Linex | ReflectedNormal):
            extra = self.loss.a if isinstance(self.loss, Linex) else 0.0
        else:
            return False
        return bool(
            np.all(compare(extra * self.setting.inwards, 0.0) | (self.setting.inwards == 0))
        )
