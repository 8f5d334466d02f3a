"""The risk of the Bayes density for |α| < 1, with all its integrals on one grid.

Let M be the constraint's probability once the future value is seen, and b = 1 − 1/n. The density's
normaliser C is Mⁿ blurred by κ, and its affinity is the average of Mⁿ⁻¹ times the blur of C⁻ᵇ.
Each function gives None where the grid would be too large or cannot vouch for its result.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.elementary import exp, log
from boundwise._numerics.engine.compiler import compiled, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.extremes import extremes
from boundwise._numerics.quadrature import gauss_legendre
from boundwise._truncated import ball
from boundwise.risk.averaging import lattice
from boundwise.risk.averaging.adaptive import Approx
from boundwise.risk.averaging.line import REACH
from boundwise.risk.averaging.sampling import Sampling

_MOST_LENGTHS = 640
_ERROR = 1e-12  # of the affinity
_legendre = functools.cache(gauss_legendre)


class Blurs(NamedTuple):
    """`after` is the standard error behind M, and `log_peak` the affinity with no constraint."""

    n: float
    after: float
    kappa: float
    log_peak: float

    @property
    def most(self) -> float:
        """The risk when the affinity is 0."""
        return self.n * self.n / (self.n - 1)

    @property
    def pull(self) -> float:
        """The curvature of log Mⁿ far outside, against that of the blur."""
        return self.n * (self.kappa / self.after) ** 2

    @property
    def step(self) -> float:
        """The spacing at which the trapezoid rule errs by 1e-17."""
        return 0.7 * self.kappa / math.sqrt(1 + self.pull)

    def drawn(self, outside: float) -> float:
        """The reach of the integral for C, whose bulk is drawn towards the constraint."""
        return REACH * self.kappa + (outside + self.after) * self.pull / (1 + self.pull)


def on_a_line(blurs: Blurs, at: Values, sampling: Sampling) -> Approx | None:
    (n, after, kappa, log_peak), (low, high) = blurs, extremes(at)
    coarse = after * min(lattice.STEP, 0.4 / math.sqrt(n))
    step, outer, inner = min(blurs.step, coarse), REACH * after, REACH * math.sqrt(n) * kappa
    drawn = blurs.drawn(max(sampling.lower - low, high - sampling.upper, 0.0) + outer + inner)
    if not (outer + inner + drawn) / step < math.inf:
        return None
    first, second = math.ceil(drawn / step), math.ceil(inner / step)
    stride, margin = int(coarse / step), first + second
    fine = lattice.around(low, high, step, margin + math.ceil(outer / step), stride)
    if fine is None:
        return None
    log_mass = sampling.log_mass(fine.nodes, after)
    risk = _risk_given(log_mass, n, step / kappa, first, second, log_peak)[::stride]
    nodes = lattice.Lattice(fine.first + margin * step, stride * step, risk.size)
    found, is_good = lattice.summed(risk, nodes, np.asarray(at), after, REACH, 1e-2 * blurs.most)
    return Approx(found.value, found.error + _ERROR * blurs.most) if is_good else None


@compiled
def _risk_given(
    log_mass: Any, n: float, step: float, first: int, second: int, log_peak: float
) -> Any:
    """The loss given d + β·(y − x), after convolutions that use up `first` and `second` nodes."""
    b, powers = 1 - 1 / n, np.empty(log_mass.size)
    for i in range(powers.size):
        powers[i] = exp(n * log_mass[i])
    powers = lattice.blurred(powers, step, first)
    for i in range(powers.size):
        powers[i] = exp(-b * log(where(powers[i] > 1e-280, powers[i], math.nan)))
    risk, log_mass = lattice.blurred(powers, step, second), log_mass[first + second :]
    for i in range(risk.size):
        risk[i] = (1 - risk[i] * exp((n - 1) * log_mass[i] + log_peak)) * (n / b)
    return risk


@jitable
def _log_density(length: Lanes, distance: Lanes, dimension: Lanes, reach: Lanes) -> Lanes:
    near = abs(length - distance) < reach
    result = where(near, 0.0, -math.inf)
    if any_of(near):
        gap = length - distance
        result = result + (ball.log_shell(length, distance, dimension) - 0.5 * gap * gap)
    return result


def in_a_ball(blurs: Blurs, at: Values, sampling: Sampling) -> Approx | None:
    """Lengths are in units of κ, and sums are of logs, since C soon underflows."""
    n, after, kappa, log_peak = blurs
    p, high = float(sampling.dimension), extremes(at)[1]
    inner = (REACH + math.sqrt(p)) * math.sqrt(n)
    last = sampling.window(0.0, high, (REACH + math.sqrt(p - 1)) * after)[1] / kappa + inner
    drawn = blurs.drawn(max(last * kappa - sampling.upper, 0.0)) / kappa + math.sqrt(p)
    end = last + REACH + math.sqrt(p)
    # Gauss–Legendre nodes are widest apart in the middle, by π/2.
    count = 0.5 * math.pi * end * kappa / blurs.step
    if not 0 < count < _MOST_LENGTHS:
        return None
    nodes, weights = _legendre(32 * math.ceil(count / 32))
    nodes, log_weights = end * nodes, np.log(end * weights)
    used = np.searchsorted(nodes, last)
    terms = run(_log_density, nodes, nodes[:used, None], p, drawn)
    terms += log_weights + n * sampling.log_mass(nodes * kappa, after)
    top = terms.max(axis=1)
    log_normaliser = top + np.log(np.exp(terms - top[:, None]).sum(axis=1))

    def affinity_given(m: Values) -> Values:
        terms = run(_log_density, nodes[:used], m[..., None] / kappa, p, inner)
        terms += log_weights[:used] - (1 - 1 / n) * log_normaliser
        terms += ((n - 1) * sampling.log_mass(m, after) + log_peak)[..., None]
        return np.exp(terms).sum(axis=-1)

    found = sampling.smooth_average(affinity_given, at, after, REACH + math.sqrt(p - 1), 1e-2)
    return found and Approx((1 - found.value) * blurs.most, (found.error + _ERROR) * blurs.most)
