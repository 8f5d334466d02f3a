"""What every constraint offers."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import ArrayLike

from boundwise._immutable import Immutable


class Constraint(Immutable, ABC):
    """A closed convex set. `&` intersects it with another, or with constraint text."""

    @abstractmethod
    def contains(self, x: ArrayLike) -> Any:
        """Whether each row of `x` lies in the set."""

    @abstractmethod
    def project(self, x: ArrayLike) -> Any:
        """The point of the set nearest to each row of `x`."""

    def __and__(self, other: "Constraint | str") -> "Constraint":
        from boundwise.constraints.intersection import intersect  # it builds on this class

        return intersect(self, other)

    def __rand__(self, other: str) -> "Constraint":
        from boundwise.constraints.intersection import intersect

        return intersect(other, self)
