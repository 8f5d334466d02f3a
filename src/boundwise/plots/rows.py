"""Many estimates side by side: the rows of a fit, or ordered groups with their band."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import as_floats, common_shape
from boundwise.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 100_000
_MOST_TICKS = 30
_CROWDED = 60


def estimates(
    raw: ArrayLike,
    estimate: ArrayLike,
    interval: tuple[ArrayLike, ArrayLike],
    *,
    band: tuple[ArrayLike, ArrayLike] | None = None,
    allowed: tuple[ArrayLike, ArrayLike] | None = None,
    labels: Sequence[Any] | None = None,
    interval_label: str = "interval",
    band_label: str = "simultaneous band",
    xlabel: str | None = None,
    ylabel: str | None = None,
    title: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the raw value, estimate and interval of each row or group, and return the axes.

    Parameters
    ----------
    raw, estimate
        A value for each of at most 100,000 rows.
    interval
        The lower and upper ends. An infinite end runs to the edge of the picture.
    band
        The ends of a band over ordered groups. The estimates are then joined by a line.
    allowed
        The lower and upper bounds of the constraint.
    labels
        The name of each row.
    interval_label, band_label, xlabel, ylabel, title
        Plain text.
    ax
        The axes to draw on, in place of a new figure.

    Examples
    --------
    >>> ax = estimates([1, 3, 2], [1, 2.5, 2.5], ([0, 2, 2], [2, 3, 3]), labels=["a", "b", "c"])
    >>> [tick.get_text() for tick in ax.get_xticklabels()]
    ['a', 'b', 'c']
    """
    given = {"raw": raw, "estimate": estimate}
    for name, ends in ("interval", interval), ("band", band), ("allowed", allowed):
        if ends is not None:
            given |= {f"{name}[0]": ends[0], f"{name}[1]": ends[1]}
    columns = {name: as_floats(name, value) for name, value in given.items()}
    shape = common_shape(**columns)
    x = np.arange(require_drawable(shape))
    if labels is not None and len(labels) != x.size:
        raise ValueError(f"There are {x.size} rows to draw, but {len(labels)} labels.")
    columns = {name: np.broadcast_to(value, shape).ravel() for name, value in columns.items()}
    low, high = style.finite_range(*(v for k, v in columns.items() if not k.startswith("allowed")))
    margin = 0.06 * (high - low or abs(low) or 1.0)
    low, high = low - margin, high + margin

    def visible(name: str) -> Any:
        return [np.clip(columns[f"{name}[{end}]"], low, high) for end in (0, 1)]

    ax = style.axes(ax)
    size = 1.0 if x.size <= _CROWDED else 0.4
    ax.set(xlim=(-0.5, x.size - 0.5), ylim=(low, high))
    ax.plot(x, columns["raw"], "x", color=style.ORANGE, markersize=7 * size, zorder=4, label="raw")
    joined = "o" if band is None else "o-"
    look: dict[str, Any] = {"color": style.BLUE, "markersize": 6 * size, "zorder": 3}
    ax.plot(x, columns["estimate"], joined, label="estimate", **look)
    # One broken line draws far faster than a segment for each row.
    bars = np.column_stack([*visible("interval"), np.full(x.size, np.nan)]).ravel()
    ink = style.INK if size == 1 else style.GREY
    ax.plot(np.repeat(x, 3), bars, color=ink, linewidth=1.2 * size, label=interval_label)
    if band is not None:
        ax.fill_between(x, *visible("band"), color=style.PALE, linewidth=0, label=band_label)
    if allowed is not None:
        _bounds(ax, x, *visible("allowed"))
    _name_rows(ax, x, labels)
    return style.finish(ax, xlabel, ylabel, title)


def require_drawable(shape: tuple[int, ...]) -> int:
    """The number of rows, if one picture can hold them."""
    rows = int(np.prod(shape))
    if not 0 < rows <= MOST_ROWS:
        raise ValueError(f"A picture holds from 1 to {MOST_ROWS:,} rows, but there are {rows:,}.")
    return rows


def _bounds(ax: "Axes", x: Any, lower: Any, upper: Any) -> None:
    if np.isnan(lower).all():
        return
    style.shade_outside(ax, np.nanmin(lower), np.nanmax(upper), vertical=True)
    varying = [end for end in (lower, upper) if np.nanmin(end) < np.nanmax(end)]
    for end, label in zip(varying, ("bound", ""), strict=False):
        inside = np.where(np.isin(end, ax.get_ylim()), np.nan, end)
        ax.plot(x, inside, "_", color=style.INK, markersize=12, markeredgewidth=2, label=label)


def _name_rows(ax: "Axes", x: Any, labels: Sequence[Any] | None) -> None:
    if labels is None:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        return
    step = -(-x.size // _MOST_TICKS)
    names = [str(label) for label in list(labels)[::step]]
    slanted = len(names) * max(map(len, names)) > 60
    turn: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(x[::step], names, **style.PLAIN, **(turn if slanted else {}))
