"""What every reader gives: rows as the file has them, and how to find the header above them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from boundwise.tables._names import fold
from boundwise.tables._numbers import Marks

MOST_TITLE_ROWS = 100


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a file. A reader gives at least one block, even if it is empty."""

    header: Sequence[str]
    """The names as typed, which may be blank or repeated. The frame's own mean nothing."""
    frame: pl.DataFrame
    unit: str
    positions: pl.Series
    usual_marks: Marks
    """How this kind of file writes numbers, where its cells do not show it."""
    done: float | None
    """The share of the file that has been read, if its size is known."""


def header_score(cells: Sequence[str | None], wanted: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: the wanted names that it has, then its width."""
    filled = [fold(cell) for cell in cells if cell and not cell.isspace()]
    return len(set(filled) & {fold(name) for name in wanted}), len(filled)


def numbered(start: int, count: int) -> pl.Series:
    """The positions of `count` consecutive rows."""
    return pl.int_range(start, start + count, eager=True)


def is_blank(column: pl.Series) -> pl.Series:
    """Which cells look empty."""
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def without_blank_rows(frame: pl.DataFrame, positions: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """Drop the rows that people leave empty for looks."""
    blank = pl.repeat(True, frame.height, eager=True)
    for column in frame:
        blank &= is_blank(column)
        if not blank.any():
            return frame, positions
    return frame.filter(~blank), positions.filter(~blank)
