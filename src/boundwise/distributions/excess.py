"""A gamma variable, or the ratio of two, cut to an interval.

Closed forms serve the rows where they do not cancel. The rest are integrated over the log of the
excess over the lower end, which keeps a signal accurate however large the background under it is.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.density import Density, Weight
from boundwise._numerics.elementary import exp, expm1, log, log1p, log_add
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, minimum, sqrt, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special import logit_beta, logit_beta_tails
from boundwise._numerics.special.logit_beta import ENDLESS, Law
from boundwise._truncated import natural
from boundwise.distributions.base import Interval
from boundwise.distributions.bounded import Bounded

_FRACTION_TERMS = 28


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


@inlined
def _uncut(q: Quotient) -> tuple[Law, Lanes, Lanes, Lanes]:
    """The law of log((outcome + background)/typical), that typical value, and the ends."""
    a, b, odds, _, log_peak = logit_beta.law_of(q.a, q.b, q.unit)
    typical = odds * where(b < ENDLESS, 1.0, ENDLESS) / q.unit
    lower, upper = log((q.lower + q.background) / typical), log((q.upper + q.background) / typical)
    return Law(a, b, odds, 0.0 * a, log_peak), typical, lower, upper


@inlined
def _if_sound(result: Lanes, eta: Lanes, log_total: Lanes, law: Law) -> Lanes:
    """NaN where rounding η, or a huge logarithm, would show in a ratio to the total mass."""
    share, rest = logit_beta.shares(eta, law)
    doubt = (1.0 + abs(eta)) * abs(law.a * rest - law.b * share) + 2.0 * abs(log_total)
    return where((doubt < 2e4 * (1.0 + 0.1 * abs(result))) & (abs(eta) < 500.0), result, math.nan)


@jitable
def _log_density(y: Lanes, q: Quotient) -> Lanes:
    law, typical, lower, upper = _uncut(q)
    eta, log_total = (
        log((y + q.background) / typical),
        logit_beta_tails.log_masses(lower, upper, law)[1],
    )
    result = logit_beta.log_density(eta, law) - log_total - log(y + q.background)
    return where((y < q.lower) | (y > q.upper), -math.inf, _if_sound(result, eta, log_total, law))


@jitable
def _log_tail(y: Lanes, sign: Lanes, q: Quotient) -> Lanes:
    law, typical, lower, upper = _uncut(q)
    eta = log((y + q.background) / typical)
    below, above = (
        logit_beta_tails.log_masses(lower, eta, law)[1],
        logit_beta_tails.log_masses(eta, upper, law)[1],
    )
    log_total = log_add(below, above)
    result = -log_add(0.0 * y, sign * (above - below))
    result = _if_sound(result, eta, log_total, law) + 0.0 * (below + above)
    result = where(y <= q.lower, where(sign > 0.0, -math.inf, 0.0), result)
    return where(y >= q.upper, where(sign > 0.0, 0.0, -math.inf), result)


@jitable
def _quantile(probability: Lanes, sign: Lanes, q: Quotient) -> Lanes:
    """As a quantile of the law before it was cut, unless that is lost in the lower end."""
    at_end = (probability == 0.0) | (probability == 1.0)
    result = where(sign * (probability - 0.5) < 0.0, q.lower, q.upper)
    if not any_of(~at_end):  # the open end of a one-sided limit
        return result
    law, typical, lower, upper = _uncut(q)
    below, inside, above = logit_beta_tails.log_masses(lower, upper, law)
    own, rest = log(probability) + inside, log1p(-probability) + inside
    below = log_add(where(sign > 0.0, own, rest), below)
    above = log_add(where(sign > 0.0, rest, own), above)
    log_p = minimum(below, above)
    log_p = where((log_p > -1e4) & ~at_end, log_p, math.nan)
    eta = logit_beta_tails.quantile(log_p, where(below < above, 1.0, -1.0), law)
    sound = (eta - lower > 1e-5 * (1.0 + abs(eta))) & (eta < upper)
    return where(at_end, result, where(sound, typical * exp(eta) - q.background, math.nan))


@inlined
def _far_above(a: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """The mean and variance of a gamma variable's excess over x, by Legendre's fraction."""
    rest = 0.0 * x
    for k in range(_FRACTION_TERMS, 1, -1):
        rest = k * (a - k) / (x - a + (2 * k + 1) + rest)
    mean = 1.0 + (a - 1.0) / (x - a + 3.0 + rest)
    return mean, (mean - 1.0) * (3.0 + rest - mean) + 1.0


@jitable
def _moments(q: Quotient) -> tuple[Lanes, Lanes]:
    """The mean and standard deviation, where they do not cancel."""
    size, start = q.unit * where(q.b < ENDLESS, q.b, 1.0), (q.lower + q.background) * q.unit
    far = (q.b >= ENDLESS) & (q.upper == math.inf) & (start > q.a + 5.0 * sqrt(q.a) + 5.0)
    mean = variance = math.nan + q.a
    if any_of(~far):
        law, _, lower, upper = _uncut(q)
        count, error, variance = natural.count_moments(lower, upper, law, 1.0 + 0.0 * q.a)
        mean = count / size - q.background
        mean = where(error < 1e-11 * size * (mean - q.lower), mean, math.nan)
    if any_of(far):
        excess, squared = _far_above(q.a, start)
        mean, variance = where(far, q.lower + excess / size, mean), where(far, squared, variance)
    return where(q.b > 1.0, mean, math.nan), where(q.b > 2.0, sqrt(variance) / size, math.nan)


class Excess(Bounded):
    """The posterior of a signal above a background, or of a ratio of two Poisson rates."""

    _parameters: Quotient

    @cached_property
    def _scale_and_step(self) -> tuple[Values, Values]:
        """A typical excess, and how much its logarithm varies."""
        a, b, unit, background, lower, upper = self._parameters
        odds = np.maximum(a, 0.5) / np.maximum(b, 0.5)
        base, centre = lower + background, odds * np.where(b < ENDLESS, 1.0, ENDLESS) / unit
        top = np.maximum(centre, base)
        odds = odds * (top / centre)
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

    def mean(self) -> Values:
        return self._or_integrated(run(_moments, self._parameters, outputs=2)[0], Bounded.mean)

    def std(self) -> Values:
        return self._or_integrated(run(_moments, self._parameters, outputs=2)[1], Bounded.std)

    def _log_density(self, y: Values) -> Values:
        return self._or_integrated(run(_log_density, y, self._parameters), Bounded._log_density, y)

    def _log_tail(self, y: Values, sign: float) -> Values:
        quick = run(_log_tail, y, sign, self._parameters)
        return self._or_integrated(quick, partial(Bounded._log_tail, sign=sign), y)

    def _quantile(self, probability: Values, sign: float) -> Values:
        quick = run(_quantile, probability, sign, self._parameters)
        return self._or_integrated(quick, partial(Bounded._quantile, sign=sign), probability)
