"""A table for people: values rounded to their uncertainty, and conflicts marked."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from boundwise.cli.messages import printable
from boundwise.tables._names import fold

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS = 200
_LONGEST_CELL = 28
_GAP = 2
# Results whose names end like this are rounded to two digits of the row's uncertainty.
_MEASURED = ["mean", "se", "sd", "estimate", "prediction", "effect", "least_squares", "mle"]
_MEASURED += ["lower", "upper", "uncertainty", "threshold", "limit"]
_UNCERTAINTY = ("posterior_sd", "prediction_sd", "effect_sd", "se")


@dataclass(frozen=True)
class View:
    """What a terminal needs to know of a result."""

    notes: Sequence[str]
    """Lines below the table."""
    first_result: str | None = None
    """The columns before this one come from the input, and may go if the screen is narrow."""
    needed: Sequence[str] = ()
    """Those of them that must stay."""
    prefix: str = ""
    """Of the names of the results, `first_result` among them."""


def rounded(value: float, uncertainty: float | None) -> str:
    """The value to the second digit of its uncertainty.

    >>> rounded(-147.04, 79.4), rounded(0.64108, 0.518), rounded(1.2342e-12, 2e-14)
    ('-147', '0.64', '1.234e-12')
    """
    if uncertainty is None or not math.isfinite(value):
        return f"{value:.4g}"
    place = int(f"{uncertainty:.1e}".partition("e")[2]) - 1
    value = round(value, -place) + 0.0  # adding zero drops the sign of -0
    if -7 <= place <= 5 and abs(value) < 1e15:
        return f"{value:.{max(-place, 0)}f}"
    if value == 0:
        return "0"
    return f"{value:.{min(max(math.floor(math.log10(abs(value))) - place, 0), 16)}e}"


def show(blocks: Iterable["pl.DataFrame"], view: View) -> None:
    """Print the first rows, once all of them are known to be good."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from boundwise.models.conflict import CONFLICT_LEVEL

    rows: list[dict[str, Any]] = []
    total = 0
    for frame in blocks:
        rows += frame.head(MOST_ROWS - len(rows)).to_dicts()
        total += frame.height
    names = frame.columns
    inputs = names[: names.index(view.prefix + view.first_result)] if view.first_result else []
    own = {name: name.removeprefix(view.prefix) for name in names[len(inputs) :]}
    results = [{short: row[name] for name, short in own.items()} for row in rows]
    cells = {name: [_as_typed(row[name]) for row in rows] for name in inputs}
    cells |= {name: [_cell(row, short) for row in results] for name, short in own.items()}
    p_values = [row.get("conflict_p") for row in results]
    conflicts = [p is not None and p * total < CONFLICT_LEVEL for p in p_values]

    console = Console(highlight=False)
    hidden = _too_many(cells, inputs, view, console.width - 1 - _GAP)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    shown = [name for name in cells if name not in hidden]
    for name in shown:
        numeric = all(_is_number(cell) for cell in cells[name] if cell)
        table.add_column(Text(printable(name)), justify="right" if numeric else "left")
    for i, conflict in enumerate(conflicts):
        line = [Text(cells[name][i]) for name in shown] + [Text("!")] * conflict
        table.add_row(*line, style="red" if conflict else None)
    # A table that is still too wide wraps in the terminal, rather than lose digits.
    Console(width=1_000_000, height=console.height).print(table)

    notes = list(view.notes)
    if any(conflicts):
        notes.append("! The data contradict the constraint, so the row's precision is not real.")
    if total > len(rows):
        notes.append(f"The first {len(rows)} of {total:,} rows. Use -o or a pipe for all of them.")
    if hidden:
        notes.append(f"No room for {', '.join(hidden)}. Use -o or a pipe for every column.")
    console.print(Text("\n".join(["", *map(printable, notes)])), soft_wrap=True)


def _as_typed(value: object) -> str:
    text = "" if value is None else printable(str(value))
    cut = len(text) > _LONGEST_CELL and not _is_number(text)
    return text[: _LONGEST_CELL - 3] + "..." if cut else text


def _cell(row: dict[str, Any], name: str) -> str:
    value = row[name]
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return _as_typed(value)
    if name.endswith(tuple(_MEASURED)):
        lower, upper = row.get("lower"), row.get("upper")
        spreads = [row.get(column) for column in _UNCERTAINTY]
        spreads.append(None if lower is None or upper is None else (upper - lower) / 4)
        return rounded(value, next((s for s in spreads if s and 0 < s < math.inf), None))
    return f"{value:.2g}" if name == "conflict_p" else f"{value:.4g}"


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _too_many(cells: dict[str, list[str]], inputs: list[str], view: View, room: int) -> list[str]:
    """The input's columns that must go for the rest to fit, from the right. The first stays."""
    widths = {name: max(map(len, [name, *column])) + _GAP for name, column in cells.items()}
    needed = {fold(name) for name in view.needed}
    spare = [name for name in inputs[1:] if fold(name) not in needed]
    hidden: list[str] = []
    while spare and sum(widths.values()) > room:
        hidden.insert(0, spare.pop())
        del widths[hidden[0]]
    return hidden
