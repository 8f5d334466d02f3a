"""The point that minimises an expected power loss, under any unimodal density."""

import math
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.compiler import inlined
from boundwise._numerics.density import Density, Weight
from boundwise._numerics.elementary import exp
from boundwise._numerics.lanes import Kernel, Lanes
from boundwise._numerics.roots import solve
from boundwise.distributions.base import Interval
from boundwise.losses import Power


@inlined
def _pull(s: Lanes, order: Lanes, arguments: tuple[Any, ...]) -> tuple[Lanes, Lanes]:
    """distance**(p − 1) times the density, in s = log(distance), where nothing is singular."""
    log_density, parameters, point, unit, p = arguments
    return p * s + log_density(point + unit * exp(s), parameters), s


@np.errstate(all="ignore")
def balance_point(
    log_density: Kernel,
    parameters: Any,
    support: Interval,
    guess: Values,
    spread: Values,
    loss: Power,
    *,
    compiled: bool,
) -> Values:
    """Where the pulls from below and above are equal, which is at exactly one point for any p.

    `log_density(t, parameters)` may lack its constant. `guess` has the shape of the result.
    """
    unit = np.multiply.outer([-1.0, 1.0], spread + 0 * guess)

    def imbalance(point: Values, _: None) -> tuple[Values, float]:
        room = np.log(np.stack([point - support.lower, support.upper - point]) / spread)
        start = np.minimum(0.0, room - 1.0)
        noise = 4e-15 * (np.abs(point) / spread + loss.p)
        arguments = (log_density, parameters, point, unit, loss.p)
        weight = Weight(_pull, arguments, start, 1.0, -math.inf, room, noise)
        below, above = np.where(room == -math.inf, -1e3, Density(weight, compiled).log_total)
        return np.clip(below - above + math.log(loss.over / loss.under), -1e3, 1e3), math.nan

    return solve(imbalance, None, guess, 0.1 * spread, *support, 1e-9 * min(loss.p, 1.0))
