"""How much to widen a plug-in density under Kullback–Leibler loss."""

from typing import NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.extremes import extremes
from boundwise._problem import Problem, of_difference
from boundwise.distributions.base import Interval
from boundwise.risk import point, search
from boundwise.risk.averaging.adaptive import Approx, Function, Table
from boundwise.risk.averaging.sampling import Sampling
from boundwise.rules.dual import correlation, require_known_scale
from boundwise.rules.estimates import maximum_likelihood, squared_loss_estimate
from boundwise.rules.named import Rule

# In standard errors. Each end of a wider interval acts as if it were alone.
_AS_A_HALF_LINE = 20.0
_FEW_WIDTHS = 64


class Expansion(NamedTuple):
    """The multipliers c of a plug-in density's variance that are worth having.

    Attributes
    ----------
    r0, r1
        The least and greatest mean squared error of its centre over the constraint, for each
        coordinate and in units of the future value's variance.
    safe
        1 + r0, which `PlugIn(expand="safe")` uses.
    c0
        Every c between 1 and this is better than c = 1 at every allowed truth.
    dominating, undominated
        The ranges (1, c0), and [1 + r0, 1 + r1] of the multipliers that no other one dominates.

    Examples
    --------
    >>> print(f"{Expansion(0.75, 1.0).c0:.6f}")
    3.480659
    """

    r0: Values
    r1: Values

    @property
    def safe(self) -> Values:
        return 1 + self.r0

    @property
    @np.errstate(all="ignore")
    def c0(self) -> Values:
        # Newton's method on t = log c, since Lambert's W loses half its digits as r0 falls to 0.
        s, t = self.safe, np.minimum(self.safe, 2 * self.r0)
        for _ in range(8):
            t = t - (t + s * np.expm1(-t)) / (-self.r0 - s * np.expm1(-t))
        return np.exp(np.where(self.r0 < 1e-8, 2 * self.r0, t))[()]

    @property
    def dominating(self) -> Interval:
        return Interval(1 + 0 * self.r0, self.c0)

    @property
    def undominated(self) -> Interval:
        return Interval(self.safe, 1 + self.r1)


def _least_standard_risk(width: Values, centre: str) -> Approx:
    """Of one sample with unit error on [0, width], by symmetry from the lower half."""
    estimate = maximum_likelihood if centre == "mle" else squared_loss_estimate
    sampling = Sampling.of(1.0, 0.0, 0.0, 0.0, width, width.shape)

    def risk(at: Values) -> Approx:
        cost = point.quadratic_cost(0.0)
        return point.expected_cost(
            lambda d: estimate(Problem(d, 1.0, 0.0, width)), cost, at, sampling
        )

    return search.lowest(risk, np.linspace(0, 1, 17)[:, None] * np.minimum(0.5 * width, 4.0))[1]


def require_named(centre: Rule) -> str:
    if not isinstance(centre, str):
        raise UnsupportedError(
            f"expand='safe' needs the centre 'mle', 'bayes' or 'mre', but got {centre!r}. "
            "For another one, pass expand=model.expansion(sd, centre).safe."
        )
    return centre


def safe_multiplier(problem: Problem, sd: Values, centre: Rule) -> Values:
    """1 + R0 for each row."""
    require_known_scale(problem, "expand='safe'")
    return 1 + least_risk(problem, require_named(centre)) * (problem.se / sd) ** 2


@np.errstate(all="ignore")
def least_risk(problem: Problem, centre: str) -> Values:
    """The infimum over the constraint of a named rule's mean squared error, in units of se²."""
    other = problem.other and problem.other._replace(x=0.0)
    model = of_difference(problem._replace(x=0.0, other=other))
    width = np.minimum((model.upper - model.lower) / model.se, _AS_A_HALF_LINE)
    free = (centre == "mre") | (np.isinf(model.lower) & np.isinf(model.upper))
    least = _over_widths(lambda widths: _least_standard_risk(widths, centre), width)
    return np.where(free, 1.0, 1 + correlation(problem) ** 2 * (least - 1))[()]


def _over_widths(f: Function, width: Values) -> Values:
    """`f` depends on one number, so a million rows cost no more than a table of it."""
    low, high = extremes(width)
    if not low < high:
        return f(np.array([min(low, _AS_A_HALF_LINE)])).value[0] + 0 * width
    if width.size <= _FEW_WIDTHS:
        return f(width.ravel()).value.reshape(width.shape)
    return Table(f, np.linspace(low, high, 3), 1.0, 1e-9)(width)
