"""Results and error rates against the tolerance of a borrowing analysis."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from boundwise.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RULES = {"calibrated": "", "posterior": "posterior_"}


def sweep(
    columns: Mapping[str, Any],
    *,
    raw: float,
    level: float,
    tipping: Mapping[str, Any] | None = None,
    alpha: float = 0.025,
    plain_power: float = 0.8,
    ax: "Axes | None" = None,
) -> "list[Axes]":
    """Draw the columns of `boundwise.borrow`, as its result's `plot` does.

    Parameters
    ----------
    columns
        The table.
    raw, level
        The current estimate alone, and the probability of the intervals.
    tipping, alpha, plain_power
        With a treatment arm: each rule's tipping points, the nominal type I error, and the power
        without borrowing.
    ax
        The axes to draw on or to divide into panels, in place of a new figure.
    """
    order = np.argsort(columns["tolerance"])
    table = {name: np.asarray(values)[order] for name, values in columns.items()}
    m, whole = table["tolerance"], style.axes(ax)
    panels = [whole] if tipping is None else _quartered(whole)
    _intervals(panels[0], table, "estimate", "", level)
    _reference(panels[0], raw, "no borrowing")
    if tipping is not None:
        _, effect, errors, power = panels
        _intervals(effect, table, "effect", "effect_", level)
        _reference(effect, 0.0, "")
        for index, (rule, prefix) in enumerate(_RULES.items()):
            look: dict[str, Any] = style.line_style(index) | {
                "marker": "o" if m.size == 1 else None
            }
            errors.plot(m, table[prefix + "type_i"], label=f"{rule} rule", **look)
            power.plot(m, table[prefix + "power"], label=f"{rule} rule", **look)
            band = table[prefix + "power_min"], table[prefix + "power_max"]
            power.fill_between(m, *band, color=look["color"], alpha=0.15, linewidth=0)
            points = [point for point in tipping[rule] if m[0] <= point <= m[-1]]
            for count, point in enumerate(points):
                label = "" if count else f"{rule} rule tips"
                effect.axvline(point, label=label, color=look["color"], linestyle=":")
        _reference(errors, alpha, "")
        errors.set_ylim(bottom=0)
        _reference(power, plain_power, "no borrowing")
    names = ["current value", "effect", "worst type I error", "power, and its range over the bias"]
    for panel, name in zip(panels, names, strict=False):
        panel.margins(x=0)
        style.finish(panel, "tolerance", name)
    return panels


def _quartered(whole: "Axes") -> "list[Axes]":
    figure: Any = whole.figure
    place: Any = whole.get_subplotspec() or figure.add_gridspec()[0]
    if figure.axes == [whole] and hasattr(figure, "set_size_inches"):
        figure.set_size_inches(12, 8)
    whole.remove()
    panels = [figure.add_subplot(cell) for cell in place.subgridspec(2, 2)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return panels


def _intervals(ax: "Axes", table: Mapping[str, Any], name: str, prefix: str, level: float) -> None:
    m, percent = table["tolerance"], f"{100 * level:g}%"
    marker = "o" if m.size == 1 else None
    ax.plot(m, table[name], label="estimate", color=style.INK, marker=marker)
    band = table[prefix + "lower"], table[prefix + "upper"]
    ax.fill_between(m, *band, color=style.PALE, label=f"{percent} confidence")
    for end, label in ("lower", f"{percent} credible"), ("upper", ""):
        look: dict[str, Any] = style.line_style(1) | {"linewidth": 1.2, "marker": marker}
        ax.plot(m, table[f"{prefix}credible_{end}"], label=label, **look)


def _reference(ax: "Axes", height: float, label: str) -> None:
    ax.axhline(height, color=style.GREY, linewidth=0.8, label=label)
