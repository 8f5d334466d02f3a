"""``--plot``: a picture that is written whole, and only if the table is."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import boundwise as bw
from boundwise.tables._names import find_columns

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

    from boundwise.tables import TableResult

Draw = Callable[["pl.DataFrame", "Axes"], object]


@contextmanager
def also_drawn(result: "TableResult", path: Path, draw: Draw) -> Iterator["TableResult"]:
    """The same result, which is drawn as it is read. The picture is kept if the block ends well."""
    import polars as pl

    from boundwise.plots.rows import MOST_ROWS
    from boundwise.plots.style import format_of, written_to
    from boundwise.tables._files.atomic import whole_file

    def blocks(as_typed: bool) -> Iterator[pl.DataFrame]:
        frames: list[pl.DataFrame] = []
        with written_to(file, kind) as ax:
            for frame in result.blocks(as_typed=as_typed):
                frames.append(frame)
                if sum(map(len, frames)) > MOST_ROWS:
                    raise ValueError(f"--plot draws at most {MOST_ROWS:,} rows.")
            draw(pl.concat(frames), ax)
        file.flush()
        yield from frames

    kind = format_of(path)
    result.refuse_overwrite(path)
    with whole_file(path) as file:
        yield replace(result, _run=blocks)


@dataclass(frozen=True)
class Picture:
    """Which columns of a result to draw, a row at a time along the axis."""

    raw: str | None
    """None if no column is on the scale of the estimates."""
    estimate: str
    interval_label: str
    ylabel: str
    labels: Sequence[str] = ()
    """The columns that name a row. By default the first, unless it is the raw value."""
    prefix: str = ""
    allowed: tuple[float, float] | None = None

    def __call__(self, frame: "pl.DataFrame", ax: "Axes") -> None:
        own = find_columns(filter(None, [self.raw, *self.labels]), frame.columns, "The result")
        estimate, *ends = (frame[self.prefix + n] for n in (self.estimate, "lower", "upper"))
        raw = frame[own[self.raw]].cast(float, strict=False) if self.raw else math.nan
        keys = [own[name] for name in self.labels] or [
            n for n in frame.columns[:1] if n != own.get(self.raw or "")
        ]
        rows = zip(*(frame[key] for key in keys), strict=True)
        bw.plots.estimates(
            raw,
            estimate,
            (ends[0], ends[1]),
            allowed=self.allowed,
            labels=[", ".join(str(cell) for cell in row if cell is not None) for row in rows]
            or None,
            interval_label=self.interval_label,
            xlabel=", ".join(keys) or "row",
            ylabel=self.ylabel,
            ax=ax,
        )
