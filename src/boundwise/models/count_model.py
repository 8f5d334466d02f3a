"""What the count models share: fitting, risk and coverage."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.engine.arguments import shape_of
from boundwise.distributions.base import Interval, Seed
from boundwise.losses import KULLBACK_LEIBLER, SQUARED, Alpha, PointLoss
from boundwise.models.count_fit import LARGEST_COUNT, CountFit
from boundwise.models.count_world import World, true_background, true_rates
from boundwise.models.fit import checked_coverage, require_loss
from boundwise.models.model import Model
from boundwise.risk.averaging.adaptive import Approx
from boundwise.risk.counts import divergence
from boundwise.risk.results import Coverage, Risk
from boundwise.risk.search import both_ends, first_excess
from boundwise.rules.counts.problem import Counts
from boundwise.rules.named import Rule

_MOST_COUNTS_TO_SEARCH = 1e5


class CountModel(Model):
    """A `Counts` problem without its data."""

    prior: str
    _problem: Counts
    _by_row: dict[str, Values]

    def _fit(self, labels: Sequence[Any] | None, **counts: Values) -> CountFit:
        checks.common_shape(**counts, **self._by_row)
        for (name, count), sample in zip(counts.items(), self._problem.samples, strict=True):
            if sample.is_binomial:
                rule = f"{name} must not exceed its number of trials"
                checks.refuse(count > sample.trials, rule, count, sample.trials)
        problem = self._problem.with_counts(*counts.values())
        problem.require_proper()
        return CountFit(self, problem, labels)

    def risk(
        self,
        at: ArrayLike,
        loss: PointLoss | Alpha = SQUARED,
        rule: Rule | None = None,
        *,
        sd: ArrayLike | None = None,
        size: ArrayLike = 1,
        versus: Rule | None = None,
        truth: Mapping[str, ArrayLike] | None = None,
        draws: int | None = None,
        rng: Seed = None,
    ) -> Risk:
        """The expected loss of a rule, summed over the outcomes unless there are too many.

        `at` is the true signal, or for two samples the pair of true rates or proportions along its
        last axis. `truth={"background": ...}` gives a true background that the model has wrong.
        `draws` asks for a simulation.
        """
        require_loss(loss)
        world = World(self, at, truth, sd, size)
        rules = [rule] if versus is None else [rule, versus]

        def score(counts: Sequence[Values], chance: Values | None) -> list[Values]:
            fit = world.fit(counts)
            if isinstance(loss, Alpha):
                predictions = (fit.predict(loss=loss, rule=one, size=world.size) for one in rules)
                return [divergence(loss, world.future, one, chance) for one in predictions]
            estimates = [fit.estimate(loss, one) for one in rules]
            return [loss(estimate - world.target) for estimate in estimates]

        inner = world.future_counts() if isinstance(loss, Alpha) else 1
        means, ratio, method = world.average(score, draws, rng, inner)
        value, error = means[0] if versus is None else ratio
        return Risk(world.at, value, error, method)

    def coverage(
        self,
        at: ArrayLike,
        level: float = 0.95,
        kind: str = "confidence",
        side: str = "both",
        *,
        sd: ArrayLike | None = None,
        size: ArrayLike = 1,
        loss: Alpha = KULLBACK_LEIBLER,
        rule: Rule | None = None,
        truth: Mapping[str, ArrayLike] | None = None,
        draws: int | None = None,
        rng: Seed = None,
    ) -> Coverage:
        """How often an interval holds the truth, or with `kind="prediction"` a future count.

        The other arguments are as for `risk`. With `at="worst"`, `OnePoisson` finds the signal that
        is covered least, up to 50 counts and 20 standard deviations above its lower bound.
        """
        level, kind, side = checked_coverage(level, kind, side, rule)
        if isinstance(at, str) and at == "worst":
            truths = self._hardest_truths(level, kind, side)
            found = self.coverage(truths, level, kind, side, sd=sd, rule=rule, truth=truth)
            at = truths[np.argmin(found.value)]
        world = World(self, at, truth, sd, size)

        def score(counts: Sequence[Values], _: Values | None) -> list[Values]:
            fit = world.fit(counts)
            if kind != "prediction":
                lower, upper = fit.interval(level, kind, side)
                return [(lower <= world.target) & (world.target <= upper), upper - lower]
            prediction = fit.predict(loss=loss, rule=rule, size=world.size)
            miss = (1 - level) / (2 if side == "both" else 1)
            lower = prediction.ppf(0.0 if side == "upper" else miss)
            upper = prediction.isf(0.0 if side == "lower" else miss)
            return [world.future.cdf(upper) - world.future.cdf(lower - 1), upper - lower]

        (covered, length), _, method = world.average(score, draws, rng)
        value = np.minimum(covered.value, 1.0)
        return Coverage(world.at, value, covered.error, length.value, length.error, method)

    def crossing(
        self,
        loss: PointLoss | Alpha = SQUARED,
        rule: Rule | None = None,
        *,
        sd: ArrayLike | None = None,
        size: ArrayLike = 1,
        versus: Rule = "mre",
        start: ArrayLike | None = None,
        truth: Mapping[str, ArrayLike] | None = None,
        dimension: int | None = None,
        rng: Seed = None,
    ) -> Interval:
        """How far below and above the constraint the signal may lie before the rule loses.

        For two samples, `start` is needed: it is a pair of true rates or proportions, and the first
        moves while the second stays. An end is infinite if the rule does not lose within 12
        standard deviations, or before the truths run out. The arguments are as for `risk`.
        """
        problem, first = self._problem, self._problem.first
        if dimension is not None:
            raise TypeError("dimension is for a Ball, not for counts.")
        if start is None and not problem.is_lone:
            raise TypeError("For two counts, crossing() needs start, a pair of true values.")
        ends, held = (problem.lower, problem.upper), []
        if start is not None:
            moving, *held = true_rates(problem, checks.finite("start", start))
            ends = moving, moving
        least = -true_background(problem, truth or {})
        most = 1.0 if first.is_binomial else LARGEST_COUNT / first.size + least
        given = {"start": ends[0], "size": checks.positive("size", size), "truth": least}
        shape = checks.common_shape(**given, **self._by_row)

        def outwards(end: Values, sign: float) -> Values:
            mean = np.where(np.isinf(end), 0.0, end - least) * first.size
            variance = mean * (1 - end) if first.is_binomial else mean
            unit = np.sqrt(np.maximum(variance, 1.0)) / first.size
            # At the very edge a rule may have no risk at all.
            low, high = least + 1e-9 * unit, most - 1e-9 * unit

            def excess(positions: Values) -> Approx:
                at = np.clip(np.clip(positions, end - 12 * unit, end + 12 * unit), low, high)
                at = np.stack(np.broadcast_arrays(at, *held), axis=-1) if held else at
                ratio = self.risk(
                    at, loss, rule, sd=sd, size=size, versus=versus, truth=truth, rng=rng
                )
                return Approx(ratio.value - 1, ratio.error)

            return first_excess(excess, end, sign * unit, shape)

        return both_ends(outwards(ends[0], -1.0), outwards(ends[1], 1.0))

    def _hardest_truths(self, level: float, kind: str, side: str) -> Values:
        """Coverage drops where a count's interval ends, and has no minimum between such places."""
        problem = self._problem
        if not problem.is_lone or kind == "prediction" or shape_of(problem):
            raise UnsupportedError(
                "For counts, at='worst' needs one OnePoisson model and an interval for its signal. "
                "Pass the truths that matter instead."
            )
        exposure = problem.first.exposure
        least = (problem.lower + problem.background) * exposure
        if np.isnan(least + problem.upper):
            return np.array([np.nan])
        if least > _MOST_COUNTS_TO_SEARCH:
            raise UnsupportedError(
                f"at='worst' takes up to {_MOST_COUNTS_TO_SEARCH:g} expected counts at the bound."
            )
        reach = 50 + 20 * np.sqrt(least)
        counts = np.arange(np.floor(max(least - reach, 0)), least + 2 * reach)
        lower, upper = CountFit(self, problem.with_counts(counts)).interval(level, kind, side)
        last = min(problem.upper, problem.lower + reach / exposure)
        truths = np.r_[lower - 1e-9 / exposure, upper + 1e-9 / exposure]
        return np.unique(np.clip(truths, problem.lower, last))
