"""Raw and maximum-likelihood estimates of a count problem, and its default intervals."""

import math
from collections.abc import Callable

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special import logit_beta_tails
from boundwise.distributions.base import Interval
from boundwise.rules.counts import fourfold
from boundwise.rules.counts.problem import Counts, Sample


def raw_estimate(problem: Counts) -> Values:
    return problem.first.count / problem.first.size - problem.background


def maximum_likelihood(problem: Counts) -> Values:
    if problem.second is None:
        return np.clip(raw_estimate(problem), problem.lower, problem.upper)
    return fourfold.nearest_allowed(*problem.table()) / problem.first.size


@np.errstate(all="ignore")
def exact_limit(sample: Sample, miss: Values, sign: float) -> Values:
    """Garwood's or Clopper and Pearson's upper limit for `sign` 1, and the lower one for −1."""
    unlimited = sample.count == (sample.trials if sign > 0 else 0.0)
    law = sample.law(1.0, 0.0) if sign > 0 else sample.law(0.0, 1.0)
    log_p = np.where(unlimited, np.nan, np.log(np.minimum(miss, 1 - miss)))
    eta = run(logit_beta_tails.quantile, log_p, np.where(miss > 0.5, sign, -sign), law)
    eta = np.where(unlimited & (miss > 0), sign * math.inf, eta)
    return 1 / (np.exp(-eta) + sample.is_binomial)


def _sides(
    limit: Callable[[Values, float], Values], level: Values, side: str, missing: Values
) -> tuple[Values, Values]:
    """Both limits. One that is not asked for is infinite, and `missing` is 0 or NaN."""
    miss = (1 - level) / (2 if side == "both" else 1)
    lower = missing + 0 * miss - math.inf if side == "upper" else limit(miss, -1.0)
    return lower, missing + 0 * miss + math.inf if side == "lower" else limit(miss, 1.0)


def confidence(problem: Counts, level: Values, side: str) -> Interval:
    """The least that holds the exact interval and the same moved to the MLE, cut to the range."""
    first = problem.first
    lower, upper = _sides(lambda *tail: exact_limit(first, *tail), level, side, 0 * first.count)
    move = maximum_likelihood(problem) - raw_estimate(problem)
    allowed = (0.0, 1.0 if first.is_binomial else math.inf)
    if problem.second is None:
        allowed = problem.lower, problem.upper
    ends = lower + np.minimum(move, 0), upper + np.maximum(move, 0)
    return Interval(*(np.clip(end - problem.background, *allowed) for end in ends))


@np.errstate(all="ignore")
def raw_ratio(first: Sample, second: Sample) -> Values:
    """NaN if the data say nothing about it, as when both counts are 0."""
    failures = np.divide(second.trials - second.count, first.trials - first.count)
    return np.divide(first.count, second.count) * failures * (second.exposure / first.exposure)


def most_likely_ratio(problem: Counts, second: Sample) -> Values:
    """Where all ratios are as likely, the allowed one nearest to 1."""
    raw = raw_ratio(problem.first, second)
    raw = np.where(np.isnan(raw), 1.0 + 0 * second.count, raw)
    return np.clip(raw, problem.lower, problem.upper)


@np.errstate(all="ignore")
def confidence_for_ratio(problem: Counts, second: Sample, level: Values, side: str) -> Interval:
    """As `confidence`, from the exact interval given the sum of the counts.

    A move down is made in the reciprocal, so that an infinite raw ratio can be moved too.
    """
    table, unit = problem.table()[0], second.exposure / problem.first.exposure
    ends = _sides(lambda *tail: fourfold.odds_limit(table, *tail), level, side, 0 * table.count)
    lower, upper = np.maximum(ends[0], 0.0) * unit, ends[1] * unit
    raw, best = raw_ratio(problem.first, second), most_likely_ratio(problem, second)
    upper = np.where(best > raw, upper + (best - raw), upper)
    lower = np.where(best < raw, 1 / (1 / lower + (1 / best - 1 / raw)), lower)
    return Interval(*(np.clip(end, problem.lower, problem.upper) for end in (lower, upper)))
