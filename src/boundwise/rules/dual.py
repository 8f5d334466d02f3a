"""The point problem that stands behind predicting with a normal density."""

import math

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.engine.lanes import Lanes
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._problem import Problem, geometry
from boundwise.distributions.base import Distribution
from boundwise.distributions.truncated import normal_about
from boundwise.losses import SQUARED, Alpha, PointLoss, ReflectedNormal
from boundwise.rules.estimates import squared_loss_estimate


def reflected_width(loss: Alpha, width: Values, sd: Values, se: Values) -> Values:
    """γ/se² for a predicted standard deviation `width` and a true one `sd`, where |α| < 1."""
    return 2 * ((width / se) ** 2 / (1 + loss.alpha) + (sd / se) ** 2 / (1 - loss.alpha))


def dual_loss(loss: Alpha, *, se: ArrayLike, sd: ArrayLike, expand: ArrayLike = 1.0) -> PointLoss:
    """The point loss that ranks centres as the density `loss` ranks normal densities about them.

    The risk of `PlugIn(centre, expand)` is an increasing linear function of the risk of `centre`
    under this loss.

    Parameters
    ----------
    loss
        A density loss.
    se
        The standard error of `x` or `x1`, which is the unit of every point loss.
    sd, expand
        The standard deviation of the future value, and the multiplier of its variance.

    Examples
    --------
    >>> from boundwise import KL, Hellinger
    >>> dual_loss(KL(), se=1, sd=1), dual_loss(Hellinger(), se=1, sd=1)
    (Squared(), ReflectedNormal(gamma=4))
    """
    if not isinstance(loss, Alpha):
        raise TypeError(f"loss must be a density loss, such as KL(), but got {loss!r}.")
    given = {"se": se, "sd": sd, "expand": expand}
    se, sd, expand = (checks.single(name, checks.positive(name, v)) for name, v in given.items())
    if abs(loss.alpha) == 1:
        return SQUARED
    return ReflectedNormal(reflected_width(loss, sd * math.sqrt(expand), sd, se))


def dual_shrinkage(loss: Alpha, se: Values, sd: Values, rho: Values) -> Values:
    """σ*/σD: the dual rule is centred at the posterior mean for errors that much smaller.

    `rho` is the correlation of x with the raw estimate of the constrained quantity.
    """
    rest, spread = 0.5 * (1 - loss.alpha), np.hypot(sd, se * math.sqrt(0.5 * (1 - loss.alpha)))
    return np.sqrt(1 - rest * (1 - rest) * (rho * se / spread) ** 2)


@inlined
def _correlation(problem: Problem) -> Lanes:
    return geometry(problem)[2]


def correlation(problem: Problem) -> Values:
    """Of x with d. It depends on the model alone, so it is often found just once."""
    if problem.other is None:
        return 1.0
    return run(_correlation, problem._replace(x=0.0, other=problem.other._replace(x=0.0)))


def require_known_scale(problem: Problem, what: str) -> None:
    if problem.estimated is not None and np.any(problem.estimated.df < LARGEST_DF):
        raise UnsupportedError(f"{what} needs known standard errors, not a finite df.")


def dual_density(problem: Problem, sd: Values, loss: Alpha) -> Distribution:
    """The mre density, moved to a centre that beats x under the dual loss."""
    require_known_scale(problem, "The dual rule")
    shrinkage = dual_shrinkage(loss, problem.se, sd, correlation(problem))
    other = problem.other and problem.other._replace(se=problem.other.se * shrinkage)
    centre = squared_loss_estimate(problem._replace(se=problem.se * shrinkage, other=other))
    return normal_about(centre, np.hypot(sd, problem.se / math.sqrt(loss.n)))
