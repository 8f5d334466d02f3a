"""A gamma variable, or the ratio of two, cut to an interval.

The variable of integration is the log of its excess over the lower end, which keeps a signal
accurate however large the background under it is.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics import logit_beta
from boundwise._numerics.compiler import inlined, jitable
from boundwise._numerics.density import Density, Weight
from boundwise._numerics.elementary import exp, expm1, log, log1p, log_add
from boundwise._numerics.lanes import Lanes, any_of, minimum, where
from boundwise._numerics.logit_beta import ENDLESS
from boundwise._numerics.runner import fill_gaps, run
from boundwise._truncated import natural
from boundwise.distributions.base import Interval
from boundwise.distributions.bounded import Bounded


class Quotient(NamedTuple):
    """Gamma(a)/Gamma(b)/unit − background, cut to the ends. An endless b leaves out Gamma(b)."""

    a: Lanes
    b: Lanes
    unit: Lanes
    background: Lanes
    lower: Lanes
    upper: Lanes


@jitable
def _log_growth(v: Lanes, part: Lanes, rest: Lanes) -> Lanes:
    """log((rest + part·exp(v))/(rest + part))."""
    capped, share = minimum(v, 600.0), part / (part + rest)
    change = share * expm1(capped)
    growth = log1p(change) + (v - capped)
    if any_of(change < -0.5):
        shrunk = where(rest > 0.0, log(rest / (part + rest) + share * exp(capped)), v)
        growth = where(change < -0.5, shrunk, growth)
    return growth


@inlined
def _weight(v: Lanes, _: Lanes, setting: tuple[Lanes, Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    a, b, base, excess = setting
    log_weight = (a - 1.0) * _log_growth(v, excess, base)
    return v + log_weight - (a + b) * _log_growth(v, excess, 1.0 + base), exp(v)


class Excess(Bounded):
    """The posterior of a signal above a background, or of a ratio of two Poisson rates."""

    _parameters: Quotient

    @cached_property
    def _natural(self) -> natural.Natural:
        """The law and the ends of the log of the outcome with its background."""
        a, b, unit, background, lower, upper = self._parameters
        with np.errstate(divide="ignore"):
            ends = np.log(lower + background), np.log(upper + background)
        return natural.Natural(natural.law_of(a, b, unit), natural.OPEN, *ends)

    @cached_property
    def _scale_and_step(self) -> tuple[Values, Values]:
        """A typical excess, and how much its logarithm varies."""
        a, b, _, background, lower, upper = self._parameters
        base, centre = lower + background, np.exp(self._natural.own.centre)
        top = np.maximum(centre, base)
        odds = self._natural.own.odds * top / centre
        steepness = np.sqrt(np.minimum(a, b) + 0.5) + np.maximum((b * odds - a) / (1 + odds), 0)
        scale = np.minimum(top - base + top / steepness, upper - lower)
        return scale, np.minimum(1.0, (base + scale) / (steepness * scale))

    def _location_and_scale(self) -> tuple[Values, Values]:
        return self._parameters.lower, self._scale_and_step[0]

    def _make_density(self) -> Density:
        a, b, unit, background, lower, upper = self._parameters
        scale, step = self._scale_and_step
        to_odds = np.where(b < ENDLESS, unit, unit / ENDLESS)
        setting = (a, b, (lower + background) * to_odds, scale * to_odds)
        noise = 1e-12 + 1e-14 * a * step
        end = np.log((upper - lower) / scale)
        return Density(Weight(_weight, setting, 0 * scale, step, -math.inf, end, noise))

    def _tail_index(self) -> Values:
        return np.where(self._parameters.upper < math.inf, math.inf, self._parameters.b)

    def support(self) -> Interval:
        return self._between(self._parameters.lower, self._parameters.upper)

    def _by_parts(self) -> tuple[Values, Values]:
        """The mean and standard deviation, in the gamma rows where they do not cancel."""
        _, b, unit, background, lower, _ = self._parameters
        law, _, *ends = self._natural
        count, error, variance = natural.count_moments(law, *ends)
        mean, unit = count / unit - background, np.where(b < ENDLESS, np.nan, unit)
        sound = error < 1e-11 * unit * (mean - lower)
        return np.where(sound, mean, np.nan), np.sqrt(variance) / unit

    def mean(self) -> Values:
        return self._or_integrated(self._by_parts()[0], "mean")

    def std(self) -> Values:
        return self._or_integrated(self._by_parts()[1], "std")

    @np.errstate(all="ignore")
    def _quantile(self, probability: Values, sign: float) -> Values:
        """As a quantile of the law before it was cut, unless that is lost in the lower end."""
        first, last = self.support()[:: int(sign)]
        if not np.any(probability):  # the open end of a one-sided limit
            return first + probability
        law, _, lower, upper = self._natural
        log_total, log_below, log_above = self._log_masses
        own, rest = np.log(probability) + log_total, np.log1p(-probability) + log_total
        inside_below, inside_above = (own, rest)[:: int(sign)]
        below, above = run(log_add, log_below, inside_below), run(log_add, log_above, inside_above)
        log_p = np.minimum(below, above)
        log_p = np.where((law.a > 0) & (law.b > 0) & (log_p > -1e4), log_p, np.nan)
        eta = run(logit_beta.quantile, log_p, np.where(below < above, 1.0, -1.0), law)
        sound = (eta - lower > 2e-6 * (1 + np.abs(eta))) & (eta < upper)
        quick = np.where(sound, np.exp(eta) - self._parameters.background, np.nan)
        quick = np.where(probability == 0, first, np.where(probability == 1, last, quick))

        def careful(rows: Quotient, chance: Values) -> Values:
            return Bounded._quantile(self._unchecked(rows), chance, sign)

        return fill_gaps(quick, careful, self._parameters, probability)

    @cached_property
    def _log_masses(self) -> tuple[Values, Values, Values]:
        """Of the whole law between the ends, below them and above them."""
        law, _, lower, upper = self._natural
        law = law._replace(a=np.where((law.a > 0) & (law.b > 0), law.a, np.nan))
        below = natural.log_mass(law, -math.inf, np.where(lower > -math.inf, lower, np.nan))
        above = natural.log_mass(law, np.where(upper < math.inf, upper, np.nan), math.inf)
        beyond = np.fmax(below, -math.inf), np.fmax(above, -math.inf)
        return natural.log_mass(law, lower, upper), *beyond
