"""The models of Poisson and binomial counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._truncated.natural import KNOWN, Sample
from boundwise.constraints.base import Constraint
from boundwise.constraints.elementwise import AtLeast, Between
from boundwise.models.count_fit import CountFit, whole
from boundwise.models.count_model import CountModel
from boundwise.models.fit import labels_of
from boundwise.rules.counts.problem import Counts

_NOT_NEGATIVE = AtLeast(0)


def _ends(name: str, constraint: Any) -> tuple[Values, Values]:
    if not isinstance(constraint, Constraint):
        raise TypeError(f"{name} must be a constraint such as AtLeast(1), but got {constraint!r}.")
    if not isinstance(constraint, Between):
        raise UnsupportedError(f"Counts need fixed bounds on one number, not {constraint!r}.")
    return constraint.lower, constraint.upper


def _pseudo_count(prior: str, flat: float) -> float:
    return 0.5 if checks.one_of("prior", prior, ["jeffreys", "flat"]) == "jeffreys" else flat


class OnePoisson(CountModel):
    """A Poisson count with mean exposure·(signal + background), whose signal lies in `within`.

    Results are about the signal rate. Every number may be an array with a value for each row.

    Parameters
    ----------
    within
        The constraint on the signal. Whatever it says, signal + background is never negative.
    exposure
        The time, area or size over which the count is taken.
    background
        The known background rate, for each unit of exposure.
    prior
        `"jeffreys"` is 1/√(signal + background), and `"flat"` is flat in the signal.

    Examples
    --------
    >>> fit = OnePoisson(background=3.0).fit(6)
    >>> print("{:.2f} to {:.2f}".format(*fit.interval(0.9, "unified")))
    0.15 to 8.47
    """

    _shown = ("within", "exposure", "background", "prior")
    within: Constraint
    exposure: Values
    background: Values

    def __init__(
        self,
        *,
        within: Constraint = _NOT_NEGATIVE,
        exposure: ArrayLike = 1.0,
        background: ArrayLike = 0.0,
        prior: str = "jeffreys",
    ) -> None:
        lower, upper = _ends("within", within)
        size = checks.positive("exposure", exposure)
        rate = checks.non_negative("background", background)
        by_row = {"exposure": size, "background": rate, "lower": lower, "upper": upper}
        checks.common_shape(**by_row)
        if np.any(lower < 0) or np.any(upper <= 0):
            checks.refuse(upper + rate <= 0, "upper + background must be positive", upper, rate)
            lower = np.maximum(lower, 0.0 - rate)
        pseudo = _pseudo_count(prior, flat=1.0)
        problem = Counts(Sample(0.0, exposure=size), KNOWN, lower, upper, pseudo, rate)
        self._set(within=within, exposure=size, background=rate, prior=prior)
        self._set(_problem=problem, _by_row=by_row)

    def fit(self, count: ArrayLike) -> CountFit:
        """Condition on the observed `count`. Warns if it contradicts the constraint."""
        return self._fit(labels_of(count), count=whole("count", count))._warned()


class _TwoCounts(CountModel):
    def _setup(self, name: str, constraint: Any, prior: str, *samples: Sample) -> None:
        lower, upper = _ends(name, constraint)
        by_row = {size: getattr(self, size) for size in self._shown[:2]}
        by_row |= {"lower": lower, "upper": upper}
        checks.common_shape(**by_row)
        checks.refuse(upper <= 0, f"The upper bound of {name} must be positive", upper)
        ends, pseudo = (np.maximum(lower, 0.0), upper), _pseudo_count(prior, flat=0.0)
        self._set(**{name: constraint}, prior=prior, _by_row=by_row)
        self._set(_problem=Counts(samples[0], samples[1], *ends, pseudo))

    def fit(self, x1: ArrayLike, x2: ArrayLike) -> CountFit:
        """Condition on the two observed counts. Warns if they contradict the constraint."""
        return self._fit(labels_of(x1), x1=whole("x1", x1), x2=whole("x2", x2))._warned()


class TwoPoisson(_TwoCounts):
    """Poisson counts with rates λ1 and λ2, where λ1/λ2 is known to lie in `ratio`.

    Results are about λ1; `Fit.of` gives the others. Every number may be an array.

    Parameters
    ----------
    exposure1, exposure2
        The time, area or size over which each count is taken.
    ratio
        The constraint on λ1/λ2.
    prior
        `"jeffreys"`, or `"flat"` in the log rates, which is improper for some counts of 0.

    Examples
    --------
    >>> model = TwoPoisson(exposure1=1, exposure2=1, ratio=AtLeast(1), prior="flat")
    >>> from boundwise import ReverseKL
    >>> print(f"{model.fit(3, 5).predict(loss=ReverseKL()).mean():.6f}")
    4.476384
    """

    _shown = ("exposure1", "exposure2", "ratio", "prior")
    exposure1: Values
    exposure2: Values
    ratio: Constraint

    def __init__(
        self,
        *,
        exposure1: ArrayLike,
        exposure2: ArrayLike,
        ratio: Constraint,
        prior: str = "jeffreys",
    ) -> None:
        sizes = checks.positive("exposure1", exposure1), checks.positive("exposure2", exposure2)
        self._set(exposure1=sizes[0], exposure2=sizes[1])
        self._setup("ratio", ratio, prior, *(Sample(0.0, exposure=size) for size in sizes))


class TwoBinomial(_TwoCounts):
    """Binomial counts with proportions p1 and p2, whose odds ratio is known to lie in `odds_ratio`.

    Results are about p1; `Fit.of` gives the others. Every number may be an array.

    Parameters
    ----------
    n1, n2
        The numbers of trials.
    odds_ratio
        The constraint on the odds of p1 over the odds of p2. `AtLeast(1)` says that p1 ≥ p2.
    prior
        `"jeffreys"`, or `"flat"` in the log odds, which is improper for some counts of 0 or n.

    Examples
    --------
    >>> fit = TwoBinomial(n1=10, n2=10, odds_ratio=AtLeast(1)).fit(3, 5)
    >>> print(f"{fit.estimate(rule='mle'):.3f}, {fit.estimate():.3f}")
    0.400, 0.465
    """

    _shown = ("n1", "n2", "odds_ratio", "prior")
    n1: Values
    n2: Values
    odds_ratio: Constraint

    def __init__(
        self, *, n1: ArrayLike, n2: ArrayLike, odds_ratio: Constraint, prior: str = "jeffreys"
    ) -> None:
        sizes = {"n1": n1, "n2": n2}
        self._set(**{name: checks.finite(name, whole(name, n, 1)) for name, n in sizes.items()})
        self._setup("odds_ratio", odds_ratio, prior, Sample(0.0, self.n1), Sample(0.0, self.n2))
