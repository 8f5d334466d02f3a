"""Write a result in the format that the file's extension names."""

import gzip
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from boundwise.tables._files.atomic import whole_file
from boundwise.tables._files.durations import as_hours
from boundwise.tables._findings import warn
from boundwise.tables._names import shorten

Blocks = Iterable[pl.DataFrame]


def write_file(blocks: Callable[[bool], Blocks], path: Path) -> None:
    """`blocks(as_typed)` gives the rows; it is called only once `path` is known to be usable."""
    extension = next((known for known in _WRITERS if path.name.lower().endswith(known)), None)
    if extension is None:
        raise ValueError(f"Cannot tell the format of {path}. End it in {', '.join(_WRITERS)}.")
    as_text = extension in (".csv", ".csv.gz", ".tsv")
    with whole_file(path) as file:
        rows = blocks(as_text)
        _WRITERS[extension](_noting_formulas(rows, path) if as_text else rows, file)


def write_csv(blocks: Blocks, file: BinaryIO, separator: str = ",") -> None:
    """Plain CSV in UTF-8, with the shortest digits that read back as the same numbers."""

    def write(frame: pl.DataFrame, is_first: bool) -> None:
        for name, dtype in frame.schema.items():
            if dtype.is_nested() or dtype == pl.Binary:
                raise ValueError(f"CSV cannot hold the column {name!r} ({dtype}). Write Parquet.")
        if pl.Duration in frame.dtypes:
            frame = pl.DataFrame([as_hours(c) if c.dtype == pl.Duration else c for c in frame])
        try:
            frame.write_csv(file, include_header=is_first, separator=separator, time_format="%T%.f")
        except OSError as error:
            # Polars gives the number in words only, so a closed pipe would pass for a failure.
            if (found := re.search(r"os error (\d+)", str(error))) is None:
                raise
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from None

    _write_each(blocks, write, file)


def _write_each(
    blocks: Blocks, write: Callable[[pl.DataFrame, bool], object], file: BinaryIO
) -> None:
    """Write each block while the next is read and computed. `write` is told which is the first."""
    with ThreadPoolExecutor(1) as behind:
        previous = None
        for number, frame in enumerate(blocks):
            if previous:
                previous.result()
            if file.seekable():
                previous = behind.submit(write, frame, number == 0)
            else:  # Ctrl-C could not stop a thread that waits on a pipe
                write(frame, number == 0)
        if previous:
            previous.result()


def _write_gzip(blocks: Blocks, file: BinaryIO) -> None:
    # Higher levels take several times as long and gain little on digits.
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed:
        write_csv(blocks, cast(BinaryIO, _Opaque(packed)))


class _Opaque:
    """Hides the descriptor of the file beneath, which Polars would write to directly."""

    def __init__(self, file: gzip.GzipFile) -> None:
        self.write, self.seekable = file.write, file.seekable

    def flush(self) -> None:
        """The owner of the file flushes it."""


def _write_json(blocks: Blocks, file: BinaryIO) -> None:
    def write(frame: pl.DataFrame, is_first: bool) -> None:
        if pl.Binary in frame.dtypes:
            raise ValueError("JSON cannot hold a column of bytes. Write Parquet.")
        frame.write_ndjson(lines := io.BytesIO())
        file.write(b"" if is_first else b",\n")
        file.write(memoryview(lines.getvalue().replace(b"\n", b",\n"))[:-2])

    file.write(b"[")
    _write_each((frame for frame in blocks if frame.height), write, file)
    file.write(b"]\n")


def _write_parquet(blocks: Blocks, file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    rest = iter(blocks)
    first = next(rest)
    schema = first.head(0).to_arrow().schema
    # Results hardly ever repeat, and looking for repeats would take most of the time.
    labels = [field.name for field in schema if field.type != "double"]
    with pq.ParquetWriter(file, schema, use_dictionary=labels) as writer:
        _write_each(chain([first], rest), lambda part, _: writer.write_table(part.to_arrow()), file)


def _write_workbook(blocks: Blocks, file: BinaryIO) -> None:
    from boundwise.tables._files.workbook import write_workbook

    write_workbook(blocks, file)


def _noting_formulas(blocks: Blocks, path: Path) -> Iterator[pl.DataFrame]:
    """CSV cannot mark a cell as text without changing it, so the user is told instead."""
    example = None
    for frame in blocks:
        for column in (pl.Series(frame.columns), *frame.select(pl.col(pl.String))):
            if example is None and (found := column.str.starts_with("=")).any():
                example = column.filter(found)[0]
        yield frame
    if example is not None:
        warn(
            f"A spreadsheet that opens {path} would take {shorten(example)} for a formula. "
            "Write .xlsx to keep it as text."
        )


_WRITERS: dict[str, Callable[[Blocks, BinaryIO], None]] = {
    ".csv": write_csv,
    ".csv.gz": _write_gzip,
    ".tsv": lambda blocks, file: write_csv(blocks, file, "\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".json": _write_json,
}
