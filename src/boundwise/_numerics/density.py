"""Tails, quantiles and moments of a unimodal density that is known only up to a constant."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._immutable import cached_property
from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.engine.lanes import Kernel, Lanes, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.quadrature import find_peak, integrate
from boundwise._numerics.roots import solve


class Weight(NamedTuple):
    """`function(v, order, parameters) -> (log weight, t)` on [lower, upper].

    v is a variable of integration in which the tails fall at least exponentially, and t is the
    quantity whose moments are wanted. `order` is that of the moment: a function that must cap t can
    move the excess into the weight. `guess` and `step` say roughly where the peak is and how wide,
    and `noise` is the error to tolerate, at least the rounding error of the log weight. `log_total`
    is the log of the weight's integral where that is already known, and NaN elsewhere.
    """

    function: Kernel
    parameters: Any
    guess: Lanes
    step: Lanes
    lower: Lanes = -math.inf
    upper: Lanes = math.inf
    noise: Lanes = 0.0
    log_total: Lanes = math.nan


@inlined
def _moment_integrand(v: Lanes, arguments: tuple[Kernel, Any, Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    function, parameters, order, about = arguments
    log_weight, t = function(v, order, parameters)
    offset = t - about
    return log_weight, where(order == 2.0, offset * offset, where(order == 1.0, offset, 0.0))


class Density:
    """A `Weight`, normalised."""

    def __init__(self, weight: Weight) -> None:
        self._weight = weight

    def _integrand(self, order: float = 0.0, about: Any = 0.0) -> tuple[Kernel, Any]:
        return _moment_integrand, (self._weight.function, self._weight.parameters, order, about)

    def _integrate(self, start: Any, end: Any, order: float = 0.0, about: Any = 0.0) -> Any:
        peak, step = self._peak
        with np.errstate(all="ignore"):
            first_step = 2 * step / (1 + np.minimum(np.abs(start - peak) / (4 * step), 1e15))
        integrand = self._integrand(order, about)
        return run(integrate, *integrand, start, end, first_step, self._weight.noise, outputs=2)

    @cached_property
    def _peak(self) -> Any:
        search = self._weight.guess, self._weight.step, self._weight.lower, self._weight.upper
        return run(find_peak, *self._integrand(), *search, outputs=2)

    @cached_property
    def log_total(self) -> Any:
        known = self._weight.log_total
        if not np.any(np.isnan(known)):
            return known
        start = np.where(np.isnan(known), self._peak[0], np.nan)
        sides = [self._integrate(start, end)[0] for end in (self._weight.lower, self._weight.upper)]
        with np.errstate(invalid="ignore"):
            return np.where(np.isnan(known), np.logaddexp(*sides), known)[()]

    def log_density(self, v: Any) -> Any:
        integrand, arguments = self._integrand()
        return run(integrand, v, arguments, outputs=2)[0] - self.log_total

    def moment(self, order: float, about: Any = 0.0) -> Any:
        """E[(t − about)**order] for order 1 or 2. Rows where `about` is NaN are skipped."""
        ends = self._weight.lower, self._weight.upper
        (left, below), (right, above) = (
            self._integrate(self._peak[0], end, order, about) for end in ends
        )
        with np.errstate(over="ignore", invalid="ignore"):
            return below / (1 + np.exp(right - left)) + above / (1 + np.exp(left - right))

    @np.errstate(all="ignore")
    def log_tail(self, v: Any, sign: Any) -> Any:
        """log P(V ≤ v) where `sign` is 1, and log P(V > v) where it is −1."""
        v = np.clip(v, self._weight.lower, self._weight.upper)
        peak = self._peak[0]
        above = v > peak
        end = np.where(above, self._weight.upper, self._weight.lower)
        away = np.where(v == end, -np.inf, self._integrate(v, end)[0]) - self.log_total
        towards = np.log1p(-np.exp(away))
        # Each side is found from the other only while that other is the smaller.
        mostly_away = away > -0.02
        if np.any(mostly_away):
            start = np.where(mostly_away, peak, np.nan)
            behind = np.where(above, self._weight.lower, self._weight.upper)
            parts = [self._integrate(start, limit)[0] for limit in (v, behind)]
            direct = np.logaddexp(*parts) - self.log_total
            towards = np.where(mostly_away, direct, towards)
            away = np.where(mostly_away, np.log1p(-np.exp(direct)), away)
        return np.where(above == (sign > 0), towards, away)[()]

    @np.errstate(all="ignore")
    def quantile(self, probability: Any, sign: Any) -> Any:
        """The v at which `log_tail` is log(probability)."""
        sign = np.where(probability > 0.5, -sign, sign)
        log_p = np.log(np.minimum(probability, 1 - probability))
        lower, upper = self._weight.lower, self._weight.upper
        peak, step = self._peak
        end = np.where(sign > 0, lower, upper)
        reach = np.minimum(step * (np.sqrt(-log_p) - 0.83), 0.5 * np.abs(end - peak))

        def error(v: Any, _: None) -> tuple[Any, Any]:
            """On the scale of a normal deviate, where even a cliff is a straight line."""
            log_tail = self.log_tail(v, sign)
            deviate, wanted = np.sqrt(1 - log_tail), np.sqrt(1 - log_p)
            hazard = np.exp(self.log_density(v) - log_tail)
            # So far out that the hazard is lost to rounding, a secant is the better slope.
            slope = np.where(log_tail > -1e12, hazard * wanted / deviate, np.nan)
            return 2 * sign * wanted * (wanted - deviate), slope

        guess = np.where(log_p > -np.inf, peak - sign * reach, np.nan)
        root = solve(error, None, guess, step, lower, upper, 1e-8)
        return np.where(log_p == -np.inf, end + 0 * peak, root)[()]
