"""The posterior and the predictive densities of a problem."""

import math

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.elementary import hypot
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, sqrt
from boundwise._numerics.engine.runner import run
from boundwise._problem import (
    Future,
    Problem,
    of_difference,
    posterior_cut,
    sampling_cut,
    selection_of,
)
from boundwise._truncated import interval
from boundwise._truncated.anchored import mass
from boundwise._truncated.interval import Cut
from boundwise._truncated.selection import Recipe
from boundwise.distributions.base import Distribution
from boundwise.distributions.combined import Either, Shifted
from boundwise.distributions.skewed import GeneralisedSkewNormal, GeneralisedSkewStudent
from boundwise.distributions.truncated import (
    normal_about,
    student_about,
    truncated,
)
from boundwise.rules.estimates import raw_estimate, squared_loss_estimate

# The n-th power multiplies rounding errors by n, while the density differs from its limit by 1/n.
_LARGEST_POWER = 1e8


def posterior_of_difference(problem: Problem) -> Distribution:
    """The posterior of δ."""
    return truncated(posterior_cut(of_difference(problem), 0.0))


def posterior(problem: Problem) -> Distribution:
    """The posterior of θ."""
    other = problem.other
    if other is None:
        return posterior_of_difference(problem)
    # A mean that is known exactly leaves nothing to smooth the other's edge, or its own point.
    no_noise = np.where((other.se == 0) | (problem.se == 0), math.nan, 0.0)
    result = _skewed(Future(problem, no_noise if np.any(no_noise) else 0.0, 1.0))
    if np.any(other.se == 0):
        shifted = Shifted(posterior_of_difference(problem), other.x)
        exact = other.se == 0
        result = shifted if np.all(exact) else Either(exact, shifted, result)
    if np.any(problem.se == 0):
        x = raw_estimate(problem)
        result = Either(problem.se == 0, truncated(Cut(x, 1.0, x, x, None)), result)
    return result


def bayes_density(problem: Problem, sd: Values, power: float) -> Distribution:
    """The Bayes predictive density under the α-divergence with `power` = 2/(1 − α)."""
    if power < math.inf:
        return _skewed(Future(problem, sd, min(power, _LARGEST_POWER)))
    if problem.estimated:
        sd = sd * run(_root_of_inverse_precision, problem)
    return normal_about(squared_loss_estimate(problem), sd)


def mre_density(problem: Problem, sd: Values, power: float) -> Distribution:
    """The best equivariant density, which ignores the constraint and the prior."""
    x, scale = raw_estimate(problem), mre_scale(problem.se, sd, power)
    if problem.estimated is None or power == math.inf:
        return normal_about(x, scale)
    return student_about(x, scale, problem.estimated.df * power)


def mre_scale(se: Values, sd: Values, power: float) -> Values:
    return run(_widened, sd, se, 1 / math.sqrt(power))


@jitable
def _widened(sd: Lanes, se: Lanes, share: Lanes) -> Lanes:
    return hypot(sd, se * share)


def _skewed(future: Future) -> Distribution:
    family = GeneralisedSkewStudent if future.problem.estimated else GeneralisedSkewNormal
    return family._unchecked(Recipe(selection_of, future))


@jitable
def _root_of_inverse_precision(problem: Problem) -> Lanes:
    """E[1/σ²]^(−1/2) over the estimate of σ: a ratio of normalisers two degrees apart."""
    plain, tilted = posterior_cut(problem, 0.0), posterior_cut(problem, 2.0)
    shape = interval.standardise(plain)
    ratio = mass(shape) * plain.scale / (mass(interval.standardise(tilted)) * tilted.scale)
    growth = hypot(1.0, shape.a / sqrt(plain.df))
    return growth * sqrt(ratio * sampling_cut(problem).df / (plain.df + 1.0))


@jitable
def _log_mass(problem: Problem) -> Lanes:
    return interval.log_mass(posterior_cut(problem, 0.0))


def log_mass(problem: Problem) -> Values:
    return run(_log_mass, problem)
