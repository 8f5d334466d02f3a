"""The larger of two rates of gamma or exponential data."""

import math

from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._truncated.natural import Sample
from boundwise.distributions.base import Distribution
from boundwise.rules.counts.densities import posterior
from boundwise.rules.counts.problem import Counts


def larger_gamma_rate(
    total1: ArrayLike, total2: ArrayLike, *, shape1: ArrayLike = 1.0, shape2: ArrayLike = 1.0
) -> Distribution:
    """The posterior of the rate λ1 of a gamma total, under the flat prior on λ1 ≥ λ2.

    The Bayes prediction under `ReverseKL` is the gamma law whose rate is this posterior's mean.

    Parameters
    ----------
    total1, total2
        The two observed totals, such as summed lifetimes.
    shape1, shape2
        Their known shapes. For exponential data, the number of values in each total.

    Examples
    --------
    >>> print(f"{larger_gamma_rate(5.0, 2.0, shape1=3, shape2=4).mean():.6f}")
    1.383567
    """
    given = {"total1": total1, "total2": total2, "shape1": shape1, "shape2": shape2}
    checked = {name: checks.positive(name, value) for name, value in given.items()}
    checks.common_shape(**checked)
    first, second, *shapes = checked.values()
    # As a function of the rate, this is the likelihood of `shape` Poisson events in time `total`.
    problem = Counts(Sample(0.0, exposure=first), Sample(0.0, exposure=second), 1.0, math.inf, 1.0)
    return posterior(problem.with_counts(*shapes))
