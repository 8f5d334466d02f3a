"""What all pictures share. Series differ by dash or marker as well as colour, so grey will do."""

import contextlib
import importlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, BLUE, ORANGE, GREY, PALE = "#1a1a1a", "#0b5394", "#d55e00", "#777777", "#c6d9ec"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties that keep a label such as "$5 to $10" from being read as mathematics."""

_COLOURS = (BLUE, ORANGE, INK, "#009e73", "#a64d79")
_DASHES = ("-", "--", "-.", (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5, 1, 1.5)), (0, (9, 3)))
_FIGURE: dict[str, Any] = {"figsize": (6.4, 4.2), "layout": "constrained"}
_FORMATS = (".png", ".svg", ".pdf")
_LEGEND_CHARACTERS, _KEY_CHARACTERS = 84, 9
_SHIELD = "\N{ZERO WIDTH SPACE}"


def _matplotlib(module: str) -> Any:
    try:
        importlib.import_module("matplotlib")
    except ModuleNotFoundError as error:
        advice = "Plots need Matplotlib. Run: pip install matplotlib"
        raise ModuleNotFoundError(advice, name="matplotlib") from error
    return importlib.import_module(f"matplotlib.{module}")


def axes(ax: "Axes | None") -> "Axes":
    """The caller's axes, or else those of a new pyplot figure."""
    return _opened(_matplotlib("pyplot").figure(**_FIGURE)) if ax is None else ax


def _opened(figure: Any) -> "Axes":
    ax: Axes = figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


@contextlib.contextmanager
def saved_to(path: str | os.PathLike[str], dpi: float = 150) -> Iterator["Axes"]:
    """Axes that need no display, and are written to a .png, .svg or .pdf file after the block.

    Examples
    --------
    >>> import tempfile
    >>> import boundwise as bw
    >>> with tempfile.TemporaryDirectory() as folder, saved_to(f"{folder}/fit.png") as ax:
    ...     _ = bw.OneSample(se=1.0, within=bw.AtLeast(0)).fit(-0.5).plot(ax=ax)
    """
    with written_to(path, format_of(path), dpi) as ax:
        yield ax


@contextlib.contextmanager
def written_to(file: Any, kind: str, dpi: float = 150) -> Iterator["Axes"]:
    """The same for an open file."""
    figure = _matplotlib("figure").Figure(**_FIGURE)
    yield _opened(figure)
    figure.savefig(file, format=kind, dpi=dpi)


def format_of(path: str | os.PathLike[str]) -> str:
    """The kind of picture that a file's name asks for."""
    if (suffix := Path(path).suffix.lower()) not in _FORMATS:
        raise ValueError(f"Cannot tell the format of {path}. End it in {', '.join(_FORMATS)}.")
    return suffix[1:]


def line_style(index: int) -> dict[str, Any]:
    """The look of the `index`-th curve of a picture."""
    colour, dash = _COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)]
    return {"color": colour, "linestyle": dash, "linewidth": 1.8}


def shade_outside(ax: "Axes", lower: float, upper: float, vertical: bool = False) -> None:
    """Hatch what the constraint rules out, as far as the axis already reaches."""
    start, stop = ax.get_ylim() if vertical else ax.get_xlim()
    span, fix = (ax.axhspan, ax.set_ylim) if vertical else (ax.axvspan, ax.set_xlim)
    label = "ruled out"
    for left, right in (start, min(lower, stop)), (max(upper, start), stop):
        if left < right:
            look: dict[str, Any] = {"facecolor": "#f4f4f4", "edgecolor": "#c8c8c8", "hatch": "//"}
            span(left, right, linewidth=0, zorder=0, label=label, **look)
            label = ""
    fix(start, stop)


def finish(
    ax: "Axes", xlabel: str | None = None, ylabel: str | None = None, title: str | None = None
) -> "Axes":
    """Add the labels that are given, and a legend above the data, where it can hide nothing."""
    for write, text in (ax.set_xlabel, xlabel), (ax.set_ylabel, ylabel):
        if text is not None:
            write(str(text), **PLAIN)
    handles, labels = ax.get_legend_handles_labels()
    columns = _legend_columns(labels)
    if labels:
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns}
        legend = ax.legend(
            handles, labels, frameon=False, fontsize="small", handlelength=2.6, borderpad=0, **place
        )
        for entry in legend.get_texts():
            entry.set(text=entry.get_text().removeprefix(_SHIELD), **PLAIN)
    if title is not None:
        lines = math.ceil(len(labels) / columns)
        ax.set_title(str(title), loc="left", pad=9 + 13 * lines, fontsize="medium", **PLAIN)
    return ax


def _legend_columns(labels: list[str]) -> int:
    """The most that fit across the axes."""
    widths = [len(label) + _KEY_CHARACTERS for label in labels]
    for columns in range(len(labels), 1, -1):
        if sum(max(part) for part in np.array_split(widths, columns)) <= _LEGEND_CHARACTERS:
            return columns
    return 1


def legend_label(text: object) -> str:
    """Matplotlib leaves out a label that starts with an underscore, unless something is before."""
    return f"{_SHIELD}{text}" if str(text).startswith("_") else str(text)


def finite_range(*values: Any) -> tuple[float, float]:
    """The least and greatest of all the finite values."""
    every = np.concatenate([np.ravel(value) for value in values])
    every = every[np.isfinite(every)]
    if not every.size:
        raise ValueError("There is nothing to draw, because every value is missing.")
    return float(every.min()), float(every.max())
