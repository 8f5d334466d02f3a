"""The two shapes of work on a table. Every kind of frame and file can run both."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any, Protocol, TypeVar

import polars as pl

from boundwise.tables._findings import Findings
from boundwise.tables._rows import Rows

Part = TypeVar("Part", bound=Sized)
Columns = dict[str, Any]
"""NumPy arrays or Polars series, by name."""


class Job(Protocol):
    """What a job reads and writes. Jobs are picklable, so that a cluster can run them."""

    @property
    def reads(self) -> Sequence[str]:
        """The input columns, as the user spelled them."""

    @property
    def outputs(self) -> Mapping[str, type[pl.DataType]]:
        """The new columns, known before any row is read so that lazy frames stay lazy."""


class RowJob(Job, Protocol):
    """Adds results to each row, from columns of numbers."""

    def compute(self, rows: Rows) -> tuple[Columns, Findings]:
        """The new columns for these rows."""


class SummaryJob(Job, Protocol[Part]):
    """Makes a new table from all the rows, which may arrive in parts."""

    @property
    def keys(self) -> Sequence[str]:
        """The input columns that the result repeats before its `outputs`."""

    def part(self, rows: Rows) -> Part:
        """What must be kept of these rows."""

    def merge(self, parts: Sequence[Part]) -> Part:
        """One part that stands for several consecutive ones."""

    def finish(self, whole: Part) -> Columns:
        """The result."""
