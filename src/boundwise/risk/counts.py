"""Averages over repeated counts: a sum over all the outcomes, unless there are too many."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boundwise._checks import Values, refuse
from boundwise.distributions.base import Distribution, Seed, Shape
from boundwise.losses import Alpha
from boundwise.risk import simulation
from boundwise.risk.averaging.adaptive import Approx
from boundwise.risk.results import Method

Score = Callable[[Sequence[Values], Any], Sequence[Values]]
"""Turns counts into results. It also gets a uniform draw for each if they are simulated."""

_TAILS = (1e-15, 1e-45, 1e-135, 1e-280)
_MOST_TERMS_A_TRUTH, _MOST_TERMS = 2**22, 2**29
_MOST_FUTURE_COUNTS = 4000
_OUTCOMES_PER_CALL = 2**21


def _span(law: Distribution, tail: float = _TAILS[0]) -> tuple[Values, int]:
    """The first count of each row, and a number of counts that leaves out no more than `tail`."""
    first = law.ppf(tail)
    return first, int(np.fmax.reduce(law.isf(tail) - first, axis=None, initial=0.0)) + 1


def extent(law: Distribution, tail: float = _TAILS[0]) -> tuple[float, float]:
    """The least and greatest counts that matter in any row."""
    last = float(np.fmax.reduce(law.isf(tail), axis=None, initial=0.0))
    return float(np.fmin.reduce(law.ppf(tail), axis=None, initial=last)), last


def average(
    score: Score,
    laws: Sequence[Distribution],
    shape: Shape,
    draws: int | None,
    rng: Seed,
    inner: float,
) -> tuple[list[Approx], Approx, Method]:
    """The mean of each result, the ratio of the first to the last, and how they were found.

    `laws` are those of the counts, and `inner` is the number of terms that `score` sums for each.
    """
    terms = inner * math.prod(_span(law)[1] for law in laws)
    few = terms <= _MOST_TERMS_A_TRUTH and terms * math.prod(shape) <= _MOST_TERMS
    if draws is None and few and inner <= _MOST_FUTURE_COUNTS:
        for tail in _TAILS:
            # A loss that grows fast can make the far tails count.
            sums = _summed(score, laws, shape, tail)
            if not any(np.any(error > 1e-10 * np.abs(value)) for value, error in sums):
                break
        (top, top_error), (bottom, bottom_error) = sums[0], sums[-1]
        with np.errstate(all="ignore"):
            ratio = top / bottom
            return sums, Approx(ratio, (top_error + ratio * bottom_error) / bottom), "exact"

    def drawn(scores: Any, _: int) -> Sequence[Values]:
        from scipy.special import ndtr

        *chances, spare = ndtr(scores.T).reshape(len(laws) + 1, -1, *(1,) * len(shape))
        counts = [law.ppf(chance) for law, chance in zip(laws, chances, strict=True)]
        return [np.broadcast_to(part, (len(spare), *shape)) for part in score(counts, spare)]

    with np.errstate(invalid="ignore"):
        means = simulation.simulate(drawn, len(laws) + 1, shape, draws, simulation.seed_of(rng))
        ratio = means[0].over(means[-1])
        return [mean.pooled() for mean in means], ratio, "simulated"


@np.errstate(invalid="ignore", over="ignore")
def _summed(score: Score, laws: Sequence[Distribution], shape: Shape, tail: float) -> list[Approx]:
    """The error of each sum is taken to be that of rounding, and its terms at the edge."""
    axes = []
    for axis, law in enumerate(laws):
        first, length = _span(law, tail)
        steps = np.arange(length).reshape(-1, *(1,) * (len(laws) - 1 - axis + len(shape)))
        counts, highest = first + steps, law.support().upper
        at_edge = ((steps == 0) & (first > 0)) | ((steps == length - 1) & (counts < highest))
        axes.append((np.minimum(counts, highest), law.pmf(counts), at_edge))  # type: ignore[attr-defined]
    each = math.prod(len(counts) for counts, _, _ in axes[1:]) * max(math.prod(shape), 1)
    step, summed = max(1, _OUTCOMES_PER_CALL // each), tuple(range(len(laws)))
    totals: Any = 0.0
    for start in range(0, len(axes[0][0]), step):
        part = [tuple(array[start : start + step] for array in axes[0]), *axes[1:]]
        counts, chances, edges = zip(*part, strict=True)
        weight, edge = math.prod(chances), sum(edges) > 0
        terms = [np.where(weight == 0, 0.0, weight * result) for result in score(counts, None)]
        totals = totals + np.array([(t.sum(summed), np.abs(t * edge).sum(summed)) for t in terms])
    return [
        Approx(value, np.where(np.isinf(value), 0.0, edge + 1e-12 * np.abs(value)))
        for value, edge in totals
    ]


def divergence(loss: Alpha, truth: Any, prediction: Any, chance: Values | None) -> Values:
    """The loss of a predicted count: a sum over its values, or one term drawn by `chance`."""
    b, expected = (1 + loss.alpha) / 2, truth.mean()
    refuse(expected > 1e15, "The expected future count must be at most 1e15", expected)
    # Nearly all of the sum lies where this one of the two has its mass.
    source = truth if loss.alpha <= 0 else prediction

    @np.errstate(invalid="ignore")
    def term(y: Values, drawn: bool) -> Values:
        true, predicted = truth.logpmf(y), prediction.logpmf(y)
        own, other = (true, predicted) if source is truth else (predicted, true)
        power = min(b, 1 - b)
        gap = own - other if power == 0 else -np.expm1(power * (other - own)) / (b * (1 - b))
        weighted = gap if drawn else np.exp(own) * gap
        return np.where(np.exp(own) == 0, 0.0, weighted)

    if chance is not None:
        return loss.factor * term(source.ppf(chance), drawn=True)
    tail = _TAILS[0] if abs(loss.alpha) == 1 else _TAILS[0] ** 2
    first, last = extent(source, tail)
    # One count at a time, so that rows with the same outcome share the work.
    return loss.factor * sum(term(y, drawn=False) for y in np.arange(first, last + 1))
