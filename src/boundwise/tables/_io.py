"""The public way into and out of files."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import BinaryIO

from boundwise.tables._files.source import TableFile
from boundwise.tables._files.stream import TableResult
from boundwise.tables._files.write import write_csv, write_file
from boundwise.tables._numbers import Decimal


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: Decimal | None = None,
    encoding: str | None = None,
    executor: Executor | None = None,
    progress: Callable[[float | None], object] | None = None,
) -> TableFile:
    """Name a file that `estimate`, `predict`, `ordered` and `regress` take in place of a frame.

    Parameters
    ----------
    path : str or path
        Delimited text (also gzipped), a workbook, a Parquet file or a folder of them.
        ``"-"`` is standard input.
    sheet : str, optional
        The sheet of a workbook. By default, the only one that has the columns.
    decimal : {"point", "comma"}, optional
        Settles numbers such as ``1,234`` where the file does not.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 or Windows-1252.
    executor : concurrent.futures.Executor, optional
        Computes the blocks, such as ``distributed.Client.get_executor()``.
    progress : callable, optional
        Called at each block with the share that has been read, or None if that is unknown.

    Returns
    -------
    TableFile
        Jobs on it return a `TableResult`, to `write` or to `collect`.
    """
    return TableFile(
        None if path == "-" else Path(path), sheet, decimal, encoding, executor, progress
    )


def write(result: TableResult, to: str | os.PathLike[str] | BinaryIO) -> None:
    """Run a job on a file, and write its result.

    Parameters
    ----------
    result : TableResult
        What a job returned for a file from `read`.
    to : str, path or binary stream
        A path ends in .csv, .csv.gz, .tsv, .xlsx, .parquet or .json. It is written whole or not
        at all, and may not be the input. A stream gets CSV, block by block.
    """
    if not isinstance(result, TableResult):
        raise TypeError(
            f"result must come from a job on a file, not be a {type(result).__name__}. "
            "Write a frame with its own library."
        )
    if not isinstance(to, str | os.PathLike):
        write_csv(result.blocks(as_typed=True), to)
    else:
        result.refuse_overwrite(Path(to))
        write_file(lambda as_typed: result.blocks(as_typed=as_typed), Path(to))
