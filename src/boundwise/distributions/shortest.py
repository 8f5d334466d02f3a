"""The shortest interval of a smooth law, without a search for each quantile on the way."""

from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.blocks import in_blocks
from boundwise.distributions.base import Distribution, Interval
from boundwise.distributions.integrated import Integrated

_MAX_STEPS = 16
_DIFFERENCE = 1e-6


@np.errstate(all="ignore")
def shortest_by_newton(law: Integrated, level: Values) -> Interval:
    """Newton's method on both ends at once, in the law's variable of integration.

    Rows in which it does not settle, as on a cliff or a flat top, take the general search.
    """
    return Interval._make(in_blocks(law._on_rows(_ends), law._parameters, level, size=2**14))


def _ends(law: Integrated, level: Values) -> Interval:
    v = np.stack([law._variable_at(end)[0] for end in law.interval(level)])
    found = _newton(v, law, level, _MAX_STEPS)
    if np.any(gaps := np.isnan(found[0]) & ~np.isnan(v[0])):
        found[:, gaps] = Distribution._shortest(*_rows(law, level, gaps))
    return Interval(*found)


def _rows(law: Integrated, level: Values, chosen: Any) -> tuple[Integrated, Values]:
    return law._take(chosen.shape, chosen), np.broadcast_to(level, chosen.shape)[chosen]


def _newton(v: Any, law: Integrated, level: Values, steps: int) -> Any:
    active, found = v[0] < v[1], np.full(v.shape, np.nan)
    if not (steps and active.any()):
        return found
    if active.mean() < 0.3:
        found[:, active] = _newton(v[:, active], *_rows(law, level, active), steps)
        return found
    location, scale = law._location_and_scale()

    def outcome(v: Values) -> Values:
        return location + scale * law._from_variable(v)

    y, width = outcome(v), v[1] - v[0]
    height = law._log_density(y)
    slope = (law._log_density(outcome(v + _DIFFERENCE * width)) - height) / _DIFFERENCE
    missed = np.exp(law._log_tail(y[0], 1.0)) + np.exp(law._log_tail(y[1], -1.0))
    pull = np.exp(height - law._variable_at(y)[1]) * width / missed
    tilt, surplus = height[0] - height[1], np.log(missed / (1 - level))
    step = (tilt * pull - surplus * slope)[::-1] / (slope[1] * pull[0] - slope[0] * pull[1])
    size = np.where(active & (slope[0] > 0) & (slope[1] < 0), np.abs(step).max(axis=0), np.nan)
    v = v + width * step / np.maximum(2 * size, 1.0)
    settled = size * (1 + np.abs(slope).max(axis=0)) < 3e-7
    further = _newton(np.where(settled, np.nan, v), law, level, steps - 1)
    return np.where(settled, outcome(v), further)
