"""Read a Parquet file, or a folder of them."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from boundwise.tables._files.block import Block, numbered
from boundwise.tables._numbers import Marks

_BLOCK_CELLS = 1 << 21


def read_parquet(path: Path) -> Iterator[Block]:
    """The rows of each file in turn, with folders such as `site=A` as columns of text."""
    files = _files_in(path) if path.is_dir() else [path]
    schema = None
    for number, file in enumerate(files):
        keys = _folder_keys(file.relative_to(path))
        for header, frame, start, share in _batches(file):
            frame = frame.with_columns(
                pl.repeat(value, frame.height, dtype=pl.String).alias(f"={key}")
                for key, value in keys.items()
                if key not in header
            )
            header = header + [key for key in keys if key not in header]
            columns = list(zip(header, frame.dtypes, strict=True))
            schema = schema or columns
            if columns != schema:
                raise ValueError(f"{file} has other columns or types than {files[0]}.")
            done = (number + share) / len(files)
            yield Block(header, frame, f"{file}, row", numbered(start, len(frame)), Marks(), done)


def _batches(file: Path) -> Iterator[tuple[list[str], pl.DataFrame, int, float]]:
    """The names, the rows, the number of the first, and the share of the file that is read."""
    try:
        with file.open("rb") as raw:
            reader = pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
            header, total = reader.schema_arrow.names, reader.metadata.num_rows
            batches = reader.iter_batches(max(1, _BLOCK_CELLS // max(len(header), 8)))
            read = 0
            for batch in chain([next(batches, reader.schema_arrow.empty_table())], batches):
                batch.validate(full=True)  # Polars trusts Arrow's text to be UTF-8
                frame = pl.DataFrame(batch.rename_columns([str(i) for i in range(len(header))]))
                yield header, frame, read + 1, (read + frame.height) / max(total, 1)
                read += frame.height
            if read != total:
                raise OSError(f"it has {read:,} of its {total:,} rows")
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError) as error:
        raise ValueError(f"{file} cannot be read as Parquet: {error}") from None


def _files_in(folder: Path) -> list[Path]:
    def natural(file: Path) -> list[str | int]:
        """Sorts part.2 before part.10."""
        pieces = re.split(r"([0-9]+)", str(file))
        return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]

    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".pq")
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise ValueError(f"The folder {folder} has no .parquet files.")
    return sorted(files, key=natural)


def _folder_keys(relative: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in relative.parent.parts if "=" in part)
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }
