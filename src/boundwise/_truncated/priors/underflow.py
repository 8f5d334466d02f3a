"""Find where a SciPy log density fails because it is the log of a density that has underflowed."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_DEPTH = 650.0  # below the highest log density; from about 700 on, doubles lose digits


class Beyond(NamedTuple):
    """Past `edge`, the log density is continued as a parabola in the number of `step`s.

    That `is_exact` for exponential and normal tails, and only a guide for any other.
    """

    edge: float
    step: float
    parabola: tuple[float, float, float]
    is_exact: bool

    def mend(self, m: Any, logs: Any) -> Any:
        steps, (bend, slope, level) = (m - self.edge) / self.step, self.parabola
        return np.where(steps > 0, level + steps * (slope + np.minimum(steps, 1e300) * bend), logs)


def underflow(logpdf: Callable[[Any], Any], quantiles: Any, end: float) -> Beyond | None:
    """Between the `quantiles` and one `end` of the support."""
    direction = math.copysign(1.0, end - quantiles[len(quantiles) // 2])
    start, doublings = quantiles[-1 if direction > 0 else 0], 2.0 ** np.arange(50)
    if math.isfinite(end):
        points = end + (start - end) / doublings
    else:
        points = start + direction * np.ptp(quantiles) * (doublings - 1)
    try:
        logs = logpdf(points)
    except ArithmeticError:  # a density in plain Python, which will say so if it is needed there
        return None
    if logs[-1] > -math.inf:
        return None
    floor = np.max(logpdf(quantiles[8::16])) - _DEPTH
    # A density that really ends does so from far higher, and a true log goes on far lower.
    if not floor - 200 < logpdf(_last_above(-math.inf, logpdf, points)) < floor < logs[0]:
        return None
    edge = _last_above(floor, logpdf, points)
    step = 0.1 * (edge - start)
    logs = logpdf(edge - step * np.arange(3, -1, -1))
    fall, bend, rest = (np.diff(logs, order)[-1] for order in (1, 2, 3))
    is_exact, bend = abs(rest) < 1e-10, bend if bend < -1e-10 else 0.0
    return Beyond(edge, step, (0.5 * bend, fall + 0.5 * bend, logs[-1]), is_exact)


def _last_above(floor: float, logpdf: Callable[[Any], Any], points: Any) -> float:
    for _ in range(4):
        first_below = max(int(np.argmin(logpdf(points) > floor)), 1)
        points = np.linspace(points[first_below - 1], points[first_below], 65)
    return float(points[0])
