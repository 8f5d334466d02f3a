"""Write an xlsx workbook in which text stays text."""

import datetime
import io
import math
import tempfile
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, BinaryIO

import polars as pl
import xlsxwriter

from boundwise.tables._names import shorten

MOST_ROWS = 1_048_575
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_MOST_DIGITS = 15
_DATE_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write_workbook(blocks: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """One sheet with a frozen header."""
    frame = _gather(blocks)
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch})
        dates = {kind: book.add_format({"num_format": f}) for kind, f in _DATE_FORMATS.items()}
        sheet = book.add_worksheet("results")
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(frame.columns):
            sheet.set_column(column, column, min(max(len(name) + 2, 12), 40))
            _write_text(sheet, 0, column, name)
        for row, cells in enumerate(frame.iter_rows(), start=1):
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif _fits_a_number_cell(cell):
                    sheet.write_number(row, column, cell)
                elif _fits_a_date_cell(cell):
                    sheet.write_datetime(row, column, cell, dates[type(cell)])
                elif cell is not None and cell == cell:
                    _write_text(sheet, row, column, str(cell))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _gather(blocks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """All the rows, so that too many are refused before minutes go into writing cells."""
    frames, rows = [], 0
    for frame in blocks:
        frames.append(frame)
        rows += frame.height
        if rows > MOST_ROWS or frame.width > _MOST_COLUMNS:
            raise ValueError(
                f"A sheet holds at most {MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. "
                "Write .csv or .parquet."
            )
    return pl.concat(frames)


def _fits_a_number_cell(cell: object) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    # A longer whole number is an identifier, whose last digits a spreadsheet would lose.
    return isinstance(cell, int | Decimal) and len(Decimal(cell).as_tuple().digits) <= _MOST_DIGITS


def _fits_a_date_cell(cell: object) -> bool:
    return (
        type(cell) in _DATE_FORMATS
        and getattr(cell, "tzinfo", None) is None
        and getattr(cell, "year", 2000) > 1900
    )


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(
            f"A cell holds at most {_LONGEST_TEXT:,} characters, and {shorten(text)} has more. "
            "Write .csv or .parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter copies such text into the file as markup, unless it comes in pieces.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
