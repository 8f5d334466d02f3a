"""The problem that every count model becomes."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from boundwise._checks import Values, refuse
from boundwise._numerics.engine.arguments import shape_of
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes
from boundwise._numerics.engine.runner import run
from boundwise._numerics.engine.threads import in_slices
from boundwise._numerics.extremes import extremes
from boundwise._truncated.natural import Evidence

_FEWEST_ROWS_TO_SHARE, _SLICE = 256, 2**15


@jitable
def _copy(count: Lanes, _: Evidence) -> Lanes:
    return count


class Counts(Evidence):
    """A model, with its data or with counts of 0."""

    __slots__ = ()

    def with_counts(self, *counts: Values) -> Self:
        """The same model with copies of these data, missing wherever anything in their row is."""
        given = self._holding(counts)
        return self._holding([run(_copy, count, given) for count in counts])

    def _holding(self, counts: Sequence[Values]) -> Self:
        second = self.second if self.is_lone else self.second._replace(count=counts[1])
        return self._replace(first=self.first._replace(count=counts[0]), second=second)

    @property
    def unconstrained(self) -> Self:
        return self._replace(lower=0.0 - self.background, upper=math.inf)

    @np.errstate(divide="ignore")
    def swapped(self) -> Self:
        ends = np.divide(1.0, self.upper), np.divide(1.0, self.lower)
        return self._replace(first=self.second, second=self.first, lower=ends[0], upper=ends[1])

    def require_proper(self, prior: str = "the flat prior") -> None:
        """Refuse counts that leave a direction in which the posterior does not fall."""
        if self.pseudo > 0 or self.is_lone:
            return
        none = [sample.count == 0 for sample in self.samples]
        full = [sample.count == sample.trials for sample in self.samples]
        improper = (none[0] & none[1]) | (full[0] & full[1])
        improper = improper | ((self.upper == math.inf) & (full[0] | none[1]))
        improper = improper | ((self.lower == 0) & (none[0] | full[1]))
        rule = f"The counts must not make the posterior improper under {prior}"
        advice = "The default, prior='jeffreys', is proper for all counts."
        refuse(improper, rule, self.first.count, self.second.count, advice=advice)

    def distinct(self) -> tuple[Self, Any] | None:
        """A problem with each outcome once and the index of every row in it, if that saves work."""
        shape, model = np.shape(self.first.count), self._holding([0.0, 0.0])
        if (rows := math.prod(shape)) < _FEWEST_ROWS_TO_SHARE or shape_of(model):
            return None
        counts = [sample.count.ravel() for sample in self.samples]
        ends = [extremes(count) for count in counts]
        # The slot after the greatest count is for the missing ones.
        spans = [int(max(high - low, 0)) + 2 for low, high in ends]
        if math.prod(spans) > rows + min(7 * rows, 2**20):
            return None
        slots, used = np.empty(rows, np.intp), np.zeros(math.prod(spans), bool)

        def place(start: int, stop: int) -> None:
            key: Values = 0.0
            for count, (low, _), span in zip(counts, ends, spans, strict=True):
                key = np.fmin(count[start:stop] - low, span - 1) + key * span
            slots[start:stop] = key
            used[slots[start:stop]] = True

        in_slices(place, rows, _SLICE)
        if np.count_nonzero(used) > rows / 2:
            return None
        steps = zip(np.nonzero(used.reshape(spans)), ends, strict=True)
        outcomes = (np.where(low + step <= high, low + step, np.nan) for step, (low, high) in steps)
        ranks = np.cumsum(used) - 1
        in_slices(lambda i, j: np.copyto(slots[i:j], ranks[slots[i:j]]), rows, _SLICE)
        return model.with_counts(*outcomes), slots.reshape(shape)
