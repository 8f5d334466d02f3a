"""Gather what `Fit.plot` draws."""

from typing import TYPE_CHECKING, Any

import numpy as np

from boundwise import _checks as checks
from boundwise import plots
from boundwise.plots.rows import require_drawable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_fit(
    fit: Any,
    level: float,
    kind: str,
    side: str,
    sd: float | None,
    size: float | None,
    label: str,
    ax: "Axes | None",
) -> "Axes":
    level = checks.single("level", checks.probability("level", level))
    raw, percent = fit.raw, f"{100 * level:g}%"
    require_drawable(np.shape(raw))
    band = fit.interval(level, kind, side) if kind == "simultaneous" else None
    kind = kind if band is None else "confidence"
    drawn: dict[str, Any] = {"raw": raw, "estimate": fit.estimate(), "ax": ax}
    drawn["interval"] = fit.interval(level, kind, side)
    drawn["interval_label"] = f"{percent} {kind} {'interval' if side == 'both' else 'limit'}"
    predicts, is_vector = sd is not None or size is not None, np.shape(raw) != fit.shape
    if np.ndim(raw) == 0:
        if predicts:
            size = 1 if size is None else size
            drawn |= {"prediction": fit.predict(sd, size=size), "unit": size}
        return plots.densities(fit.posterior, label=label, **drawn)
    if predicts:
        fit._refuse("A plot of the predictions of several rows")
    allowed = None if is_vector else fit.posterior.support()
    fits = fit._labels is not None and len(fit._labels) == np.size(raw)
    drawn |= {"labels": fit._labels if fits else None, "band_label": f"{percent} band"}
    return plots.estimates(band=band, allowed=allowed, ylabel=label, **drawn)
