"""Searches along a risk curve. `f` takes truths along a new first axis, and gives an `Approx`."""

from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise.distributions.base import Interval, Shape
from boundwise.risk.averaging.adaptive import Approx, Function

# Distances from a bound in standard errors. The last stands for infinity.
_STEPS = np.r_[0:0.5:0.125, 0.5:6:0.25, 6, 7, 8, 10, 13, 18, 30, 100, 1e3]
_STAGES = np.searchsorted(_STEPS, [2.1, 5.1])
_ZOOM = np.linspace(0, 1, 9)


def _along_first(values: Any, shape: Shape) -> Any:
    return np.reshape(values, (-1, *(1,) * len(shape)))


def _pick(values: Any, index: Any) -> Values:
    return np.take_along_axis(values, np.clip(index, 0, len(values) - 1)[None], axis=0)[0]


def allowed_truths(lower: Values, upper: Values, unit: Values, shape: Shape) -> Any:
    """Sorted truths that fill [lower, upper], crowding towards each finite end."""
    origin = np.where(np.isinf(lower), np.where(np.isinf(upper), 0.0, upper), lower)
    steps = _along_first(_STEPS, shape) * unit
    if np.all(np.isinf(upper - lower)):
        truths = origin + np.where(np.isinf(upper), steps, -steps)
    else:
        half = 0.5 * (upper - lower)
        steps = np.minimum(steps * np.minimum(half / (6 * unit), 1.0), half)
        up = np.where(np.isinf(lower), origin - steps, lower + steps)
        truths = np.concatenate([up, np.where(np.isinf(upper), origin + steps, upper - steps)])
    truths = np.sort(np.broadcast_to(truths, (len(truths), *shape)), axis=0)
    return truths if shape else np.unique(truths)


def lowest(f: Function, truths: Any, rounds: int = 8) -> tuple[Values, Approx]:
    """Where `f` is least, and its value there. Each round looks four times closer."""
    for _ in range(rounds + 1):
        value, error = (np.broadcast_to(part, truths.shape) for part in f(truths))
        best = np.argmin(np.where(np.isnan(value), np.inf, value), axis=0)
        at = _pick(truths, best)
        low = np.where(truths < at, truths, -np.inf).max(axis=0)
        high = np.where(truths > at, truths, np.inf).min(axis=0)
        low, high = (np.where(np.isinf(end), at, end) for end in (low, high))
        share = _along_first(_ZOOM[2:-1:2], np.shape(at))
        below, above = at + (low - at) * share, at + (high - at) * share
        truths = np.concatenate([[low], below, [at], above, [high]])
    return at, Approx(_pick(value, best), _pick(error, best))


@np.errstate(all="ignore")
def first_excess(f: Function, start: Values, stride: Values, shape: Shape) -> Values:
    """Where `f` first exceeds its error, from `start` in the direction of `stride`.

    It is infinite if that never happens within a thousand strides, or if `start` is.
    """
    is_open = np.isinf(start)
    if np.all(is_open):
        return start + 0 * stride + np.zeros(shape)
    origin = np.where(is_open, np.nan, start)
    truths = np.broadcast_to(origin + _along_first(_STEPS, shape) * stride, (_STEPS.size, *shape))
    value = error = np.empty((0, *shape))
    for stage in np.split(truths, _STAGES):  # far truths cost the most, and are seldom needed
        value, error = map(np.concatenate, zip((value, error), f(stage), strict=True))
        clear = value > 3 * error + 1e-12
        found, missing = clear.any(axis=0), np.isnan(value[0])
        if np.all(found | missing):
            break
    value[0] = np.where(np.abs(value[0]) <= error[0], 0.0, value[0])  # often a tie, by a theorem
    # The crossing is the last change of sign before the excess becomes clear.
    order = _along_first(np.arange(len(value)), shape)
    before = np.where((value <= 0) & (order < np.argmax(clear, axis=0)), order, -1).max(axis=0)
    low, high = _pick(truths, before), _pick(truths, before + 1)
    below, above = _pick(value, before), _pick(value, before + 1)
    for _ in range(5 if np.any(found & (before >= 0)) else 0):
        truths = low + (high - low) * _along_first(_ZOOM, shape)
        value = np.concatenate([[below], f(truths[1:-1]).value, [above]])
        after = np.argmax(value[1:] > 0, axis=0)
        low, high = _pick(truths, after), _pick(truths, after + 1)
        below, above = _pick(value, after), _pick(value, after + 1)
    # The bracket is now so short that a straight line is good to ten digits.
    low = low + (high - low) * np.fmin(np.fmax(below / (below - above), 0.0), 1.0)
    place = np.where(missing, np.nan, np.where(found, low, np.copysign(np.inf, stride)))
    return np.where(is_open, start + 0 * stride, place)[()]


def both_ends(below: Values, above: Values) -> Interval:
    """With one shape, and both missing where either is: an open end has had no search."""
    missing = np.isnan(below) | np.isnan(above)
    return Interval(*(np.where(missing, np.nan, end)[()] for end in (below, above)))
