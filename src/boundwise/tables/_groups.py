"""Reduce replicates to a count, a mean and a spread by group, in parts that can be merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import SupportsInt

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from boundwise.tables._findings import warn
from boundwise.tables._labels import tidy
from boundwise.tables._names import shorten
from boundwise.tables._pooling import group_numbers, pool
from boundwise.tables._rows import Floats

# No header can spell these, so they never meet a user's column. An empty group's mean is NaN.
COUNT, MEAN, SQUARES = "\0n", "\0mean", "\0squares"


def of_values(labels: Mapping[str, pl.Series], values: Floats) -> pl.DataFrame:
    """One row for each combination of `labels`, in order of appearance."""
    typed = _pooled(pl.DataFrame(labels), list(labels), 1.0, values, 0.0)
    # There are far fewer labels to tidy now, and they seldom need it.
    groups = pl.DataFrame([tidy(column) if column.name in labels else column for column in typed])
    changed = not all(groups[name].equals(typed[name]) for name in labels)
    return merge([groups], list(labels)) if changed else groups


def merge(parts: Sequence[pl.DataFrame], keys: Sequence[str]) -> pl.DataFrame:
    """One row for each combination of `keys`. Other columns keep their first value."""
    frame = pl.concat(parts)
    return _pooled(frame, keys, *(frame[name].to_numpy() for name in (COUNT, MEAN, SQUARES)))


def _pooled(
    frame: pl.DataFrame, keys: Sequence[str], count: ArrayLike, mean: Floats, squares: ArrayLike
) -> pl.DataFrame:
    group, first = group_numbers(frame, keys)
    sums = zip((COUNT, MEAN, SQUARES), pool(group, len(first), count, mean, squares), strict=True)
    return pl.DataFrame(frame[first].to_dict() | dict(sums))


def labelled(groups: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The groups that have all their labels, with a warning if that leaves values out."""
    if not any(groups[key].has_nulls() for key in keys):
        return groups
    complete = np.all([groups[key].is_not_null().to_numpy() for key in keys], axis=0)
    if lost := groups[COUNT].filter(~complete).sum():
        warn(
            f"Left out {lost:,} of {groups[COUNT].sum():,} values, whose "
            f"{' or '.join(map(repr, keys))} is missing. Every row needs its own label."
        )
    return groups.filter(complete)


@dataclass(frozen=True)
class Names:
    """The labels of each group, worded only when a message needs them."""

    groups: pl.DataFrame
    keys: Sequence[str]

    def __getitem__(self, row: SupportsInt) -> str:
        return ", ".join(f"{key} = {shorten(self.groups[key][int(row)])}" for key in self.keys)


def as_names(columns: str | Sequence[str] | None) -> tuple[str, ...]:
    """None, one or several column names as a tuple."""
    return (columns,) if isinstance(columns, str) else tuple(dict.fromkeys(columns or ()))
