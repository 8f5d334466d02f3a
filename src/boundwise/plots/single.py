"""One row's raw value, constraint, posterior and prediction."""

from typing import TYPE_CHECKING, Any

import numpy as np

from boundwise.distributions.base import Distribution, Interval
from boundwise.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TAIL = 1e-3
_POINTS = 300
_MOST_BARS = 80


def densities(
    posterior: Distribution,
    *,
    raw: float,
    estimate: float,
    interval: Interval,
    prediction: Any = None,
    unit: float = 1.0,
    interval_label: str = "interval",
    label: str = "value",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a posterior, with the raw value, estimate and interval under it. `Fit.plot` calls this.

    What lies outside the posterior's support is hatched. A `prediction` of a count is drawn as
    bars, with the count divided by `unit` so that it shares the axis of the rate or proportion.

    Examples
    --------
    >>> from boundwise.distributions import TruncatedNormal
    >>> ax = densities(TruncatedNormal(-0.5, lower=0), raw=-0.5, estimate=0.64, interval=(0, 1.7))
    >>> ax.get_ylabel()
    'density'
    """
    support, body = posterior.support(), _body(posterior, _TAIL)
    style.finite_range(body)
    unit = unit if hasattr(prediction, "pmf") else 1.0
    future = () if prediction is None else np.divide(_body(prediction, 5 * _TAIL), unit)
    start, stop = style.finite_range(raw, estimate, interval, body, future)
    margin = 0.06 * (stop - start or abs(start) or 1.0)
    start, stop = start - margin, stop + margin
    ax = style.axes(ax)
    tops = [_posterior(ax, posterior, body, max(start, support[0]), min(stop, support[1]))]
    if prediction is not None:
        tops.append(_prediction(ax, prediction, unit, future, start, stop))
    top = max(tops) or 1.0
    below = -0.06 * top
    ends = np.clip(interval, start, stop)
    ax.plot(ends, [below] * 2, color=style.INK, linewidth=1.5, label=interval_label)
    ax.plot(estimate, below, "o", color=style.INK, label="estimate")
    ax.plot(raw, below, "x", color=style.ORANGE, markersize=8, markeredgewidth=2, label="raw")
    ax.set(xlim=(start, stop), ylim=(2 * below, 1.05 * top))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.05 * top])
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    style.shade_outside(ax, *support)
    return style.finish(ax, label, "probability" if hasattr(posterior, "pmf") else "density")


def _body(law: Distribution, tail: float) -> Interval:
    """The range worth drawing. Heavy tails would squeeze all the rest into a line."""
    (lower, upper), (first, third) = law.interval(1 - 2 * tail), law.interval(0.5)
    reach = 8 * (third - first) or np.inf
    return Interval(np.maximum(lower, first - reach), np.minimum(upper, third + reach))


def _posterior(ax: "Axes", law: Distribution, body: Interval, start: float, stop: float) -> float:
    """Returns the height to show, which leaves out the top of a pole at a bound."""
    if body.lower == body.upper:
        ax.axvline(body.lower, label="posterior", **style.line_style(0))
        return 0.0
    if hasattr(law, "pmf"):
        x = np.unique(law.ppf(np.linspace(0, 1, _POINTS)))
        chances = law.pmf(x)
        x, chances = x[chances > 0], chances[chances > 0]
        ax.vlines(x, 0, chances, color=style.BLUE, linewidth=3, label="posterior")
        return float(chances.max())
    inner = np.linspace(*body, _POINTS)
    x = np.union1d(inner, np.linspace(start, stop, _POINTS))
    height = law.pdf(x)
    top = height.max() if np.isfinite(height).all() else 1.5 * law.pdf(inner[5:-5]).max()
    x, height = x[np.isfinite(height)], height[np.isfinite(height)]
    ax.fill_between(x, height, color=style.PALE, alpha=0.7, linewidth=0)
    ax.plot(x, height, label="posterior", **style.line_style(0))
    return float(top)


def _prediction(ax: "Axes", law: Any, unit: float, body: Any, start: float, stop: float) -> float:
    if not hasattr(law, "pmf"):
        x: Any = np.linspace(start, stop, _POINTS)
        height = law.pdf(x)
        ax.plot(x, height, label="prediction", **style.line_style(1))
        return float(height.max())
    first, last = np.round(body * unit)
    counts = np.unique(np.round(np.linspace(first, last, _POINTS)))
    x, height = counts / unit, law.pmf(counts) * unit
    label = "predicted count" + ("" if unit == 1 else f" / {unit:g}")
    if counts.size > _MOST_BARS:
        ax.plot(x, height, label=label, **style.line_style(1))
    else:
        ax.vlines(x, 0, height, color=style.ORANGE, linewidth=1)
        ax.plot(x, height, "s", color=style.ORANGE, markersize=4, label=label)
    return float(height.max())
