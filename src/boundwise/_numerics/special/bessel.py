"""Modified Bessel functions of the first kind, as they arise on a sphere in p dimensions."""

import math

import numpy as np
from numpy.polynomial import Polynomial

from boundwise._numerics.elementary import hypot, log
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, minimum, sqrt, where
from boundwise._numerics.quadrature import Floats

_DEBYE_FROM = 30.0
_SERIES_TERMS = 44
_FRACTION_TERMS = 56
_FEW = 6  # terms that are enough, in Debye's series or the fraction, for a large argument


def _debye_polynomials(count: int) -> Floats:
    """Row k holds Debye's u_k(q)/q^k, in rising powers of q²."""
    q, u = Polynomial([0.0, 1.0]), Polynomial([1.0])
    table = np.zeros((count, count))
    for k in range(count):
        table[k, : k + 1] = u.coef[k::2]
        u = q**2 * (1 - q**2) * u.deriv() / 2 + ((1 - 5 * q**2) * u).integ() / 8
    return table


_DEBYE = _debye_polynomials(14)


@jitable
def log_bessel(t: Lanes, dimension: Lanes) -> Lanes:
    """log(I_ν(t)·exp(−t)/t^ν) for ν = p/2 − 1, t ≥ 0 and a whole number p ≥ 1."""
    order = 0.5 * dimension - 1.0
    size = hypot(order, t)
    small = size < _DEBYE_FROM
    result = size
    if any_of(~small):
        inverse = 1.0 / size
        squared = (order * inverse) * (order * inverse)
        total, large = 0.0, ~(size < 500.0)
        for k in range(len(_DEBYE) - 1 if any_of(~large) else _FEW, -1, -1):
            total, term = where(large, 0.0, total) if k == _FEW else total, 0.0
            for j in range(k, -1, -1):
                term = term * squared + _DEBYE[k, j]
            total = total * inverse + term
        result = order * (order / (size + t) - log(order + size))
        result = result + log(total * sqrt(inverse * (0.5 / math.pi)))
    if any_of(small):
        result = where(small, _log_series(t, minimum(dimension, 2.0 * _DEBYE_FROM + 2.0)), result)
    return result


@jitable
def _log_series(t: Lanes, dimension: Lanes) -> Lanes:
    above, below = 1.0, 1.0
    for j in range(_SERIES_TERMS, 0, -1):
        below = below * ((2.0 * j) * (dimension + (2.0 * j - 2.0)))
        above = below + (t * t) * above
    # 2^ν·Γ(ν + 1) is a double factorial.
    factor = dimension - 2.0
    while any_of(factor > 0.0):
        below = where(factor > 0.0, below * factor, below)
        factor = where(factor > 0.0, factor - 2.0, factor)
    return log(above / where(factor < 0.0, below * math.sqrt(0.5 * math.pi), below)) - t


@jitable
def mean_cosine(t: Lanes, dimension: Lanes) -> tuple[Lanes, Lanes]:
    """A/t and 1 − A, where A = I_(p/2)(t)/I_(p/2 − 1)(t), by Perron's continued fraction.

    A is the mean cosine of the von Mises–Fisher law of concentration t.
    """
    unit = 1.0 / (dimension + t + _FRACTION_TERMS)
    share = t * unit
    above, below, large = 0.0, 1.0, ~(t < 150.0 * (dimension + 6.0))
    for k in range(_FRACTION_TERMS if any_of(~large) else _FEW, 0, -1):
        if k == _FEW:
            above, below = where(large, 0.0, above), where(large, 1.0, below)
        following = ((dimension + k) * unit + 2.0 * share) * below - unit * above
        above, below = (dimension + (2.0 * k - 1.0)) * share * below, following
    rest = dimension - above / below
    return 1.0 / (t + rest), rest / (t + rest)
