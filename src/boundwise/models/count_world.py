"""The true laws of a model's counts, over which its risk and coverage are averaged."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise.distributions.base import Seed, Shape
from boundwise.distributions.counts import Count
from boundwise.models.count_fit import LARGEST_COUNT, CountFit, future_size, whole
from boundwise.risk.counts import Score, average, extent
from boundwise.rules.counts.densities import plug_in
from boundwise.rules.counts.problem import Counts


class World:
    """A model's counts, and a future one, when the truth is `at`."""

    def __init__(self, model: Any, at: Any, truth: Any, sd: Any, size: Any) -> None:
        self._model, problem = model, model._problem
        if problem.pseudo == 0:
            raise UnsupportedError(
                "prior='flat' has no risk or coverage: some outcomes make its posterior improper."
            )
        self.at = checks.finite("at", at)
        self.size = future_size(problem, sd, checks.positive("size", size))
        true = problem._replace(background=true_background(problem, truth or {}))
        rates = true_rates(true, self.at)
        self.target = rates[0]
        given = {"at": rates[0], "size": self.size, "truth": true.background}
        self._shape: Shape = checks.common_shape(**given, **model._by_row)
        # A row with anything missing must be missing in every law.
        gaps = true.with_counts(*(0 * self.size + 0 * sum(rates) for _ in rates)).first.count
        pairs = zip(problem.samples, rates, strict=True)
        self._laws = [plug_in(true, sample.size, rate + gaps) for sample, rate in pairs]
        self.future: Count = plug_in(true, self.size, self.target)

    def fit(self, counts: Sequence[Values]) -> CountFit:
        return CountFit(self._model, self._model._problem.with_counts(*counts))

    def future_counts(self) -> float:
        """Roughly how many values of the future count a density loss must be summed over."""
        ratio = np.fmax.reduce(self.size / self._model._problem.first.size, axis=None, initial=0.0)
        first, last = extent(self.future)
        return float((last - first + 1) * np.sqrt(1 + ratio))

    def average(self, score: Score, draws: int | None, rng: Seed, inner: float = 1) -> Any:
        if draws is not None:
            draws = int(checks.single("draws", whole("draws", draws, 1)))
        return average(score, self._laws, self._shape, draws, rng, inner)


def true_background(problem: Counts, truth: Mapping[str, Any]) -> Values:
    if set(truth) - ({"background"} if problem.is_lone else set()):
        raise UnsupportedError(
            f"For counts, truth may give only the background of OnePoisson, but has {list(truth)}."
        )
    return checks.non_negative("background", truth.get("background", problem.background))


def true_rates(problem: Counts, at: Values) -> list[Values]:
    if not problem.is_lone and np.shape(at)[-1:] != (2,):
        raise ValueError(
            "at must hold the pair of true rates or proportions along its last axis, "
            f"but has shape {np.shape(at)}."
        )
    rates = [at] if problem.is_lone else list(np.moveaxis(at, -1, 0))
    for rate, sample in zip(rates, problem.samples, strict=True):
        expected = (rate + problem.background) * sample.size
        rule = "at must be a proportion"
        if not sample.is_binomial:
            rule = f"at must give an expected count from 0 to {LARGEST_COUNT:g}"
        checks.refuse(
            (expected < 0) | (expected > np.fmin(sample.trials, LARGEST_COUNT)), rule, rate
        )
    return rates
