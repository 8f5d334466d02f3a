"""A gamma variable, or the ratio of two, cut to an interval.

Closed forms serve the rows where they do not cancel. The rest are integrated over the log of the
excess over the lower end, which keeps a signal accurate however large the background under it is.
"""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.density import Density, Weight
from boundwise._numerics.elementary import exp, expm1, log, log1p, log_add
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Kernel, Lanes, any_of, copysign, minimum, sqrt, where
from boundwise._numerics.engine.runner import fill_gaps, run
from boundwise._numerics.special import logit_beta, logit_beta_tails
from boundwise._numerics.special.logit_beta import ENDLESS, Law
from boundwise._numerics.special.logit_beta_tails import log_between, log_inside, tail_at, turned
from boundwise._truncated.natural import Evidence
from boundwise.distributions.base import Interval
from boundwise.distributions.bounded import Bounded

_FRACTION_TERMS = 28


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
def quotient(q: Evidence) -> tuple[Lanes, Lanes, Lanes]:
    """The outcome is Gamma(a)/Gamma(b)/unit − background. An endless b leaves out Gamma(b)."""
    return q.first.count + q.pseudo, q.second.count + q.pseudo, q.first.exposure / q.second.exposure


@jitable
def uncut(a: Lanes, b: Lanes, unit: Lanes, q: Evidence) -> tuple[Law, Lanes, Lanes, Lanes]:
    """The law of log((outcome + background)/typical), that typical value, and the ends."""
    _, _, odds, _, log_peak = logit_beta.law_of(a, b, unit)
    typical = odds * where(b < ENDLESS, 1.0, ENDLESS) / unit
    lower, upper = log((q.lower + q.background) / typical), log((q.upper + q.background) / typical)
    return Law(a, b, odds, 0.0 * a, log_peak), typical, lower, upper


@inlined
def _if_sound(result: Lanes, eta: Lanes, log_total: Lanes, law: Law) -> Lanes:
    """NaN where rounding η, or a huge logarithm, would show in a ratio to the total mass."""
    share, rest = logit_beta.shares(eta, law)
    doubt = (1.0 + abs(eta)) * abs(law.a * rest - law.b * share) + 2.0 * abs(log_total)
    return where((doubt < 2e4 * (1.0 + 0.1 * abs(result))) & (abs(eta) < 500.0), result, math.nan)


@jitable
def _log_density(y: Lanes, q: Evidence) -> Lanes:
    law, typical, lower, upper = uncut(*quotient(q), q)
    eta, log_total = log((y + q.background) / typical), log_inside(lower, upper, law)
    result = logit_beta.log_density(eta, law) - log_total - log(y + q.background)
    at_zero = (y + q.background == 0.0) & (law.a != 1.0)
    result = where(at_zero, (1.0 - law.a) * math.inf, _if_sound(result, eta, log_total, law))
    return where((y < q.lower) | (y > q.upper) | (y == math.inf), -math.inf, result)


@jitable
def _log_tail(y: Lanes, sign: Lanes, q: Evidence) -> Lanes:
    law, typical, lower, upper = uncut(*quotient(q), q)
    eta = log((y + q.background) / typical)
    tail = tail_at(eta, law)
    below, above = log_between(tail_at(lower, law), tail), log_between(tail, tail_at(upper, law))
    log_total = log_add(below, above)
    result = -log_add(0.0 * y, sign * (above - below))
    result = _if_sound(result, eta, log_total, law) + 0.0 * (below + above)
    start, gap = _far_start(q), (y - q.lower) * q.first.exposure
    far = (result != result) & (gap * (start - law.a) > 1e-2) & (gap < ENDLESS)
    if any_of(far):  # each tail is the density over the hazard, start − a + the mean excess
        excess, later = _far_above(law.a, start)[0], _far_above(law.a, start + gap)[0]
        growth = log1p((gap + (later - excess)) / (start - law.a + excess))
        above = law.a * log1p(gap / start) - gap - growth
        result = where(far, -log_add(0.0 * y, sign * (above - log(-expm1(above)))), result)
    result = where(y <= q.lower, where(sign > 0.0, -math.inf, 0.0), result)
    return where(y >= q.upper, where(sign > 0.0, 0.0, -math.inf), result)


@jitable
def _quantile(probability: Lanes, sign: Lanes, q: Evidence) -> Lanes:
    """As a quantile of the law before it was cut, unless that is lost in the lower end."""
    at_end = (probability == 0.0) | (probability == 1.0) | (q.lower == q.upper)
    result = where(sign * (probability - 0.5) < 0.0, q.lower, q.upper)
    if not any_of(~at_end):  # the open end of a one-sided limit
        return result
    law, typical, lower, upper = uncut(*quotient(q), q)
    first, last = tail_at(lower, law), tail_at(upper, law)
    inside = log_between(first, last)
    own, rest = log(probability) + inside, log1p(-probability) + inside
    below = log_add(where(sign > 0.0, own, rest), turned(first, 1.0))
    above = log_add(where(sign > 0.0, rest, own), turned(last, -1.0))
    log_p = minimum(below, above)
    log_p = where((log_p > -1e4) & ~at_end, log_p, math.nan)
    eta = logit_beta_tails.quantile(log_p, where(below < above, 1.0, -1.0), law)
    sound = (eta - lower > 1e-5 * (1.0 + abs(eta))) & (eta < upper)
    return where(at_end, result, where(sound, typical * exp(eta) - q.background, math.nan))


@inlined
def _far_start(q: Evidence) -> Lanes:
    """The expected count at the lower end, if that is the only end and far above a lone count."""
    (a, b, _), start = quotient(q), (q.lower + q.background) * q.first.exposure
    far = (b >= ENDLESS) & (q.upper == math.inf) & (start > a + 5.0 * sqrt(a) + 5.0)
    return where(far, start, math.nan)


@inlined
def _far_above(a: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """The mean and variance of a gamma variable's excess over x, by Legendre's fraction."""
    rest = 0.0 * x
    for k in range(_FRACTION_TERMS, 1, -1):
        rest = k * (a - k) / (x - a + (2 * k + 1) + rest)
    mean = 1.0 + (a - 1.0) / (x - a + 3.0 + rest)
    return mean, (mean - 1.0) * (3.0 + rest - mean) + 1.0


@inlined
def _piled_up(end: Lanes, inwards: Lanes, law: Law) -> tuple[Lanes, Lanes]:
    """The mean and variance of B·Gamma(a + b) if B piles up enough at one end, or else NaN.

    By parts, the moments of (a + b) times B's distance from that end obey a three-term recurrence.
    """
    (x, y), n = logit_beta.shares(end, law), law.a + law.b
    slope, ratio, following, doubt = law.b * x - law.a * y, 0.0 * x, 0.0 * x, 1.0 + 0.0 * x
    for k in range(_FRACTION_TERMS, 0, -1):
        inverse = 1.0 / (inwards * (slope - k * (y - x)) + (1.0 + k / n) * ratio)
        ratio, following = k * (n * x * y) * inverse, ratio
        doubt = where(inverse > 0.0, doubt * ratio * inverse * (1.0 + k / n), math.nan)
    mean = where(doubt < 1e-14, n * x + inwards * ratio, math.nan)
    spread = ratio * (following - ratio)
    return mean, spread + (mean * mean + spread) / n


@inlined
def _by_parts(lower: Lanes, upper: Lanes, law: Law, heavy: Lanes) -> tuple[Lanes, ...]:
    """A count's mean, its rounding error, its variance, and which end alone matters (±1), if any.

    logit B has the law, cut to the ends. The count is B·Gamma(a + b), the expected first count of
    two Poisson samples, or if `heavy` is 1 it is b times the odds of B. With an endless b, both are
    the cut gamma variable itself.
    """
    log_total = log_inside(lower, upper, law)
    moved, edges, size, slope = (0.0,) * 4
    for side in range(2):
        end = upper if side else lower
        finite = abs(end) < math.inf
        if any_of(finite):
            share, rest = logit_beta.shares(end, law)
            growth = where(heavy > 0.0, 1.0 / rest, 1.0)
            height = where(finite, growth * exp(logit_beta.log_density(end, law) - log_total), 0.0)
            count = where(finite, (law.b + (1.0 - heavy) * law.a) * share * growth, 0.0)
            signed = -height if side else height
            moved, edges = moved + signed, edges + signed * (count - law.a)
            size, slope = size + height, slope + height * (count + law.a)
    gain = where(heavy > 0.0, (law.a + moved) / (law.b - 1.0), 0.0)
    mean = law.a + moved + gain
    # The heights are as uncertain as the logarithms that they came from.
    rounding = 1e-14 + 1e-15 * abs(log_total)
    error = (rounding * size + 2e-16 * law.a) * abs(1.0 + gain / (law.a + moved))
    variance = mean * (1.0 + gain) + edges - moved * (moved + gain)
    doubt = rounding * (slope + 2.0 * size * (size + abs(gain))) + error * (1.0 + 2.0 * abs(gain))
    variance = where(doubt < 1e-10 * abs(variance), variance, math.nan)
    inwards = where(size == abs(moved), copysign(1.0, moved), 0.0)
    return mean, error, variance * where(heavy > 0.0, law.b / (law.b - 2.0), 1.0), inwards


@jitable
def moment(order: Lanes, heavy: Lanes, q: Evidence) -> Lanes:
    """The mean (`order` 1) or standard deviation (2), where it does not cancel.

    It is of the quotient if `heavy` is 1, and of the first rate, background included, if it is 0.
    """
    a, b, unit = quotient(q)
    size = where((heavy > 0.0) & (b < ENDLESS), unit * b, q.first.exposure)
    start, mean, variance = _far_start(q), math.nan + a, math.nan + a
    far = start == start
    if any_of(~far):
        law, _, lower, upper = uncut(a, b, unit, q)
        count, error, variance, inwards = _by_parts(lower, upper, law, heavy)
        least = heavy * size * (q.lower + q.background)
        lost = ~where(order == 1.0, error < 1e-11 * (count - least), variance == variance)
        piles = lost & (inwards != 0.0) & ((heavy == 0.0) | (b >= ENDLESS))
        if any_of(piles):
            piled, squared = _piled_up(where(inwards > 0.0, lower, upper), inwards, law)
            count, variance = where(piles, piled, count), where(piles, squared, variance)
            error = where(piles, 4e-15 * piled, error)
        mean = where(error < 1e-11 * (count - least), count / size - heavy * q.background, math.nan)
    if any_of(far):
        excess, squared = _far_above(a, start)
        mean = where(far, q.lower + (1.0 - heavy) * q.background + excess / size, mean)
        variance = where(far, squared, variance)
    return where(b > heavy * order, where(order == 1.0, mean, sqrt(variance) / size), math.nan)


def closed_form(law: Any, kernel: Kernel, careful: Kernel, x: Values, *options: float) -> Values:
    """`kernel(x, *options, parameters)`, and `careful(law, x, *options)` where that gives up."""
    quick = run(kernel, x, *options, law._parameters)
    if not np.isnan(quick).any():
        return quick
    method = law._on_rows(lambda rows, x: careful(rows, x, *options))
    return in_blocks(fill_gaps, quick, method, law._parameters, x)


class Excess(Bounded):
    """The posterior of a signal above a background, or of a ratio of two Poisson rates."""

    _parameters: Evidence

    @cached_property
    def _scale_and_step(self) -> tuple[Values, Values]:
        """A typical excess, and how much its logarithm varies."""
        a, b, unit = quotient(self._parameters)
        _, _, lower, upper, _, background = self._parameters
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
        a, b, unit = quotient(self._parameters)
        _, _, lower, upper, _, background = self._parameters
        scale, step = self._scale_and_step
        to_odds = np.where(b < ENDLESS, unit, unit / ENDLESS)
        setting = (a, b, (lower + background) * to_odds, scale * to_odds)
        noise = 1e-12 + 1e-14 * a * step
        end = np.log((upper - lower) / scale)
        return Density(Weight(_weight, setting, 0 * scale, step, -math.inf, end, noise))

    def _tail_index(self) -> Values:
        return np.where(self._parameters.upper < math.inf, math.inf, quotient(self._parameters)[1])

    def support(self) -> Interval:
        return self._between(self._parameters.lower, self._parameters.upper)

    def mean(self) -> Values:
        return closed_form(self, moment, lambda law, *_: Bounded.mean(law), 1.0, 1.0)

    def std(self) -> Values:
        return closed_form(self, moment, lambda law, *_: Bounded.std(law), 2.0, 1.0)

    def _log_density(self, y: Values) -> Values:
        return closed_form(self, _log_density, Bounded._log_density, y)

    def _log_tail(self, y: Values, sign: float) -> Values:
        return closed_form(self, _log_tail, Bounded._log_tail, y, sign)

    def _quantile(self, probability: Values, sign: float) -> Values:
        return closed_form(self, _quantile, Bounded._quantile, probability, sign)
