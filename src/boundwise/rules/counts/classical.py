"""Raw and maximum-likelihood estimates of a count problem, and its default intervals."""

import math

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.elementary import clip, exp, log
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, maximum, minimum, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special import logit_beta, logit_beta_tails
from boundwise._numerics.special.logit_beta import ENDLESS, Law
from boundwise.distributions.base import Interval
from boundwise.rules.counts import fourfold
from boundwise.rules.counts.problem import Counts


@jitable
def _most_likely(problem: Counts) -> Lanes:
    first, second, lower, upper, _, background = problem
    if not any_of(second.count < ENDLESS):
        return clip(first.count / first.exposure - background, lower, upper)
    size = where(first.trials < ENDLESS, first.trials, first.exposure)
    return fourfold.nearest_allowed(*fourfold.table_of(problem)) / size


def maximum_likelihood(problem: Counts) -> Values:
    return run(_most_likely, problem)


@jitable
def _limit(miss: Lanes, sign: Lanes, problem: Counts) -> Lanes:
    (count, trials, exposure), second, lower, upper, _, background = problem
    more, binomial = where(sign > 0.0, 1.0, 0.0), trials < ENDLESS
    limited, eta = (count != more * trials) & (miss > 0.0), sign * math.inf
    if any_of(limited):
        law = Law(*logit_beta.law_of(count + more, trials - count + (1.0 - more), exposure))
        log_p = where(limited, log(minimum(miss, 1.0 - miss)), math.nan)
        found = logit_beta_tails.quantile(log_p, where(miss > 0.5, sign, -sign), law)
        eta = where(limited, found, eta)
    move = _most_likely(problem) - (count / where(binomial, trials, exposure) - background)
    end = 1.0 / (exp(-eta) + where(binomial, 1.0, 0.0)) + sign * maximum(sign * move, 0.0)
    of_two = clip(end, 0.0, where(binomial, 1.0, math.inf))
    return where(second.count < ENDLESS, of_two, clip(end - background, lower, upper))


def limit(problem: Counts, miss: Values, sign: float) -> Values:
    """Garwood's or Clopper and Pearson's upper limit for `sign` 1, and the lower one for −1.

    It is moved with the MLE if that widens the interval, and cut to the range.
    """
    return run(_limit, miss, sign, problem)


def _tails(level: Values, side: str) -> list[tuple[Values, float]]:
    """The chance of a miss and the sign of each limit. One that is not asked for never misses."""
    lower, upper = {"both": (0.5, 0.5), "lower": (1.0, 0.0), "upper": (0.0, 1.0)}[side]
    return [(lower * (1 - level), -1.0), (upper * (1 - level), 1.0)]


def confidence(problem: Counts, level: Values, side: str) -> Interval:
    """The least that holds the exact interval and the same moved to the MLE, cut to the range."""
    return Interval(*(limit(problem, *tail) for tail in _tails(level, side)))


@np.errstate(all="ignore")
def raw_ratio(problem: Counts) -> Values:
    """NaN if the data say nothing about it, as when both counts are 0."""
    first, second = problem.samples
    failures = np.divide(second.trials - second.count, first.trials - first.count)
    return np.divide(first.count, second.count) * failures * (second.exposure / first.exposure)


def most_likely_ratio(problem: Counts) -> Values:
    """Where all ratios are as likely, the allowed one nearest to 1."""
    raw = raw_ratio(problem)
    raw = np.where(np.isnan(raw), 1.0 + 0 * problem.first.count, raw)
    return np.clip(raw, problem.lower, problem.upper)


@np.errstate(all="ignore")
def confidence_for_ratio(problem: Counts, level: Values, side: str) -> Interval:
    """As `confidence`, from the exact interval given the sum of the counts.

    A move down is made in the reciprocal, so that an infinite raw ratio can be moved too.
    """
    table, unit = fourfold.table_of(problem)[0], problem.second.exposure / problem.first.exposure
    lower, upper = (fourfold.odds_limit(table, *tail) * unit for tail in _tails(level, side))
    raw, best = raw_ratio(problem), most_likely_ratio(problem)
    upper = np.where(best > raw, upper + (best - raw), upper)
    lower = np.where(best < raw, 1 / (1 / lower + (1 / best - 1 / raw)), lower)
    return Interval(*(np.clip(end, problem.lower, problem.upper) for end in (lower, upper)))
