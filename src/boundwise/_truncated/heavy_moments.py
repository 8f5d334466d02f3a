"""Moments of a bounded Student law whose df is too small for the closed forms, by quadrature."""

from typing import Any

import numpy as np

from boundwise._numerics.density import Density, Weight
from boundwise._numerics.elementary import expm1, hypot
from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.engine.lanes import Lanes, copysign, sqrt
from boundwise._numerics.engine.runner import interpret
from boundwise._numerics.special import law
from boundwise._truncated import interval
from boundwise._truncated.interval import Cut


@inlined
def _weight(v: Lanes, order: Lanes, parameters: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    a, df = parameters
    t = hypot(sqrt(df), a) * expm1(abs(v))
    return abs(v) - law.decay(a, t, df), copysign(t, v)


def _offsets(cut: Cut) -> Density:
    """The standardised offset from the mode, on a logarithmic scale that has its kink at 0."""
    with np.errstate(all="ignore"):
        shape = interval.standardise(cut)
    radius = np.hypot(np.sqrt(cut.df), shape.a)
    lower, upper = -np.log1p(shape.left / radius), np.log1p(shape.right / radius)
    return Density(Weight(_weight, (shape.a, cut.df), 0.0, 1.0, lower, upper))


def mean(cut: Cut) -> Any:
    return interpret(interval.mode, cut) + cut.scale * _offsets(cut).moment(1.0)


def standard_deviation(cut: Cut) -> Any:
    offsets = _offsets(cut)
    return cut.scale * np.sqrt(offsets.moment(2.0, offsets.moment(1.0)))
