"""Reduce replicates to a count, a mean and a spread by group, in parts that can be merged."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import SupportsInt

import numpy as np
import polars as pl

from boundwise.tables._findings import TableWarning
from boundwise.tables._names import shorten
from boundwise.tables._rows import Floats, Rows

# No header can spell these, so they never meet a user's column.
COUNT, MEAN, SQUARES = "\0n", "\0mean", "\0squares"


def single_rows(rows: Rows, value: str, columns: Mapping[str, pl.Series | Floats]) -> pl.DataFrame:
    """Each row as a group of one value, or of none if it is missing."""
    values = rows.finite(value)
    present = ~np.isnan(values)
    summary = {COUNT: present.astype(np.int64), MEAN: np.where(present, values, 0.0)}
    return pl.DataFrame({**columns, **summary, SQUARES: np.zeros(len(values))})


def merge(parts: Sequence[pl.DataFrame], keys: Sequence[str]) -> pl.DataFrame:
    """One row for each combination of `keys`, in order of appearance.

    Other columns keep their first value. Means are measured from one member of the group, so a
    large common offset costs no accuracy and a constant group has no spread at all.
    """
    frame = pl.concat(parts)
    group, first = group_numbers(frame, keys)
    count, mean, squares = (frame[name].to_numpy() for name in (COUNT, MEAN, SQUARES))

    def total(weights: Floats) -> Floats:
        return np.bincount(group, weights, len(first)).astype(np.float64)

    origin = np.zeros(len(first))
    origin[group[count > 0]] = mean[count > 0]
    offset = np.where(count > 0, mean - origin[group], 0.0)
    size = total(count)
    shift = total(count * offset) / np.maximum(size, 1)
    spread = total(squares + count * (offset - shift[group]) ** 2)
    summary = {COUNT: size.astype(np.int64), MEAN: origin + shift, SQUARES: spread}
    return frame[first].with_columns(pl.Series(name, values) for name, values in summary.items())


def group_numbers(frame: pl.DataFrame, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The group of each row, numbered in order of appearance, and each group's first row."""
    if not keys or not frame.height:
        return np.zeros(frame.height, np.intp), np.arange(min(frame.height, 1))
    # Names by position, since Polars takes one such as "^a$" for a pattern.
    labels = pl.DataFrame({str(i): frame[key] for i, key in enumerate(keys)}).with_row_index()
    first_row = labels.select(pl.col("index").min().over(labels.columns[1:])).to_series().to_numpy()
    is_first = first_row == np.arange(frame.height)
    return (np.cumsum(is_first) - 1)[first_row], np.flatnonzero(is_first)


def labelled(groups: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The groups that have all their labels, with a warning if that leaves values out."""
    complete = np.all([groups[key].is_not_null().to_numpy() for key in keys], axis=0)
    if lost := groups[COUNT].filter(~complete).sum():
        warnings.warn(
            f"Left out {lost:,} of {groups[COUNT].sum():,} values, whose "
            f"{' or '.join(map(repr, keys))} is missing. Every row needs its own label.",
            TableWarning,
            stacklevel=2,
        )
    return groups.filter(complete)


def means(groups: pl.DataFrame) -> Floats:
    """Each group's mean, or NaN if it has no values."""
    return np.where(groups[COUNT].to_numpy() > 0, groups[MEAN].to_numpy(), np.nan)


def degrees(groups: pl.DataFrame) -> Floats:
    """The degrees of freedom of each group's variance, or NaN if it has none."""
    count = groups[COUNT].to_numpy()
    return np.where(count > 1, count - 1.0, np.nan)


def spreads(groups: pl.DataFrame) -> Floats:
    """Each group's sample standard deviation, or NaN if it has fewer than two values."""
    deviation: Floats = np.sqrt(groups[SQUARES].to_numpy() / degrees(groups))
    return deviation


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
