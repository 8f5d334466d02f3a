"""Turn users' numbers into private read-only doubles, and refuse invalid ones.

Missing values become NaN and pass every check.
"""

import math
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy as np

from boundwise._errors import InvalidRowError, Row
from boundwise._numerics.extremes import copy_with_extremes

Values: TypeAlias = Any
"""A float, or an array of them with one value for each row."""


def as_floats(name: str, value: Any) -> Values:
    """`value` as doubles, without a copy where it already is."""
    if isinstance(value, (float, int)):
        return float(value)
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.nan, as_floats(name, value.data))[()]
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        numbers = [_as_number(name, array, index) for index in range(array.size)]
        array = np.reshape(numbers, array.shape)
    return array.astype(np.float64, copy=False) if array.ndim else float(array)


def _as_number(name: str, array: Any, index: int) -> float:
    item = array.flat[index]
    if item is None or type(item).__name__ == "NAType":  # pandas need not be installed
        return math.nan
    if (hasattr(item, "__float__") and not isinstance(item, np.generic)) or _is_real_scalar(item):
        return float(item)
    shown = repr(item.item() if isinstance(item, np.generic) else item)
    raise InvalidRowError(f"{name} must be a real number", shown, row_at(index, array.shape))


def _is_real_scalar(item: Any) -> bool:
    return isinstance(item, np.generic) and item.dtype.kind in "fiub"


def within_range(name: str, value: Any, rule: str, holds: Callable[[Any], Any]) -> Values:
    """A private copy of `value`, checked against a rule that is true on one range of numbers."""
    numbers = as_floats(name, value)
    if isinstance(numbers, float):
        if not holds(numbers) and not math.isnan(numbers):
            raise InvalidRowError(f"{name} must be {rule}", f"{numbers:g}")
        return numbers
    copy, (low, high) = copy_with_extremes(numbers)
    if not (holds(low) and holds(high)):
        refuse(~(holds(copy) | np.isnan(copy)), f"{name} must be {rule}", copy)
    copy.setflags(write=False)
    return copy


def finite(name: str, value: Any) -> Values:
    return within_range(name, value, "finite", lambda x: abs(x) < math.inf)


def positive(name: str, value: Any) -> Values:
    return within_range(name, value, "positive and finite", lambda x: (x > 0) & (x < math.inf))


def non_negative(name: str, value: Any) -> Values:
    return within_range(name, value, "finite and not negative", lambda x: (x >= 0) & (x < math.inf))


def degrees_of_freedom(name: str, value: Any) -> Values:
    return within_range(name, value, "positive", lambda x: x > 0)


def probability(name: str, value: Any) -> Values:
    return within_range(name, value, "strictly between 0 and 1", lambda x: (x > 0) & (x < 1))


def correlation(name: str, value: Any) -> Values:
    return within_range(name, value, "above -1 and below 1", lambda r: abs(r) < 1)


def single(name: str, value: Values) -> float:
    """A checked value that may be neither an array nor missing."""
    if not isinstance(value, float) or math.isnan(value):
        raise ValueError(f"{name} must be a single number, but got {value}.")
    return value


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}, but got {value!r}.")
    return value


def refuse(bad: Any, rule: str, *values: Values, advice: str = "") -> None:
    """Raise if any row is `bad`, showing the `values` of the first."""
    if bad is False or not np.any(bad):
        return
    first, shape = int(np.argmax(bad)), np.shape(bad)
    shown = " and ".join(f"{np.broadcast_to(value, shape).flat[first]:g}" for value in values)
    if shape:
        shown += f" ({np.count_nonzero(bad)} of {np.size(bad)} rows fail)"
        advice = advice or "Leave a value missing to skip its row."
    raise InvalidRowError(rule, shown, row_at(first, shape), advice)


def row_at(flat_index: int, shape: tuple[int, ...]) -> Row:
    if len(shape) > 1:
        return tuple(map(int, np.unravel_index(flat_index, shape)))
    return flat_index if shape else None


def common_shape(**values: Values) -> tuple[int, ...]:
    """The shape that the named values broadcast to. A tuple stands for an array of that shape."""
    shape: tuple[int, ...] = ()
    try:
        for value in values.values():
            if type(value) is not float and (own := _shape(value)) and own != shape:
                shape = np.broadcast_shapes(shape, own) if shape else own
    except ValueError:
        shapes = {name: _shape(value) for name, value in values.items()}
        listed = ", ".join(f"{name} has shape {own}" for name, own in shapes.items() if own)
        raise ValueError(f"The arguments must have matching rows, but {listed}.") from None
    return shape


def _shape(value: Any) -> Any:
    return value if isinstance(value, tuple) else getattr(value, "shape", ())
