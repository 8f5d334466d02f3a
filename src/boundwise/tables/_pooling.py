"""Number the groups of a table's rows, and pool their values in an order that never varies."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from boundwise._numerics.engine.compiler import entry_point
from boundwise.tables._rows import Floats

Indices = NDArray[np.integer[Any]]


def group_numbers(frame: pl.DataFrame, keys: Sequence[str]) -> tuple[Indices, Indices]:
    """The group of each row, numbered in order of appearance, and each group's first row."""
    if not keys or not frame.height:
        return np.zeros(frame.height, np.int32), np.arange(min(frame.height, 1))
    codes, span = _codes([frame[key] for key in keys])
    group, first = np.empty(frame.height, np.int32), np.empty(min(span, frame.height), np.intp)
    number = _loop(_number, "(int64[::1], int32[::1], int32[::1], intp[::1])")
    count = number(np.ascontiguousarray(codes, np.int64), np.zeros(span, np.int32), group, first)
    return group, first[:count]


def pool(group: Indices, groups: int, count: ArrayLike, mean: Floats, squares: ArrayLike) -> Any:
    """The count, mean and sum of squares of each group, from those of its pieces.

    A piece with a mean of NaN is empty. Means are measured from one piece of the group, so a large
    common offset costs no accuracy and a constant group has no spread at all.
    """
    totals = np.zeros((groups, 4))
    pieces = (np.ascontiguousarray(piece, np.float64) for piece in (count, mean, squares))
    add_up = _loop(_pool, "(int32[::1], float64[::1], float64[::1], float64[::1], float64[:, ::1])")
    add_up(np.ascontiguousarray(group, np.int32), *pieces, totals)
    size, origin, shift, spread = totals.T
    return size.astype(np.int64), origin + shift, spread.copy()


def _codes(columns: list[pl.Series]) -> tuple[Any, int]:
    """A code for each row that is equal just where the labels are, and a number above them all."""
    codes, span = None, 1
    for column in columns:
        if column.dtype == pl.String:
            column = column.cast(pl.Categorical(pl.Categories.random()))
        column = column.to_physical()
        if column.has_nulls() or not column.dtype.is_integer() or column.dtype == pl.Int128:
            return _first_rows(columns), len(column)
        own = column.to_numpy()
        least, most = int(own.min()), int(own.max())
        span *= most - least + 1
        if span > 4 * len(column) + 1000 or most >= 2**63:
            return _first_rows(columns), len(column)
        own = np.subtract(own, least, dtype=np.int64) if least else own.astype(np.int64, copy=False)
        codes = own if codes is None else codes * (most - least + 1) + own
    return codes, span


def _first_rows(columns: list[pl.Series]) -> Any:
    # Names by position, since Polars takes one such as "^a$" for a pattern.
    labels = pl.DataFrame({str(i): column for i, column in enumerate(columns)}).with_row_index()
    return labels.select(pl.col("index").min().over(labels.columns[1:])).to_series().to_numpy()


@functools.cache
def _loop(function: Callable[..., Any], signature: str) -> Callable[..., Any]:
    return entry_point(function, signature)


def _number(codes: Any, seen: Any, group: Any, first: Any) -> int:
    count = 0
    for row in range(codes.size):
        code = np.uint64(codes[row])
        if seen[code] == 0:
            first[count] = row
            count += 1
            seen[code] = count
        group[row] = seen[code] - 1
    return count


def _pool(group: Any, count: Any, mean: Any, squares: Any, totals: Any) -> None:
    step = count.size > 1  # raw values share one count and one sum of squares
    for row in range(group.size):
        if mean[row] == mean[row]:
            own, weight = np.uint32(group[row]), count[row * step]
            if totals[own, 0] == 0:
                totals[own, 1] = mean[row]
            totals[own, 0] += weight
            totals[own, 2] += weight * (mean[row] - totals[own, 1])
    for each in range(len(totals)):
        totals[each, 2] /= totals[each, 0]
    for row in range(group.size):
        if mean[row] == mean[row]:
            own = np.uint32(group[row])
            gap = mean[row] - totals[own, 1] - totals[own, 2]
            totals[own, 3] += squares[row * step] + count[row * step] * gap * gap
