"""The point estimates that have closed forms."""

from boundwise._checks import Values
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes
from boundwise._numerics.engine.runner import run
from boundwise._problem import Problem, posterior_cut, restricted_mle, theta_at
from boundwise._truncated import interval


@jitable
def _raw(problem: Problem) -> Lanes:
    return problem.x


@jitable
def _squared_loss(problem: Problem) -> Lanes:
    return theta_at(interval.mean(posterior_cut(problem, 2.0)), problem)


def raw_estimate(problem: Problem) -> Values:
    """x for each row, missing wherever anything else in the row is."""
    return run(_raw, problem)


def maximum_likelihood(problem: Problem) -> Values:
    return run(restricted_mle, problem)


def squared_loss_estimate(problem: Problem) -> Values:
    """The Bayes estimate under (error/σ)². With known σ it is the posterior mean."""
    return run(_squared_loss, problem)
