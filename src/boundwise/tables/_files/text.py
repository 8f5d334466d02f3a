"""Read delimited text, from a file or standard input, compressed or not."""

import csv
import gzip
import io
import itertools
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import BinaryIO, NamedTuple, TextIO, cast

import chardet
import polars as pl

from boundwise.tables._files.block import (
    MOST_TITLE_ROWS,
    Block,
    header_score,
    numbered,
    without_blank_rows,
)
from boundwise.tables._names import shorten
from boundwise.tables._numbers import Marks

BLOCK_CHARACTERS = 1 << 22
LONGEST_LINE = 1 << 20
MOST_COLUMNS = 16_384
_MOST_BLOCK_CELLS = 1 << 24  # full rows cannot have more cells than characters
_SEPARATORS = "\t,;|"
# Among all encodings, a short table with one accent is often taken for Baltic or Urdu.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


class _Layout(NamedTuple):
    header: list[str]
    separator: str
    padded: bool
    """Whether spaces follow the separators, for looks."""
    lines_before_data: int


def read_text(
    raw: BinaryIO, name: str, wanted: Collection[str], encoding: str | None
) -> Iterator[Block]:
    """The table's rows, with every cell as text."""
    size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
    try:
        with _decode(raw, encoding) as stream:
            yield from _blocks(stream, name, wanted, lambda: raw.tell() / size if size else None)
    except UnicodeError as error:
        raise ValueError(
            f"{name} is not text in one encoding ({getattr(error, 'reason', error)}). "
            "Name its encoding, as in --encoding cp1252. If it is a workbook or Parquet, give it "
            "that extension; if it is an archive, unpack it."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{name} is a damaged gzip file: {error}.") from None


def _blocks(
    stream: TextIO, name: str, wanted: Collection[str], share_read: Callable[[], float | None]
) -> Iterator[Block]:
    head = list(itertools.islice(_lines(stream, name), MOST_TITLE_ROWS + 1))
    layout = _find_layout(head, wanted, name)
    # Semicolons separate cells where the comma is taken by decimals.
    marks = Marks("," if layout.separator == ";" else ".")
    line = layout.lines_before_data + 1
    text = "".join(head[layout.lines_before_data :]) + _read_block(stream, name)
    while True:
        frame, positions, line = _split(text, stream, layout, line, name)
        frame, positions = without_blank_rows(frame, positions)
        text = _read_block(stream, name)
        done = share_read() if text else 1.0
        yield Block(layout.header, frame, f"{name}, line", positions, marks, done)
        if not text:
            return


def _decode(raw: BinaryIO, encoding: str | None) -> TextIO:
    data = io.BufferedReader(cast(io.RawIOBase, raw), BLOCK_CHARACTERS)
    if data.peek(2).startswith(b"\x1f\x8b"):
        data = io.BufferedReader(cast(io.RawIOBase, gzip.open(data)), BLOCK_CHARACTERS)  # noqa: SIM115
    if encoding is None:
        head = data.peek(BLOCK_CHARACTERS)
        found = chardet.detect(head, max_bytes=BLOCK_CHARACTERS, include_encodings=_ENCODINGS)
        encoding = found["encoding"]
    return io.TextIOWrapper(data, encoding or "utf-8")


def _lines(stream: TextIO, name: str) -> Iterator[str]:
    while line := stream.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise ValueError(f"{name} has a line of more than {LONGEST_LINE:,} characters.")
        yield line


def _read_block(stream: TextIO, name: str) -> str:
    return stream.read(BLOCK_CHARACTERS) + next(_lines(stream, name), "")


def _find_layout(head: list[str], wanted: Collection[str], name: str) -> _Layout:
    """The line and separator that show the most of the wanted names."""
    layouts = [layout for start in range(len(head)) for layout in _readings(head, start)]
    if not any(cell for layout in layouts for cell in layout.header):
        raise ValueError(f"{name} is empty, or has no header in its first {MOST_TITLE_ROWS} lines.")

    def score(layout: _Layout) -> tuple[int, bool, int]:
        # Under spaces any title is a wide row, so they must show more names to win.
        found, width = header_score(layout.header, wanted)
        return found, layout.separator != " " and width > 0, width

    best = max(layouts, key=score)
    if len(best.header) > MOST_COLUMNS:
        raise ValueError(f"{name} has more than {MOST_COLUMNS:,} columns.")
    return best


def _readings(head: list[str], start: int) -> Iterator[_Layout]:
    """The row that starts at this line, under each separator that it could have."""
    line = head[start]
    for separator in _SEPARATORS + ("" if set(line) & set(_SEPARATORS) else " "):
        padded = separator == " " or 0 < line.count(separator) == line.count(separator + " ")
        reader = csv.reader(head[start:], delimiter=separator, skipinitialspace=padded)
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error:
            continue
        yield _Layout(cells, separator, padded, start + reader.line_num)


def _split(
    text: str, rest: TextIO, layout: _Layout, first: int, name: str
) -> tuple[pl.DataFrame, pl.Series, int]:
    """The cells of `text`, the line of each row, and the line that comes next."""
    schema = {str(i): pl.String for i in range(len(layout.header))}
    count = text.count("\n") + (not text.endswith("\n"))
    if count * len(schema) > _MOST_BLOCK_CELLS:
        raise ValueError(f"{name}: the rows from line {first} on are far shorter than the header.")
    frame = _split_regular(text, layout, schema)
    if frame is not None and frame.height == count:
        return frame, numbered(first, count), first + count
    lines = io.StringIO(text).readlines()
    rows, positions, count = _split_carefully(lines, _lines(rest, name), layout, first, name)
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    return frame, pl.Series(positions, dtype=pl.Int64), first + count


def _split_regular(
    text: str, layout: _Layout, schema: dict[str, type[pl.String]]
) -> pl.DataFrame | None:
    """Polars is ten times faster than `csv`, but needs one row a line and orderly quotes."""
    separator = layout.separator
    cell = f'(?:"(?:[^"\n]|"")*"|[^"\n{separator}]*)'
    orderly = rf"\A{cell}(?:[\n{separator}]{cell})*\z"
    if layout.padded:
        spaces = pl.Series([text]).str.replace_all(f"[{separator}] +", separator)
        bare: str = spaces.str.replace_all("(?m)^ +", "").item()
        if '"' in text and bare != text:  # some of them may have been inside quotes
            return None
        text = bare
    if '"' in text and not pl.Series([text]).str.contains(orderly).item():
        return None
    if text.endswith(separator + "\n"):  # some programs end every row with an empty cell
        text = text.replace(separator + "\n", "\n")
    # Under a header of our own, Polars cannot take the first bytes for anything but cells.
    data = (separator.join(schema) + "\n" + text).encode()
    try:
        return pl.read_csv(data, separator=separator, schema=schema, null_values="")
    except pl.exceptions.PolarsError:
        return None


def _split_carefully(
    lines: list[str], rest: Iterable[str], layout: _Layout, first: int, name: str
) -> tuple[list[list[str | None]], list[int], int]:
    """Rows, their lines and the number of lines read. A quoted cell may run on into `rest`."""
    width = len(layout.header)
    reader = csv.reader(
        itertools.chain(lines, rest),
        delimiter=layout.separator,
        skipinitialspace=layout.padded,
        strict=True,
    )
    rows, positions = [], []
    while reader.line_num < len(lines):
        line = first + reader.line_num
        try:
            cells = next(reader)
        except csv.Error as error:
            raise ValueError(
                f"{name}, line {line}: a quoted cell is not closed properly ({error}). "
                'Inside quotes, write a quote as "".'
            ) from None
        if extra := next((cell for cell in cells[width:] if cell.strip()), None):
            raise ValueError(
                f"{name}, line {line}: the header has {width} columns, but {shorten(extra)} "
                f"comes after them. Put a cell that contains {layout.separator!r} in quotes."
            )
        rows.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
        positions.append(line)
    return rows, positions, reader.line_num
