"""Several constraints at once."""

from typing import Any

import numpy as np

from boundwise._checks import common_shape
from boundwise._errors import UnsupportedError
from boundwise.constraints.base import Constraint
from boundwise.constraints.box import Box
from boundwise.constraints.elementwise import Between
from boundwise.constraints.linear import Linear, Text
from boundwise.constraints.parameters import Parameters
from boundwise.constraints.region import Parts


class Intersection(Linear):
    """All of its `members` hold. An elementwise one applies to each parameter."""

    members: tuple[Linear | Between | Box, ...]

    def __init__(self, *members: Constraint | str) -> None:
        self._set(members=tuple(each for member in members for each in _flattened(member)))

    def __repr__(self) -> str:
        return " & ".join(map(repr, self.members))

    def _is_positional(self) -> bool:
        return any(
            member._is_positional() if isinstance(member, Linear) else _width(member) > 1
            for member in self.members
        )

    def _parts(self, parameters: Parameters) -> list[Parts]:
        parts = []
        for member in self.members:
            if isinstance(member, Linear):
                parts += member._parts(parameters)
            elif _width(member) in (1, parameters.size):
                parts.append(Parts(member.lower, member.upper))
            else:
                raise ValueError(
                    f"{member!r} has {_width(member)} bounds on its last axis, but there are "
                    f"{parameters.size} parameters."
                )
        return parts


def intersect(first: Constraint | str, second: Constraint | str) -> Constraint:
    """`first & second`. Bounds alone stay bounds, so that every model takes them."""
    both = Intersection(first, second)
    if not (isinstance(first, Between | Box) and isinstance(second, Between | Box)):
        return both
    common_shape(first=first.lower, second=second.lower)
    kind = Box if isinstance(first, Box) or isinstance(second, Box) else Between
    return kind(np.maximum(first.lower, second.lower), np.minimum(first.upper, second.upper))


def _flattened(member: Any) -> tuple[Linear | Between | Box, ...]:
    if isinstance(member, str):
        return (Text(member),)
    if isinstance(member, Intersection):
        return member.members
    if isinstance(member, Linear | Between | Box):
        return (member,)
    if isinstance(member, Constraint):
        raise UnsupportedError(f"{member!r} cannot be intersected with &, or used in Estimates.")
    raise TypeError(f"A constraint is one such as Increasing(), or text, but got {member!r}.")


def _width(bounds: Between | Box) -> int:
    return int(np.broadcast_shapes(np.shape(bounds.lower), np.shape(bounds.upper), (1,))[-1])
