"""Averages of a smooth function of the length of a normal vector, for many centres at once.

The length is central chi on p + 2k degrees, where k is Poisson with mean |centre|²/2. So the
function is integrated once for each k, and each centre sums a power series.
"""

import functools
import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.elementary import exp
from boundwise._numerics.engine.compiler import compiled
from boundwise._numerics.engine.lane_access import load
from boundwise._numerics.engine.row_loop import block_start
from boundwise._numerics.engine.simd import WIDTH
from boundwise.risk.averaging.adaptive import NODES, RULES, Approx, Function
from boundwise.risk.averaging.centres import for_centres, if_accurate, read, record

_PANEL, _MOST_PANELS = 4.5, 9  # the width is in standard deviations


@functools.lru_cache(maxsize=8)
def _rules(dimension: int, panels: int, terms: int) -> tuple[Any, Any]:
    """The nodes, and for each panel the `RULES` under each chi density."""
    nodes = _PANEL * (np.arange(panels)[:, None, None, None] + NODES)
    df = dimension + 2.0 * np.arange(terms)[:, None]
    log_scale = (0.5 * df - 1) * math.log(2) + np.vectorize(math.lgamma)(0.5 * df)
    density = np.exp((df - 1) * np.log(nodes) - 0.5 * nodes * nodes - log_scale)
    return nodes.ravel(), (_PANEL * RULES[:, None] * density).reshape(panels, -1, NODES.size)


@compiled
def _sums(parts: Any, distances: Any, floors: Any, out: Any) -> bool:
    """The first half of the lines of `parts` holds the integrals, and the second their errors."""
    terms, is_good = len(parts) // 2, True
    for row in range(0, distances.size, WIDTH):
        first = block_start(row, distances.size)
        distance = load(distances, 0, first)
        mean, total, error = 0.5 * distance * distance, 0.0, 0.0
        for k in range(terms - 1, -1, -1):
            ratio = mean * (1 / (k + 1))
            total = total * ratio + read(parts, k, first)
            error = error * ratio + read(parts, terms + k, first)
        chance = exp(-mean)
        is_good &= record(total * chance, error * chance, mean == mean, floors, out, first)
    return is_good


def average(
    f: Function, distance: Any, furthest: float, last: float, dimension: int, floor: Values
) -> Approx | None:
    """E f(|centre + Z|) over lengths up to `last`, or None if `f` is rough or they are too long.

    `f` is as in `lattice.average`. `furthest` is the greatest `distance` of a centre.
    """
    if not 0 < last < _MOST_PANELS * _PANEL:
        return None
    panels = math.ceil(last / _PANEL)
    # Given the length r, k has a mean below r·distance/2, and half of that as its variance.
    terms = 16 * math.ceil((0.5 * last * furthest + 3 * math.sqrt(last * furthest) + 8) / 16)
    nodes, rules = _rules(dimension, panels, terms)

    def summed(values: Any) -> tuple[Approx, bool]:
        ruled = (rules @ values.reshape(panels, NODES.size, -1)).reshape(panels, 4, terms, -1)
        parts = ruled[:, 0].sum(axis=0), np.abs(ruled[:, 1:]).sum(axis=(0, 1))
        return for_centres(_sums, np.concatenate(parts), distance, floor)

    return if_accurate(summed, f(nodes.reshape(-1, *(1,) * distance.ndim)))
