"""Search the whole numbers, for all rows at once."""

import math

from boundwise._numerics.elementary import clip
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Kernel, Lanes, any_of, floor, maximum, minimum, where

_LARGEST = 2.0**53


@jitable
def first_where(holds: Kernel, given: Lanes, guess: Lanes, lowest: Lanes, highest: Lanes) -> Lanes:
    """The least whole k from `lowest` on with `holds(k, given)`, or `highest` if none is less.

    `holds` must stay true once it is true. It gets NaN in the rows that have finished, and a row
    whose `guess` is NaN gives NaN.
    """
    probe = clip(floor(guess + 0.5), lowest, maximum(highest - 1.0, lowest))
    false_at, true_at = lowest - 1.0 + 0.0 * probe, highest + 0.0 * probe
    stride, active = 1.0, (true_at - false_at > 1.0) & (abs(probe) < _LARGEST)
    while any_of(active):
        verdict = holds(where(active, probe, math.nan), given)
        true_at = where(active & verdict, probe, true_at)
        false_at = where(active & ~verdict, probe, false_at)
        # Stride away from the guess until that would overshoot the middle of the bracket.
        step = minimum(stride, floor(0.5 * (true_at - false_at)))
        probe = where(active, where(verdict, probe - step, probe + step), probe)
        stride, active = 2.0 * stride, (true_at - false_at > 1.0) & (abs(probe) < _LARGEST)
    return where(abs(probe) < _LARGEST, true_at, probe)
