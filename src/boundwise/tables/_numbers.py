"""Read numbers as people type them, and refuse those that could mean two things."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import polars as pl

Decimal = Literal["point", "comma"]

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "-", "--"]
MISSING += [".", "?", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"]

# Three digits after the only mark: either a fraction or thousands.
_TWO_WAYS = r"^[+-]?[1-9][0-9]{0,2}[%s][0-9]{3}$"
_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}(?:[%s][0-9]{3})+(?:[%s][0-9]*)?$"
_FRACTION = r"^[+-]?[0-9]*[%s][0-9]+(?:[eE][+-]?[0-9]+)?$"
_SPACERS = " \u00a0\u2009\u202f'’"
_CENSORED = re.compile(r"[<>≤≥]|(n\.?d\.?|bdl|bql|blq|b?lo[dq]|not detected)$|below", re.I)
_TYPESET = dict(zip("−–—‐‑－＋．，０１２３４５６７８９", "------+.,0123456789", strict=True))
_SAMPLE_ROWS = 10_000


class Marks(NamedTuple):
    """What the mark in a number such as 1,234 or 1.234 means. A mark in neither is ambiguous."""

    decimal: str = "."
    thousands: str = ""


STATED_MARKS = {"point": Marks(".", ","), "comma": Marks(",", ".")}


def infer_marks(columns: Iterable[pl.Series], otherwise: Marks) -> Marks:
    """The decimal mark that the unambiguous cells of `columns` agree on."""
    seen = set()
    for column in columns:
        if column.dtype == pl.String:
            cells = _trim(column.head(_SAMPLE_ROWS))
            cells = cells.filter(~cells.str.contains(_TWO_WAYS % ".,"))
            seen |= {mark for mark in ".," if cells.str.contains(_FRACTION % mark).any()}
    return Marks(seen.pop() if len(seen) == 1 else "") if seen else otherwise


class Parsed(NamedTuple):
    """A text column as numbers, as plain text, and the first row that is neither number nor gap."""

    numbers: pl.Series
    plain: pl.Series
    first_bad: int | None = None


def parse(text: pl.Series, marks: Marks | None) -> Parsed:
    """Read a text column, by its own decimal mark if none is given.

    A cell that is already a plain number keeps its spelling.
    """
    marks = marks or infer_marks([text], Marks())
    plain = text.str.replace(",", ".", literal=True) if marks.decimal == "," else text
    numbers = plain.cast(pl.Float64, strict=False)
    if marks.decimal == "." and numbers.null_count() == text.null_count():
        return Parsed(numbers, text)
    # The patterns are slow, so they see only the cells that need them.
    odd = numbers.is_null() & text.is_not_null()
    rows = (odd if marks.decimal == "." else odd | text.str.contains(".", literal=True)).arg_true()
    if rows.is_empty():
        return Parsed(numbers, plain)
    cells = _trim(text[rows])
    mended = pl.select(_plain(pl.lit(cells), marks)).to_series()
    found = mended.cast(pl.Float64, strict=False)
    is_bad = found.is_null() & ~cells.str.to_lowercase().is_in(MISSING)
    plain = plain.clone().scatter(rows, mended.zip_with(found.is_not_null(), text[rows]))
    return Parsed(numbers.scatter(rows, found), plain, next(iter(rows.filter(is_bad)[:1]), None))


def _trim(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.replace_many(_TYPESET)


def _plain(cells: pl.Expr, marks: Marks) -> pl.Expr:
    """Each cell with a decimal point and no thousands marks, or null if it is ambiguous."""

    def without(characters: str) -> pl.Expr:
        return cells.str.replace_all(f"[{characters}]", "").str.replace(",", ".", literal=True)

    def two_ways(mark: str) -> pl.Expr:
        if mark in marks.decimal:
            return cells.str.replace(",", ".", literal=True)
        return without(mark) if mark in marks.thousands else pl.lit(None, pl.String)

    return (
        pl.when(cells.str.contains(_TWO_WAYS % "."))
        .then(two_ways("."))
        .when(cells.str.contains(_TWO_WAYS % ","))
        .then(two_ways(","))
        .when(cells.str.contains(_THOUSANDS % (",", ".")))
        .then(without(","))
        .when(cells.str.contains(_THOUSANDS % (".", ",")))
        .then(without("."))
        .when(cells.str.contains(_THOUSANDS % (_SPACERS, ".,")))
        .then(without(_SPACERS))
        .otherwise(cells.str.replace(",", ".", literal=True))
    )


def is_censored(cell: str) -> bool:
    """Whether the cell reports a limit in place of a reading."""
    return _CENSORED.match(cell.strip()) is not None


def explain(cell: str) -> str:
    """Why `parse` refused the cell, and the way out."""
    if is_censored(cell):
        return (
            "is a censored value. The raw reading is needed, even if it is negative or below "
            "the detection limit; leave the cell empty to skip the row."
        )
    if re.match(_TWO_WAYS % ".,", _trim(pl.Series([cell]))[0]):
        return (
            "is ambiguous: its mark could separate decimals or thousands. "
            "For a file, say which with --decimal point or --decimal comma."
        )
    return "is not a number. Correct it, or leave the cell empty to skip the row."
