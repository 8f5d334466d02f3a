"""The parameters that a constraint on a vector refers to."""

import difflib
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from boundwise._immutable import Immutable, cached_property

_MOST_SHOWN = 12


class NamelessError(ValueError):
    """A name was used, but the parameters have none."""


class Parameters(Immutable):
    """How many there are, and their names if they have any."""

    size: int
    names: tuple[str, ...] | None

    def __init__(self, size: int, names: tuple[str, ...] | None = None) -> None:
        if size < 1:
            raise ValueError("There must be at least one parameter, on the last axis.")
        self._set(size=size, names=names)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names or ())}

    def index(self, which: Any) -> int:
        """The position of a parameter. An integer is always a position, and text a name."""
        if isinstance(which, str):
            return self._named(which)
        if is_integer(which) and -self.size <= which < self.size:
            return int(which) % self.size
        name = name_of(which)
        advice = f" For the parameter of that name, write {name!r}." * (name in self.positions)
        raise ValueError(
            f"A parameter is a name or a position from 0 to {self.size - 1}, "
            f"but got {shorten(repr(which))}.{advice}"
        )

    def _named(self, name: str) -> int:
        if self.names is None:
            raise NamelessError(
                f"The name {shorten(name)!r} is unknown, because the parameters have no names. "
                "Give them with names=[...]."
            )
        if name not in self.positions:
            close = difflib.get_close_matches(name[:100], self.names[:1000], n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise ValueError(
                f"The name {shorten(name)!r} is unknown.{hint} The names are {listed(self.names)}."
            )
        return self.positions[name]


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def name_of(label: Any) -> str:
    """A label as text. The dose 80.0 is called "80"."""
    return str(label).removesuffix(".0") if isinstance(label, numbers.Real) else str(label)


def checked_names(labels: Iterable[Any], argument: str = "names") -> tuple[str, ...]:
    if isinstance(labels, str) or not isinstance(labels, Iterable) or isinstance(labels, set):
        raise TypeError(f"{argument} must be a list, but got {labels!r}.")
    names = tuple(map(name_of, labels))
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"{argument} must all differ, but {name!r} occurs twice.")
        seen.add(name)
    return names


def labels_on_last_axis(data: Any) -> tuple[str, ...] | None:
    """The columns of a data frame or the index of a Series, unless they merely count from 0."""
    labels = getattr(data, "columns", getattr(data, "index", None))
    if labels is None or callable(labels) or list(labels) == list(range(len(labels))):
        return None
    return checked_names(labels, "The labels")


def in_order_of(names: tuple[str, ...] | None, data: Any, square: bool = False) -> Any:
    """`data`, rearranged if it is labelled with the same names in another order."""
    labels = labels_on_last_axis(data)
    if names is None or labels is None or labels == names or set(labels) != set(names):
        return data
    index = np.array(list(map(Parameters(len(labels), labels).index, names)))
    return np.asarray(data)[index[:, None], index] if square else np.asarray(data)[..., index]


def listed(names: Iterable[str]) -> str:
    every = list(names)
    shown = ", ".join(repr(shorten(name)) for name in every[:_MOST_SHOWN])
    return shown + (f" and {len(every) - _MOST_SHOWN:,} more" if len(every) > _MOST_SHOWN else "")


def shorten(text: str, most: int = 80) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
