"""Apply a costly function to many rows: in chunks, on all cores, and by interpolation if that pays.

When rows differ in one number only, as they do when one model is fitted to a batch, the function is
evaluated at a few hundred values of that number, however many rows there are.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._numerics import chebyshev
from boundwise._numerics.quadrature import Floats
from boundwise._numerics.runner import map_rows, missing_rows, shape_of
from boundwise._numerics.threads import in_slices

CHUNK = 512
_TOLERANCE = 2e-12
_WORTH_A_POLYNOMIAL = 3 * chebyshev.COUNT
# Each polynomial is also checked at these quantiles of the rows that it will serve.
_PROBES = np.array([0.2, 0.5, 0.8])


def pick(argument: Any, index: Any) -> Any:
    """Some rows of an argument whose arrays are flat. Numbers that all rows share stay numbers."""
    return map_rows(lambda a: a[index] if np.ndim(a) else a, argument)


def over_rows(
    function: Callable[..., Any],
    *arguments: Any,
    outputs: int = 1,
    unit: Any = 1.0,
    chunk: int = CHUNK,
) -> Any:
    """Like `runner.run`, for a NumPy `function` of numbers and flat arrays that are never NaN.

    Interpolation adds an error of about 1e-12 times the sum of `unit` and the result.
    """
    shape = shape_of(arguments)
    varying: list[Floats] = []

    def flatten(column: Any) -> Any:
        column = np.asarray(column, float)
        if column.size and (column == column.flat[0]).all():
            return column.flat[0]
        varying.append(np.broadcast_to(column, shape).ravel())
        return varying[-1]

    def directly(rows: Any) -> Floats:
        return _in_chunks(function, rows, outputs, chunk)

    if not math.prod(shape):
        results = np.empty((outputs, 0))
    elif (flat := map_rows(flatten, arguments)) and len(varying) == 1:
        results = _interpolated(
            lambda x: directly(map_rows(lambda a: x if np.ndim(a) else a, flat)),
            varying[0],
            outputs,
            np.fmin.reduce(unit, axis=None),
        )
    else:
        results = directly(flat)
    if not varying and results.size:
        results = np.repeat(results, math.prod(shape), axis=1)
    shaped = results.reshape(outputs, *shape)
    return shaped[0] if outputs == 1 else tuple(shaped)


def _in_chunks(function: Callable[..., Any], arguments: Any, outputs: int, chunk: int) -> Floats:
    missing = np.atleast_1d(missing_rows(arguments))
    present = np.flatnonzero(~missing)
    results = np.full((outputs, missing.size), np.nan)

    @np.errstate(all="ignore")
    def work(start: int, stop: int) -> None:
        for first in range(start, stop, chunk):
            rows = present[first : first + chunk]
            results[:, rows] = np.reshape(function(*pick(arguments, rows)), (outputs, -1))

    in_slices(work, present.size, chunk)
    return results


@np.errstate(all="ignore")
def _interpolated(f: Callable[[Floats], Floats], x: Floats, outputs: int, unit: float) -> Floats:
    """f(x), from a polynomial wherever one fits enough of the points, and directly elsewhere."""
    if x.size < 2 * _WORTH_A_POLYNOMIAL:
        return f(x)
    lefts, rights, series = _fit_polynomials(f, np.sort(x[np.isfinite(x)]), outputs, unit)
    if not lefts.size:
        return f(x)
    results = np.empty((outputs, x.size))
    gaps = np.empty(x.size, bool)

    @np.errstate(all="ignore")
    def work(start: int, stop: int) -> None:
        part = x[start:stop]
        panel = np.maximum(np.searchsorted(lefts, part, "right") - 1, 0)
        fraction = (part - lefts[panel]) / (rights - lefts)[panel]
        gaps[start:stop] = ~((fraction >= 0) & (fraction <= 1))
        for result, coefficients in zip(results, series, strict=True):
            result[start:stop] = chebyshev.evaluate(coefficients, panel, fraction)

    in_slices(work, x.size, 16384)
    if gaps.any():
        results[:, gaps] = f(x[gaps])
    return results


def _fit_polynomials(
    f: Callable[[Floats], Floats], ordered: Floats, outputs: int, unit: float
) -> tuple[Floats, Floats, Floats]:
    """The ends and the series of each panel, in order. Panels halve until they fit or thin out."""
    found = [(np.empty(0), np.empty(0), np.empty((outputs, 0, chebyshev.COUNT)))]
    first, stop = np.array([0]), np.array([ordered.size])
    # What is spent on panels that fail must stay small beside evaluating every point.
    budget = ordered.size
    while True:
        crowded = stop - first >= _WORTH_A_POLYNOMIAL
        first, stop = first[crowded], stop[crowded]
        left, right = ordered[first], ordered[stop - 1]
        budget -= first.size * chebyshev.COUNT
        if not first.size or budget < 0:
            break
        # Rows that are all alike still need a panel with some width.
        right = np.maximum(right, np.nextafter(left, np.inf))
        width = (right - left)[:, None]
        probes = ordered[(first[:, None] + _PROBES * (stop - first)[:, None]).astype(int)]
        nodes = np.minimum(left[:, None] + width * chebyshev.NODES, ordered[stop - 1, None])
        values = f(np.hstack([nodes, probes]).ravel()).reshape(outputs, first.size, -1)
        values, expected = np.split(values, [chebyshev.COUNT], axis=-1)
        series = chebyshev.product(values, chebyshev.TO_SERIES)
        where = np.arange(first.size)[:, None], (probes - left[:, None]) / width
        misses = np.abs([chebyshev.evaluate(part, *where) for part in series] - expected)
        error = np.maximum(chebyshev.unresolved(values), misses.max(axis=-1))
        rounding = 4e-16 * np.abs(left) * np.ptp(values, axis=-1) / (right - left)
        allowed = _TOLERANCE * (unit + np.abs(values).min(axis=-1)) + rounding
        fits = np.all((error <= allowed) & np.isfinite(error), axis=0)
        found.append((left[fits], right[fits], series[:, fits]))
        middle = np.searchsorted(ordered, 0.5 * left + 0.5 * right, "right")
        split = ~fits & (middle < stop)
        first, stop = np.r_[first[split], middle[split]], np.r_[middle[split], stop[split]]
    lefts, rights, all_series = zip(*found, strict=True)
    order = np.argsort(np.concatenate(lefts))
    ends = np.concatenate(lefts)[order], np.concatenate(rights)[order]
    return *ends, np.concatenate(all_series, axis=1)[:, order]
