"""The tail of Student's law, for any positive degrees of freedom up to `LARGEST_DF`."""

from boundwise._numerics import coefficients
from boundwise._numerics.elementary import exp, log1p
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, minimum, polynomial, sqrt, where

LARGEST_DF = 1e100
"""Stands in for infinity among rows with finite degrees of freedom."""

_FRACTION_TERMS = 64
_SERIES_TERMS = 32


@inlined
def student_peak(df: Lanes) -> Lanes:
    """The density at zero."""
    df = minimum(df, 1e18)
    above, below = polynomial(df, coefficients.PEAK_ABOVE), polynomial(df, coefficients.PEAK_BELOW)
    return sqrt(df * above / below)


@jitable
def student_tail(a: Lanes, df: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """As `normal_tail`. The moments mean nothing unless df exceeds their order."""
    is_far = a * a * (df + 10.0) > 4.84 * df
    mills, excess, second = a, a, a
    if any_of(is_far):
        mills, excess, second = _by_continued_fraction(a, df)
    if any_of(~is_far):
        near = _by_series(a, df)
        mills = where(is_far, mills, near[0])
        excess = where(is_far, excess, near[1])
        second = where(is_far, second, near[2])
    return mills, excess, second


@jitable
def _by_continued_fraction(a: Lanes, df: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Gauss's fraction for 2F1(1/2, 1; df/2 + 1; −df/a²), which tends to Laplace's."""
    unit = 1.0 / (df + 1.0)
    share = df * unit
    inverse = 1.0 / a
    z = share * inverse * inverse
    start, growth = (share - unit) * z, unit * z
    above, below = share + 2 * _FRACTION_TERMS * unit, 1.0
    for j in range(_FRACTION_TERMS, 2, -1):
        term = (start + j * growth) * j
        above, below = (share + (2 * j - 2) * unit) * above + term * below, above
    rest = 2.0 * z * below / above
    level = 1.0 / (share + 2.0 * unit + rest)
    mills = (inverse + a / df) / (1.0 + z * level)
    scaled_excess = a + df * share * inverse * level
    scaled_second = 2.0 * a + df * inverse * level * ((4.0 * df - 2.0) * unit + (df - 1.0) * rest)
    return mills, scaled_excess / (df - 1.0), a / (df - 2.0) * (scaled_second / scaled_excess)


@jitable
def _by_series(a: Lanes, df: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """One half, less the mass between 0 and a."""
    spread = df + a * a
    y = a * a / spread
    start = 0.5 * (df + 1.0) * y
    total = 1.0
    for j in range(_SERIES_TERMS, -1, -1):
        total = 1.0 + (start + j * y) * (1.0 / (j + 1.5)) * total
    mills = 0.5 * exp(0.5 * (df + 1.0) * log1p(a * a / df)) / student_peak(df) - a * total
    excess = spread / ((df - 1.0) * mills) - a
    return mills, excess, (spread / excess - a * (df - 3.0)) / (df - 2.0)
