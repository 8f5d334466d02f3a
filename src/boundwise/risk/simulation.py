"""The one simulation behind every risk and coverage that has no formula.

The data are made from randomised Sobol points, which all truths and rules share. Independent
replicates of that design give the standard error.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise.distributions.base import Seed, Shape
from boundwise.risk.averaging.adaptive import Approx

REPLICATES = 32
PRECISION = 0.001
"""The standard error to reach, in standard deviations of one draw's score."""

FEWEST_DRAWS, _MOST_DRAWS = 2**12, 2**20
_MOST_SCORES = 21201  # the dimensions that SciPy has direction numbers for
_VALUES_PER_CALL = 2**17
_BITS = 30

Score = Callable[[Any, int], Sequence[Values]]
"""Turns (draws, count) standard normal scores and a seed into results, with draws along axis 0."""


class Replicates(NamedTuple):
    """The mean of one result in each replicate, along a first axis, and the draws behind all."""

    means: Any
    draws: int

    def pooled(self, resolution: float = 0.0) -> Approx:
        """The overall mean and its standard error, which allows for one draw's `resolution`."""
        value = self.means.mean(axis=0)
        error = self.means.std(axis=0, ddof=1) / math.sqrt(REPLICATES)
        error = np.hypot(error, resolution / self.draws + 1e-13 * np.abs(value))
        return Approx(value, np.where(np.isinf(value), 0.0, error))

    def over(self, other: "Replicates") -> Approx:
        """The ratio of two means of the same draws."""
        rival = other.means.mean(axis=0)
        ratio = self.means.mean(axis=0) / rival
        residuals = self._replace(means=self.means - ratio * other.means)
        return Approx(ratio, residuals.pooled().error / np.abs(rival))


def seed_of(rng: Seed) -> int:
    """One number that stands for `rng`, so that repeated simulations see the same data."""
    return int(np.random.default_rng(0 if rng is None else rng).integers(2**63))


def simulate(
    score: Score, count: int, shape: Shape, draws: int | None, seed: int, is_chance: bool = False
) -> list[Replicates]:
    """Average each of `score`'s results.

    `shape` is that of the data of one draw. Without `draws`, the design doubles until every mean
    has reached `PRECISION`. If the first result `is_chance` of an event, that event sets the goal.
    """
    from scipy.special import ndtri
    from scipy.stats import qmc

    if count > _MOST_SCORES:
        raise UnsupportedError(
            f"A simulation can draw {_MOST_SCORES:,} numbers at a time, but this needs {count:,}."
        )
    rng = np.random.default_rng(seed)
    engine = qmc.Sobol(count, bits=_BITS, rng=rng)
    shifts = rng.integers(2**_BITS, size=(REPLICATES, count))
    batch = 2 ** max(0, int(math.log2(_VALUES_PER_CALL / REPLICATES / max(math.prod(shape), 1))))
    totals: list[Any] = []
    squares: list[Any] = []
    done, goal = 0, 2 ** max(0, math.ceil(math.log2((draws or FEWEST_DRAWS) / REPLICATES)))
    while True:
        points = (engine.random(min(batch, goal - done)) * 2**_BITS).astype(np.int64)
        scores = ndtri(((points[:, None] ^ shifts) + 0.5) / 2**_BITS).reshape(-1, count)
        for index, result in enumerate(score(scores, int(rng.integers(2**63)))):
            values = result.reshape(len(points), REPLICATES, *result.shape[1:]).astype(float)
            if not done:
                totals.append(0.0)
                squares.append(0.0)
            totals[index] += values.sum(axis=0)
            squares[index] += np.square(values).sum(axis=(0, 1))
        done += len(points)
        if done < goal:
            continue
        means = [Replicates(total / done, done * REPLICATES) for total in totals]
        mean_squares = [square / (done * REPLICATES) for square in squares]
        if is_chance:
            mean_squares = [means[0].pooled().value]
        precise = all(map(_is_precise, means, mean_squares))
        if draws or precise or done * REPLICATES >= _MOST_DRAWS:
            return means
        goal *= 2


def _is_precise(replicates: Replicates, mean_square: Values) -> bool:
    value, error = replicates.pooled()
    variance = np.maximum(mean_square - value * value, 1e-14 * mean_square)
    return not np.any(error > PRECISION * np.sqrt(variance))
