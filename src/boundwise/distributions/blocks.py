"""Bound the memory of a distribution's method that holds many temporary arrays."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])

_BLOCK = 2**15


def in_blocks(method: Method) -> Method:
    """Call it on a few rows at a time. It gives an array, or a named tuple of them."""

    @functools.wraps(method)
    def blocked(*arguments: Any) -> Any:
        shapes = [getattr(argument, "shape", ()) for argument in arguments]
        shape = np.broadcast_shapes(*shapes) if any(shapes) else ()
        size = max(1, _BLOCK // max(math.prod(shape[1:]), 1))
        if not shape or shape[0] <= size:
            return method(*arguments)
        varies = [len(own) == len(shape) and own[0] > 1 for own in shapes]
        whole: Any = None
        for start in range(0, shape[0], size):
            rows, given = slice(start, start + size), zip(arguments, varies, strict=True)
            part = method(*(item[rows] if is_long else item for item, is_long in given))
            parts = part if isinstance(part, tuple) else [part]
            whole = np.empty((len(parts), *shape)) if whole is None else whole
            whole[:, rows] = parts
        return type(part)(*whole) if isinstance(part, tuple) else whole[0]

    return cast(Method, blocked)
