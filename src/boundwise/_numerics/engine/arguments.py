"""The arguments of kernels: numbers, arrays, None, functions, or tuples (named or not) of those."""

from typing import Any

import numpy as np

from boundwise._numerics.engine.lanes import Kernel

ROW = "row"
"""Marks an array in a layout: a tuple of the container's type, then the layout of each item."""


def flatten(arguments: tuple[Any, ...], columns: list[Any]) -> tuple[Any, ...]:
    """Append the arrays to `columns`, and return their layout, which is hashable."""
    layout: list[Any] = [type(arguments)]
    for argument in arguments:
        if isinstance(argument, tuple):
            layout.append(flatten(argument, columns))
        elif argument is None or callable(argument):
            layout.append(argument)
        else:
            columns.append(argument)
            layout.append(ROW)
    return tuple(layout)


def common_shape(columns: list[Any]) -> tuple[int, ...]:
    shape: tuple[int, ...] = ()
    for column in columns:
        if not isinstance(column, float) and (own := np.shape(column)) != shape and own:
            shape = np.broadcast_shapes(shape, own) if shape else own
    return shape


def shape_of(argument: Any) -> tuple[int, ...]:
    """The broadcast shape of the arrays in an argument."""
    columns: list[Any] = []
    flatten((argument,), columns)
    return common_shape(columns)


def missing_rows(argument: Any) -> Any:
    """Whether each row has a NaN anywhere in an argument."""
    columns: list[Any] = []
    flatten((argument,), columns)
    missing = np.zeros(common_shape(columns), bool)
    for column in columns:
        missing |= np.isnan(column)
    return missing


def map_rows(function: Kernel, argument: Any) -> Any:
    """An argument with `function` applied to each array in it."""
    if isinstance(argument, tuple):
        items = [map_rows(function, item) for item in argument]
        return getattr(argument, "_make", tuple)(items)
    return argument if argument is None or callable(argument) else function(argument)


def take_rows(argument: Any, shape: tuple[int, ...], index: Any) -> Any:
    """An argument, broadcast to `shape` and then indexed."""
    return map_rows(lambda array: np.broadcast_to(array, shape)[index], argument)


def pick(argument: Any, index: Any) -> Any:
    """Some rows of an argument whose arrays are flat. Numbers that all rows share stay numbers."""
    return map_rows(lambda a: a[index] if np.ndim(a) else a, argument)
