"""How a result depends on how close an earlier one is trusted to be."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise import plots
from boundwise._checks import Values
from boundwise._problem import Other, Problem
from boundwise.models.comparison import RULES, Comparison, Part
from boundwise.models.fit import Fit
from boundwise.models.model import Model
from boundwise.models.scalar_fit import ScalarFit
from boundwise.models.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TOLERANCES = 10_000


class Borrowing(Summary):
    """What `borrow` gives: a row for each tolerance. `result["estimate"]` is a column."""

    _parts: Sequence[Part]
    _comparison: Comparison | None
    _drawn: dict[str, Any]

    def __init__(
        self, title: str, parts: Sequence[Part], comparison: Comparison | None, **drawn: Any
    ) -> None:
        columns = {name: values for part, _ in parts for name, values in part.items()}
        super().__init__(title, columns, None, [note for _, notes in parts for note in notes])
        self._set(_parts=parts, _comparison=comparison, _drawn=drawn)

    def __repr__(self) -> str:
        blank = [""] * len(self["tolerance"])
        tables = [repr(Summary("", columns, blank, notes)) for columns, notes in self._parts]
        return self.title + "\n".join(tables)

    def _compared(self, what: str) -> Comparison:
        if self._comparison is None:
            raise ValueError(
                f"{what} needs a treatment arm: give treatment, treatment_se and claim."
            )
        return self._comparison

    def tipping_points(self, rule: str = "calibrated") -> Values:
        """The tolerances at which the conclusion changes, in order, whichever ones were swept.

        `rule` is `"calibrated"` or `"posterior"`. The array is empty if it never changes.
        """
        found = self._compared("A tipping point").tipping_points
        return found[checks.one_of("rule", rule, RULES)].copy()

    def claim_rate(
        self,
        tolerance: ArrayLike,
        bias: ArrayLike,
        effect: ArrayLike = 0.0,
        rule: str = "calibrated",
    ) -> Values:
        """How often a rule makes the claim: its type I error at no `effect`, or else its power.

        `bias` is the true current control less the true earlier one, and may exceed the tolerance.
        `effect` is the true treatment less the true current control. The three broadcast.
        """
        comparison = self._compared("claim_rate")
        tolerance = checks.non_negative("tolerance", tolerance)
        bias, effect = checks.finite("bias", bias), checks.finite("effect", effect)
        checks.common_shape(tolerance=tolerance, bias=bias, effect=effect)
        rule = checks.one_of("rule", rule, RULES)
        return comparison.claim_rate(tolerance, bias, comparison.sign * effect, rule)

    def plot(self, *, ax: "Axes | None" = None) -> "list[Axes]":
        """Draw the sweep, and return the axes of its panels. They take the place of `ax`, if given.

        A treatment arm adds panels for the effect, the type I error and the power.
        """
        tipping = self._comparison.tipping_points if self._comparison else None
        return plots.sweep(self.columns, tipping=tipping, ax=ax, **self._drawn)


def borrow(
    value: float,
    se: float,
    other: float,
    other_se: float,
    *,
    tolerance: ArrayLike | None = None,
    level: float = 0.95,
    n: float | None = None,
    treatment: float | None = None,
    treatment_se: float | None = None,
    claim: str | None = None,
    alpha: float = 0.025,
    power_at: float | None = None,
) -> Borrowing:
    """Sweep the tolerance: the most by which the current and the earlier truth may differ.

    Parameters
    ----------
    value, se
        The current estimate and its standard error.
    other, other_se
        The earlier one, which is independent of it.
    tolerance
        The values of m. By default a grid from 0, which pools, to next to no borrowing.
    level
        The probability of the intervals.
    n
        The current sample size, to give the gain as a number of observations too.
    treatment, treatment_se
        An independent arm to compare with the current one.
    claim
        `"higher"` or `"lower"`: what is to be shown of the treatment arm's true value.
    alpha
        The one-sided type I error. The posterior rule claims at a probability of 1 − `alpha`.
    power_at
        The size of the effect that the power is for. By default, that which the test without
        borrowing finds 80% of the time.

    Examples
    --------
    >>> sweep = borrow(-63.1, 13.9, -44.77, 3.4, tolerance=[0, 20, 40])
    >>> sweep["estimate"].round(1), sweep["posterior_sd"].round(1)
    (array([-45.8, -53.5, -61.3]), array([ 3.3,  8.7, 12.3]))
    """
    current = Other(_one("value", value), _one("se", se, checks.positive), 0.0)
    earlier = Other(_one("other", other), _one("other_se", other_se, checks.non_negative), 0.0)
    level, m = _one("level", level, checks.probability), _tolerances(tolerance, current, earlier)
    # Conflict at the small tolerances is a finding here, so the fit does not warn of it.
    fit = ScalarFit(Model(), Problem(current.x, current.se, -m, m, earlier), m.shape)
    columns = _results(fit, m, level, "estimate", "posterior_sd", "")
    with np.errstate(divide="ignore"):
        columns["ess_gain"] = np.maximum((current.se / columns["posterior_sd"]) ** 2 - 1, 0.0)
    if n is not None:
        columns["n_gained"] = _one("n", n, checks.positive) * columns["ess_gain"]
    columns["conflict_p"] = fit.conflict_pvalue
    notes = [
        f"lower to upper covers at least {100 * level:g}% of the time while the tolerance holds; "
        "the credible interval need not.",
        "ess_gain is the effective sample size gained, as a multiple of the current one.",
    ]
    title = f"{current.x:g} ± {current.se:g}, borrowing from {earlier.x:g} ± {earlier.se:g}"
    drawn = {"raw": current.x, "level": level}
    if all(given is None for given in (treatment, treatment_se, claim, power_at)):
        return Borrowing(title, [(columns, notes)], None, **drawn)
    if treatment is None or treatment_se is None or claim is None:
        raise ValueError(
            "A treatment arm needs treatment, treatment_se and claim (higher or lower)."
        )
    arm = Other(
        _one("treatment", treatment), _one("treatment_se", treatment_se, checks.positive), 0.0
    )
    sign = 1.0 if checks.one_of("claim", claim, ["higher", "lower"]) == "higher" else -1.0
    alpha = _one("alpha", alpha, checks.probability)
    checks.refuse(not 1e-10 <= alpha < 0.5, "alpha must be from 1e-10 to below 0.5", alpha)
    comparison = Comparison(current, earlier, arm, sign, alpha)
    size = comparison.effect_with_power(0.8) if power_at is None else power_at
    size = _one("power_at", size, checks.positive)
    effect = Comparison(current, earlier, arm, 1.0, alpha).fit(m)
    parts = [
        (columns, notes),
        (
            _results(effect, m, level, "effect", "effect_sd", "effect_"),
            ["effect is the treatment less the current control."],
        ),
        *(comparison.report(m, size, rule) for rule in RULES),
    ]
    drawn |= {"alpha": alpha, "plain_power": comparison.without_borrowing(size)[1]}
    return Borrowing(title, parts, comparison, **drawn)


def _one(name: str, value: Any, check: Any = checks.finite) -> float:
    return checks.single(name, check(name, value))


def _tolerances(given: ArrayLike | None, current: Other, earlier: Other) -> Values:
    if given is None:
        reach = abs(current.x - earlier.x) + 3 * math.hypot(current.se, earlier.se)
        power = math.floor(math.log10(reach / 20))
        step = next(k for k in (1, 2, 5, 10) if k * 10.0**power * 20 >= reach)
        count = math.ceil(reach / (step * 10.0**power))
        return np.array([float(f"{k * step}e{power}") for k in range(count + 1)])
    m = np.atleast_1d(checks.non_negative("tolerance", given))
    if m.ndim > 1 or not 0 < m.size <= MOST_TOLERANCES or np.isnan(m).any():
        raise ValueError(
            f"tolerance must be a list of 1 to {MOST_TOLERANCES:,} numbers, none missing."
        )
    return m


def _results(
    fit: Fit, m: Values, level: float, name: str, sd: str, prefix: str
) -> dict[str, Values]:
    columns = {"tolerance": m, name: fit.estimate(), sd: fit.posterior.std()}
    for kind, word in ("confidence", prefix), ("equal-tailed", prefix + "credible_"):
        columns[word + "lower"], columns[word + "upper"] = fit.interval(level, kind)
    return columns
