"""The point that minimises an expected power loss, under any unimodal density."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.compiler import inlined, jitable
from boundwise._numerics.elementary import exp, log, log_add
from boundwise._numerics.lanes import Kernel, Lanes, any_of, minimum, where
from boundwise._numerics.quadrature import find_peak, integrate
from boundwise._numerics.roots import solve
from boundwise._numerics.runner import run
from boundwise.distributions.base import Interval
from boundwise.losses import Power


@inlined
def _pull(s: Lanes, arguments: tuple[Any, ...]) -> tuple[Lanes, Lanes]:
    """distance**(p − 1) times the density, in s = log(distance), where nothing is singular."""
    log_density, parameters, point, unit, p = arguments
    return p * s + log_density(point + unit * exp(s), parameters), 0.0


@jitable
def _log_pull(arguments: tuple[Any, ...], distance: Lanes, smooth: Lanes) -> Lanes:
    """The log of `_pull`'s integral, out to `distance` units from the point."""
    log_density, parameters, point, unit, p = arguments
    end = log(distance)
    start = minimum(0.3 * log(p), end - 0.3 / (1.0 + p))
    if any_of(smooth == 0.0):
        peak = find_peak(_pull, arguments, start, 1.0, -math.inf, end)[0]
        start = where(smooth == 0.0, peak, start)
    # Closer in than this the density is constant, and what remains is a plain power.
    closest = start - where(smooth == 0.0, 40.0, 32.0 / (p + 1.0) + 1.0)
    # Beside a cliff, rounding the density's argument is the main error.
    at = point + unit * exp(start)
    jitter = abs(log_density(at * (1.0 + 1e-15), parameters) - log_density(at, parameters))
    noise = 4e-15 * (abs(point / (at - point)) + p) + where(jitter < math.inf, jitter, 0.0)
    noise = noise + 1e-7 * smooth
    inner = integrate(_pull, arguments, start, closest, 3.0, noise)[0]
    outer = integrate(_pull, arguments, start, end, 1.5, noise)[0]
    total = log_add(log_add(inner, outer), _pull(closest, arguments)[0] - log(p))
    return where(distance == 0.0, -1e3, total)


@np.errstate(all="ignore")
def balance_point(
    log_density: Kernel,
    parameters: Any,
    support: Interval,
    guess: Values,
    spread: Values,
    loss: Power,
    smooth: Values,
) -> Values:
    """Where the pulls from below and above are equal, which is at exactly one point for any p.

    `log_density(t, parameters)` may lack its constant. `guess` has the shape of the result. Where
    the density is `smooth`, with no cliff inside its support, the quadrature's true error is about
    the square of its estimate, which allows far wider panels.
    """
    unit = np.multiply.outer([-1.0, 1.0], spread + 0 * guess)

    def imbalance(point: Values, _: None) -> tuple[Values, float]:
        distance = np.stack([point - support.lower, support.upper - point]) / spread
        arguments = (log_density, parameters, point, unit, loss.p)
        below, above = run(_log_pull, arguments, distance, smooth)
        return np.clip(below - above + math.log(loss.over / loss.under), -1e3, 1e3), math.nan

    return solve(imbalance, None, guess, 0.1 * spread, *support, 1e-8 * min(loss.p, 1.0))
