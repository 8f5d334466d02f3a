"""Normal averages of a smooth function, by the trapezoid rule on one lattice for all centres."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.compiler import compiled
from boundwise._numerics.normal import ROOT_2PI
from boundwise.risk.chebyshev import TOLERANCE, Approx, Function, approx
from boundwise.risk.line import span

_STEP = 0.25  # in standard deviations
_OFFSET = 0.382  # so that no round number is midway between nodes, where a kink would go unseen
_MOST_NODES, _MOST_VALUES = 1024, 2**19


@compiled
def _sums(values: Any, places: Any, count: int, out: Any) -> None:
    """The average over `count` nodes on each side of each place, and what halving them changes."""
    shrink = math.exp(-_STEP * _STEP)
    for i in range(places.size):
        if np.isnan(places[i]):
            out[0, i] = out[1, i] = np.nan
            continue
        column, below = min(i, values.shape[1] - 1), int(places[i])
        z = _STEP * (places[i] - below)
        # Each weight is the one before it times a ratio, which shrinks by a constant factor.
        left = math.exp(-0.5 * z * z) * (_STEP / ROOT_2PI)
        rise = math.exp(_STEP * (z - 0.5 * _STEP))
        right, to_left, to_right = left * rise, shrink / rise, shrink * rise
        even, odd = 0.0, 0.0
        for k in range(count):
            even, odd = (
                odd + left * values[below - k, column],
                even + right * values[below + 1 + k, column],
            )
            left, right = left * to_left, right * to_right
            to_left, to_right = to_left * shrink, to_right * shrink
        out[0, i], out[1, i] = even + odd, abs(even - odd)


def average(
    f: Function, centre: Values, scale: float, reach: float, floor: Values
) -> Approx | None:
    """E f(centre + scale·Z), or None if `f` is too rough or the centres lie too far apart.

    `f` gives one value for each node on a first axis, or one for each node and centre.
    """
    low, high = span(centre)
    step, count, size = _STEP * scale, math.ceil(reach / _STEP) + 1, centre.size
    nodes = (high - low) / step + 2 * count + 2
    # The nodes must also be evenly spaced after rounding.
    if not (0 < nodes < min(_MOST_NODES, _MOST_VALUES / size) and abs(low) < 1e4 * scale):
        return None
    d = low + step * (np.arange(int(nodes)) - (count + _OFFSET))
    values, inherited = approx(f(d.reshape(-1, *(1,) * centre.ndim)))
    places = np.ravel((centre - low) / step + (count + _OFFSET))

    def summed(terms: Any) -> Any:
        out = np.empty((2, size))
        _sums(np.array(terms.reshape(len(d), -1), order="C"), places, count, out)
        return out.reshape(2, *centre.shape)

    value, error = summed(values)
    is_good = (error <= TOLERANCE * (abs(value) + floor)) & (value < math.inf)
    if not (is_good | np.isnan(centre)).all():
        return None
    if isinstance(inherited, np.ndarray):
        error = error + summed(inherited)[0]
    return Approx(value, error + 1e-13 * abs(value))
