"""Read one sheet of a workbook."""

import datetime
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import fastexcel
import polars as pl

from boundwise.tables._files.block import (
    MOST_TITLE_ROWS,
    Block,
    header_score,
    numbered,
    without_blank_rows,
)
from boundwise.tables._files.durations import as_hours
from boundwise.tables._names import fold, quoted
from boundwise.tables._numbers import Marks

MOST_CELLS = 100_000_000
_NO_DAY = datetime.date(1899, 12, 31)  # of a cell that holds only a time
# Looking at every cell would take as long as reading it. Those in A1:Z999999 cannot be too many.
_CELL = r'([A-Z]{1,9})([0-9]{1,12})"[^/>]{0,150}>'
_FAR_CELL = re.compile(r' r="(?=[A-Z](?:[A-Z]|[0-9]{7}))' + _CELL)
_LAST_CELL = re.compile(r'(?s)\A.* r="' + _CELL)

# It would print a line for every empty column.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


def read_excel(path: Path, sheet: str | None, wanted: Collection[str]) -> Iterator[Block]:
    """The sheet's rows. Columns of numbers or dates keep their type, and mixed ones are text."""
    try:
        content = path.read_bytes()
        _refuse_vast_sheets(content, path)
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(book, sheet, wanted, path)
        text = _load(book, sheet, skip_rows=0, dtypes="string")
        if text.is_empty():
            raise ValueError(f"{path}, sheet {sheet!r} is empty.")
        head = text.head(MOST_TITLE_ROWS + 1).rows()
        above = 1 + max(range(len(head)), key=lambda row: header_score(head[row], wanted))
        header = [(cell or "").strip() for cell in head[above - 1]]
        frame = text.slice(above)
        if frame.height:
            used = [fold(name) in map(fold, wanted) for name in header]
            frame = _cells(frame, partial(_load, book, sheet, skip_rows=above), used)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"{path} cannot be read as a workbook: {reason}. If it is text, as the .xls of some "
            "instruments is, rename it to .csv; if it has a password, save it without."
        ) from None
    frame, positions = without_blank_rows(frame, numbered(above + 1, frame.height))
    yield Block(header, frame, f"{path}, sheet {sheet!r}, row", positions, Marks(), 1.0)


def _refuse_vast_sheets(content: bytes, path: Path) -> None:
    """The reader reserves memory up to a sheet's last cell, and aborts the process if it cannot."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                rows, columns = _extent(sheet)
            if rows * columns > MOST_CELLS:
                raise ValueError(
                    f"{path} has a sheet that runs to row {rows:,} and column {columns:,}, and the "
                    f"limit is {MOST_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _extent(sheet: IO[bytes]) -> tuple[int, int]:
    """The last row and column that have a value. What a sheet says of its size may be wrong."""
    rows, widest, text = 0, "Z", ""
    while more := sheet.read(1 << 22):
        text = text[-200:] + more.decode("latin-1")
        for letters, row in _FAR_CELL.findall(text) + _LAST_CELL.findall(text):
            rows, widest = max(rows, int(row)), max(widest, letters, key=lambda s: (len(s), s))
    return rows, sum(26**i * (ord(c) - ord("A") + 1) for i, c in enumerate(widest[::-1]))


def _load(book: fastexcel.ExcelReader, sheet: str, **options: Any) -> pl.DataFrame:
    frame: pl.DataFrame = book.load_sheet(sheet, header_row=None, **options).to_polars()
    return frame


def _choose_sheet(
    book: fastexcel.ExcelReader, sheet: str | None, wanted: Collection[str], path: Path
) -> str:
    """The named sheet, or else the only one that has the most of the wanted columns."""
    names = book.sheet_names
    if sheet is not None:
        names = [name for name in names if fold(name) == fold(sheet)]
        if not names:
            raise ValueError(f"{path} has no sheet {sheet!r}. It has {quoted(book.sheet_names)}.")
        return sheet if sheet in names else names[0]
    if len(names) == 1:
        return names[0]

    def names_found(name: str) -> int:
        head = _load(book, name, dtypes="string", n_rows=MOST_TITLE_ROWS + 1)
        return max((header_score(row, wanted)[0] for row in head.rows()), default=0)

    found = {name: names_found(name) for name in names}
    best = [name for name in names if found[name] == max(found.values())]
    if len(best) > 1 and found[best[0]] == len({fold(name) for name in wanted}):
        raise ValueError(f"{path}: the sheets {quoted(best)} all fit. Choose one with --sheet.")
    return best[0]


def _cells(text: pl.DataFrame, load: Callable[..., pl.DataFrame], used: list[bool]) -> pl.DataFrame:
    """The reader gives each column one type, so a mixed one is pieced from several readings."""
    untyped = {column.name: "string" for column in text if _has_times_and_words(column)}
    typed = load(schema_sample_rows=None, dtypes=untyped or None)
    columns = [None if c.name in untyped else _of_one_type(c, typed[c.name]) for c in text]
    if untyped:
        times = load(dtypes="duration")
        text = text.with_columns(as_hours(times[name]).fill_null(text[name]) for name in untyped)
    if all(column is not None for column in columns):
        return pl.DataFrame(columns)
    # Read as truth values, text is null and numbers are not.
    mixed = map(_as_text, text, load(dtypes="float"), load(dtypes="boolean"), used)
    return pl.DataFrame([b if a is None else a for a, b in zip(columns, mixed, strict=True)])


def _has_times_and_words(text: pl.Series) -> bool:
    """The reader has no type for that, and shows each time or duration as a date of about 1900."""
    years = text.str.extract(r"^(\d{4})-\d\d-\d\d \d").drop_nulls()
    return 0 < len(years) < text.count() and bool((years <= "1900").all())


def _of_one_type(text: pl.Series, typed: pl.Series) -> pl.Series | None:
    """The column, unless its cells may be of several types."""
    numbers = text.cast(pl.Float64, strict=False).count()
    # Among numbers, the reader turns a date or a truth value into one too, and "NA" into null.
    if typed.count() != text.count() or numbers != (
        text.count() if typed.dtype.is_numeric() else 0
    ):
        return None
    # A workbook stores whole numbers as floats, and dates as midnight.
    if typed.dtype == pl.Float64 and ((typed % 1 == 0) & (typed.abs() < 2**53)).all():
        return typed.cast(pl.Int64)
    if typed.dtype == pl.Datetime and (typed.dt.date() == _NO_DAY).all():
        return typed.dt.time()
    if typed.dtype == pl.Datetime and (typed == typed.dt.truncate("1d")).all():
        return typed.cast(pl.Date)
    return typed


def _as_text(text: pl.Series, numbers: pl.Series, truth: pl.Series, used: bool) -> pl.Series:
    """A mixed column as text, in which the reader has rounded number cells to nine decimals."""
    shown = text.cast(pl.Float64, strict=False)
    is_number = truth.is_not_null() & shown.is_not_null()
    exact = numbers.cast(pl.String).zip_with((shown != numbers).fill_null(False), text)
    if used:  # unlike the text 1.234, the number cannot mean a thousand and more
        exact = exact.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
    return exact.zip_with(is_number, text).alias(text.name)
