"""Find where a SciPy log density fails because it is the log of a density that has underflowed."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_DEPTH = 650.0  # below the highest log density; from about 700 on, doubles lose digits


class Beyond(NamedTuple):
    """Past `edge`, in the `direction` ±1, the log density falls from `level` at this `rate`.

    The rate is infinite if the tail is not exponential, and so cannot be continued.
    """

    edge: float
    direction: float
    level: float
    rate: float

    def mend(self, m: Any, logs: Any) -> Any:
        distance = self.direction * (m - self.edge)
        return np.where(distance > 0, self.level - self.rate * distance, logs)


def underflow(logpdf: Callable[[Any], Any], quantiles: Any, end: float) -> Beyond | None:
    """Between the `quantiles` and one `end` of the support."""
    direction = math.copysign(1.0, end - quantiles[len(quantiles) // 2])
    start, doublings = quantiles[-1 if direction > 0 else 0], 2.0 ** np.arange(50)
    if math.isfinite(end):
        points = end + (start - end) / doublings
    else:
        points = start + direction * np.ptp(quantiles) * (doublings - 1)
    logs = logpdf(points)
    if logs[-1] > -math.inf:
        return None
    floor = np.max(logpdf(quantiles[8::16])) - _DEPTH
    # A density that really ends does so from far higher, and a true log goes on far lower.
    if not floor - 200 < logpdf(_last_above(-math.inf, logpdf, points)) < floor < logs[0]:
        return None
    edge = _last_above(floor, logpdf, points)
    step = 0.1 * (edge - start)
    inner, middle, level = logpdf(edge - step * np.array([2, 1, 0]))
    is_straight = abs(inner - 2 * middle + level) < 1e-10
    return Beyond(edge, direction, level, (middle - level) / abs(step) if is_straight else math.inf)


def _last_above(floor: float, logpdf: Callable[[Any], Any], points: Any) -> float:
    for _ in range(4):
        first_below = max(int(np.argmin(logpdf(points) > floor)), 1)
        points = np.linspace(points[first_below - 1], points[first_below], 65)
    return float(points[0])
