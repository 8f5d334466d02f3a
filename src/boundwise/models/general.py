"""Choose the fit of one or two samples, where it is not a scalar under the flat prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._problem import Other, Problem
from boundwise._truncated.priors.mixtures import Mixture
from boundwise.constraints.ball import Ball
from boundwise.constraints.box import Box
from boundwise.constraints.elementwise import Between
from boundwise.models.ball_fit import BallFit
from boundwise.models.fit import Fit
from boundwise.models.model import Model
from boundwise.models.prior_fit import PriorFit
from boundwise.models.vector_fit import BoxFit, for_each_coordinate
from boundwise.rules.any_prior import Informed, require_known_prior


def vector_problem(constraint: Box | Ball, x: Values, se: Values, other: Other | None) -> Problem:
    if isinstance(constraint, Ball):
        upper = for_each_coordinate(constraint.radius)
        lower = -upper
    else:
        lower, upper = constraint.lower, constraint.upper
    other = other and Other(other.x, *map(for_each_coordinate, other[1:]))
    return Problem(x, for_each_coordinate(se), lower, upper, other)


def general_fit(
    model: Model,
    constraint: Between | Box | Ball,
    prior: Any,
    problem: Problem,
    labels: Sequence[Any] | None,
    data: dict[str, Values],
    by_row: dict[str, Values],
) -> Fit:
    """`data` and `by_row` hold the arguments under the names that the user knows them by."""
    if isinstance(constraint, Between):
        shape = checks.common_shape(**data, **by_row)
        informed = Informed(problem, prior)
        require_known_prior(informed.latent())
        return PriorFit(model, informed, shape, labels)
    dimension = _dimension(constraint, data)
    vectors = {
        f"{name}, without its last axis,": x[..., 0] for name, x in data.items() if np.ndim(x)
    }
    full = (*checks.common_shape(**vectors, **by_row), dimension)
    # A number stands for a vector with that number in every place.
    x = np.broadcast_to(problem.x, (*np.shape(problem.x)[:-1], dimension))
    other = problem.other
    if other is not None:
        other = other._replace(x=np.broadcast_to(other.x, (*np.shape(other.x)[:-1], dimension)))
    problem = problem._replace(x=x, other=other)
    if isinstance(constraint, Box):
        return BoxFit(model, problem, full, labels)
    prior = prior._replace(component=prior.component._replace(dimension=float(dimension)))
    fit = BallFit(model, problem, full, labels, prior)
    if isinstance(prior, Mixture):
        require_known_prior(fit._latent())
    return fit


def _dimension(constraint: Box | Ball, data: dict[str, Values]) -> int:
    lengths = {name: x.shape[-1] for name, x in data.items() if np.ndim(x)}
    if not lengths or 0 in lengths.values():
        raise ValueError(
            f"Under {constraint!r} the data are vectors, with the coordinates on the last axis. "
            "For single numbers use Between or Near."
        )
    if isinstance(constraint, Box):
        sides = np.broadcast_shapes(np.shape(constraint.lower), np.shape(constraint.upper), (1,))
        lengths |= {"the Box": sides[-1]} if sides[-1] != 1 else {}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in lengths.items())
        raise ValueError(f"The vectors must have the same number of coordinates, but {listed}.")
    return int(next(iter(lengths.values())))
