"""Tails, masses and quantiles of a `logit_beta.Law`."""

import math

import numpy as np

from boundwise._numerics.elementary import clip, exp, exp_remainder, log, log1p, log_add
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, floor, maximum, minimum, sqrt, where
from boundwise._numerics.quadrature import Floats, gauss_legendre, integrate
from boundwise._numerics.roots import solve
from boundwise._numerics.special.logit_beta import ENDLESS, Law, log_density, shares
from boundwise._numerics.special.normal import ROOT_2PI, normal_tail, rough_normal_isf

Tail = tuple[Lanes, Lanes]
"""The log of one tail, and 1 if that is the lower one or −1 if the upper."""

_MAX_TERMS = 200
_NODES, _WEIGHTS = gauss_legendre(24)
_TEMME_FROM, _SERIES_TERMS = 12.0, 46


def _temme_coefficients(count: int) -> Floats:
    """Those of ζ/(λ − 1) in powers of ζ, where ζ²/2 = λ − 1 − log λ."""
    excess, series = np.zeros(count + 1), np.zeros(count)  # of λ − 1, and the result
    excess[1] = series[0] = 1.0
    for n in range(2, count + 1):  # from the equation (λ − 1)·λ' = ζ·λ
        excess[n] = excess[n - 1] / (n + 1) - 0.5 * excess[2:n] @ excess[n - 1 : 1 : -1]
        series[n - 1] = -excess[2 : n + 1] @ series[n - 2 :: -1]
    return series


_TEMME = _temme_coefficients(28)


@jitable
def _nearly_normal_tail(eta: Lanes, sign: Lanes, spread: Lanes, law: Law) -> Lanes:
    """By a fixed rule, as far as a fall of the density by e³⁶."""
    offset = eta - law.centre
    reach = sqrt(offset * offset + 72.0 * spread * spread)
    skew = sign * (1.0 - law.odds) / (1.0 + law.odds)
    width = -sign * reach * (1.0 + reach * (skew / 6.0 + reach / 24.0)) - offset
    total = 0.0 * eta
    for i in range(len(_NODES)):
        total = total + _WEIGHTS[i] * exp(log_density(eta + _NODES[i] * width, law))
    return log(total * abs(width))


@inlined
def _gamma_ratio(v: Lanes, drop: Lanes, a: Lanes) -> Lanes:
    """The tail beyond the mode + v over the density there, for a whole or half shape."""
    expands = (a >= _TEMME_FROM) & (v > -1.19) & (v < 0.85)
    ratio, inverse = v, 1.0 / a
    if any_of(expands):  # Temme's expansion, for |ζ| ≤ 1
        side, root = where(v < 0.0, -1.0, 1.0), sqrt(a)
        zeta = side * sqrt(2.0 * drop)
        term = later = series = 0.0 * v
        for m in range(len(_TEMME) - 2, -1, -1):
            term, later = _TEMME[m + 1] + (m + 2.0) * inverse * later, term
            series = series * zeta + term
        mills = normal_tail(abs(zeta) * root)[0] * (1.0 + later * inverse)
        ratio = (mills * root + side * series) * inverse
    if any_of(~expands):
        growth = exp(v)
        # Below the mode the series is endless, and above it ends with a normal tail or with 1/x.
        above = below = 1.0 + 0.0 * v
        share, x = inverse / growth, a * growth
        upper = where(a == floor(a), share, normal_tail(sqrt(2.0 * x))[0] * sqrt(2.0 * share))
        for k in range(_SERIES_TERMS, 0, -1):
            below = below * (1.0 + k * inverse)
            above = below + growth * above
            upper = where(a > k, share + (a - k) * share * upper, upper)
        ratio = where(expands, ratio, where(v < 0.0, above / (below * a), upper))
    return ratio


@jitable
def _nearer_tail(eta: Lanes, law: Law) -> Tail:
    v = eta - law.centre
    gamma = (law.b >= ENDLESS) & (2.0 * law.a == floor(2.0 * law.a)) & (abs(v) < 500.0)
    log_tail, sign = v, where(v < 0.0, 1.0, -1.0)
    if any_of(gamma):
        drop = exp_remainder(v)
        log_tail = law.log_peak - law.a * drop + log(_gamma_ratio(v, drop, law.a))
    if any_of(~gamma):
        other, side = _by_fraction(where(gamma, math.nan, eta), law)
        log_tail, sign = where(gamma, log_tail, other), where(gamma, sign, side)
    return log_tail, sign


@inlined
def _by_fraction(eta: Lanes, law: Law) -> Tail:
    """The tail that DiDonato and Morris's continued fraction suits. NaN if that is too slow."""
    x, y = shares(eta, law)
    lower = x * (law.b + 2.0) < y * (law.a + 2.0)
    a, b = where(lower, law.a, law.b), where(lower, law.b, law.a)
    x, y = where(lower, x, y), where(lower, y, x)
    slope, inverse = a * y - b * x + 1.0, 1.0 / (a + 1.0)
    total, change, ratio = a * inverse * slope, 0.0 * x, 0.0 * x
    present = abs(eta) < math.inf
    # The fraction is slow near the mode of a law with large shapes.
    sign, spread = where(lower, 1.0, -1.0), sqrt(1.0 / a + 1.0 / b)
    central = (spread < 0.025) & (abs(eta - law.centre) < 1.7 * spread)
    active = present & ~central
    for m in range(1, _MAX_TERMS):
        if not any_of(active):
            break
        shared = m * ((b - m) * x) * inverse
        above = shared * ((a + (m - 1)) * inverse) * ((a + b + (m - 1)) * x)
        inverse = 1.0 / (a + (2 * m + 1))
        below = m + shared + (a + m) * inverse * (slope + m * (1.0 + y))
        following = 1.0 / (below + above * ratio)
        change = above * following * (-ratio * change if m > 1 else 1.0 + 0.0 * x)
        ratio = following
        total = where(active, total + change, total)
        active = active & (abs(change) > 1e-15 * abs(total))
    log_tail = where(active, math.nan, log_density(eta, law) - log(total))
    if any_of(central):
        log_tail = where(central, _nearly_normal_tail(eta, sign, spread, law), log_tail)
    return where(present, log_tail, -math.inf), sign


@inlined
def _from_start(offset: Lanes, setting: tuple[Lanes, Law]) -> tuple[Lanes, Lanes]:
    return log_density(setting[0] + offset, setting[1]), 0.0


@jitable
def _by_quadrature(lower: Lanes, upper: Lanes, width: Lanes, law: Law) -> Lanes:
    mode = where(law.a == 0.0, -math.inf, where(law.b == 0.0, math.inf, law.centre))
    start = minimum(maximum(lower, mode), upper)
    left = where(start == upper, width, start - lower)
    right = where(width < math.inf, width - left, upper - start)
    x, y = shares(start, law)
    steepness = abs(law.a * y - law.b * x) + sqrt((law.a + law.b) * x * y) + 0.5
    noise = 1e-12 + 2e-15 * (1.0 + abs(start)) * steepness
    total = -math.inf + 0.0 * start
    for side in range(2):
        end = right if side else -left
        part = integrate(_from_start, (start, law), 0.0 * start, end, 3.0 / steepness, noise)[0]
        total = log_add(part, total)
    return total


@inlined
def turned(tail: Tail, sign: Lanes) -> Lanes:
    """The log of the tail that `sign` asks for."""
    log_tail, side = tail
    if any_of(side != sign):
        log_tail = where(side == sign, log_tail, log1p(-exp(log_tail)))
    return log_tail


@inlined
def log_tail(eta: Lanes, sign: Lanes, law: Law) -> Lanes:
    """The log of the mass below η (`sign` 1) or above it (−1), for a proper law."""
    return turned(_nearer_tail(eta, law), sign)


@inlined
def tail_at(end: Lanes, law: Law) -> Tail:
    """`_nearer_tail`, at no cost for an open end. An improper law has none, so it gives NaN."""
    proper = (law.a > 0.0) & (law.b > 0.0)
    log_tail, side = -math.inf + 0.0 * law.a, where(end < 0.0, 1.0, -1.0)
    if any_of(abs(end) < math.inf):
        log_tail, side = _nearer_tail(where(proper, end, math.inf), law)
    return where(proper, log_tail, math.nan), side


@inlined
def log_between(lower: Tail, upper: Tail) -> Lanes:
    """The log of the mass between two ends, from their tails. It is NaN where those cancel."""
    (first, first_side), (second, second_side) = lower, upper
    across = first_side > second_side
    top = where(across, 0.0, maximum(first, second))
    one, other = exp(first - top), exp(second - top)
    share = where(across, 1.0 - one - other, abs(one - other))
    # The difference of two tails loses the digits that their logarithms spend on their size.
    sound = (share > 0.01) & ((abs(top) < 1e3 * share) | (share > 0.9))
    return where(sound, top + log(share), math.nan)


@jitable
def log_inside(lower: Lanes, upper: Lanes, law: Law) -> Lanes:
    return log_between(tail_at(lower, law), tail_at(upper, law))


@jitable
def log_mass(lower: Lanes, upper: Lanes, width: Lanes, law: Law) -> Lanes:
    """The log of the mass between the ends, or of the density there if `width` is 0.

    `width` is upper − lower, given separately so that a narrow range keeps its accuracy.
    """
    point = width == 0.0
    result = log_inside(where(point, -math.inf, lower), where(point, math.inf, upper), law)
    careful = (result != result) & (width > 0.0) & (lower <= upper) & (law.centre == law.centre)
    if any_of(careful):
        exact = _by_quadrature(where(careful, lower, math.nan), upper, width, law)
        result = where(careful, exact, result)
    if any_of(point):
        result = where(point, log_density(lower, law), result)
    return result


@inlined
def _tail_gap(eta: Lanes, setting: tuple[Lanes, Lanes, Law]) -> tuple[Lanes, Lanes]:
    log_p, sign, law = setting
    found = log_tail(eta, sign, law)
    gap, hazard = sign * (found - log_p), exp(log_density(eta, law) - found)
    x, y = shares(eta, law)
    # With this slope, Newton's step is Halley's.
    bend = 0.5 * gap * ((law.a * y - law.b * x) / hazard - sign)
    slope = hazard * (1.0 - clip(bend, -0.5, 0.5))
    return gap, where(found > -1e12, slope, math.nan)  # further out the hazard is all rounding


@jitable
def quantile(log_p: Lanes, sign: Lanes, law: Law) -> Lanes:
    """The η with log probability `log_p` below it (`sign` 1) or above it (−1), for a proper law."""
    size = rough_normal_isf(log_p)
    mills = normal_tail(abs(size))[0]
    z = -sign * (size + mills * (log(mills / ROOT_2PI) - 0.5 * size * size - log_p))
    spread = sqrt(1.0 / law.a + 1.0 / law.b)
    skew = clip((1.0 / law.b - 1.0 / law.a) * (z * z + 2.0) / (6.0 * spread), -abs(z), abs(z))
    guess = law.centre + spread * (z + where(skew * z < 0.0, skew / (1.0 + abs(skew / z)), skew))
    further = spread * (z / law.a) * (z * z + 5.0) / 36.0
    guess = guess + where((law.b >= ENDLESS) & (z * z < law.a), further, 0.0)
    # A gamma variable passes a + √(2aL) + L with probability below exp(−L).
    most = law.centre + log1p(sqrt(-2.0 * log_p / law.a) - log_p / law.a)
    guess = where((law.b >= ENDLESS) & (sign < 0.0) & (guess > most), most, guess)
    infinite = math.inf + 0.0 * guess
    return solve(_tail_gap, (log_p, sign, law), guess, spread, -infinite, infinite, 2e-5)
