"""The distributions of a future count."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.engine.arguments import missing_rows
from boundwise._numerics.integers import first_where
from boundwise._numerics.special.logit_beta import ENDLESS
from boundwise._truncated import natural
from boundwise._truncated.natural import Natural, Window
from boundwise.distributions.base import Distribution, Interval, Shape
from boundwise.distributions.excess import Excess, Quotient

# A probability this close to a step of the distribution function is taken to be on it.
_SAME_PROBABILITY = 1e-10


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

    @cached_property
    @abstractmethod
    def _rate_moments(self) -> tuple[Values, Values]:
        """The mean and standard deviation of the rate or proportion."""

    @abstractmethod
    def _draw_rate(self, size: Shape, rng: np.random.Generator) -> Values: ...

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

    def _log_tail(self, y: Values, sign: float) -> Values:
        """At most k succeed if η is below the log odds of the (k + 1)-th order statistic."""
        k, (lowest, highest) = np.floor(y), self.support()
        none, every = (k < lowest, k >= highest)[:: int(sign)]
        ends = (-math.inf, 0.0) if sign > 0 else (0.0, math.inf)
        inside = np.minimum(self._log_window(~(none | every), k + 1, *ends, 1.0), 0.0)
        return np.where(none, -math.inf, np.where(every, 0.0, inside))[()]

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

    @np.errstate(all="ignore")
    def _quantile(self, probability: Values, sign: float) -> Values:
        """The least count with at least `probability` up to it, or at most that above it."""
        lowest, highest = self.support()
        small = np.minimum(probability, 1 - probability)
        # The smaller tail is the accurate one.
        from_below = (probability <= 0.5) == (sign > 0)
        slack = _SAME_PROBABILITY + np.where(probability > 0.5, 2e-16 / small, 0.0)

        def reached(k: Values) -> Any:
            verdict = np.zeros(np.shape(k), bool)
            for side, rows in (1.0, from_below), (-1.0, np.logical_not(from_below)):
                if np.any(rows):
                    log_tail = self._log_tail(np.where(rows, k, np.nan), side)
                    verdict |= side * (log_tail - np.log(small)) >= -slack
            return verdict

        reach = np.where(from_below, -1.0, 1.0) * (np.sqrt(-2 * np.log(small) - 1) - 0.62)
        guess = np.where(small > 0, self.mean() + reach * self.std(), np.nan)
        found = first_where(reached, guess, lowest, highest)
        return np.where(small == 0, np.where(from_below, lowest, highest), found + 0.0)[()]

    def mean(self) -> Values:
        return self._size * self._rate_moments[0]

    def std(self) -> Values:
        mean, spread = self._rate_moments
        binomial = self._parameters[0].number < ENDLESS
        within = mean - np.where(binomial, mean * mean + spread * spread, 0.0)
        return np.hypot(np.sqrt(self._size * np.maximum(within, 0.0)), self._size * spread)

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

    @cached_property
    def _rate_moments(self) -> tuple[Values, Values]:
        trials, eta = self._parameters
        with np.errstate(over="ignore", divide="ignore"):
            rate = 1 / (np.exp(-eta) + (trials.number < ENDLESS))
        return rate, 0.0

    def _draw_rate(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._rate_moments[0]


class Mixed(Count):
    """The posterior predictive distribution."""

    _parameters: tuple[Trials, Natural]

    @cached_property
    def _posterior(self) -> Any:
        return natural.density(self._parameters[1])

    def _log_average(self, window: Window) -> Values:
        return natural.density(self._parameters[1], window).log_total - self._posterior.log_total

    @cached_property
    def _rate_moments(self) -> tuple[Values, Values]:
        mean = self._posterior.moment(1.0)
        return mean, natural.spread_of(self._parameters[1], mean)

    def _draw_rate(self, size: Shape, rng: np.random.Generator) -> Values:
        trials, posterior = self._parameters
        eta = natural.draw(posterior, size, rng)
        return PluggedIn._unchecked((trials, eta))._rate_moments[0]


class CutNegativeBinomial(Mixed):
    """The prediction from one Poisson count, whose rate has a cut gamma law before it and after."""

    @cached_property
    def _rate(self) -> Excess:
        law, _, *ends = self._parameters[1]
        return Excess._unchecked(
            Quotient(law.a, ENDLESS, natural.exposure_of(law), 0.0, *map(np.exp, ends))
        )

    @cached_property
    def _rate_moments(self) -> tuple[Values, Values]:
        return self._rate.mean(), self._rate.std()

    def _draw_rate(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._rate._draw(size, rng)

    @np.errstate(divide="ignore", invalid="ignore")
    def _log_density(self, y: Values) -> Values:
        (_, size), (law, _, *ends) = self._parameters
        possible, exposure = (
            (y >= 0) & (y == np.floor(y)) & (y < math.inf),
            natural.exposure_of(law),
        )
        k = np.where(possible, y, 0.0)
        uncut = natural.log_mass(natural.law_of(k, law.a, size / exposure), 0.0, 0.0) - np.log(k)
        uncut = np.where(k > 0, uncut, -law.a * np.log1p(size / exposure))
        after = natural.law_of(law.a + k, ENDLESS, exposure + size)
        result = uncut + natural.log_mass(after, *ends) - natural.log_mass(law, *ends)
        return np.where(possible, np.minimum(result, 0.0), -math.inf + 0 * result + 0 * np.sign(y))[
            ()
        ]
