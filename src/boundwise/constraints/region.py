"""A linear constraint once the parameters are known, in the form that is quickest to work with."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from boundwise._errors import UnsupportedError
from boundwise._immutable import Immutable, cached_property
from boundwise.constraints.forest import Forest, forest_of
from boundwise.constraints.projection import ROUNDING, EmptyError, project

MOST_PARAMETERS = 500
MOST_ROWS = 2000
"""The size of the largest polyhedron that is not an order of independent estimates."""


class Row(NamedTuple):
    """lower ≤ Σ weights[i]·θ[i] ≤ upper."""

    weights: Mapping[int, float]
    lower: float
    upper: float


class Parts(NamedTuple):
    """What one constraint asks: bounds on each parameter, θ[smaller] ≤ θ[larger], and rows."""

    floor: Any = -math.inf
    ceiling: Any = math.inf
    smaller: Any = ()
    larger: Any = ()
    rows: Iterable[Row] = ()


class Region(Immutable):
    """Bounds on each parameter, with either a `forest` or general `rows`.

    However an order was written, it is recognised. The bounds are (..., size), so they may differ
    between the rows of a batch.
    """

    size: int
    floor: Any
    ceiling: Any
    forest: Forest | None
    rows: tuple[Row, ...]

    def __init__(self, size: int, *parts: Parts) -> None:
        floor, ceiling = np.full(size, -math.inf), np.full(size, math.inf)
        smaller, larger, rows = [], [], []
        for row in _merged(row for part in parts for row in part.rows):
            first, *others = row.weights
            if not others:
                floor[first], ceiling[first] = row.lower, row.upper
            elif list(row.weights.values()) == [1, -1] and row[1:] in _ORDERINGS:
                smaller.append(first if row.upper == 0 else others[0])
                larger.append(others[0] if row.upper == 0 else first)
            else:
                rows.append(row)
        for part in parts:
            floor, ceiling = np.maximum(floor, part.floor), np.minimum(ceiling, part.ceiling)
        low = np.concatenate([smaller, *(part.smaller for part in parts)]).astype(np.int64)
        high = np.concatenate([larger, *(part.larger for part in parts)]).astype(np.int64)
        forest = None if rows else forest_of(low, high, size)
        if forest is None:
            require_small(size, len(rows) + len(low))
            rows = _merged([*rows, *_comparisons(low, high)])
        self._set(size=size, floor=floor, ceiling=ceiling, forest=forest, rows=tuple(rows))
        if np.any(np.greater(*self.bounds)):
            raise EmptyError

    @cached_property
    def bounds(self) -> tuple[Any, Any]:
        """`floor` and `ceiling`, with all that a forest adds to them."""
        stated = self.floor, self.ceiling
        return self.forest.tighten(*stated) if self.forest else stated

    @property
    def chain(self) -> Forest | None:
        """The forest, if it is a simple order of all the parameters."""
        return self.forest if self.forest and self.forest.is_chain else None

    @property
    def is_box(self) -> bool:
        """Whether it has bounds and nothing else."""
        return self.forest is not None and not len(self.forest.children)

    @cached_property
    def bounded(self) -> Any:
        """The parameters that have a bound of their own, in any row of the batch."""
        finite = np.isfinite(self.floor) | np.isfinite(self.ceiling)
        return np.flatnonzero(finite.reshape(-1, self.size).any(axis=0))

    def joint_rows(self) -> list[Row]:
        """Everything but the bounds."""
        return _comparisons(*self.forest.pairs) if self.forest else list(self.rows)

    @cached_property
    def dense(self) -> tuple[Any, Any, Any]:
        """The whole region as lower ≤ matrix @ θ ≤ upper."""
        rows, bounded = self.joint_rows(), self.bounded
        require_small(self.size, len(rows) + len(bounded))
        matrix = np.zeros((len(rows), self.size))
        for line, row in zip(matrix, rows, strict=True):
            line[list(row.weights)] = list(row.weights.values())

        def ends(joint: list[float], own: Any) -> Any:
            shared = np.broadcast_to(joint, (*own.shape[:-1], len(joint)))
            return np.concatenate([shared, own[..., bounded]], axis=-1)

        return (
            np.vstack([matrix, np.eye(self.size)[bounded]]),
            ends([row.lower for row in rows], self.floor),
            ends([row.upper for row in rows], self.ceiling),
        )

    def contains(self, x: Any) -> Any:
        """Whether each row of `x` is inside, allowing for rounding in weighted sums."""
        inside = np.all((self.floor <= x) & (x <= self.ceiling), axis=-1)
        if self.forest:
            return inside & self.forest.holds(x)
        matrix, lower, upper = self.dense
        values, slack = x @ matrix.T, ROUNDING * self.size * (np.abs(x) @ np.abs(matrix).T)
        return inside & np.all((lower - slack <= values) & (values <= upper + slack), axis=-1)

    def nearest(self, x: Any, se: Any, corr: Any = None) -> Any:
        """The restricted MLE. `corr` is None for independent estimates."""
        if self.forest and corr is None:
            return self.forest.fit(x, precisions(se), *self.bounds)
        return np.clip(project(x, covariance(relative(se), corr), *self.dense), *self.bounds)


_ORDERINGS = (0.0, math.inf), (-math.inf, 0.0)


def rows_of(matrix: Any, lower: Any, upper: Any) -> Iterable[Row]:
    """Those of lower ≤ matrix @ θ ≤ upper."""
    weights = ({int(i): float(row[i]) for i in np.flatnonzero(row)} for row in matrix)
    return map(Row, weights, *(np.broadcast_to(e, len(matrix)).tolist() for e in (lower, upper)))


def relative(se: Any) -> Any:
    """Standard errors in units of the largest, so that their squares cannot overflow."""
    return np.maximum(se / se.max(axis=-1, keepdims=True), 1e-150)


def typical(se: Any, size: int) -> Any:
    """One standard error for each parameter, from those of all rows."""
    largest = np.fmax.reduce(se, axis=tuple(range(np.ndim(se) - 1)), initial=0.0)
    return np.where(largest > 0, largest, np.ones(size))


def precisions(se: Any) -> Any:
    """Weights in proportion to 1/se²."""
    if se.size and not 1e-70 < se.min() <= se.max() < 1e70:
        se = relative(se)
    weights = np.square(se)
    return np.reciprocal(weights, out=weights)


def covariance(se: Any, corr: Any) -> Any:
    return se[..., :, None] * se[..., None, :] * (np.eye(se.shape[-1]) if corr is None else corr)


def require_small(size: int, rows: int) -> None:
    if size > MOST_PARAMETERS or rows > MOST_ROWS:
        raise UnsupportedError(
            f"This needs a general polyhedron of {size:,} parameters and {rows:,} rows, and the "
            f"limits are {MOST_PARAMETERS} and {MOST_ROWS:,}. A simple order of independent "
            "estimates may have any size."
        )


def _comparisons(smaller: Any, larger: Any) -> list[Row]:
    pairs = zip(smaller.tolist(), larger.tolist(), strict=True)
    return [Row({low: -1.0, high: 1.0}, 0.0, math.inf) for low, high in pairs]


def _merged(rows: Iterable[Row]) -> list[Row]:
    """One row for each direction, scaled so that the first of its largest weights is 1."""
    ends: dict[tuple[tuple[int, float], ...], tuple[float, float]] = {}
    for row in rows:
        terms = sorted((index, weight) for index, weight in row.weights.items() if weight)
        if not terms and not row.lower <= 0 <= row.upper:
            raise EmptyError
        if not terms or (row.lower == -math.inf and row.upper == math.inf):
            continue
        lead = max((weight for _, weight in terms), key=abs)
        direction = tuple((index, weight / lead) for index, weight in terms)
        low, high = sorted([row.lower / lead + 0.0, row.upper / lead + 0.0])
        lower, upper = ends.get(direction, (low, high))
        lower, upper = max(lower, low), min(upper, high)
        if lower - upper > ROUNDING * abs(upper) or math.inf in (lower, -upper):
            raise EmptyError
        ends[direction] = min(lower, upper), upper
    return [Row(dict(direction), *pair) for direction, pair in ends.items()]
