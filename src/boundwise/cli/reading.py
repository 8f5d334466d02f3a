"""The options for the input file, with its progress bar and the cluster that works on it."""

import logging
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from cyclopts import Group, Parameter, validators

import boundwise as bw
from boundwise.cli.sources import typed_numbers

INPUT = Group("Input", sort_key=5)

File = Annotated[
    str,
    Parameter(
        help="Delimited text (also gzipped), a workbook, Parquet, or `-` for standard input.",
        allow_leading_hyphen=True,
    ),
]


@Parameter(name="*", group=INPUT)
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the file, and where to compute."""

    sheet: str | None = None
    """The sheet of a workbook. By default, the only one that has the columns."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where a number such as 1,234 leaves it in doubt."""
    encoding: str | None = None
    """For text that is not UTF-8, UTF-16 or Windows-1252."""
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=1024))] = None
    """Compute on a local Dask cluster of this many processes."""
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    """Compute on a running Dask cluster."""

    @contextmanager
    def open(self, file: str, *option_groups: object) -> Iterator["bw.tables.TableFile"]:
        """The file, for as long as its cluster and its progress bar last."""
        with self._cluster() as executor, _progress_bar() as progress:
            table = bw.tables.read(
                file,
                sheet=self.sheet,
                decimal=self.decimal,
                encoding=self.encoding,
                executor=executor,
                progress=progress,
            )
            yield replace(table, numbers=typed_numbers(*option_groups))

    @contextmanager
    def _cluster(self) -> Iterator[Executor | None]:
        if self.workers is None and self.scheduler is None:
            yield None
            return
        if self.workers is not None and self.scheduler is not None:
            raise ValueError("Give --workers or --scheduler, not both.")
        import dask
        import distributed

        local = {
            "n_workers": self.workers,
            "threads_per_worker": 1,
            "dashboard_address": None,
            "silence_logs": logging.CRITICAL,  # a worker's error reaches the user once, from here
            "env": {"BOUNDWISE_THREADS": "1", "POLARS_MAX_THREADS": "1"},
        }
        with (
            # The blocks travel inside the tasks, so that a lost worker's can be sent again.
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}),
            distributed.Client(self.scheduler, **({} if self.scheduler else local)) as client,
        ):
            yield client.get_executor(pure=False)


@contextmanager
def _progress_bar() -> Iterator[Callable[[float | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Reading", total=None)

    def advance(done: float | None) -> None:
        bar.update(task, total=done and 1, completed=done)
        # A file of one block never shows the bar, and it is gone before a table is printed.
        (bar.stop if done == 1 else bar.start)()

    try:
        yield advance
    finally:
        bar.stop()
