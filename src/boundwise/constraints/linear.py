"""Linear constraints on a vector, which lies on the last axis of the data."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise.constraints.base import Constraint
from boundwise.constraints.parameters import Parameters, is_integer, labels_on_last_axis, shorten
from boundwise.constraints.projection import EmptyError
from boundwise.constraints.region import Parts, Region, rows_of, typical
from boundwise.constraints.text import read_constraints


class Linear(Constraint):
    """A set bounded by hyperplanes. It takes its size, and any names, from where it is used."""

    @abstractmethod
    def _parts(self, parameters: Parameters) -> list[Parts]: ...

    def _is_positional(self) -> bool:
        """Whether its meaning depends on the order in which the parameters are listed."""
        return True

    def _region(self, parameters: Parameters, se: Any = 1.0) -> Region:
        """Emptiness is judged in units of `se`, since in others rows may look parallel."""
        try:
            region = Region(parameters.size, *self._parts(parameters))
            if region.forest is None:
                region.nearest(np.zeros(region.size), typical(se, region.size))
        except EmptyError:
            raise ValueError(
                f"The constraint {shorten(repr(self), 300)} is empty: no values satisfy all of it."
            ) from None
        return region

    def _applied_to(self, x: ArrayLike) -> tuple[Region, Any]:
        values = np.atleast_1d(checks.finite("x", x))
        return self._region(Parameters(values.shape[-1], labels_on_last_axis(x))), values

    def contains(self, x: ArrayLike) -> Any:
        region, values = self._applied_to(x)
        return region.contains(values)

    def project(self, x: ArrayLike) -> Any:
        region, values = self._applied_to(x)
        return region.nearest(values, np.ones(region.size))


class Increasing(Linear):
    """Each parameter is at least as large as the one before it.

    Examples
    --------
    >>> Increasing().project([1.0, 3.0, 2.0])
    array([1. , 2.5, 2.5])
    """

    def _parts(self, parameters: Parameters) -> list[Parts]:
        every = np.arange(parameters.size)
        return [Parts(smaller=every[:-1], larger=every[1:])]


class Decreasing(Linear):
    """Each parameter is at most as large as the one before it.

    Examples
    --------
    >>> Decreasing().project([2.0, 3.0, 1.0])
    array([2.5, 2.5, 1. ])
    """

    def _parts(self, parameters: Parameters) -> list[Parts]:
        every = np.arange(parameters.size)
        return [Parts(smaller=every[1:], larger=every[:-1])]


class Tree(Linear):
    """The `root`, a position or a name, is the smallest parameter, or with `reverse` the largest.

    Examples
    --------
    >>> Tree(0).project([2.0, 5.0, 1.0])
    array([1.5, 5. , 1.5])
    """

    _shown = ("root", "reverse")
    root: int | str
    reverse: bool

    def __init__(self, root: int | str, reverse: bool = False) -> None:
        self._set(root=_parameter("root", root), reverse=bool(reverse))

    def _is_positional(self) -> bool:
        return not isinstance(self.root, str)

    def _parts(self, parameters: Parameters) -> list[Parts]:
        root = parameters.index(self.root)
        leaves = np.delete(np.arange(parameters.size), root)
        roots = np.full_like(leaves, root)
        smaller, larger = (leaves, roots) if self.reverse else (roots, leaves)
        return [Parts(smaller=smaller, larger=larger)]


class Umbrella(Linear):
    """The parameters rise as far as the `peak`, a position or a name, and then fall.

    Examples
    --------
    >>> Umbrella(1).project([1.0, 2.0, 4.0, 0.0])
    array([1., 3., 3., 0.])
    """

    _shown = ("peak",)
    peak: int | str

    def __init__(self, peak: int | str) -> None:
        self._set(peak=_parameter("peak", peak))

    def _parts(self, parameters: Parameters) -> list[Parts]:
        peak = parameters.index(self.peak)
        others = np.delete(np.arange(parameters.size), peak)
        return [Parts(smaller=others, larger=others + np.sign(peak - others))]


class Polyhedron(Linear):
    """lower ≤ matrix @ θ ≤ upper.

    A bound is one number, or one for each row of the matrix, and may be infinite. Equal bounds
    make an equality. Rows may be redundant, and may outnumber the parameters.

    Examples
    --------
    >>> Polyhedron([[1, 1]], upper=1).project([1.0, 1.0])
    array([0.5, 0.5])
    """

    _shown: ClassVar[tuple[str, ...]] = ("matrix", "lower", "upper")
    matrix: Any
    lower: checks.Values
    upper: checks.Values

    def __init__(
        self, matrix: ArrayLike, lower: ArrayLike = -math.inf, upper: ArrayLike = math.inf
    ) -> None:
        given = {
            "matrix": np.atleast_2d(checks.finite("matrix", matrix)),
            "lower": checks.within_range("lower", lower, "below infinity", lambda x: x < math.inf),
            "upper": checks.within_range("upper", upper, "above -inf", lambda x: x > -math.inf),
        }
        shape = given["matrix"].shape
        for name, value in given.items():
            fits = len(shape) == 2 if name == "matrix" else np.shape(value) in ((), (1,), shape[:1])
            if not fits:
                raise ValueError(
                    "A Polyhedron needs a two-dimensional matrix, and one bound or one for each of "
                    f"its rows, but matrix has shape {shape} and {name} {np.shape(value)}."
                )
            advice = "An absent bound is infinite."
            checks.refuse(np.isnan(value), f"{name} must not be missing", value, advice=advice)
        ends = given["lower"], given["upper"]
        rule = "The constraint is empty: lower must not exceed upper"
        checks.refuse(np.greater(*ends), rule, *ends, advice="Check that row of the matrix.")
        self._set(**given)

    def _parts(self, parameters: Parameters) -> list[Parts]:
        size = self.matrix.shape[1]
        if size != parameters.size:
            raise ValueError(
                f"The matrix has {size} columns, but there are {parameters.size} parameters."
            )
        return [Parts(rows=rows_of(self.matrix, self.lower, self.upper))]


class Text(Linear):
    """Constraints written in the parameters' names."""

    text: str

    def __init__(self, text: str) -> None:
        self._set(text=text)

    def __repr__(self) -> str:
        return repr(shorten(self.text, 200))

    def _is_positional(self) -> bool:
        return False

    def _parts(self, parameters: Parameters) -> list[Parts]:
        return [Parts(rows=read_constraints(self.text, parameters))]


def _parameter(argument: str, which: Any) -> int | str:
    if not (isinstance(which, str) or is_integer(which)):
        raise TypeError(f"{argument} must be a position or a name, but got {which!r}.")
    return str(which) if isinstance(which, str) else int(which)
