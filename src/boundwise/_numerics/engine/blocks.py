"""Run NumPy code a block of rows at a time, which bounds its memory and uses all cores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._errors import InvalidRowError, Row
from boundwise._numerics.engine.arguments import map_rows, shape_of
from boundwise._numerics.engine.threads import in_slices

BLOCK = 2**16
"""Numbers in a block: enough to hide the interpreter, and few enough to stay in the cache."""


def in_blocks(
    function: Callable[..., Any], *arguments: Any, size: int = BLOCK, axes: int = 0
) -> Any:
    """`function(*arguments)`, on at most `size` numbers of each array at a time.

    The arguments are as for a kernel, except that their last `axes` axes are not rows, and are
    never cut. The result is an array whose first axes are the rows, or a tuple of such arrays.
    """
    full = shape_of(arguments)
    if math.prod(full) <= size:
        return function(*arguments)
    shape = full[: len(full) - axes]
    rows = size // math.prod(full[len(shape) :])
    return join_blocks(lambda index: function(*block_of(arguments, full, index)), shape, rows)


def block_of(argument: Any, shape: tuple[int, ...], index: tuple[slice, ...]) -> Any:
    """As `take_rows`, but what the rows share is not broadcast."""

    def cut(array: Any) -> Any:
        own = zip(np.shape(array), index[len(shape) - np.ndim(array) :], strict=False)
        parts = tuple(part if length > 1 else slice(None) for length, part in own)
        return array[parts] if parts else array

    return map_rows(cut, argument)


def join_blocks(work: Callable[[Any], Any], shape: tuple[int, ...], rows: int) -> Any:
    """As `in_blocks`, for a `work(index)` that takes its own rows, given a tuple of slices.

    The tuple is empty if one block holds all rows.
    """
    first, *others = _blocks(shape, max(rows, 1))
    found = work(first)
    if not others:
        return found
    is_single = not isinstance(found, tuple)
    parts = [found] if is_single else found
    results = [np.empty(shape + np.shape(part)[len(shape) :]) for part in parts]

    def store(index: Any, block: Any) -> None:
        for result, part in zip(results, [block] if is_single else block, strict=True):
            result[index] = part

    def fill(start: int, stop: int) -> None:
        for index in others[start:stop]:
            try:
                store(index, work(index))
            except InvalidRowError as error:
                raise error.at(_in_whole(error.row, index, len(shape))) from None

    store(first, found)
    in_slices(fill, len(others))
    return results[0] if is_single else getattr(found, "_make", tuple)(results)


def _in_whole(row: Row, index: tuple[slice, ...], axes: int) -> Row:
    """The last `axes` of `row` count from the start of a block."""
    if row is None:
        return None
    places = np.atleast_1d(row)
    places[-axes:][: len(index)] += [part.start for part in index]
    return tuple(places.tolist()) if isinstance(row, tuple) else int(places[0])


def _blocks(shape: tuple[int, ...], rows: int) -> list[tuple[slice, ...]]:
    if math.prod(shape) <= rows:
        return [()]
    inner = _blocks(shape[1:], rows)
    step = max(rows // math.prod(shape[1:]), 1)
    return [(slice(i, i + step), *rest) for i in range(0, shape[0], step) for rest in inner]
