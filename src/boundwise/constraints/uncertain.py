"""A constraint whose bound is known only through a prior."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise._errors import UnsupportedError
from boundwise._immutable import brief
from boundwise.constraints.base import Constraint


class Uncertain(Constraint):
    """What `AtLeast`, `AtMost`, `Near` and `Ball` give for a distribution in place of the bound.

    It is none of those classes, so that no model can mistake it for a fixed bound.

    Attributes
    ----------
    bound
        The frozen SciPy distribution.
    loosest
        The same kind of constraint, at the loosest bound that the distribution allows.
    """

    bound: Any
    loosest: Constraint

    def __init__(self, bound: Any, loosest: Constraint) -> None:
        self._set(bound=private_copy(bound), loosest=loosest)

    def contains(self, x: ArrayLike) -> Any:
        return self.loosest.contains(x)

    def project(self, x: ArrayLike) -> Any:
        return self.loosest.project(x)

    def __repr__(self) -> str:
        others = [f"{name}={brief(getattr(self.loosest, name))}" for name in self.loosest._shown]
        return f"{type(self.loosest).__name__}({', '.join([described(self.bound), *others[1:]])})"


def is_distribution(value: Any) -> bool:
    """Recognise SciPy's distributions without importing them."""
    return hasattr(value, "support")


def private_copy(distribution: Any) -> Any:
    """Only classic frozen distributions: copying `stats.Normal(mu=2)` gives the standard normal."""
    return copy.deepcopy(distribution) if hasattr(distribution, "dist") else distribution


def support_of(name: str, distribution: Any) -> tuple[float, float]:
    """The ends of a frozen distribution of one number."""
    if callable(distribution):
        try:
            distribution.support()
        except TypeError:
            raise TypeError(
                f"{name} must be frozen: give it its parameters, as in scipy.stats.gamma(2)."
            ) from None
    lower, upper = distribution.support()
    if np.ndim(lower) or np.ndim(upper):
        raise UnsupportedError(
            f"A distribution for {name} with parameters for each row is not supported."
        )
    if math.isnan(lower) or math.isnan(upper):
        raise ValueError(f"{name} has invalid parameters: {described(distribution)}.")
    return float(lower), float(upper)


def largest_size(name: str, distribution: Any) -> float:
    """The upper end of the distribution of a radius or a tolerance."""
    lower, upper = support_of(name, distribution)
    if lower < 0:
        raise ValueError(
            f"{name} must be zero or more, but {described(distribution)} allows values down to "
            f"{lower:g}. Use a distribution on the positive numbers, such as halfnorm or gamma."
        )
    return upper


def described(distribution: Any) -> str:
    """A short name such as gamma(2, scale=3), since SciPy's repr shows only an address."""
    if not hasattr(distribution, "dist"):
        return str(getattr(distribution, "name", distribution))
    keywords = [f"{key}={value}" for key, value in distribution.kwds.items()]
    return f"{distribution.dist.name}({', '.join([*map(str, distribution.args), *keywords])})"
