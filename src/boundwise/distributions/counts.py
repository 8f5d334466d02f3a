"""The distributions of a future count."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.elementary import exp, log, log1p
from boundwise._numerics.engine.arguments import missing_rows
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, floor, maximum, minimum, sqrt, where
from boundwise._numerics.integers import first_where
from boundwise._numerics.special import logit_beta
from boundwise._numerics.special.logit_beta import ENDLESS, Law
from boundwise._numerics.special.logit_beta_tails import log_inside
from boundwise._truncated import natural
from boundwise._truncated.natural import Evidence, Window
from boundwise.distributions.base import Distribution, Interval, Shape, blockwise
from boundwise.distributions.excess import closed_form, quotient, uncut
from boundwise.distributions.rates import Marginal, drawn_in_blocks

# A probability this close to a step of the distribution function is taken to be on it.
_SAME_PROBABILITY = 1e-10
_LONGEST_WALK = 40_000


class Discrete(Distribution):
    """A distribution on 0, 1, 2, … for each row. `pdf` and `logpdf` are `pmf` and `logpmf`."""

    def logpmf(self, k: ArrayLike) -> Values:
        """log P(Y = k)."""
        return self.logpdf(k)

    def pmf(self, k: ArrayLike) -> Values:
        """P(Y = k)."""
        return self.pdf(k)


class Trials(NamedTuple):
    """A number of trials, or `ENDLESS` ones for a Poisson count over the `exposure`."""

    number: Values
    exposure: Values


class Count(Discrete):
    """A binomial or Poisson count, averaged over what is known of its natural parameter η."""

    _parameters: tuple[Trials, Any]

    @abstractmethod
    def _log_average(self, window: Window) -> Values:
        """The log of the window's expected chance."""

    @abstractmethod
    def _mean_rate(self) -> Values: ...

    def _spread_of_rate(self) -> Values:
        return 0.0

    def _draw_rate(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._mean_rate()

    @cached_property
    def _size(self) -> Values:
        trials = self._parameters[0]
        return trials.number if np.any(trials.number != ENDLESS) else trials.exposure

    def support(self) -> Interval:
        number, missing = self._parameters[0].number, missing_rows(self._parameters)
        ends = 0.0, np.where(number < ENDLESS, number, math.inf)
        return Interval(*(np.where(missing, np.nan, end)[()] for end in ends))

    def _log_window(self, needed: Any, a: Values, lower: Values, upper: Values, spare: Any) -> Any:
        number, exposure = self._parameters[0]
        a = np.where(needed, a, np.nan)
        law = natural.law_of(a, number - a + spare, exposure)
        return self._log_average(Window(law, lower, upper))

    @blockwise
    def _log_tail(self, y: Values, sign: Values) -> Values:
        """At most k succeed if η is below the log odds of the (k + 1)-th order statistic."""
        k, (lowest, highest) = np.floor(y), self.support()
        beyond = np.where(k < lowest, -sign, np.where(k >= highest, sign, 0.0))
        ends = np.where(sign > 0, -math.inf, 0.0), np.where(sign > 0, 0.0, math.inf)
        inside = np.minimum(self._log_window(beyond == 0, k + 1, *ends, 1.0), 0.0)
        return np.where(beyond < 0, -math.inf, np.where(beyond > 0, 0.0, inside))[()]

    @blockwise
    @np.errstate(divide="ignore", invalid="ignore")
    def _log_density(self, y: Values) -> Values:
        lowest, highest = self.support()
        possible = (y >= lowest) & (y <= highest) & (y == np.floor(y)) & (y < math.inf)
        # The first and last counts are tails. Any other is a multiple of a density of η.
        first, last = y == 0, y == highest
        ends = np.where(first, -math.inf, 0.0), np.where(last, math.inf, 0.0)
        result = self._log_window(possible, y + first, *ends, first | last)
        result += np.where(first | last, 0.0, np.log(np.divide(1, y) + 1 / (highest - y)))
        return np.where(possible | np.isnan(y + lowest), np.minimum(result, 0.0), -math.inf)[()]

    @blockwise
    @np.errstate(all="ignore")
    def _quantile(self, probability: Values, sign: float) -> Values:
        """The least count with at least `probability` up to it, or at most that above it."""
        lowest, highest = self.support()
        small = np.minimum(probability, 1 - probability)
        # The smaller tail is the accurate one.
        side = np.where(probability <= 0.5, sign, -sign)
        slack = _SAME_PROBABILITY + np.where(probability > 0.5, 2e-16 / small, 0.0)

        def reached(k: Values, _: None) -> Any:
            return side * (self._log_tail(k, side) - np.log(small)) >= -slack

        reach = -side * (np.sqrt(-2 * np.log(small) - 1) - 0.62)
        guess = np.where(small > 0, self.mean() + reach * self.std(), np.nan)
        found = first_where(reached, None, guess, lowest, highest)
        return np.where(small == 0, np.where(side > 0, lowest, highest), found + 0.0)[()]

    def mean(self) -> Values:
        return self._size * self._mean_rate()

    @blockwise
    def std(self) -> Values:
        mean, spread = self._mean_rate(), self._spread_of_rate()
        binomial = self._parameters[0].number < ENDLESS
        within = mean - np.where(binomial, mean * mean + spread * spread, 0.0)
        return np.hypot(np.sqrt(self._size * np.maximum(within, 0.0)), self._size * spread)

    @drawn_in_blocks
    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        rate = self._draw_rate(size, rng) + 0 * self._size
        known = np.nan_to_num(rate)
        if np.any(self._parameters[0].number < ENDLESS):
            counts = rng.binomial(np.nan_to_num(self._size).astype(int), known, size)
        else:
            counts = rng.poisson(known * np.nan_to_num(self._size), size)
        return counts + 0 * rate


class PluggedIn(Count):
    """The binomial or Poisson distribution at one value of η."""

    def _log_average(self, window: Window) -> Values:
        # A rate of exactly 0 stands in as one whose chances all underflow.
        log_chance = natural.log_chance(np.clip(self._parameters[1], -1e6, 1e6), window)
        return np.where(np.isinf(self._parameters[1]) & (log_chance < -1e5), -math.inf, log_chance)

    @np.errstate(over="ignore", divide="ignore")
    def _mean_rate(self) -> Values:
        trials, eta = self._parameters
        return 1 / (np.exp(-eta) + (trials.number < ENDLESS))


class Mixed(Count):
    """The posterior predictive distribution."""

    _parameters: tuple[Trials, Evidence]

    @cached_property
    def _rate(self) -> Marginal:
        return Marginal.of(self._parameters[1])

    def _log_average(self, window: Window) -> Values:
        joint = natural.density(self._rate._natural, window)
        return joint.log_total - self._rate._density.log_total

    def _mean_rate(self) -> Values:
        return self._rate.mean()

    def _spread_of_rate(self) -> Values:
        return self._rate.std()

    def _draw_rate(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._rate._draw(size, rng)


@jitable
def _log_term(k: Lanes, growth: Lanes, q: Evidence) -> tuple[Lanes, Lanes, Law, Lanes]:
    """log P(Y = k), and after k more events the log of the mass, the law and its lower end."""
    a, b, unit = quotient(q)
    plain = logit_beta.log_density(0.0 * k, Law(*logit_beta.law_of(k, a, growth))) - log(k)
    plain = where(k > 0.0, plain, -a * log1p(growth))
    law, _, lower, upper = uncut(a, b, unit, q)
    before = log_inside(lower, upper, law)
    law, _, lower, upper = uncut(a + k, b, unit * (1.0 + growth), q)
    after = log_inside(lower, upper, law)
    return minimum(plain + after - before, 0.0), after, law, lower


@jitable
def _log_pmf(y: Lanes, parameters: tuple[Trials, Evidence]) -> Lanes:
    future, q = parameters
    possible = (y >= 0.0) & (y == floor(y)) & (y < math.inf)
    found = _log_term(where(possible, y, 0.0), future.exposure / q.first.exposure, q)[0]
    return where(possible, found, -math.inf)


@jitable
def _walk(probability: Lanes, sign: Lanes, parameters: tuple[Trials, Evidence]) -> Lanes:
    """The quantile, by adding up the chances. NaN if they are many, or if rounding could decide.

    By parts, each follows from the one before and a term for the lower end. One for an upper end
    would cancel.
    """
    future, q = parameters
    (a, b, unit), growth = quotient(q), future.exposure / q.first.exposure
    odds = (q.lower + q.background) * unit / where(b < ENDLESS, 1.0, ENDLESS)
    k, target = 0.0 * a, where(sign > 0.0, probability, 1.0 - probability)
    active = (q.upper == math.inf) & (target < 1.0 - 1e-8)
    # The count is at least what it would be with no cut, and what it would be on the bound.
    for shape, scale in ((a, growth), (a + b, growth * odds / (1.0 + odds))):
        spread = sqrt(shape * scale * (1.0 + scale))
        k, active = maximum(k, floor(shape * scale - 9.0 * spread)), active & (spread < 1e3)
    log_term, log_mass, law, lower = _log_term(k, growth, q)
    term, share = exp(log_term), logit_beta.shares(lower, law)[0]
    edge, total = term * exp(logit_beta.log_density(lower, law) - log_mass), term
    sound, chance = active & (log_term > -600.0), growth / (1.0 + growth)
    for _ in range(_LONGEST_WALK):
        active = sound & (total < target)
        if not any_of(active):
            break
        step = chance / (k + 1.0)
        term = where(active, step * ((a + k) * term + edge), term)
        edge = edge * (step * share * (a + b + k))
        k, total = where(active, k + 1.0, k), where(active, total + term, total)
    doubt = (3 * _SAME_PROBABILITY + 1e-14 * abs(log_mass)) * target + 1e-15
    return where(sound & (total > target + doubt) & (total - term < target - doubt), k, math.nan)


class CutNegativeBinomial(Mixed):
    """The prediction of a Poisson count, which has closed forms where the tails do not cancel."""

    def _log_density(self, y: Values) -> Values:
        return closed_form(self, _log_pmf, Count._log_density, y)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return closed_form(self, _walk, Count._quantile, probability, sign)
