"""A polynomial that stands in for a costly smooth function of a length and a cosine."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

_FIRST_COUNTS, _MOST_NODES = (20, 10), 1600


def fitted(
    f: Callable[[Any, Any], Any], low: float, high: float, tolerance: float, budget: float
) -> Callable[[Any, Any], Any] | None:
    """`f(length, cosine)` for lengths from `low` to `high`, or None if it is too rough.

    `f` has several results on a first axis. No grid has more nodes than the `budget`.
    """
    centre, half, counts = 0.5 * (high + low), 0.5 * (high - low), np.array(_FIRST_COUNTS)
    while counts.prod() <= min(budget, _MOST_NODES):
        along, around = map(chebyshev.chebpts1, counts)
        first, second = (
            np.linalg.inv(chebyshev.chebvander(t, t.size - 1)) for t in (along, around)
        )
        values = f(centre + half * along[:, None], around)
        if not np.isfinite(values).all():
            return None
        series = first @ values @ second.T
        rough = np.array([abs(series[:, -2:]).max(), abs(series[..., -2:]).max()]) > tolerance
        if not rough.any():
            break
        counts = counts * (1 + rough)
    else:
        return None

    def read(length: Any, cosine: Any) -> Any:
        along = chebyshev.chebvander(np.clip((length - centre) / half, -1, 1), counts[0] - 1)
        around = chebyshev.chebvander(cosine, counts[1] - 1)
        return [((along @ one) * around).sum(axis=-1) for one in series]

    return read
