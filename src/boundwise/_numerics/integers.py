"""Search the whole numbers, for all rows at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

_LARGEST = 2.0**53


def first_where(holds: Callable[[Any], Any], guess: Any, lowest: Any, highest: Any) -> Any:
    """The least whole number from `lowest` on at which `holds`, or `highest` if there is none less.

    `holds` must stay true once it is true. It gets NaN in the rows that have finished, and a row
    whose `guess` is NaN gives NaN.
    """
    probe = np.clip(np.round(guess), lowest, np.maximum(highest - 1, lowest))
    false_at, true_at = lowest - 1 + 0 * probe, highest + 0 * probe
    stride = 1.0
    while np.any(active := (true_at - false_at > 1) & (np.abs(probe) < _LARGEST)):
        verdict = np.asarray(holds(np.where(active, probe, np.nan)[()]))
        true_at = np.where(active & verdict, probe, true_at)
        false_at = np.where(active & ~verdict, probe, false_at)
        # Stride away from the guess until that would overshoot the middle of the bracket.
        step = np.minimum(stride, np.floor(0.5 * (true_at - false_at)))
        probe = np.where(active, np.where(verdict, probe - step, probe + step), probe)
        stride *= 2
    return np.where(np.abs(probe) < _LARGEST, true_at, probe)[()]
