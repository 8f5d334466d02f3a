"""The problem that every scalar normal model becomes, and the kernels that reduce it.

An estimate x of θ has standard error se, and δ lies in [lower, upper]. For one sample δ is θ; for
two it is θ less the other mean. Then θ = x + k·(δ − d) + noise, where d is the raw estimate of δ.
"""

from typing import NamedTuple

from boundwise._numerics.elementary import hypot
from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.engine.lanes import Lanes, maximum, sqrt, where
from boundwise._numerics.engine.runner import run
from boundwise._truncated import interval
from boundwise._truncated.interval import Cut
from boundwise._truncated.selection import Selection


class Other(NamedTuple):
    """The second sample."""

    x: Lanes
    se: Lanes
    corr: Lanes


class EstimatedScale(NamedTuple):
    """How well the standard errors are known, and the prior's power of their scale."""

    df: Lanes
    prior_power: Lanes


class Problem(NamedTuple):
    """A kernel's argument: each field holds one value, or one for each row."""

    x: Lanes
    se: Lanes
    lower: Lanes
    upper: Lanes
    other: Other | None = None
    estimated: EstimatedScale | None = None


class Future(NamedTuple):
    """A problem, the standard deviation of what is predicted, and the power n = 2/(1 − α)."""

    problem: Problem
    sd: Lanes
    power: Lanes


@inlined
def _geometry(x: Lanes, se: Lanes, other: Other | None) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    if other is None:
        return x, se, 1.0, 0.0
    along = se - other.corr * other.se
    across = other.se * sqrt((1.0 - other.corr) * (1.0 + other.corr))
    spread = hypot(along, across)
    return x - other.x, spread, along / spread, across * (1.0 / spread)


@inlined
def geometry(problem: Problem) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """d, its standard error, its correlation rho with x, and √(1 − rho²)."""
    return _geometry(problem.x, problem.se, problem.other)


@inlined
def _own_df(estimated: EstimatedScale | None) -> Lanes | None:
    if estimated is None:
        return None
    return estimated.df


@inlined
def _posterior_scale(
    se: Lanes, estimated: EstimatedScale | None, extra_df: Lanes
) -> tuple[Lanes, Lanes | None]:
    if estimated is None:
        return se, None
    df = estimated.df + estimated.prior_power + extra_df
    return se * sqrt(estimated.df / df), df


@inlined
def sampling_cut(problem: Problem) -> Cut:
    """d, its standard error and its own degrees of freedom, with the bounds on δ."""
    d, spread, _, _ = geometry(problem)
    return Cut(d, spread, problem.lower, problem.upper, _own_df(problem.estimated))


@inlined
def posterior_cut(problem: Problem, extra_df: Lanes) -> Cut:
    """The posterior of δ. A loss of degree p in 1/σ acts as p `extra_df`."""
    d, spread, _, _ = geometry(problem)
    scale, df = _posterior_scale(spread, problem.estimated, extra_df)
    return Cut(d, scale, problem.lower, problem.upper, df)


@inlined
def _transfer(delta: Lanes, problem: Problem, other: Other | None) -> Lanes:
    if other is None:
        return delta
    d, spread, rho, _ = geometry(problem)
    k = rho * problem.se / spread
    unit = 1.0 / spread
    remainder = (other.se * unit) * ((other.se - other.corr * problem.se) * unit)
    # Two forms of one sum: take the one whose terms are smaller, so that less cancels.
    moved = k * (delta - d)
    kept = remainder * problem.x
    blended = k * (other.x + delta)
    use_blend = (abs(kept) + abs(blended) < abs(problem.x) + abs(moved)) | (other.se == 0.0)
    return where(use_blend & (delta != d), kept + blended, problem.x + moved)


@inlined
def theta_at(delta: Lanes, problem: Problem) -> Lanes:
    """x + k·(δ − d): the estimate of θ that goes with an estimate of δ."""
    return _transfer(delta, problem, problem.other)


@inlined
def restricted_mle(problem: Problem) -> Lanes:
    """The maximum-likelihood estimate of θ."""
    return theta_at(interval.mode(sampling_cut(problem)), problem)


@inlined
def selection_of(future: Future) -> Selection:
    """The Bayes predictive density, or with no `sd` the posterior of θ."""
    problem = future.problem
    _, _, rho, rest = geometry(problem)
    cut = posterior_cut(problem, 0.0)
    shape = interval.standardise(cut)
    noise = sqrt(future.power) * future.sd
    total = hypot(problem.se, noise)
    share, added = problem.se / total, noise / total
    return Selection(
        restricted_mle(problem),
        _posterior_scale(total, problem.estimated, 0.0)[0],
        rho * share,
        maximum(sqrt((rest * share) * (rest * share) + added * added), 1e-100),
        where(cut.centre > cut.upper, -shape.a, shape.a),
        shape.left,
        shape.right,
        future.power,
        cut.df,
    )


@inlined
def _raw_difference(problem: Problem) -> tuple[Lanes, Lanes]:
    return geometry(problem)[:2]


def of_difference(problem: Problem) -> Problem:
    """The one-sample problem of δ."""
    if problem.other is None:
        return problem
    d, spread = run(_raw_difference, problem, outputs=2)
    return problem._replace(x=d, se=spread, other=None)


def of_second(problem: Problem, other: Other) -> Problem:
    """The same two samples with their roles exchanged."""
    first = Other(problem.x, problem.se, other.corr)
    return Problem(other.x, other.se, -problem.upper, -problem.lower, first, problem.estimated)
