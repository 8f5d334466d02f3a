"""Risk, coverage and other curves against the true value."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import as_floats
from boundwise.constraints.elementwise import Between
from boundwise.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curves(
    at: ArrayLike,
    series: Mapping[str, Any],
    *,
    reference: float | None = None,
    within: Between | None = None,
    xlabel: str = "true value",
    ylabel: str | None = None,
    title: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a curve for each of `series`, and return the axes.

    Parameters
    ----------
    at
        The true values.
    series
        Each curve's label, and its values or the result of `model.risk` or `model.coverage`. A
        simulated result gets a band of two standard errors.
    reference
        The height of a line to compare with: 1 for a risk ratio, the level for a coverage.
    within
        The constraint. True values outside it are hatched.
    xlabel, ylabel, title
        Plain text.
    ax
        The axes to draw on, in place of a new figure.

    Examples
    --------
    >>> ax = curves([0, 1, 2], {"bayes": [1.0, 0.84, 0.84]}, reference=1, ylabel="risk ratio")
    >>> ax.get_ylabel()
    'risk ratio'
    """
    truth = as_floats("at", at)
    if np.ndim(truth) != 1:
        raise ValueError(f"at must be a list of numbers, but has shape {np.shape(truth)}.")
    order = np.argsort(truth)
    truth = truth[order]
    drawn = {}
    for label, result in series.items():
        value = as_floats(str(label), getattr(result, "value", result))
        if np.shape(value) not in ((), truth.shape):
            raise ValueError(f"{label} has shape {np.shape(value)}, but at has {truth.shape}.")
        error = getattr(result, "error", 0.0)
        drawn[label] = [np.broadcast_to(part, truth.shape)[order] for part in (value, error)]
    ax = style.axes(ax)
    taken = len(ax.get_legend_handles_labels()[0])
    for index, (label, (value, error)) in enumerate(drawn.items(), taken):
        look = style.line_style(index)
        marker = "o" if truth.size == 1 else None
        ax.plot(truth, value, label=style.legend_label(label), marker=marker, **look)
        if np.any(error > 1e-5 * np.abs(value)):
            band = value - 2 * error, value + 2 * error
            ax.fill_between(truth, *band, color=look["color"], alpha=0.2, linewidth=0)
    if reference is not None:
        ax.axhline(reference, color=style.GREY, linewidth=0.8, zorder=1)
    ax.margins(x=0)
    if within is not None:
        style.shade_outside(ax, float(within.lower), float(within.upper))
    return style.finish(ax, xlabel, ylabel, title)
