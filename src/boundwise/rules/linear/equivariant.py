"""The rules that ignore the constraint, and the default predictions that are made of them."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._problem import EstimatedScale, Problem
from boundwise.distributions.joint_student import JointStudent
from boundwise.rules.densities import mre_scale
from boundwise.rules.linear.problem import LinearProblem


def default_centre(problem: LinearProblem) -> Any:
    """Where the default prediction stands: at the MLE under simple orders and boxes.

    Elsewhere moving it can hurt. At the root of a large tree it doubles the risk.
    """
    return problem.mle if problem.is_box or problem.is_simple_order else problem.x


def each_alone(problem: LinearProblem) -> Problem:
    """Every parameter as a scalar problem with no constraint."""
    return _free(problem.x, problem.errors.se, None if problem.errors.known else problem.errors.df)


def contrast_alone(problem: LinearProblem, weights: Any, centre: Any) -> Problem:
    """weights @ θ as a scalar problem with no constraint, estimated by weights @ centre."""
    errors = problem.errors
    se, df = errors.of(weights), errors.df[..., 0]
    if errors.separate:  # Satterthwaite's, which is exact for a single group
        shares = (weights * errors.se / se[..., None]) ** 2
        df = 1 / np.sum(shares**2 / np.minimum(errors.df, LARGEST_DF), axis=-1)
    return _free(np.vecdot(weights, centre), se, None if errors.known else df)


def joint_density(problem: LinearProblem, centre: Any, sd: Values, power: float) -> JointStudent:
    """The best equivariant density of a future vector, with `power` = 2/(1 − α), about `centre`."""
    se, corr, df = problem.errors
    scale = mre_scale(se, sd, power)
    if corr is not None:
        share = se / math.sqrt(power) / scale
        corr = share[..., :, None] * corr * share[..., None, :]
        corr = np.where(np.eye(se.shape[-1], dtype=bool), 1.0, corr)
    return JointStudent(centre, scale, corr, df * power)


def joint_normal(centre: Any, sd: Values) -> JointStudent:
    return JointStudent(centre, sd, None, np.array([math.inf]))


def _free(x: Values, se: Values, df: Values | None) -> Problem:
    estimated = None if df is None else EstimatedScale(np.minimum(df, LARGEST_DF), 0.0)
    return Problem(x, se, -math.inf, math.inf, None, estimated)
