"""Where results go: a table on a terminal, CSV down a pipe, a file, or a picture."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from boundwise.cli.terminal import View, show

if TYPE_CHECKING:
    import polars as pl

    from boundwise.tables import TableResult

OUTPUT = Group("Output", sort_key=6)

Prefix = Annotated[str, Parameter(group=OUTPUT, help="Goes before the names of the new columns.")]
Plot = Annotated[
    Path | None, Parameter(group=OUTPUT, help="Also draw the results, as .png, .svg or .pdf.")
]


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    """The destination of a table of results."""

    output: Annotated[Path | None, Parameter(alias="-o")] = None
    """Write .csv, .csv.gz, .tsv, .xlsx, .parquet or .json instead of printing."""

    @property
    def on_terminal(self) -> bool:
        """Whether a person will read the results as a table."""
        return self.output is None and sys.stdout.isatty()

    def deliver(self, result: "TableResult | pl.DataFrame", view: View) -> None:
        """Send a job's result, or any frame, to its destination. `view` is for a terminal."""
        from boundwise.tables import TableResult, write

        if not isinstance(result, TableResult):
            result = TableResult.of(result)
        if self.on_terminal:
            show(result.blocks(as_typed=True), view)
        else:
            write(result, self.output or sys.stdout.buffer)
