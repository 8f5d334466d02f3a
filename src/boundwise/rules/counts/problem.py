"""The problem that every count model becomes."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from boundwise._checks import Values, refuse
from boundwise._numerics.engine.arguments import missing_rows, shape_of
from boundwise._numerics.special.logit_beta import ENDLESS, Law
from boundwise._truncated import natural
from boundwise.rules.counts.fourfold import Table

_FEWEST_ROWS_TO_SHARE = 256


class Sample(NamedTuple):
    """A binomial count, or with endless `trials` a Poisson count over its `exposure`."""

    count: Values
    trials: Values = ENDLESS
    exposure: Values = 1.0

    @property
    def is_binomial(self) -> bool:
        return bool(np.any(self.trials != ENDLESS))

    @property
    def size(self) -> Values:
        """What turns a rate or a proportion into an expected count."""
        return self.trials if self.is_binomial else self.exposure

    def law(self, successes: Values, failures: Values) -> Law:
        """The posterior of the natural parameter, with so many more of each than were seen."""
        return natural.law_of(
            self.count + successes, self.trials - self.count + failures, self.exposure
        )


class Counts(NamedTuple):
    """The ends bound the rate above `background` for one sample, and the odds ratio for two.

    A rate ratio is the odds ratio of endless trials. The prior adds `pseudo` to every count.
    """

    first: Sample
    second: Sample | None
    lower: Values
    upper: Values
    pseudo: float
    background: Values = 0.0

    def with_counts(self, *counts: Values) -> Self:
        """The same model with these data, which are missing wherever anything in their row is."""
        rest = missing_rows((self, counts))
        counts = tuple(np.where(rest, np.nan, count)[()] for count in counts)
        second = self.second and self.second._replace(count=counts[1])
        return self._replace(first=self.first._replace(count=counts[0]), second=second)

    @property
    def samples(self) -> list[Sample]:
        return [self.first, self.second] if self.second else [self.first]

    @property
    def blank(self) -> Self:
        """The model without its data."""
        second = self.second and self.second._replace(count=0.0)
        return self._replace(first=self.first._replace(count=0.0), second=second)

    @property
    def unconstrained(self) -> Self:
        return self._replace(lower=0.0 - self.background, upper=math.inf)

    @np.errstate(divide="ignore")
    def swapped(self, second: Sample) -> Self:
        ends = np.divide(1.0, self.upper), np.divide(1.0, self.lower)
        return self._replace(first=second, second=self.first, lower=ends[0], upper=ends[1])

    def table(self) -> tuple[Table, Values, Values]:
        """The data as a two-by-two table, and the ends of its odds ratio."""
        first, second = self.first, self.second
        if second is None:
            table, unit = Table(first.count, ENDLESS, 2 * ENDLESS, ENDLESS), ENDLESS
        else:
            table = Table(first.count, first.trials, second.trials, first.count + second.count)
            unit = second.exposure
        ends = ((end + self.background) * first.exposure / unit for end in (self.lower, self.upper))
        return table, next(ends), next(ends)

    def require_proper(self, prior: str = "the flat prior") -> None:
        """Refuse counts that leave a direction in which the posterior does not fall."""
        if self.pseudo > 0 or self.second is None:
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
        counts, model = [sample.count for sample in self.samples], self.blank
        rows = np.size(counts[0])
        if rows < _FEWEST_ROWS_TO_SHARE or shape_of(model):
            return None
        # The slot after the greatest count is for the missing ones.
        least = [np.fmin.reduce(count, axis=None) for count in counts]
        spans = [
            np.fmax.reduce(c, axis=None) - low + 2 for c, low in zip(counts, least, strict=True)
        ]
        if not math.prod(spans) <= 8 * rows:
            return None
        key = 0.0
        for count, low, span in zip(counts, least, spans, strict=True):
            key = key * span + np.fmin(count - low, span - 1)
        slots = np.asarray(key, np.intp)
        example = np.full(int(math.prod(spans)), -1)
        example[slots.ravel()] = np.arange(rows)
        used = example >= 0
        if np.count_nonzero(used) > rows / 2:
            return None
        outcomes = (count.ravel()[example[used]] for count in counts)
        return model.with_counts(*outcomes), (np.cumsum(used) - 1)[slots]
