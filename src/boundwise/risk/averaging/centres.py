"""Run a compiled sum for many centres at once, `WIDTH` at a time, and check its accuracy.

The terms of a sum are the lines of an array, which has one column or one for each centre.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.engine.lane_access import load, store
from boundwise._numerics.engine.lanes import Kernel, Lanes, Mask, any_of
from boundwise._numerics.engine.runner import fill_block
from boundwise.risk.averaging.adaptive import TOLERANCE, Approx, approx


@inlined
def read(array: Any, line: int, first: int) -> Lanes:
    return load(array, line, first) if array.shape[1] > 1 else array[line, 0]


@inlined
def record(total: Lanes, error: Lanes, present: Mask, floors: Any, out: Any, first: int) -> bool:
    """Store a block of results, and say whether they are accurate."""
    store(out, 0, first, total)
    store(out, 1, first, error + 1e-13 * abs(total))
    allowed = TOLERANCE * (abs(total) + read(floors, 0, first))
    return not any_of(present & ~((error <= allowed) & (abs(total) < math.inf)))


def for_centres(
    sums: Kernel, terms: Any, centre: Any, floor: Values, *settings: Any
) -> tuple[Approx, bool]:
    """The results of `sums(terms, centres, floors, out, *settings)`, and whether they are good."""
    centres = fill_block(np.array(centre, float).reshape(1, -1))
    floors, out = np.array(floor, float).reshape(1, -1), np.empty((2, centres.size))
    is_good = sums(
        _columns(np.array(terms, float, order="C")), centres, _columns(floors), out, *settings
    )
    out = out[:, : centre.size].reshape(2, *centre.shape)
    return Approx(out[0], out[1]), is_good


def _columns(array: Any) -> Any:
    return array if array.shape[1] == 1 else fill_block(array)


def if_accurate(average: Callable[[Any], tuple[Approx, bool]], result: Any) -> Approx | None:
    """The `average` of a function's `result`, with that of its own error added to the error."""
    values, inherited = approx(result)
    found, is_good = average(values)
    if is_good and isinstance(inherited, np.ndarray):
        return Approx(found.value, found.error + average(inherited)[0].value)
    return found if is_good else None
