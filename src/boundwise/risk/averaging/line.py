"""Integrals along a line, in pieces that may differ from row to row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.extremes import extremes
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise.distributions.base import Shape
from boundwise.risk.averaging.adaptive import Approx, Function, integrate

REACH = 8.0
"""In standard deviations. The normal law has 1e-15 beyond it."""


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
    is_shared: bool = False,
) -> Approx:
    """As `average`, when the kinks are unknown but do not move with the centre.

    One mesh serves every centre. If they lie far apart, the line is first wound on a circle as
    long as the normal law. `is_shared` says that `f` and `scale` are the same in every row.
    """
    low, high = extremes(centre)
    if is_shared and 0 <= high - low < reach * scale:
        places = (centre - low) / scale
        return integrate(
            lambda z: f(low + scale * z) * normal_weight(z - places),
            np.linspace(-reach, (high - low) / scale + reach, 6),
            shape,
            floor,
        )
    start = centre / scale - reach

    def around(t: Any) -> Values:
        z = (t - start) % (2 * reach) - reach
        return f(centre + scale * z) * normal_weight(z)

    return integrate(around, np.linspace(0, 2 * reach, 5), shape, floor)
