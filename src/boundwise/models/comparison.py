"""A treatment arm against a control arm that borrows from earlier data."""

import math
from typing import Any, TypeAlias

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import Immutable, cached_property
from boundwise._numerics.engine.runner import run
from boundwise._numerics.roots import solve
from boundwise._numerics.special import law
from boundwise._problem import Other, Problem
from boundwise.models.model import Model
from boundwise.models.scalar_fit import ScalarFit
from boundwise.risk.claims import chance_of_claim
from boundwise.rules.any_prior import errors_of
from boundwise.rules.intervals import critical_value

RULES = ("calibrated", "posterior")

Part: TypeAlias = tuple[dict[str, Values], list[str]]
"""Columns that are few enough to print together, and their notes."""


class Comparison(Immutable):
    """The treatment less each control estimate gives two correlated estimates of the effect.

    Their true values differ by the bias, so this is a two-sample problem like any other. It is
    turned by `sign`, so that the claim is always that the effect is positive.
    """

    alpha: float
    sign: float
    _free: Problem

    def __init__(
        self, control: Other, earlier: Other, treatment: Other, sign: float, alpha: float
    ) -> None:
        first, second = (math.hypot(treatment.se, arm.se) for arm in (control, earlier))
        corr = (treatment.se / first) * (treatment.se / second)
        if corr > 1 - 1e-9:
            raise ValueError(
                f"treatment_se is {treatment.se:g}, so much more than se and other_se that "
                "borrowing changes nothing."
            )
        other = Other(sign * (treatment.x - earlier.x), second, corr)
        free = Problem(sign * (treatment.x - control.x), first, -math.inf, math.inf, other)
        self._set(_free=free, sign=sign, alpha=alpha)

    def fit(self, tolerance: Values) -> ScalarFit:
        problem = self._free._replace(lower=-tolerance, upper=tolerance)
        return ScalarFit(Model(), problem, np.shape(tolerance))

    def _model(self, tolerance: Values) -> Problem:
        other = self._free.other and self._free.other._replace(x=0.0)
        return Problem(0.0, self._free.se, -tolerance, tolerance, other)

    def claim_rate(self, tolerance: Values, bias: Values, effect: Values, rule: str) -> Values:
        """`bias` is the true current control less the earlier one. `effect` is turned by `sign`."""
        model, difference = self._model(tolerance), -self.sign * bias
        if rule == "posterior":
            return chance_of_claim(model, difference, effect, self.alpha)
        limit = ScalarFit(Model(), model, ()).interval(1 - self.alpha, side="lower").lower
        return chance_of_claim(model, difference, effect + limit, None)

    def pvalue(self, tolerance: Values) -> Values:
        """The chance of so large an MLE with no effect, at the least favourable bias."""
        observed = self.fit(tolerance).estimate(rule="mle")
        return chance_of_claim(self._model(tolerance), -tolerance, -observed, None)

    def _margin(self, tolerance: Values, rule: str) -> Values:
        """The rule's lower limit in standard errors, which is positive where it claims."""
        kind = "confidence" if rule == "calibrated" else "equal-tailed"
        return self.fit(tolerance).interval(1 - self.alpha, kind, "lower").lower / self._free.se

    @cached_property
    def tipping_points(self) -> dict[str, Any]:
        """Every tolerance at which each rule's conclusion changes."""
        spread = errors_of(self._free).spread
        gap = abs(self._free.x - self._free.other.x)  # type: ignore[union-attr]
        # Limits bend only near 0 and near the observed difference, and are level beyond both.
        near = spread * np.linspace(0, 10, 201)
        grid = np.unique(np.r_[near, gap + near, np.maximum(gap - near, 0.0)])
        found = {}
        for rule in RULES:
            claims = self._margin(grid, rule) > 0
            change = np.flatnonzero(claims[1:] != claims[:-1])
            low, high, rises = grid[change], grid[change + 1], np.where(claims[change], -1.0, 1.0)

            def margin(m: Values, setting: tuple[str, Values]) -> tuple[Values, float]:
                return setting[1] * self._margin(m, setting[0]), math.nan

            with np.errstate(all="ignore"):
                found[rule] = solve(
                    margin, (rule, rises), (low + high) / 2, spread, low, high, 1e-11
                )
        return found

    def effect_with_power(self, power: float) -> float:
        """What the test without borrowing finds with that power."""
        factors = critical_value(np.array([1 - self.alpha, power]), "upper", None)
        return float(self._free.se * factors.sum())

    def without_borrowing(self, effect: float) -> tuple[float, float]:
        """The p-value, and the power for `effect`."""
        z = critical_value(1 - self.alpha, "upper", None)
        pvalue, power = run(
            law.sf, np.array([self._free.x, z * self._free.se - effect]) / self._free.se, None
        )
        return pvalue, power

    def report(self, m: Values, size: float, rule: str) -> Part:
        """One rule's verdict and error rates. Their extremes are at the two ends of the bias."""
        alpha, bias = self.alpha, self.sign * np.stack([-m, 0 * m, m])
        effects = np.array([0.0, size])[:, None, None]
        errors, powers = self.claim_rate(m, bias, effects, rule)
        if rule == "calibrated":
            claim = "higher" if self.sign > 0 else "lower"
            prefix, pvalue = "", self.pvalue(m)
            verdict = {"p_value": pvalue, "claim": pvalue < alpha}
            plain, power = self.without_borrowing(size)
            notes = [
                f"The test claims a {claim} treatment value at most {100 * alpha:g}% of the time "
                "when there is no effect, at any allowed bias.",
                f"Power is for an effect of {size:.4g}: at no bias, then its range over the bias.",
                f"Without borrowing the p-value is {plain:.3g} and the power {power:.3g}.",
            ]
        else:
            prefix, posterior = "posterior_", self.fit(m).posterior
            verdict = {
                "probability": posterior.sf(0.0),
                "posterior_claim": posterior.cdf(0.0) < alpha,
            }
            notes = [
                f"The posterior rule claims at a probability of {100 * (1 - alpha):g}%. "
                "posterior_type_i is its worst type I error over the allowed bias."
            ]
        rates = {
            "type_i": errors[2],
            "power": powers[1],
            "power_min": powers[0],
            "power_max": powers[2],
        }
        points = ", ".join(f"{point:.4g}" for point in self.tipping_points[rule])
        change = (
            f"changes at a tolerance of {points}" if points else "is the same at every tolerance"
        )
        notes.append(f"The {rule} conclusion {change}.")
        return {"tolerance": m, **verdict, **{prefix + name: r for name, r in rates.items()}}, notes
