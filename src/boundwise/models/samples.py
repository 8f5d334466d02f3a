"""The models of one and two normal samples."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._problem import Other
from boundwise.constraints.base import Constraint
from boundwise.models.fit import Fit, labels_of
from boundwise.models.replicates import mean_and_spread
from boundwise.models.sample_model import SampleModel
from boundwise.noise import NORMAL, Noise


class OneSample(SampleModel):
    """A normal estimate whose true value is known to lie in `within`.

    Every number may be an array with a value for each row. A missing one gives NaN in its row.

    Parameters
    ----------
    se
        The standard error of the estimate.
    within
        The constraint on the true value. Under a `Box` or a `Ball` the last axis of the data is a
        vector, whose coordinates have independent errors of the one size `se`.
    df
        The degrees of freedom of `se`, if it is itself an estimate.
    prior_power
        The l in the prior 1/σ^(l + 1). It matters only with finite `df`.
    noise
        The spherical law of the errors. Any but the normal one needs finite `df`.
    prior
        On the true value, cut to the constraint: `"uniform"`, `"boundary"` or a frozen SciPy
        distribution.

    Examples
    --------
    >>> from boundwise import AtLeast
    >>> fit = OneSample(se=1.0, within=AtLeast(0)).fit(-0.5)
    >>> print(f"{fit.estimate():.4f}")
    0.6411
    """

    _shown = ("se", "within", "df")
    se: Values

    def __init__(
        self,
        *,
        se: ArrayLike,
        within: Constraint,
        df: ArrayLike = math.inf,
        prior_power: ArrayLike = 0.0,
        noise: Noise = NORMAL,
        prior: Any = "uniform",
    ) -> None:
        self._setup("within", within, prior, df, prior_power, noise, se=checks.positive("se", se))

    @property
    def within(self) -> Constraint:
        """The constraint on the true value."""
        return self._stated

    def fit(self, x: ArrayLike) -> Fit:
        """Condition on the observed estimate `x`. Warns if it contradicts the constraint."""
        values = checks.finite("x", x)
        return self._fit(self._problem(values, self.se), x, x=values)

    @classmethod
    def fit_replicates(cls, values: ArrayLike, *, within: Constraint, **options: Any) -> Fit:
        """Fit the mean of raw replicates, with its standard error and df estimated from them.

        The last axis of `values` holds the replicates, and missing ones are left out. A row with
        none gives NaN. `options` go to the model.

        Examples
        --------
        >>> from boundwise import AtLeast
        >>> fit = OneSample.fit_replicates([-0.2, 0.1, None, -0.4, 0.2], within=AtLeast(0))
        >>> print(f"{fit.estimate():.3f}, and at most {fit.interval(side='upper').upper:.3f}")
        0.088, and at most 0.453
        """
        count, mean, sd = mean_and_spread(values)
        fit = cls(se=sd / np.sqrt(count), within=within, df=count - 1, **options).fit(mean)
        fit._set(_future_sd=sd, _labels=labels_of(values) if np.ndim(mean) else None)
        return fit


class TwoSample(SampleModel):
    """Normal estimates of θ1 and θ2, where θ1 − θ2 is known to lie in `difference`.

    Results are about θ1; `Fit.of` gives the others. Every number may be an array.

    Parameters
    ----------
    se1, se2
        The standard errors. `se2` may be 0, for a θ2 that is known exactly.
    difference
        The constraint on θ1 − θ2. Under a `Box` or a `Ball` the last axis of the data is a vector,
        whose coordinates are independent and share `se1`, `se2` and `corr`.
    corr
        The correlation of the two estimates.
    df
        The degrees of freedom of the one pooled variance behind both standard errors.
    prior_power
        The l in the prior 1/σ^(l + 1). It matters only with finite `df`.
    prior
        On θ1 − θ2, cut to the constraint: `"uniform"`, `"boundary"` or a frozen SciPy distribution.

    Examples
    --------
    >>> from boundwise import AtLeast
    >>> fit = TwoSample(se1=1.0, se2=1.0, difference=AtLeast(0)).fit(0.3, 1.1)
    >>> print(f"{fit.estimate():.3f}, {fit.predict(sd=1.0).sf(2.0):.3f}")
    1.141, 0.250
    """

    _shown = ("se1", "se2", "difference", "corr", "df")
    se1: Values
    se2: Values
    corr: Values

    def __init__(
        self,
        *,
        se1: ArrayLike,
        se2: ArrayLike,
        difference: Constraint,
        corr: ArrayLike = 0.0,
        df: ArrayLike = math.inf,
        prior_power: ArrayLike = 0.0,
        prior: Any = "uniform",
    ) -> None:
        errors = {
            "se1": checks.positive("se1", se1),
            "se2": checks.non_negative("se2", se2),
            "corr": checks.correlation("corr", corr),
        }
        self._setup("difference", difference, prior, df, prior_power, NORMAL, **errors)

    @property
    def difference(self) -> Constraint:
        """The constraint on θ1 − θ2."""
        return self._stated

    def fit(self, x1: ArrayLike, x2: ArrayLike) -> Fit:
        """Condition on the two observed estimates. Warns if they contradict the constraint."""
        first, second = checks.finite("x1", x1), checks.finite("x2", x2)
        problem = self._problem(first, self.se1, Other(second, self.se2, self.corr))
        return self._fit(problem, x1, x1=first, x2=second)
