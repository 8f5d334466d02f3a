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
from boundwise._numerics.engine.arguments import take_rows
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, copysign, maximum, minimum, sqrt, where
from boundwise._numerics.engine.runner import largest, run
from boundwise._numerics.integers import first_where
from boundwise._numerics.roots import solve
from boundwise._numerics.special import logit_beta, logit_beta_tails
from boundwise._numerics.special.logit_beta import ENDLESS, Law

_OVERWHELMING = 1e290
_OUT_OF_REACH = 2e10
_ROUNDING = 1e-14


class Table(NamedTuple):
    """The first count, the trials of each sample, and the sum of the two counts."""

    count: Lanes
    first: Lanes
    second: Lanes
    total: Lanes


@inlined
def _support(table: Table) -> tuple[Lanes, Lanes]:
    return maximum(table.total - table.second, 0.0), minimum(table.first, table.total)


@jitable
def _fitted(odds: Lanes, table: Table) -> Lanes:
    """The first count of the table with these margins and this odds ratio."""
    _, first, second, total = table
    low, high = minimum(1.0 / odds, 1.0), minimum(odds, 1.0)
    linear = low * (second - total) + high * (first + total)
    cross = sqrt(2.0 * low * high * (first * second + total * (first + second - total)))
    root = hypot(hypot(low * (second - total), high * (first - total)), cross) + abs(linear)
    count = where(linear > 0.0, 2.0 * high * first * total / root, 0.5 * root / (low - high))
    return clip(count, *_support(table))


@jitable
def _nearest(lower: Lanes, upper: Lanes, table: Table) -> Lanes:
    nearest = clip(table.count, _fitted(lower, table), _fitted(upper, table))
    return where(abs(nearest - table.count) <= _ROUNDING * table.count, table.count, nearest)


@jitable
def _deviance(lower: Lanes, upper: Lanes, table: Table) -> Lanes:
    count, first, second, total = table
    gap, deviance = _nearest(lower, upper, table) - count, 0.0 * count
    for cell, change in (
        (count, gap),
        (first - count, -gap),
        (total - count, -gap),
        (second - total + count, gap),
    ):
        ratio = maximum(change / cell, -1.0)
        deviance = deviance + where(cell > 0.0, cell * (ratio - log1p(ratio)), change)
    return 2.0 * deviance


@jitable
def _tail(odds: Lanes, sign: Lanes, table: Table) -> tuple[Lanes, Lanes]:
    """P(K ≤ count) for `sign` 1 or P(K ≥ count) for −1, and its log's slope in the log odds."""
    count, first, _, total = table
    # Many Poisson events would make the sum long, and their tail is a beta or gamma one.
    many = (first >= ENDLESS) & (minimum(count, total - count) > 30.0) & (odds > 0.0)
    many = many & (odds < math.inf)
    chance, slope = _summed_tail(where(many, math.nan, odds), sign, table)
    if any_of(many):
        more, unit = where(sign > 0.0, 1.0, 0.0), odds * where(total < ENDLESS, 1.0, ENDLESS)
        law = Law(*logit_beta.law_of(count + more, total - count + (1.0 - more), unit))
        log_tail = logit_beta_tails.log_tail(where(many, 0.0, math.nan), -sign, law)
        hazard = exp(logit_beta.log_density(0.0 * count, law) - log_tail)
        chance, slope = where(many, exp(log_tail), chance), where(many, -sign * hazard, slope)
    return chance, slope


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


def _chance(odds: Values, sign: Values, table: Table) -> Values:
    return run(_tail, odds, sign, table, outputs=2)[0]


def nearest_allowed(table: Table, lower: Values, upper: Values) -> Values:
    """The expected first count at the most likely allowed odds ratio."""
    return run(_nearest, lower, upper, table)


def may_conflict(table: Table, lower: Values, upper: Values, threshold: float) -> bool:
    return largest(_deviance, lower, upper, table) > _least_deviance(threshold)


def _least_deviance(threshold: float) -> float:
    """A tail that includes its first count is at least about the normal one of its deviance."""
    return NormalDist().inv_cdf(4 * threshold) ** 2


def screened(threshold: float, table: Table, lower: Values, upper: Values) -> Values:
    """Numbers on the same side of `threshold` as the p-values, and exact at the worst deviance."""
    deviance = np.asarray(run(_deviance, lower, upper, table))
    # Chernoff's bound for two tails, over the least chance that a sum of counts equals its mean.
    found = np.asarray(np.minimum(1e6 * np.exp(-0.5 * deviance), 1.0))
    doubtful = np.asarray((found >= threshold) & (deviance > _least_deviance(threshold)))
    doubtful.flat[np.argmax(np.nan_to_num(deviance))] = True
    found[doubtful] = conflict_pvalue(*take_rows((table, lower, upper), deviance.shape, doubtful))
    return found


@jitable
def _beyond(lower: Lanes, upper: Lanes, table: Table) -> tuple[Lanes, Lanes]:
    """The count's own tail at the nearer end, and the way to that end: 1 and 0 if inside."""
    gap = _nearest(lower, upper, table) - table.count
    sign = where(gap == 0.0, 0.0, copysign(1.0, gap))
    chance = _tail(where(gap > 0.0, lower, where(gap < 0.0, upper, math.nan)), sign, table)[0]
    return where(gap == 0.0, 1.0, chance), sign


def conflict_pvalue(table: Table, lower: Values, upper: Values) -> Values:
    """The chance of a likelihood ratio as bad, past either end, at the least favourable end."""
    pvalue, sign = run(_beyond, lower, upper, table, outputs=2)
    if not np.any((lower > 0) & (upper < math.inf)):
        return pvalue
    near: Values = np.where(sign > 0, lower, upper)
    far: Values = np.where(sign > 0, upper, lower)
    # An end that no count could reach is no less favourable, and would take too long to sum.
    in_reach = run(_nearest, far, far, table) < _OUT_OF_REACH
    far = np.where((far > 0) & (far < math.inf) & in_reach & (sign != 0), far, np.nan)
    opposite = table._replace(count=_as_unlikely(table, near, far, sign))
    for odds in near, far:
        tails = _chance(odds + 0 * far, sign, table) + _chance(odds, -sign, opposite)
        pvalue = np.fmax(pvalue, np.minimum(tails, 1.0))
    return pvalue


def _as_unlikely(table: Table, near: Values, far: Values, sign: Values) -> Values:
    """The first count past the `far` end with as much deviance, or NaN if there is none."""
    # Beyond this deviance every chance underflows.
    target = np.minimum(run(_deviance, near, near, table) * (1 - 1e-10), 2000.0)
    start = sign * nearest_allowed(table, far, far)
    lowest, highest = _support(table)
    none = np.where(sign > 0, highest, -lowest) + 1

    def reached(step: Values) -> Any:
        return run(_deviance, far, far, table._replace(count=sign * step)) >= target

    guess = start + np.sqrt(np.abs(start) * target)
    found = first_where(reached, guess, np.ceil(start), none)
    return np.where(found < none, sign * found + 0.0, np.nan)


def null_pvalue(table: Table, bound: Values, inwards: Values) -> Values:
    """The exact one-sided test of the odds ratio `bound`. It is 1 unless the data are inside."""
    inside = inwards * (table.count - nearest_allowed(table, bound, bound))
    return np.where(inside <= 0, 1.0, _chance(bound, -inwards, table))[()]


@np.errstate(all="ignore")
def odds_limit(table: Table, miss: Values, sign: float) -> Values:
    """Cornfield's exact upper limit for `sign` 1, and the lower one for −1."""
    count, first, second, total = table
    cells = count + 0.5, first - count + 0.5, total - count + 0.5, second - total + count + 0.5
    spread = np.sqrt(sum(1 / cell for cell in cells))
    guess = np.log(cells[0] / cells[2] * (cells[3] / cells[1]))
    guess = guess + sign * spread * (np.sqrt(np.maximum(-2 * np.log(miss) - 1, 0)) - 0.6)
    unlimited = count == _support(table)[sign > 0]

    def gap(log_odds: Values, _: None) -> tuple[Values, Values]:
        chance, slope = run(_tail, np.exp(log_odds), sign, table, outputs=2)
        return sign * np.log(miss / np.maximum(chance, 1e-300)), -sign * slope

    found = solve(gap, None, np.where(unlimited, np.nan, guess), spread, -np.inf, np.inf, 1e-8)
    return np.exp(np.where(unlimited & (miss > 0), sign * math.inf, found))[()]
