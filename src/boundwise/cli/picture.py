"""``--plot``: a picture that, like any output, is written whole or not at all."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from boundwise.tables._names import find_columns

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

    from boundwise.tables import TableResult


@contextmanager
def picture_file(path: Path) -> Iterator["Axes"]:
    """Axes that are saved to `path` if the block ends well."""
    from boundwise.plots import saved_to
    from boundwise.tables._files.atomic import whole_file

    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"Cannot tell the format of {path}. End it in .png, .svg or .pdf.")
    with whole_file(path) as file, tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, path.name)
        with saved_to(draft) as ax:
            yield ax
        file.write(draft.read_bytes())


@dataclass(frozen=True)
class Picture:
    """Which columns of a result to draw, a row at a time along the axis."""

    path: Path | None
    raw: str | None
    """None if no column is on the scale of the estimates."""
    estimate: str
    interval_label: str
    labels: Sequence[str] = ()
    """The columns that name a row. By default the first, unless it is the raw value."""
    ylabel: str | None = None
    allowed: tuple[float, float] | None = None
    prefix: str = ""

    def added_to(self, result: "TableResult") -> "TableResult":
        """The same result, which is also drawn as it is written, if there is a path."""
        from boundwise.tables import TableResult

        if (path := self.path) is None:
            return result
        if result.source and result.source.holds(path):
            raise ValueError(f"Writing {path} would change the input. Choose another name.")

        def blocks(as_typed: bool) -> Iterator["pl.DataFrame"]:
            import polars as pl

            from boundwise.plots.rows import MOST_ROWS

            frames: list[pl.DataFrame] = []
            with picture_file(path) as ax:
                for frame in result.blocks(as_typed=as_typed):
                    frames.append(frame)
                    if sum(map(len, frames)) > MOST_ROWS:
                        raise ValueError(f"--plot draws at most {MOST_ROWS:,} rows.")
                self._draw(pl.concat(frames), ax)
                yield from frames

        return TableResult(result.source, blocks)

    def _draw(self, frame: "pl.DataFrame", ax: "Axes") -> None:
        import polars as pl

        from boundwise import plots

        own = find_columns(filter(None, [self.raw, *self.labels]), frame.columns, "The result")
        estimate, *ends = (frame[self.prefix + n] for n in (self.estimate, "lower", "upper"))
        raw = frame[own[self.raw]].cast(pl.Float64, strict=False) if self.raw else math.nan
        keys = [own[name] for name in self.labels] or [
            n for n in frame.columns[:1] if n != own.get(self.raw or "")
        ]
        rows = zip(*(frame[key] for key in keys), strict=True)
        plots.estimates(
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
