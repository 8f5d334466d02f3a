"""Integrals along a line, in pieces that may differ from row to row."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.normal import LOG_ROOT_2PI
from boundwise.distributions.base import Shape
from boundwise.risk.chebyshev import Approx, Function, integrate

REACH = 8.0
"""In standard deviations. The normal law has 1e-15 beyond it."""

_ROOT_BITS = 40
_PROBES = 2048


def span(values: Values) -> tuple[float, float]:
    """The least and greatest of the values that are not missing."""
    flat = np.ravel(values)
    return np.fmin.reduce(flat, initial=math.inf), np.fmax.reduce(flat, initial=-math.inf)


def weighted(result: Any, weight: Values) -> Any:
    if isinstance(result, Approx):
        return Approx(result.value * weight, result.error * weight)
    return result * weight


def over_pieces(
    f: Function, cuts: Sequence[Values], shape: Shape, floor: Values = 0.0, sharp: bool = False
) -> Approx:
    """The integral between the first two `cuts`, split at the others. Each may differ by row.

    `sharp` crowds the nodes towards the cuts, for an integrand with fractional powers there.
    """
    edges = np.empty((len(cuts), *shape))
    for index, cut in enumerate(cuts):
        edges[index] = cut
    edges = np.sort(np.fmin(np.fmax(edges, edges[0]), edges[1]), axis=0)
    widths = edges[1:] - edges[:-1]
    used: Any = (widths > 0).reshape(len(widths), -1).any(axis=1)
    used[0] |= not used.any()
    starts, widths = edges[:-1][used], widths[used]

    def along_pieces(t: Any) -> Any:
        piece = np.minimum(t.ravel().astype(int), len(widths) - 1)
        share, speed = t - piece.reshape(t.shape), 1.0
        for _ in range(2 if sharp else 0):
            share, speed = share * share * (3 - 2 * share), speed * 6 * share * (1 - share)
        width = widths[piece]
        return weighted(f(starts[piece] + width * share), width * speed if sharp else width)

    parts = 2 if sharp else 1
    return integrate(along_pieces, np.arange(parts * len(widths) + 1) / parts, shape, floor)


def normal_weight(z: Values) -> Values:
    return np.exp(-0.5 * z * z - LOG_ROOT_2PI)


def average(
    f: Function,
    centre: Values,
    scale: Values,
    shape: Shape,
    kinks: Sequence[Values] = (),
    reach: Values = REACH,
    floor: Values = 0.0,
    sharp: bool = False,
) -> Approx:
    """E f(centre + scale·Z), for an `f` that is smooth between its `kinks`."""
    cuts = [-reach, reach, -0.3 * reach, 0.3 * reach, *((kink - centre) / scale for kink in kinks)]
    return over_pieces(
        lambda z: weighted(f(centre + scale * z), normal_weight(z)), cuts, shape, floor, sharp
    )


def average_of_kinked(
    f: Function,
    centre: Values,
    scale: Values,
    shape: Shape,
    reach: float = REACH,
    floor: float = 0.0,
) -> Approx:
    """As `average`, when the kinks are unknown but do not move with the centre.

    The line is wound on a circle as long as the normal law, so one mesh serves every centre.
    """
    start = centre / scale - reach

    def around(t: Any) -> Values:
        z = (t - start) % (2 * reach) - reach
        return f(centre + scale * z) * normal_weight(z)

    return integrate(around, np.linspace(0, 2 * reach, 5), shape, floor)


def turning_point(is_past: Callable[[Any], Any], low: Values, length: Values) -> Values:
    """Where `is_past` turns true within `length` of `low`, which has the shape of the result.

    Rules have flat stretches, which defeat secants, so the range is cut evenly. The fewer the rows,
    the more cuts a call is worth. They lie along a new first axis.
    """
    bits = int(np.clip(math.log2(_PROBES / max(np.size(low), 1)), 1, 6))
    cuts = np.arange(1.0, 2**bits).reshape(-1, *(1,) * np.ndim(low))
    for _ in range(math.ceil(_ROOT_BITS / bits)):
        length = length / 2**bits
        low = low + length * (len(cuts) - is_past(low + length * cuts).sum(axis=0))
    return low + 0.5 * length
