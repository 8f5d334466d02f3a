"""Some rows of a table, which remember where they came from."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boundwise._errors import InvalidRowError
from boundwise.tables import _numbers
from boundwise.tables._names import shorten

Floats = NDArray[np.float64]
Source = str | float
"""A column's name, or one number for all rows."""


@dataclass(frozen=True)
class Rows:
    """The columns that a job reads, under the names by which it asked for them."""

    frame: pl.DataFrame
    unit: str
    """What precedes a position in a message, such as "data.csv, line"."""
    positions: Any
    """Indexed by row."""
    marks: _numbers.Marks | None = None
    """None leaves each text column to show its own decimal mark."""
    spelling: Mapping[str, str] = field(default_factory=dict)

    def place(self, row: int) -> str:
        """Where the user finds this row."""
        return f"{self.unit} {self.positions[row]}"

    def cell(self, name: str, row: int) -> str:
        """The place, column and content of one cell, to open a message."""
        column = self.spelling.get(name, name)
        return f"{self.place(row)}, column {column!r}: {shorten(self.frame[name][row])}"

    def checked(self, name: str) -> _numbers.Parsed:
        """The column as numbers, or an error that names the first cell that is not one."""
        column = self.frame[name]
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            return _numbers.Parsed(column.cast(pl.Float64), column)
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise ValueError(f"The column {name!r} holds {column.dtype}, not numbers.")
        parsed = _numbers.parse(column.cast(pl.String), self.marks)
        if (row := parsed.first_bad) is not None:
            raise ValueError(f"{self.cell(name, row)} {_numbers.explain(str(column[row]))}")
        return parsed

    def numbers(self, name: str) -> Floats:
        """The column as an array, with NaN for missing cells."""
        column = self.frame[name]
        return (column if column.dtype == pl.Float64 else self.checked(name).numbers).to_numpy()

    def finite(self, name: str) -> Floats:
        """The same, for values that are summed before any model can check them."""
        values = self.numbers(name)
        if np.isinf(values).any():
            raise ValueError(f"{self.cell(name, int(np.isinf(values).argmax()))} is not finite.")
        return values

    def resolve(self, source: Source) -> Floats | float:
        """The named column, or the number itself."""
        return self.numbers(source) if isinstance(source, str) else source

    @contextmanager
    def naming_places(self, sources: Mapping[str, Source]) -> Iterator[None]:
        """Word a model's complaint about an array index as one about a cell of the table.

        `sources` says where each of the model's arguments came from.
        """
        try:
            yield
        except InvalidRowError as error:
            if error.row is None:
                raise
            where = self.place(int(np.atleast_1d(error.row)[0]))
            if (source := sources.get(error.rule.partition(" ")[0])) in self.spelling:
                where += f", column {self.spelling[str(source)]!r}"
            # Its count of bad rows would be for this part of the table only.
            message = re.sub(r" \(\d+ of \d+ rows fail\)", "", error.describe(where))
            raise ValueError(message) from None
