"""The law of the first count of a two-by-two table, given its margins and its odds ratio.

That is Fisher's non-central hypergeometric law. With endless trials it is the binomial law of one
of two Poisson counts given their sum, and with an endless sum too it is Poisson's.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.elementary import clip, exp, hypot, log1p
from boundwise._numerics.engine.arguments import map_rows
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, floor, maximum, minimum, sqrt, where
from boundwise._numerics.engine.runner import largest, run
from boundwise._numerics.extremes import extremes
from boundwise._numerics.integers import first_where
from boundwise._numerics.roots import solve
from boundwise._numerics.special import logit_beta, logit_beta_tails
from boundwise._numerics.special.logit_beta import ENDLESS, Law
from boundwise._truncated.natural import Evidence

_OVERWHELMING = 1e290
_OUT_OF_REACH = 2e10
_ROUNDING = 1e-14
_FEW_TERMS = 100.0


class Table(NamedTuple):
    """The first count, the trials of each sample, and the sum of the two counts."""

    count: Lanes
    first: Lanes
    second: Lanes
    total: Lanes


@inlined
def table_of(problem: Evidence) -> tuple[Table, Lanes, Lanes]:
    """The data as a table, and the ends of its odds ratio."""
    first, second, lower, upper, _, background = problem
    unit = first.exposure / where(second.count < ENDLESS, second.exposure, ENDLESS)
    table = Table(first.count, first.trials, second.trials, first.count + second.count)
    return table, (lower + background) * unit, (upper + background) * unit


@inlined
def _support(table: Table) -> tuple[Lanes, Lanes]:
    return maximum(table.total - table.second, 0.0), minimum(table.first, table.total)


@inlined
def _fitted(odds: Lanes, table: Table) -> Lanes:
    """The first count of the table with these margins and this odds ratio."""
    _, first, second, total = table
    if not any_of(first < ENDLESS):  # the rows of a call are all Poisson or all binomial
        return total * where(odds == math.inf, 1.0, odds / (1.0 + odds))
    low, high = minimum(1.0 / odds, 1.0), minimum(odds, 1.0)
    linear = low * (second - total) + high * (first + total)
    cross = sqrt(2.0 * low * high * (first * second + total * (first + second - total)))
    root = hypot(hypot(low * (second - total), high * (first - total)), cross) + abs(linear)
    count = where(linear > 0.0, 2.0 * high * first * total / root, 0.5 * root / (low - high))
    return clip(count, *_support(table))


@inlined
def nearest_allowed(table: Table, lower: Lanes, upper: Lanes) -> Lanes:
    """The expected first count at the most likely allowed odds ratio."""
    count, first, second, total = table
    below = count * (second - total + count) < lower * ((first - count) * (total - count))
    fitted = _fitted(where(below, lower, upper), table)
    return where(where(below, fitted - count, count - fitted) > _ROUNDING * count, fitted, count)


@jitable
def _deviance(fitted: Lanes, table: Table) -> Lanes:
    count, first, second, total = table
    gap, deviance = fitted - count, 0.0 * count
    for cell, change in (
        (count, gap),
        (first - count, -gap),
        (total - count, -gap),
        (second - total + count, gap),
    ):
        if any_of(cell < ENDLESS):
            ratio = maximum(change / cell, -1.0)
            deviance = deviance + where(cell > 0.0, cell * (ratio - log1p(ratio)), change)
    return 2.0 * deviance


@jitable
def _tail(odds: Lanes, sign: Lanes, table: Table) -> tuple[Lanes, Lanes]:
    """P(K ≤ count) for `sign` 1 or P(K ≥ count) for −1, and its log's slope in the log odds."""
    count, first, _, total = table
    plain = (first >= ENDLESS) & (odds > 1e-300) & (odds < math.inf)
    terms = where(sign > 0.0, count, total - count)
    few = plain & (terms <= _FEW_TERMS)
    # Many Poisson events would make the sum long, and their tail is a beta or gamma one.
    many = plain & ~few & (minimum(count, total - count) > 30.0)
    other = ~few & ~many & (odds == odds) & (count == count)
    chance = slope = math.nan + odds
    if any_of(other):
        chance, slope = _summed_tail(where(other, odds, math.nan), sign, table)
        chance = where(other, chance, math.nan)
    if any_of(few):
        turned = where(sign > 0.0, odds, 1.0 / odds)
        short, hazard = _binomial_tail(where(few, terms, 0.0), total, turned)
        chance, slope = where(few, short, chance), where(few, -sign * hazard, slope)
    if any_of(many):
        more, unit = where(sign > 0.0, 1.0, 0.0), odds * where(total < ENDLESS, 1.0, ENDLESS)
        law = Law(*logit_beta.law_of(count + more, total - count + (1.0 - more), unit))
        log_tail = logit_beta_tails.log_tail(where(many, 0.0, math.nan), -sign, law)
        hazard = exp(logit_beta.log_density(0.0 * count, law) - log_tail)
        chance, slope = where(many, exp(log_tail), chance), where(many, -sign * hazard, slope)
    return chance, slope


@inlined
def _binomial_tail(most: Lanes, trials: Lanes, odds: Lanes) -> tuple[Lanes, Lanes]:
    """The chance of at `most` so many successes, and how fast its log falls with the log odds."""
    failure = 1.0 / (1.0 + odds)
    success, term, mass, k = odds * failure, 1.0 + 0.0 * odds, 1.0 + 0.0 * odds, 0.0
    while any_of(k < most):
        active = k < most
        term = where(active, term * (success * (trials - k) * (1.0 / (k + 1.0))), term)
        mass, k = where(active, mass * failure + term, mass), k + 1.0
    # The whole factor could underflow where the chance does not.
    half = exp(-0.5 * (trials - most) * log1p(odds))
    chance = minimum(minimum(mass, _OVERWHELMING) * half * half, 1.0)
    return chance, success * (trials - most) * where(mass < math.inf, term / mass, 1.0)


@inlined
def _summed_tail(odds: Lanes, sign: Lanes, table: Table) -> tuple[Lanes, Lanes]:
    count, first, second, total = table
    lowest, highest = _support(table)
    own, own_moment, other, other_moment = 1.0, 0.0, 0.0, 0.0
    for direction in (-1.0, 1.0):
        k, term, mass, moment = count, 1.0 + 0.0 * count, 0.0 * count, 0.0 * count
        end = highest if direction > 0.0 else lowest
        active = (direction * (end - k) > 0.0) & (odds == odds)
        while any_of(active):
            j = k if direction > 0.0 else k - 1.0
            above, below = odds * (first - j) * (total - j), (j + 1.0) * (second - total + j + 1.0)
            ratio = above / below if direction > 0.0 else below / above
            term = where(active, minimum(term * ratio, _OVERWHELMING), 0.0)
            k = k + direction
            mass, moment = mass + term, moment + term * (k - count)
            active = (term > 1e-19 * mass) & (term < _OVERWHELMING) & (k != end)
        is_own = sign * direction < 0.0
        own, own_moment = own + where(is_own, mass, 0.0), own_moment + where(is_own, moment, 0.0)
        other, other_moment = where(is_own, other, mass), where(is_own, other_moment, moment)
    chance = where(other < _OVERWHELMING, own / (own + other), 0.0)
    return chance, own_moment / own - (own_moment + other_moment) / (own + other)


@jitable
def _deviance_above(least: Lanes, problem: Evidence) -> Lanes:
    """The deviance, or 0 if twice Pearson's statistic, which is never less, is below `least`."""
    table, lower, upper = table_of(problem)
    count, first, second, total = table
    fitted = nearest_allowed(table, lower, upper)
    gap, rest = fitted - count, total - fitted
    precision = first / (fitted * (first - fitted)) + second / (rest * (second - rest))
    large = 2.0 * gap * gap * precision > least
    return where(large, _deviance(fitted, table), 0.0) if any_of(large) else 0.0 * count


def screened(problem: Evidence, threshold: float) -> Values:
    """Numbers on the same side of `threshold` as the p-values, and exact at the worst deviance."""
    # A tail that includes its first count is at least about the normal one of its deviance.
    least = NormalDist().inv_cdf(4 * threshold) ** 2
    if not largest(_deviance_above, least, problem) > least:
        return 1.0
    deviance = np.asarray(run(_deviance_above, least, problem))
    # Chernoff's bound for two tails, over the least chance that a sum of counts equals its mean.
    certain = deviance > 2 * math.log(1e6 / threshold)
    found = np.where(certain, math.nextafter(threshold, 0), 1.0)
    doubtful = np.asarray((deviance > least) & ~certain)
    doubtful.flat[np.argmax(deviance == extremes(deviance)[1])] = True

    def exact(rows: Any) -> Values:
        picked = map_rows(lambda a: np.broadcast_to(a, found.shape).flat[rows], problem)
        return conflict_pvalue(picked)

    found[doubtful] = in_blocks(exact, np.flatnonzero(doubtful))
    return found


@inlined
def _as_unlikely(step: Lanes, given: tuple[Lanes, Lanes, Lanes, Table]) -> Lanes:
    sign, fitted, target, (_, first, second, total) = given
    return _deviance(fitted, Table(sign * step, first, second, total)) >= target


@jitable
def _conflict_pvalue(problem: Evidence) -> Lanes:
    table, lower, upper = table_of(problem)
    count, first, second, total = table
    nearest = nearest_allowed(table, lower, upper)
    sign, outside = where(nearest < count, -1.0, 1.0), nearest != count
    near, far = where(sign > 0.0, lower, upper), where(sign > 0.0, upper, lower)
    pvalue = where(outside, _tail(where(outside, near, math.nan), sign, table)[0], 1.0)
    closed = outside & (far > 0.0) & (far < math.inf)
    if any_of(closed):
        fitted, (lowest, highest) = _fitted(far, table), _support(table)
        # An end that no count could reach is no less favourable, and would take too long to sum.
        start = where(closed & (fitted < _OUT_OF_REACH), sign * fitted, math.nan)
        # Beyond this deviance every chance underflows.
        target = minimum(_deviance(nearest, table) * (1 - 1e-10), 2000.0)
        guess, none = start + sqrt(fitted * target), where(sign > 0.0, highest, -lowest) + 1.0
        step = first_where(_as_unlikely, (sign, fitted, target, table), guess, -floor(-start), none)
        opposite = Table(sign * step + 0.0, first, second, total)
        for end in (near, far):
            odds = where(step < none, end, math.nan)
            tails = _tail(odds, sign, table)[0] + _tail(odds, -sign, opposite)[0]
            pvalue = maximum(pvalue, minimum(tails, 1.0))
    return pvalue


def conflict_pvalue(problem: Evidence) -> Values:
    """The chance of a likelihood ratio as bad, past either end, at the least favourable end."""
    return run(_conflict_pvalue, problem)


@np.errstate(all="ignore")
def odds_limit(table: Table, miss: Values, sign: float) -> Values:
    """Cornfield's exact upper limit for `sign` 1, and the lower one for −1."""
    count, first, second, total = table
    cells = count + 0.5, first - count + 0.5, total - count + 0.5, second - total + count + 0.5
    spread = np.sqrt(sum(1 / cell for cell in cells))
    guess = np.log(cells[0] / cells[2] * (cells[3] / cells[1]))
    guess = guess + sign * spread * (np.sqrt(np.maximum(-2 * np.log(miss) - 1, 0)) - 0.6)
    unlimited = (count == _support(table)[sign > 0]) | (miss == 0)

    def gap(log_odds: Values, _: None) -> tuple[Values, Values]:
        chance, slope = run(_tail, np.exp(log_odds), sign, table, outputs=2)
        return sign * np.log(miss / np.maximum(chance, 1e-300)), -sign * slope

    found = solve(gap, None, np.where(unlimited, np.nan, guess), spread, -np.inf, np.inf, 1e-8)
    return np.exp(np.where(unlimited, sign * math.inf + count + miss, found))[()]
