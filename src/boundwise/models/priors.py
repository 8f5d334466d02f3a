"""Turn a model's `prior` and constraint into a prior on the constrained quantity."""

import math
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._errors import UnsupportedError
from boundwise._numerics import panels
from boundwise._truncated.priors.components import HalfLine, Point, Segment, Solid, Sphere
from boundwise._truncated.priors.mixtures import Mixture, Prior, Single
from boundwise._truncated.priors.weights import Ends, given
from boundwise.constraints.ball import Ball
from boundwise.constraints.box import Box
from boundwise.constraints.elementwise import AtLeast, Between, Near
from boundwise.constraints.uncertain import Uncertain, described, is_distribution


def prior_on(constraint: Any, prior: Any) -> Prior | None:
    """For anything but the uniform prior on an interval. That on a box needs none, and gives None.

    A prior on a ball does not know its dimension until there are data.
    """
    name = "a distribution"
    if not is_distribution(prior):
        if not isinstance(prior, str) or prior not in ("uniform", "boundary"):
            raise ValueError(
                "prior must be 'uniform', 'boundary' or a frozen SciPy distribution, "
                f"but got {prior!r}."
            )
        name = prior
    if isinstance(constraint, Box) and name == "uniform":
        return None
    if isinstance(constraint, Uncertain) and name == "uniform":
        return Mixture(_family(constraint.loosest), given("The bound", constraint.bound))
    if isinstance(constraint, Ball) and name != "a distribution":
        return Single((Solid if name == "uniform" else Sphere)(None), constraint.radius)
    if not isinstance(constraint, Between):
        shown = repr(prior) if isinstance(prior, str) else described(prior)
        raise UnsupportedError(f"prior={shown} is not available with {constraint!r}.")
    ends = constraint.lower, constraint.upper
    if name == "boundary":
        unbounded = np.abs(ends[1] - ends[0]) == math.inf
        checks.refuse(unbounded, "prior='boundary' needs two finite bounds", *ends)
        return Mixture(Point(), Ends(*ends))
    weights = given("prior", prior, *ends)
    empty = (weights.lower > weights.upper) | (panels.log_total(weights) == -math.inf)
    rule = f"The prior {described(prior)} must give some probability to the constraint"
    checks.refuse(empty, rule, *ends)
    return Mixture(Point(), weights)


def _family(loosest: Any) -> Any:
    if isinstance(loosest, Ball):
        return Solid(None)
    if isinstance(loosest, Near):
        return Segment(loosest.of)
    return HalfLine(1.0 if isinstance(loosest, AtLeast) else -1.0)
