"""Run a job over a file one block at a time, so that memory does not grow with the file."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import polars as pl

from boundwise.tables._files.source import TableFile
from boundwise.tables._findings import Findings
from boundwise.tables._jobs import Columns, Part, RowJob, SummaryJob
from boundwise.tables._names import refuse_clash
from boundwise.tables._rows import Rows

Kept = TypeVar("Kept")
Done = TypeVar("Done")

_MOST_BLOCKS_AWAY = 16
_with_nulls = partial(pl.DataFrame, nan_to_null=True)


@dataclass(frozen=True)
class TableResult:
    """The result of a job on a file. Nothing is read until it is written or collected."""

    source: TableFile | None
    _run: Callable[[bool], Iterator[pl.DataFrame]]

    @classmethod
    def of(cls, columns: Columns) -> "TableResult":
        """A result that is already in memory, so that it can be written in the same way."""
        return cls(None, lambda _: iter([_with_nulls(columns)]))

    def blocks(self, *, as_typed: bool = False) -> Iterator[pl.DataFrame]:
        """The result in consecutive Polars frames, of which there is at least one.

        Parameters
        ----------
        as_typed : bool
            Leave the numbers that were read from text as text, with their own digits.
        """
        return self._run(as_typed)

    def refuse_overwrite(self, path: Path) -> None:
        """Raise ValueError if writing to `path` would change the input."""
        if self.source and self.source.holds(path):
            raise ValueError(f"Writing {path} would change the input. Choose another name.")

    def collect(self) -> pl.DataFrame:
        """The whole result as one Polars frame."""
        return pl.concat(self.blocks())


def extend(source: TableFile, job: RowJob) -> TableResult:
    """The file's rows with the job's columns added."""
    return TableResult(source, partial(_extend, source, job))


def summarise(source: TableFile, job: SummaryJob[Part]) -> TableResult:
    """The job's result for the whole file."""
    refuse_clash(job.keys, job.outputs, str(source))
    return TableResult(source, lambda _: _summarise(source, job))


def _extend(source: TableFile, job: RowJob, as_typed: bool) -> Iterator[pl.DataFrame]:
    def parsed_blocks() -> Iterator[tuple[pl.DataFrame, Rows]]:
        for frame, rows in source.blocks(job.reads):
            refuse_clash(frame.columns, job.outputs, str(source))
            parsed = {name: rows.checked(name) for name in job.reads}
            shown = {
                rows.spelling[name]: column.plain if as_typed else column.numbers
                for name, column in parsed.items()
                if rows.frame[name].dtype == pl.String
            }
            numbers = pl.DataFrame({name: column.numbers for name, column in parsed.items()})
            yield (
                frame.with_columns(column.alias(name) for name, column in shown.items()),
                replace(rows, frame=numbers),
            )

    findings = Findings()
    for frame, (added, found) in _in_order(source.executor, job.compute, parsed_blocks()):
        findings += found
        yield frame.hstack(_with_nulls(added))
    findings.warn_of_missing()
    findings.warn_of_conflict()


def _summarise(source: TableFile, job: SummaryJob[Part]) -> Iterator[pl.DataFrame]:
    parts: list[Part] = []
    blocks = ((None, rows) for _, rows in source.blocks(job.reads))
    for _, part in _in_order(source.executor, job.part, blocks):
        parts.append(part)
        # Merging only when the parts have doubled keeps both time and memory linear.
        if sum(map(len, parts)) > 2 * len(parts[0]):
            parts = [job.merge(parts)]
    yield _with_nulls(job.finish(job.merge(parts)))


def _in_order(
    executor: Executor | None, work: Callable[[Rows], Done], blocks: Iterable[tuple[Kept, Rows]]
) -> Iterator[tuple[Kept, Done]]:
    """Work on each block's rows, here or on the executor, while the rest of the block waits."""
    if executor is None:
        yield from ((kept, work(rows)) for kept, rows in blocks)
        return
    away: deque[tuple[Kept, Future[Done]]] = deque()
    try:
        for kept, rows in blocks:
            away.append((kept, executor.submit(work, rows)))
            while away and (len(away) == _MOST_BLOCKS_AWAY or away[0][1].done()):
                kept, future = away.popleft()
                yield kept, future.result()
        while away:
            kept, future = away.popleft()
            yield kept, future.result()
    finally:
        for _, future in away:
            future.cancel()
