"""The posterior of independent groups in a simple order, a tree or an umbrella."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._errors import UnsupportedError
from boundwise._immutable import cached_property
from boundwise._truncated import cloud
from boundwise._truncated.batch import Batch, Moments, Sample
from boundwise._truncated.order.standardised import Orders, pooled_tail_index
from boundwise.constraints.extent import contrast_range
from boundwise.constraints.forest import Forest, forest_of
from boundwise.constraints.region import Parts, Region
from boundwise.distributions.constrained import Constrained
from boundwise.distributions.contrasts import Contrasts, Source, in_parts
from boundwise.distributions.ordered_group import group_clouds, group_source
from boundwise.distributions.rows import bounds, estimates
from boundwise.distributions.sampled import Clouds

MOST_OVERLAPPING_WITH_OWN_DF = 1000
"""With heavy tails, the work grows with the square of the number of groups that overlap."""

MOST_GROUPS_IN_CONTRAST = 500
"""The law of a weighted sum of several groups is found from draws of all of them."""

_NODES_AT_ONCE, _VALUES_AT_ONCE = 2000, 2**16


class OrderedPosterior(Constrained):
    """Independent estimates, given that θ₁ ≤ … ≤ θₖ, under a flat prior.

    Moments, `log_mass` and the law of each coordinate are integrated without simulation.

    Parameters
    ----------
    x, se : array_like
        The estimates and their standard errors. Groups lie on the last axis.
    lower, upper : array_like
        Bounds: one for all groups, or one for each.
    df : array_like
        The degrees of freedom of one pooled variance, which make the law multivariate Student.
    df_each : array_like, optional
        Instead, those of each group's own variance, which make it a product of Student laws.

    Examples
    --------
    >>> OrderedPosterior([0.0, 0.0, 0.0], se=1.0).mean()[-1].round(6)
    np.float64(0.846284)
    """

    _settings: Forest

    def __init__(
        self,
        x: ArrayLike,
        se: ArrayLike,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
        df: ArrayLike = math.inf,
        df_each: ArrayLike | None = None,
    ) -> None:
        values = estimates(x)
        low, high = bounds(lower, upper, values.shape[-1])
        every = np.arange(values.shape[-1])
        forest = forest_of(every[:-1], every[1:], len(every))
        assert forest is not None
        low, high = forest.tighten(low, high)
        rule = "The constraint is empty: no lower bound may exceed a later upper one"
        checks.refuse(low > high, rule, low, high, advice="Check the bounds.")
        self._arrange(forest, values, checks.positive("se", se), low, high, df, df_each)

    @classmethod
    def _in(cls, forest: Forest, *arguments: Any) -> Self:
        """In any forest, from checked arguments and tightened bounds."""
        posterior = cls.__new__(cls)
        posterior._arrange(forest, *arguments)
        return posterior

    def _arrange(self, forest: Forest, x: Any, se: Any, *others: Any) -> None:
        self._set(_settings=forest)
        self._gather(x, se, None, *others)
        most, when = MOST_OVERLAPPING_WITH_OWN_DF, "that overlap with df_each"
        if self._batch.df_each is not None and self._size > most:
            _limit(_overlapping(self._batch, forest), most, when, "Pool the variances.")

    def _in_parts(self) -> Iterator[tuple[Any, Orders]]:
        """Some rows at a time that have the same pinned groups, and their orders."""
        batch, parts = self._batch, [np.arange(len(self._batch.x))]
        pinned = batch.lower == batch.upper
        if pinned.any():
            pattern = np.unique(pinned, axis=0, return_inverse=True)[1].ravel()
            parts = [np.flatnonzero(pattern == kind) for kind in range(pattern.max() + 1)]
        most = 1 + _VALUES_AT_ONCE // (self._size * (50 if np.isfinite(batch.df).any() else 1))
        if len(parts) == 1 and len(batch.x) <= most:
            yield parts[0], self._all_orders
            return
        for part in parts:
            for rows in in_parts(part, most):
                yield rows, Orders(batch.take(rows), self._settings)

    @cached_property
    def _all_orders(self) -> Orders:
        """Kept only for a small batch."""
        return Orders(self._batch, self._settings)

    def _gathered(self, results: Callable[[Orders], Any]) -> Any:
        """Arrays with a line for each row."""
        found: list[Any] = []
        for rows, orders in self._in_parts():
            parts = results(orders)
            found = found or [np.empty((len(self._batch.x), *part.shape[1:])) for part in parts]
            for whole, part in zip(found, parts, strict=True):
                whole[rows] = part
        return found

    def _find_moments(self) -> Moments:
        return Moments._make(self._gathered(lambda orders: orders.moments))

    def _find_cov(self) -> Any:
        return self._gathered(lambda orders: [orders.cov()])[0]

    def _own_invariant_means(self) -> Any:
        return self._gathered(lambda orders: [orders.weighted_means()])[0]

    def _contains(self, batch: Batch, theta: Any) -> Any:
        bounded = ((batch.lower <= theta) & (theta <= batch.upper)).all(axis=1)
        return bounded & self._settings.holds(theta)

    def _draw(self, counts: Any, rng: np.random.Generator) -> Any:
        draws, ends = np.empty((counts.sum(), self._size)), counts.cumsum()
        for rows, orders in self._in_parts():
            own = np.repeat(np.arange(len(rows)), counts[rows])
            nodes = orders.pick_nodes(own, rng.random(len(own)), orders.mixture.share)
            places = np.arange(len(own)) + (ends[rows] - counts[rows].cumsum())[own]
            draws[places] = orders.draws(nodes, rng.random((len(orders.free), len(own))))
        return draws

    def _pooled_tail_index(self, rows: Any) -> Any:
        return pooled_tail_index(self._batch)[rows]

    def _find_tail_indices(self, rows: Any) -> Any:
        batch = self._batch.take(rows)
        index = pooled_tail_index(batch)[:, None, None]
        if batch.df_each is not None:
            # A group that goes far takes all the groups on that side with it.
            forest, above, below = self._settings, batch.df_each.copy(), batch.df_each.copy()
            for child, leafward in zip(forest.children, forest.children[::-1], strict=True):
                above[:, child] += above[:, forest.parent[child]]
                below[:, forest.parent[leafward]] += below[:, leafward]
            index = np.stack([above, below][:: int(forest.sign)], axis=-1)
        return np.where(np.isinf(np.stack([batch.lower, batch.upper], axis=-1)), index, math.inf)

    def _extent(self, jobs: Contrasts) -> Any:
        batch = self._batch
        if np.count_nonzero(jobs.weights, axis=1).max() > 1:
            self._require_few()
        bounds = batch.lower[jobs.row], batch.upper[jobs.row]
        region = Region(self._size, Parts(*bounds, *self._settings.pairs))
        return np.stack(contrast_range(region, jobs.weights, batch.se[0]), axis=-1)

    def _require_few(self) -> None:
        _limit(self._size, MOST_GROUPS_IN_CONTRAST, "for a contrast", "Use draws from rvs.")

    def _samples(self, row: int) -> Iterator[Sample]:
        self._require_few()
        orders = Orders(self._batch.take([row]), self._settings)
        mixture = orders.mixture
        shares = cloud.node_shares(mixture, pooled_tail_index(orders.batch)[0])
        for uniforms in cloud.lattice_blocks(len(orders.free) + 2):
            nodes = orders.pick_nodes(np.zeros(uniforms.shape[1], int), uniforms[0], shares)
            scale = 1 / mixture.root[nodes] if orders.batch.df_each is None else None
            theta, weights = orders.draws(nodes, uniforms[:1:-1]), (mixture.share / shares)[nodes]
            yield Sample(theta, weights, scale, np.zeros((self._size, 0)), uniforms[1])

    def _single_groups(
        self, rows: Any, weights: Any, left: Any
    ) -> Iterator[tuple[Any, Orders, Any, Any]]:
        """The jobs that are `left` and about one free group, in parts. They are then struck off.

        Each part comes with its orders, its rows among them, and their groups. A row's jobs stay
        together, since one solution serves all of its groups.
        """
        group = np.abs(weights).argmax(axis=1)
        simple = left & (np.count_nonzero(weights, axis=1) == 1)
        for own_rows, orders in self._in_parts():
            own = simple & np.isin(rows, own_rows) & ~orders.pinned[group]
            if not own.any():
                continue
            left[own] = False
            at_once = max(1, _NODES_AT_ONCE * len(own_rows) // len(orders.mixture.row))
            jobs = np.flatnonzero(own)
            for some in in_parts(jobs[np.argsort(rows[jobs], kind="stable")], at_once):
                yield some, orders, own_rows.searchsorted(rows[some]), group[some]

    def _clouds(self, rows: Any, weights: Any) -> Clouds:
        left = np.ones(len(rows), bool)
        for some, orders, local, group in self._single_groups(rows, weights, left):
            found = group_clouds(orders, local, weights[some], group)
            yield from zip(some, found, strict=True)
        rest = np.flatnonzero(left)
        for job, found_cloud in super()._clouds(rows[rest], weights[rest]):
            yield rest[job], found_cloud

    def _sources(self, jobs: Contrasts, ends: Any) -> Iterator[tuple[Any, Source]]:
        """Integrated for a multiple of one free group, and sampled otherwise."""
        possible = (jobs.sd == 0) | (self._batch.df_each is None)
        left = possible.copy()
        for some, orders, local, group in self._single_groups(jobs.row, jobs.weights, left):
            yield some, group_source(orders, jobs.take(some)._replace(row=local), group)
        if len(rest := np.flatnonzero(left | ~possible)):
            for some, source in super()._sources(jobs.take(rest), ends[rest]):
                yield rest[some], source


def _overlapping(batch: Batch, forest: Forest) -> int:
    """The most groups that are within a standard error of each other, or out of order."""
    if not forest.is_chain:
        return len(forest.parent)
    points = np.clip(batch.x, batch.lower, batch.upper)
    highest, lowest = forest.tighten(points + batch.se / 2, points - batch.se / 2)
    ends = np.argsort(np.hstack([lowest, highest]), axis=1, kind="stable")
    return int(np.where(ends < points.shape[1], 1, -1).cumsum(axis=1).max(initial=0))


def _limit(size: int, most: int, when: str, advice: str) -> None:
    if size > most:
        raise UnsupportedError(
            f"An ordered posterior may have at most {most} groups {when}, not {size:,}. {advice}"
        )
