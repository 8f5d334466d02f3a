"""Where results go: a table on a terminal, CSV down a pipe, a file, or a picture."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

import boundwise as bw
from boundwise.cli.picture import Draw, also_drawn
from boundwise.cli.terminal import View, show

OUTPUT = Group("Output", sort_key=6)

Prefix = Annotated[str, Parameter(group=OUTPUT, help="Goes before the names of the new columns.")]


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    """The destination of a table of results."""

    output: Annotated[Path | None, Parameter(alias="-o")] = None
    """Write .csv, .csv.gz, .tsv, .xlsx, .parquet or .json instead of printing."""
    plot: Path | None = None
    """Also draw the results, as .png, .svg or .pdf."""

    @property
    def on_terminal(self) -> bool:
        """Whether a person will read the results as a table."""
        return self.output is None and sys.stdout.isatty()

    def deliver(
        self, result: "bw.tables.TableResult | dict[str, Any]", view: View, draw: Draw | None = None
    ) -> None:
        """Send a job's result, or some columns, to its destination. `view` is for a terminal."""
        if isinstance(result, dict):
            result = bw.tables.TableResult.of(result)
        with ExitStack() as stack:
            if self.plot and draw:
                result = stack.enter_context(also_drawn(result, self.plot, draw))
            if self.on_terminal:
                show(result.blocks(as_typed=True), view)
            else:
                bw.tables.write(result, self.output or sys.stdout.buffer)
