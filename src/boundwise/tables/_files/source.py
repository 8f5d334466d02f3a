"""A table in a file: pick its reader, and find the wanted columns in each block."""

import codecs
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from boundwise.tables._files.block import Block, is_blank
from boundwise.tables._findings import warn
from boundwise.tables._names import find_columns, shorten
from boundwise.tables._numbers import STATED_MARKS, Decimal, Marks, infer_marks
from boundwise.tables._rows import Rows

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COLUMNS_AS_EVIDENCE = 50


@dataclass(frozen=True)
class TableFile:
    """A table that stays in its file until a result is written. `read` makes one."""

    path: Path | None
    """None is standard input."""
    sheet: str | None = None
    decimal: Decimal | None = None
    encoding: str | None = None
    executor: Executor | None = None
    progress: Callable[[float | None], object] | None = None
    numbers: Collection[str] = ()
    """The command's arguments that were taken for numbers, but would do as a column's name."""

    def __post_init__(self) -> None:
        if self.path is not None:
            self.path.stat()
        if self.sheet is not None and not self._is_workbook:
            raise ValueError(f"{self} is not a workbook, so it has no sheet {self.sheet!r}.")
        if self.decimal not in (None, *STATED_MARKS):
            raise ValueError(f"decimal must be 'point' or 'comma', not {self.decimal!r}.")
        try:
            codecs.encode("", self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise ValueError(f"{self.encoding!r} is not the name of a text encoding.") from None

    def __str__(self) -> str:
        return "standard input" if self.path is None else str(self.path)

    def holds(self, path: Path) -> bool:
        """Whether writing to `path` would change this table."""
        if self.path is not None and self.path.is_dir():
            return path.resolve().is_relative_to(self.path.resolve())
        own = os.fstat(sys.stdin.fileno()) if self.path is None else self.path.stat()
        return path.exists() and os.path.samestat(own, path.stat())

    def blocks(self, wanted: Collection[str]) -> Iterator[tuple[pl.DataFrame, Rows]]:
        """Each block with all its columns as typed, and the wanted ones as `Rows`."""
        marks = None
        for block in self._read(wanted):
            if marks is None:
                names = _name_columns(block)
                self._refuse_ambiguous_numbers(names.values())
                spelling = find_columns(wanted, list(names.values()), str(self))
            _refuse_late_column(block, names)
            frame = block.frame.select(pl.nth(i).alias(name) for i, name in names.items())
            needed = pl.DataFrame({name: frame[own] for name, own in spelling.items()})
            if marks is None:
                marks = self._marks(needed, block)
            rows = Rows(needed, block.unit, block.positions, marks, spelling)
            if self.progress:
                self.progress(block.done)
            yield frame, rows
        _warn_of_totals(frame, rows)

    @property
    def _is_workbook(self) -> bool:
        return self.path is not None and self.path.suffix.lower() in _WORKBOOKS

    def _read(self, wanted: Collection[str]) -> Iterator[Block]:
        # Each reader is imported when it is needed, which keeps a small job quick.
        path = self.path
        if path is not None and self._is_workbook:
            from boundwise.tables._files.excel import read_excel

            yield from read_excel(path, self.sheet, wanted)
        elif path is not None and (path.is_dir() or path.suffix.lower() in (".parquet", ".pq")):
            from boundwise.tables._files.parquet import read_parquet

            yield from read_parquet(path)
        else:
            from boundwise.tables._files.text import read_text

            with open(path or sys.stdin.fileno(), "rb", closefd=path is not None) as raw:
                yield from read_text(raw, str(self), wanted, self.encoding)

    def _refuse_ambiguous_numbers(self, header: Collection[str]) -> None:
        for name in (name for name in header if name in self.numbers):
            number = name + ("0" if "." in name else ".0")
            raise ValueError(
                f"{self} has a column named {name}, so that argument is ambiguous. "
                f"Write '`{name}`' for the column, or {number} for the number."
            )

    def _marks(self, needed: pl.DataFrame, block: Block) -> Marks:
        usual = block.usual_marks
        if usual.decimal == ",":  # only a habit of semicolon files, which any column can refute
            usual = infer_marks(block.frame.get_columns()[:_COLUMNS_AS_EVIDENCE], usual)
        return STATED_MARKS[self.decimal] if self.decimal else infer_marks(needed, usual)


def _name_columns(block: Block) -> dict[int, str]:
    """The name of each column by its position, leaving out those that are only padding."""
    return {
        i: name.replace("\0", "") or f"column_{i + 1}"
        for i, name in enumerate(block.header)
        if name or not is_blank(block.frame.to_series(i)).all()
    }


def _refuse_late_column(block: Block, names: Collection[int]) -> None:
    for i in set(range(len(block.header))).difference(names):
        column = block.frame.to_series(i)
        for row in (~is_blank(column)).arg_true().head(1):
            raise ValueError(
                f"{block.unit} {block.positions[row]}: {shorten(column[row])} is in column "
                f"{i + 1}, which has no name. Give it one in the header."
            )


def _warn_of_totals(frame: pl.DataFrame, rows: Rows) -> None:
    label = str(frame[-1, 0]).strip() if frame.height > 1 else ""
    if re.fullmatch(r"((grand )?totals?|sum|average|mean):?", label, re.IGNORECASE):
        warn(
            f"{rows.place(frame.height - 1)} begins with {label!r}, and is read as data. "
            "If it sums up the other rows, remove it."
        )
